//! What a gate does between requests: read the chain, purge answers, and learn what its
//! facilitator supports. It all stops when the last clone of the gate is dropped.

use std::sync::{Arc, PoisonError, Weak};
use std::time::Duration;

use futures_util::StreamExt as _;
use tracing::Instrument as _;

use super::Shared;
use super::books::{down, to_row};
use super::machine::resolve::resolve_due;
use crate::telemetry;

const TICK: Duration = Duration::from_millis(500);
/// Sales whose doubt is looked into at one time.
const AT_ONCE: u32 = 8;

pub(super) fn start(gate: &Arc<Shared>) {
    tokio::spawn(repeat(Arc::downgrade(gate), read_chain));
    tokio::spawn(repeat(Arc::downgrade(gate), purge));
    tokio::spawn(repeat(Arc::downgrade(gate), learn_supported));
}

/// Runs `job` again and again; each run says how long to pause after it.
async fn repeat<F: Future<Output = Duration>>(gate: Weak<Shared>, job: fn(Arc<Shared>) -> F) {
    while let Some(gate) = gate.upgrade() {
        let pause = job(gate).await;
        tokio::time::sleep(pause).await;
    }
}

async fn read_chain(gate: Arc<Shared>) -> Duration {
    let ledger = &gate.books.ledger;
    let Ok(due) = ledger.due(ledger.now(), AT_ONCE * 8).await.map_err(down) else {
        return TICK * 4;
    };
    let rows = futures_util::stream::iter(due.into_iter().filter_map(|record| to_row(record).ok()));
    rows.for_each_concurrent(AT_ONCE as usize, |row| {
        let resolving = async {
            telemetry::name_operation(&row.sale.operation);
            // What fails now is due again later.
            let _ = resolve_due(&gate.books, row).await;
        };
        resolving.instrument(telemetry::sale_span())
    })
    .await;
    TICK
}

async fn purge(gate: Arc<Shared>) -> Duration {
    let _ = gate.books.ledger.purge().await.map_err(down);
    TICK * 4
}

async fn learn_supported(gate: Arc<Shared>) -> Duration {
    match gate.facilitator.supported().await {
        Ok(kinds) => {
            *gate.billing.supported.write().unwrap_or_else(PoisonError::into_inner) = kinds;
            Duration::from_secs(600)
        }
        Err(error) => {
            telemetry::fault("facilitator", error);
            Duration::from_secs(10)
        }
    }
}
