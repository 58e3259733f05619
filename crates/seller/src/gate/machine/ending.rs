//! The last write of a request, which is made even if the ledger is down when the request ends.

use std::time::Duration;

use x402_receipt_ledger::RecordKey;

use super::sale::{Holder, Phase, Recovery, Sale, Settled, Window};
use super::world::{Books, advance, get};

/// How a request ended, which the ledger has not taken yet.
pub(crate) struct Unrecorded {
    pub(super) payment: RecordKey,
    pub(super) ending: Ending,
}

pub(super) enum Ending {
    /// No `/settle` was called, for this reason.
    GaveUp(Holder, &'static str),
    /// The release that left this window did not reach the buyer.
    Undelivered(Window),
    Attempted {
        holder: Holder,
        number: u32,
        outcome: Settled,
        /// Set if a paid answer goes out now.
        releasing: Option<Recovery>,
    },
}

impl Ending {
    /// The outcome of a `/settle` and the first release of its answer are one write.
    pub fn apply(&self, sale: &Sale, books: &impl Books) -> Option<Sale> {
        match self {
            Self::GaveUp(holder, reason) => sale.given_up(*holder, reason),
            Self::Undelivered(window) => sale.unreleased(*window, books.now()),
            Self::Attempted { holder, number, outcome, releasing } => {
                let next = sale.after_settle(*holder, *number, outcome);
                let latest = next.as_ref().unwrap_or(sale);
                let is_owed = matches!(
                    (outcome, &latest.phase),
                    (Settled::Yes(_), Phase::Settled { window: None, .. })
                );
                releasing
                    .filter(|_| is_owed)
                    .and_then(|recovery| latest.released(recovery, books.now()))
                    .or(next)
            }
        }
    }
}

impl Unrecorded {
    /// Tries until the ledger is back. If this process dies first, the chain settles the doubt.
    pub async fn record(self, books: &impl Books) {
        let Self { payment, ending } = self;
        loop {
            books.sleep(Duration::from_secs(1)).await;
            let Ok(latest) = get(books, payment).await else { continue };
            let Some(mut row) = latest else { return };
            if advance(books, &mut row, None, |sale| ending.apply(sale, books)).await.is_ok() {
                return;
            }
        }
    }
}
