//! A request's way through the gate, up to the point where it is free, refused or has a payment.

use std::sync::Arc;

use axum::body::Body;
use http::{Request, Response, header};
use x402_receipt_ledger::Allowed;

use super::allowance::FREE_REMAINING;
use super::books::down;
use super::paid::Paid;
use super::price::{Listing, Matched, Price, Routes};
use super::{Shared, upstream};
use crate::inner::{Inner, Wrappable, service};
use crate::refusal::{Charged, Refusal};
use crate::{headers, presented, telemetry};

/// A layer that charges for what it wraps: see [`Gate::price`](crate::Gate::price) and
/// [`Gate::routes`](crate::Gate::routes).
#[derive(Debug, Clone)]
pub struct GateLayer {
    pub(super) gate: Arc<Shared>,
    pub(super) pricing: Arc<Pricing>,
}

#[derive(Debug)]
pub(super) enum Pricing {
    One(Price),
    ByRoute(Routes),
}

impl<S: Wrappable> tower::Layer<S> for GateLayer {
    type Service = GateService;

    fn layer(&self, inner: S) -> GateService {
        GateService { layer: self.clone(), inner: Inner::new(inner) }
    }
}

/// A service behind a [`GateLayer`].
#[derive(Debug, Clone)]
pub struct GateService {
    layer: GateLayer,
    inner: Inner,
}

service!(GateService);

impl GateService {
    async fn handle(self, request: Request<Body>) -> Response<Body> {
        let (parts, body) = request.into_parts();
        let matched = match &*self.layer.pricing {
            Pricing::One(_) if parts.method == http::Method::OPTIONS => Matched::Preflight,
            Pricing::One(price) => Matched::Priced(price),
            Pricing::ByRoute(routes) => routes.find(&parts.method, &parts.uri),
        };
        let listing = match matched {
            Matched::Refused(refusal) => return refusal.respond(),
            Matched::Preflight => {
                return without_body(pass(self.inner, Request::from_parts(parts, body)).await);
            }
            Matched::Priced(price) => price.for_request(&parts),
            Matched::Free => None,
        };
        match listing {
            Some(listing) => self.charge(listing, Request::from_parts(parts, body)).await,
            None => pass(self.inner, Request::from_parts(parts, body)).await,
        }
    }

    async fn charge(self, listing: Arc<Listing>, request: Request<Body>) -> Response<Body> {
        let (gate, (parts, body)) = (self.layer.gate, request.into_parts());
        // A price function can name a network that nobody saw at start-up.
        if let Err(error) = gate.check_nodes(&listing.terms) {
            telemetry::fault("price", error);
            return Refusal::Internal(Charged::No).respond();
        }
        let url = gate.seller.url_of(&parts);
        let paid = presented::has_payment(&parts.headers)
            .then(|| Paid::read(&gate, &listing, &url, &parts));

        if let Some(allowance) = &gate.allowance {
            let is_retry = match &paid {
                Some(Ok(paid)) => paid.is_retry(&gate).await,
                _ => Ok(false),
            };
            let allowed = match is_retry {
                Ok(true) => Ok(None),
                Ok(false) => allowance
                    .take(&gate.seller.ledger, &parts)
                    .await
                    .map_err(down)
                    .map_err(|_| Charged::No),
                Err(_) => Err(Charged::Unknown),
            };
            match allowed {
                Ok(Some(allowed)) => {
                    return give_away(&gate, allowed, self.inner, Request::from_parts(parts, body))
                        .await;
                }
                Ok(None) => {}
                Err(charged) => return Refusal::LedgerUnavailable(charged).respond(),
            }
        }

        let has_allowance = gate.allowance.is_some();
        let mut response = match paid.unwrap_or(Err(Refusal::PaymentRequired)) {
            Ok(paid) => {
                paid.sell(gate, listing, url, self.inner, Request::from_parts(parts, body)).await
            }
            Err(refusal) => gate.refuse(&refusal, &listing, &url).await,
        };
        if has_allowance && response.status() == http::StatusCode::PAYMENT_REQUIRED {
            show_remaining(&mut response, 0);
        }
        response
    }
}

/// Serves a request that is not charged for.
async fn pass(inner: Inner, mut request: Request<Body>) -> Response<Body> {
    upstream::sanitise(request.headers_mut());
    let Some(mut response) = inner.ask(request).await else {
        return Refusal::UpstreamUnavailable(Charged::No).respond();
    };
    upstream::disown_payment_headers(response.headers_mut());
    response
}

/// A preflight needs only headers, and a handler that answers every method would send the goods.
fn without_body(mut response: Response<Body>) -> Response<Body> {
    headers::remove_where(response.headers_mut(), |name| {
        !(name.starts_with("access-control-")
            || [header::ALLOW, header::VARY, header::DATE].iter().any(|kept| kept == name))
    });
    response.map(|_| Body::empty())
}

async fn give_away(
    gate: &Shared,
    allowed: Allowed,
    inner: Inner,
    request: Request<Body>,
) -> Response<Body> {
    let mut response = pass(inner, request).await;
    let mut remaining = allowed.remaining;
    let has_failed = response.status().is_client_error() || response.status().is_server_error();
    if has_failed && gate.seller.ledger.return_allowance(allowed).await.map_err(down).is_ok() {
        remaining += 1;
    }
    telemetry::outcome("free");
    headers::make_private(response.headers_mut());
    show_remaining(&mut response, remaining);
    response
}

fn show_remaining(response: &mut Response<Body>, remaining: u32) {
    response.headers_mut().insert(FREE_REMAINING, remaining.into());
    headers::expose(response.headers_mut(), FREE_REMAINING);
}
