//! Something to sell.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use crate::server::ANY_LOOPBACK_PORT;
use crate::{Reply, Server};

/// A service that knows nothing of payments. It answers every request with the same small JSON
/// forecast, and counts how often it did.
#[derive(Debug)]
pub struct SampleService {
    server: Server,
    runs: Arc<AtomicU64>,
}

impl SampleService {
    /// Serves on a free loopback port, until it is dropped.
    pub async fn serve() -> io::Result<Self> {
        Self::serve_on(ANY_LOOPBACK_PORT).await
    }

    /// Serves at `address`, until it is dropped.
    pub async fn serve_on(address: SocketAddr) -> io::Result<Self> {
        let runs = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&runs);
        let answer = move |_| {
            counter.fetch_add(1, Ordering::Relaxed);
            let forecast = json!({ "city": "Oslo", "forecast": "snow", "celsius": -4 });
            std::future::ready(Some(Reply::ok(forecast)))
        };
        Ok(Self { server: Server::start(address, answer).await?, runs })
    }

    /// Its origin, with no trailing slash.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// How many requests it has answered.
    pub fn runs(&self) -> u64 {
        self.runs.load(Ordering::Relaxed)
    }
}
