//! The admin address: health, readiness and metrics.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use metrics::{describe_gauge, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use x402_receipt_ledger::{Backlog, Ledger};

use super::reply::reply;

const LEDGER_TIMEOUT: Duration = Duration::from_secs(2);
const LATENCY_BUCKETS: &[f64] =
    &[0.0001, 0.0005, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

const LEDGER_UP: &str = "x402_ledger_up";
const UNKNOWN: &str = "x402_unknown_settlements";
const OLDEST_UNKNOWN: &str = "x402_oldest_unknown_settlement_age_seconds";
const OWED: &str = "x402_receipts_owed";

#[derive(Debug)]
pub struct Admin {
    metrics: PrometheusHandle,
    ledger: Ledger,
    /// The gate sells nothing without its ledger. The hook still delivers.
    needs_ledger: bool,
    stopping: AtomicBool,
}

impl Admin {
    /// Starts to record the metrics of this process.
    pub fn install(ledger: Ledger, needs_ledger: bool) -> Result<Self> {
        let metrics = PrometheusBuilder::new().set_buckets(LATENCY_BUCKETS)?.install_recorder()?;
        describe_gauge!(LEDGER_UP, "Whether the ledger could be read");
        describe_gauge!(UNKNOWN, "Payments that may or may not have been settled");
        describe_gauge!(OLDEST_UNKNOWN, "The age of the oldest of them");
        describe_gauge!(OWED, "Settled sales whose receipt is not signed yet");
        // Samples pile up until they are sorted into buckets, so that cannot wait for a scrape.
        let upkeep = metrics.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(5)).await;
                upkeep.run_upkeep();
            }
        });
        Ok(Self { metrics, ledger, needs_ledger, stopping: AtomicBool::new(false) })
    }

    pub fn mark_stopping(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let (status, text) = match request.uri().path() {
            "/healthz" if is_read => (StatusCode::OK, "ok\n"),
            "/readyz" if is_read => self.readiness().await,
            "/metrics" if is_read => {
                self.measure_backlog().await;
                return reply(StatusCode::OK, "text/plain; version=0.0.4", self.metrics.render());
            }
            _ => (StatusCode::NOT_FOUND, "expected GET /healthz, /readyz or /metrics\n"),
        };
        reply(status, "text/plain", text)
    }

    async fn readiness(&self) -> (StatusCode, &'static str) {
        if self.stopping.load(Ordering::Relaxed) {
            (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
        } else if self.needs_ledger && self.backlog().await.is_none() {
            (StatusCode::SERVICE_UNAVAILABLE, "the ledger is unavailable\n")
        } else {
            (StatusCode::OK, "ready\n")
        }
    }

    async fn measure_backlog(&self) {
        let backlog = self.backlog().await;
        gauge!(LEDGER_UP).set(u8::from(backlog.is_some()));
        if let Some(Backlog { unknown, oldest_unknown, unsigned, .. }) = backlog {
            let age = oldest_unknown.map_or(0, |since| crate::now().0.saturating_sub(since.0));
            for (name, value) in [(UNKNOWN, unknown), (OLDEST_UNKNOWN, age), (OWED, unsigned)] {
                gauge!(name).set(value as f64);
            }
        }
    }

    async fn backlog(&self) -> Option<Backlog> {
        tokio::time::timeout(LEDGER_TIMEOUT, self.ledger.backlog()).await.ok()?.ok()
    }
}
