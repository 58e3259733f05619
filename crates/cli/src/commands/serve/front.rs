//! The outermost service: it cleans a request up before the hook or the gate reads it.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::body::Body;
use bytes::Bytes;
use http::header::ACCESS_CONTROL_ALLOW_ORIGIN;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use tower::ServiceExt as _;
use tower::util::BoxCloneSyncService;
use x402_receipt::DidDocument;

use super::config::Config;
use super::headers::{self, Forwarding};
use super::reply::{refusal, reply};
use super::stall::Watched;

/// The hook or the gate, around the proxy.
pub type Selling = BoxCloneSyncService<Request<Watched>, Response<Body>, Infallible>;

#[derive(Debug)]
pub struct Front {
    selling: Selling,
    forwarding: Forwarding,
    did_document: Bytes,
    client_timeout: Duration,
}

impl Front {
    pub fn new(config: &Config, selling: Selling) -> Result<Self> {
        let keys = std::iter::once(config.issuer.key()).chain(&config.previous_keys).cloned();
        Ok(Self {
            selling,
            forwarding: Forwarding::new(&config.public_url, config.trusted_proxies.clone())?,
            did_document: format!("{:#}\n", DidDocument::new(&config.public_url, keys).to_json())
                .into(),
            client_timeout: config.limits.client_timeout_ms.0,
        })
    }

    pub async fn answer(&self, request: Request<Incoming>, peer: SocketAddr) -> Response<Body> {
        let (started, method, uri) =
            (Instant::now(), request.method().clone(), request.uri().clone());
        let response = self.route(request, peer).await;
        // The query stays out of the log, as it may hold secrets.
        tracing::debug!(
            method = method.as_str(),
            path = uri.path(),
            status = response.status().as_u16(),
            ms = started.elapsed().as_millis() as u64,
            "answered"
        );
        response
    }

    async fn route(&self, request: Request<Incoming>, peer: SocketAddr) -> Response<Body> {
        let (mut head, body) = request.into_parts();
        let is_path = head.method != Method::CONNECT && head.uri.path().starts_with('/');
        let Some(target) = head.uri.path_and_query().filter(|_| is_path) else {
            return refusal(
                StatusCode::BAD_REQUEST,
                "bad_request",
                "The request target is not a path.",
            );
        };
        if headers::is_transfer_coded(&head.headers) {
            return refusal(
                StatusCode::BAD_REQUEST,
                "bad_request",
                "The only transfer coding is chunked.",
            );
        }
        if target.path() == DidDocument::PATH && matches!(head.method, Method::GET | Method::HEAD) {
            let mut response = reply(StatusCode::OK, "application/json", self.did_document.clone());
            response
                .headers_mut()
                .insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
            return response;
        }
        head.uri = target.clone().into();
        // This comes before the gate, so that `Connection: X-Payer` cannot remove what it adds.
        headers::remove_hop_by_hop(&mut head.headers);
        let client = self.forwarding.rewrite(&mut head.headers, peer.ip());
        head.extensions.insert(SocketAddr::new(client, peer.port()));

        let request = Request::from_parts(head, Watched::new(body, Some(self.client_timeout)));
        let Ok(response) = self.selling.clone().oneshot(request).await;
        response
    }
}
