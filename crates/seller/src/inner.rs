//! The service that a layer wraps, behind one type.

use std::panic::AssertUnwindSafe;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::FutureExt as _;
use http::{Request, Response};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceExt as _};

use crate::telemetry;

/// A service that the hook or the gate can wrap: any `axum` router or handler, or any `tower`
/// service over HTTP. An error or a panic in it counts as no answer.
pub trait Wrappable: Clone + Send + Sync + 'static {
    #[doc(hidden)]
    fn boxed(self) -> BoxCloneSyncService<Request<Body>, Response<Body>, BoxError>;
}

impl<S, B> Wrappable for S
where
    S: Service<Request<Body>, Response = Response<B>, Error: Into<BoxError>, Future: Send>
        + Clone
        + Send
        + Sync
        + 'static,
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    fn boxed(self) -> BoxCloneSyncService<Request<Body>, Response<Body>, BoxError> {
        BoxCloneSyncService::new(
            self.map_response(|response: Response<B>| response.map(Body::new)).map_err(Into::into),
        )
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Inner(BoxCloneSyncService<Request<Body>, Response<Body>, BoxError>);

impl Inner {
    pub fn new(service: impl Wrappable) -> Self {
        Self(service.boxed())
    }

    /// Its answer, if it gives one. Each call waits for its own clone to be ready.
    pub async fn ask(self, request: Request<Body>) -> Option<Response<Body>> {
        match AssertUnwindSafe(self.0.oneshot(request)).catch_unwind().await {
            Ok(Ok(response)) => return Some(response),
            Ok(Err(error)) => telemetry::fault("upstream", x402_receipt_net::describe(&*error)),
            Err(_) => telemetry::fault("upstream", "the handler panicked"),
        }
        None
    }
}

/// Implements `Service` for a layer's service by its `async fn handle(self, Request<Body>)`.
macro_rules! service {
    ($name:ty) => {
        impl<B> tower::Service<http::Request<B>> for $name
        where
            B: axum::body::HttpBody<Data = bytes::Bytes, Error: Into<tower::BoxError>>
                + Send
                + 'static,
        {
            type Response = http::Response<axum::body::Body>;
            type Error = std::convert::Infallible;
            type Future =
                futures_util::future::BoxFuture<'static, Result<Self::Response, Self::Error>>;

            fn poll_ready(
                &mut self,
                _: &mut std::task::Context<'_>,
            ) -> std::task::Poll<Result<(), Self::Error>> {
                std::task::Poll::Ready(Ok(()))
            }

            fn call(&mut self, request: http::Request<B>) -> Self::Future {
                let handling = self.clone().handle(request.map(axum::body::Body::new));
                Box::pin(async {
                    let mut response = handling.await;
                    $crate::headers::expose_payment_headers(response.headers_mut());
                    Ok(response)
                })
            }
        }
    };
}
pub(crate) use service;
