//! The server's time, kept without asking for it at every use.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use tokio_postgres::{Client, Error};

use crate::Millis;

/// The server's last reading plus the time since, by this machine's monotonic clock. This machine's
/// own idea of the date plays no part.
#[derive(Debug, Clone)]
pub(in crate::backend) struct ServerClock {
    started: Instant,
    /// The server's time at `started`.
    origin: Arc<AtomicI64>,
}

impl ServerClock {
    pub(super) async fn start(client: &Client) -> Result<Self, Error> {
        let started = Instant::now();
        let (origin, _) = origin_bounds(client, started).await?;
        Ok(Self { started, origin: Arc::new(origin.into()) })
    }

    pub fn now(&self) -> Millis {
        Millis(self.origin.load(Ordering::Relaxed)).plus(self.started.elapsed())
    }

    /// Moves only as far as a new reading proves it wrong, so that a slow reply does no harm.
    pub(super) async fn correct(&self, client: &Client) -> Result<(), Error> {
        let (earliest, latest) = origin_bounds(client, self.started).await?;
        self.origin.fetch_max(earliest, Ordering::Relaxed);
        self.origin.fetch_min(latest, Ordering::Relaxed);
        Ok(())
    }
}

/// The server read its clock at some moment between our asking and its answer.
async fn origin_bounds(client: &Client, started: Instant) -> Result<(i64, i64), Error> {
    const SQL: &str = "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)";
    let elapsed = || Millis(0).plus(started.elapsed()).0;
    let asked = elapsed();
    let reading: i64 = client.query_typed_one(SQL, &[]).await?.try_get(0)?;
    Ok((reading - elapsed() - 1, reading - asked + 1))
}
