//! The sandbox over HTTP.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, Response};
use http_body_util::{BodyExt as _, Full, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};

use crate::{Call, Endpoint, Reply, Sandbox};

const MOST_BODY_BYTES: usize = 1 << 20;
pub(crate) const ANY_LOOPBACK_PORT: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// A running server. Dropping it closes its port and its connections.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: SocketAddr,
    task: AbortHandle,
}

impl Sandbox {
    /// Serves the facilitator and the node on a free loopback port.
    pub async fn serve(&self) -> io::Result<Server> {
        self.serve_on(ANY_LOOPBACK_PORT).await
    }

    /// Serves the facilitator and the node at `address`.
    pub async fn serve_on(&self, address: SocketAddr) -> io::Result<Server> {
        let sandbox = self.clone();
        Server::start(address, move |request| route(sandbox.clone(), request)).await
    }
}

async fn route(sandbox: Sandbox, request: Request<Incoming>) -> Option<Reply> {
    let (head, body) = request.into_parts();
    let endpoint = match (head.method.as_str(), head.uri.path()) {
        ("POST", "/verify") => Endpoint::Verify,
        ("POST", "/settle") => Endpoint::Settle,
        ("GET", "/supported") => Endpoint::Supported,
        ("POST", "/rpc") => Endpoint::Rpc,
        _ => {
            let body = "expected POST /verify, POST /settle, GET /supported or POST /rpc\n".into();
            return Some(Reply { status: 404, body });
        }
    };
    let Ok(body) = Limited::new(body, MOST_BODY_BYTES).collect().await else {
        return Some(Reply { status: 413, body: "the body is cut short or over 1 MiB\n".into() });
    };
    let body = x402_receipt::json::parse(&body.to_bytes()).unwrap_or_default();
    sandbox.receive(Call { endpoint, headers: head.headers, body }).await
}

impl Server {
    /// Serves `answer`, which gives `None` to drop the line.
    pub(crate) async fn start<A, F>(address: SocketAddr, answer: A) -> io::Result<Self>
    where
        A: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
        F: Future<Output = Option<Reply>> + Send + 'static,
    {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        let service = service_fn(move |request| {
            let reply = answer(request);
            async { reply.await.and_then(to_http).ok_or("the line is dropped") }
        });
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => {
                        let io = TokioIo::new(stream);
                        connections
                            .spawn(http1::Builder::new().serve_connection(io, service.clone()));
                    }
                    // Out of file descriptors, until some connection ends.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { address, task: task.abort_handle() })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its origin, with no trailing slash. For a [`Sandbox`], this is the facilitator's URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The URL of a [`Sandbox`]'s JSON-RPC node.
    pub fn rpc_url(&self) -> String {
        format!("http://{}/rpc", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn to_http(Reply { status, body }: Reply) -> Option<Response<Full<Bytes>>> {
    let (content_type, text) = match body {
        Value::String(text) => ("text/plain; charset=utf-8", text),
        json => ("application/json", json.to_string()),
    };
    Response::builder().status(status).header(CONTENT_TYPE, content_type).body(text.into()).ok()
}
