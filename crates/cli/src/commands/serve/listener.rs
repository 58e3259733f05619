//! Accepting connections, within limits, and ending them in good order.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::body::Body;
use futures_util::FutureExt as _;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::AsyncWriteExt as _;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;

use super::config::Limits;

/// How long a client may leave an answer unread.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long we read on from a client that is still sending after we have answered.
const LINGER: Duration = Duration::from_secs(1);

pub async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen at {address}"))
}

/// Answers requests until `stop`, and then finishes those under way for as long as `limits` allow.
pub async fn serve<A, F>(
    listener: TcpListener,
    limits: Limits,
    stop: impl Future<Output = ()>,
    answer: A,
) where
    A: Fn(Request<Incoming>, SocketAddr) -> F + Clone + Send + 'static,
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let (mut stop, stopping, mut connections) =
        (pin!(stop), watch::Sender::new(()), JoinSet::new());
    loop {
        // At the limit, newcomers wait in the kernel's queue.
        let has_room = connections.len() < limits.connections.get();
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if has_room => match accepted {
                Ok((stream, peer)) => {
                    let answer = answer.clone();
                    let answer = move |request| answer(request, peer);
                    connections.spawn(converse(stream, limits, stopping.subscribe(), answer));
                }
                Err(error) => {
                    // Most likely out of file descriptors, which asking again at once would not mend.
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(listener);
    stopping.send_replace(());
    let finished = async { while connections.join_next().await.is_some() {} };
    if timeout(limits.shutdown_timeout_ms.0, finished).await.is_err() {
        tracing::warn!("closing the connections that are still open");
        connections.shutdown().await;
    }
}

async fn converse<F>(
    mut stream: TcpStream,
    limits: Limits,
    mut stopping: watch::Receiver<()>,
    answer: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = Response<Body>>,
{
    let _ = stream.set_nodelay(true);
    let mut io = TimeoutWriter::new(&mut stream);
    io.set_timeout(Some(WRITE_TIMEOUT));
    let service = service_fn(move |request| answer(request).map(Ok::<_, Infallible>));
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.client_timeout_ms.0)
        .max_header_size(limits.header_bytes.get())
        .serve_connection(TokioIo::new(Box::pin(io)), service);
    let outcome = tokio::select! {
        outcome = &mut connection => outcome,
        _ = stopping.changed() => {
            std::pin::Pin::new(&mut connection).graceful_shutdown();
            (&mut connection).await
        }
    };
    drop(connection);
    if let Err(error) = outcome {
        tracing::debug!(%error, "a connection ended early");
    }
    // Closing with unread input resets the connection, and the client would lose our refusal.
    let linger = async {
        let _ = stream.shutdown().await;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    let _ = timeout(LINGER, linger).await;
}
