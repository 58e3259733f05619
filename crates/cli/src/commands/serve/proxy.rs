//! The innermost service: it sends a request to the upstream, once, and streams the answer back.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http::uri::PathAndQuery;
use http::{HeaderValue, Request, Response, StatusCode, Uri, Version};
use http_body_util::BodyExt as _;
use hyper::body::{Body as _, Incoming};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::Notify;
use x402_receipt::Origin;
use x402_receipt_net::{describe, tls_config};
use x402_receipt_seller::headers::is_event_stream;

use super::config::Upstream;
use super::headers;
use super::reply::refusal;
use super::stall::{Stalled, Watched};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A request that meets the upstream's closing of an idle connection is lost, and may not be sent
/// again. So we close first: gunicorn waits two seconds, and Node five.
const POOL_IDLE: Duration = Duration::from_secs(1);

/// Why the upstream gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum NoAnswer {
    #[error("the upstream did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("the upstream gave no answer: {0}")]
    Failed(String),
}

#[derive(Debug, Clone)]
pub struct Proxy(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    client: Client<HttpsConnector<HttpConnector>, Body>,
    origin: Uri,
    host: HeaderValue,
    timeout: Duration,
}

/// Opens TCP or TLS connections, as a URL's scheme says.
pub fn connector() -> HttpsConnector<HttpConnector> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(Duration::from_secs(60)));
    (tcp, tls_config()).into()
}

pub fn uri(origin: &Origin) -> anyhow::Result<Uri> {
    Ok(origin.as_str().parse()?)
}

impl Proxy {
    pub fn new(upstream: &Upstream) -> anyhow::Result<Self> {
        // This client repeats a request only if not a byte of it was written.
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE)
            .build(connector());
        let (origin, host) = (uri(&upstream.origin)?, upstream.host.as_str().parse()?);
        Ok(Self(Arc::new(Shared { client, origin, host, timeout: upstream.timeout })))
    }
}

impl tower::Service<Request<Body>> for Proxy {
    type Response = Response<Body>;
    type Error = NoAnswer;
    type Future = BoxFuture<'static, Result<Response<Body>, NoAnswer>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), NoAnswer>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let (shared, progress) = (Arc::clone(&self.0), Arc::new(Notify::new()));
        let sent = Arc::clone(&progress);
        let request = request.map(|body| Body::new(body.inspect_frame(move |_| sent.notify_one())));
        Box::pin(async move { shared.exchange(request, &progress).await })
    }
}

impl Shared {
    async fn exchange(
        &self,
        request: Request<Body>,
        progress: &Notify,
    ) -> Result<Response<Body>, NoAnswer> {
        let mut response = self.client.request(self.address(request)?);
        // A long upload is no silence, so each part of it starts the wait anew.
        let response = loop {
            tokio::select! {
                biased;
                response = &mut response => break response,
                () = progress.notified() => {}
                () = tokio::time::sleep(self.timeout) => return Err(NoAnswer::TimedOut(self.timeout)),
            }
        };
        match response {
            Ok(response) => self.pass_back(response),
            Err(error) if Stalled::is_cause_of(&error) => Ok(refusal(
                StatusCode::REQUEST_TIMEOUT,
                "request_timeout",
                "The request's body stopped arriving.",
            )),
            Err(error) => Err(NoAnswer::Failed(describe(&error))),
        }
    }

    /// Points a request at the upstream. Its target is left byte for byte as it is.
    fn address(&self, mut request: Request<Body>) -> Result<Request<Body>, NoAnswer> {
        let mut uri = self.origin.clone().into_parts();
        let target = request.uri().path_and_query().cloned();
        uri.path_and_query = target.or(Some(PathAndQuery::from_static("/")));
        *request.uri_mut() = Uri::from_parts(uri).map_err(|it| NoAnswer::Failed(it.to_string()))?;
        *request.version_mut() = Version::HTTP_11;
        request.headers_mut().insert(HOST, self.host.clone());
        // Without this, hyper takes a GET of unknown length to have no body.
        if request.body().size_hint().exact().is_none()
            && !request.headers().contains_key(CONTENT_LENGTH)
        {
            request.headers_mut().insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        Ok(request)
    }

    fn pass_back(&self, response: Response<Incoming>) -> Result<Response<Body>, NoAnswer> {
        let (mut head, body) = response.into_parts();
        if head.status.is_informational() || headers::is_transfer_coded(&head.headers) {
            return Err(NoAnswer::Failed("it switched protocol or transfer coding unasked".into()));
        }
        headers::remove_hop_by_hop(&mut head.headers);
        head.version = Version::HTTP_11;
        let patience = (!is_event_stream(&head.headers)).then_some(self.timeout);
        Ok(Response::from_parts(head, Body::new(Watched::new(body, patience))))
    }
}
