//! The hook: receipts for an x402 seller that already exists.

mod exchange;
mod recorder;

use std::sync::Arc;

use axum::body::Body;
use exchange::Exchange;
use http::{Request, Response};
use recorder::Recorder;
use tokio::sync::oneshot;
use tracing::Instrument as _;

use crate::inner::{Inner, Wrappable, service};
use crate::refusal::{Charged, Refusal};
use crate::{Seller, headers, presented, telemetry};

/// A layer that adds a bound receipt to each settled 2xx of the x402 seller inside it, and
/// records every paid exchange.
///
/// Nothing that goes wrong in it after the payment withholds the answer: that goes out, without
/// the receipt if need be, and [`reissue`](crate::operator::reissue) signs the receipt later.
#[derive(Debug, Clone)]
pub struct Hook(Arc<Recorder>);

impl Hook {
    /// A hook that signs and records as `seller`.
    pub fn new(seller: Seller) -> Self {
        Self(Arc::new(Recorder::new(seller)))
    }
}

impl<S: Wrappable> tower::Layer<S> for Hook {
    type Service = HookService;

    fn layer(&self, inner: S) -> HookService {
        HookService { recorder: Arc::clone(&self.0), inner: Inner::new(inner) }
    }
}

/// An x402 seller inside a [`Hook`].
#[derive(Debug, Clone)]
pub struct HookService {
    recorder: Arc<Recorder>,
    inner: Inner,
}

service!(HookService);

impl HookService {
    async fn handle(self, mut request: Request<Body>) -> Response<Body> {
        if !presented::has_payment(request.headers()) {
            return self
                .inner
                .ask(request)
                .await
                .unwrap_or_else(|| Refusal::UpstreamUnavailable(Charged::No).respond());
        }
        headers::drop_connection_options(request.headers_mut());
        let response = match presented::payment(request.headers()) {
            Ok(payment) => {
                let turn = Arc::clone(&self.recorder.exchanges).acquire_owned().await.ok();
                let (reply, response) = oneshot::channel();
                let sales = self.recorder.seller.sales.clone();
                sales.spawn(
                    Exchange::run(self, request, payment, turn, reply)
                        .instrument(telemetry::sale_span()),
                );
                response.await.ok()
            }
            Err(error) if error.is_ambiguous() => {
                return Refusal::MalformedPayment(error.to_string()).respond();
            }
            // The seller may know a form of payment that we do not.
            Err(error) => self.inner.ask(request).await.inspect(|response| {
                if exchange::SETTLEMENT_HEADERS
                    .iter()
                    .any(|name| response.headers().contains_key(*name))
                {
                    telemetry::fault(
                        "unreadable_payment",
                        format_args!("a payment was passed on but not recorded: {error}"),
                    );
                }
            }),
        };
        let Some(mut response) = response else {
            return Refusal::UpstreamUnavailable(Charged::Unknown).respond();
        };
        headers::make_private(response.headers_mut());
        response
    }
}
