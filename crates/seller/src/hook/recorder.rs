//! Writing the hook's records without ever holding up an answer for long.
//!
//! Anyone can send a payment again, before or after it settles, so a write never makes a record
//! say less than it did.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tracing::Instrument as _;
use x402_receipt::{Evidence, State};
use x402_receipt_ledger::{Ledger, LedgerError, Record};

use crate::{Seller, telemetry};

/// How long an exchange waits for a write. The write goes on after that.
const PATIENCE: Duration = Duration::from_millis(500);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Records kept in memory while the ledger is down.
const MOST_WAITING: usize = 20_000;
/// Paid requests with the seller at one time. Further ones wait.
const MOST_EXCHANGES: usize = 2048;

#[derive(Debug)]
pub(super) struct Recorder {
    pub seller: Seller,
    /// The last write was slow or failed, so nobody waits for the next.
    is_lagging: AtomicBool,
    waiting_room: Semaphore,
    /// An exchange outlives a buyer who leaves, so a limit on connections does not bound them.
    pub exchanges: Arc<Semaphore>,
}

/// A payment that has been recorded as passed on to the seller, or soon will be.
pub(super) struct Entry {
    recorder: Arc<Recorder>,
    /// Whether no earlier attempt with this payment may have moved money.
    is_first_attempt: Shared<BoxFuture<'static, bool>>,
}

pub(super) enum Recorded {
    Yes,
    /// The ledger is slow or down, and the write is being tried again.
    NotYet,
    /// Another payment has the same key and transaction.
    AsReplay,
    /// The ledger keeps this earlier record of the payment instead.
    Earlier(Box<Evidence>),
}

impl Recorder {
    pub fn new(seller: Seller) -> Self {
        Self {
            seller,
            is_lagging: AtomicBool::new(false),
            waiting_room: Semaphore::new(MOST_WAITING),
            exchanges: Semaphore::new(MOST_EXCHANGES).into(),
        }
    }

    pub async fn begin(self: &Arc<Self>, record: Record) -> Entry {
        let this = Arc::clone(self);
        let writing =
            self.spawn(async move { this.note(write_attempt(&this.seller.ledger, record).await) });
        let is_first_attempt =
            writing.map(|is_first| is_first.flatten() == Some(true)).boxed().shared();
        self.briefly(is_first_attempt.clone()).await;
        Entry { recorder: Arc::clone(self), is_first_attempt }
    }

    fn spawn<T: Send + 'static, F>(&self, write: F) -> impl Future<Output = Option<T>> + use<T, F>
    where
        F: Future<Output = T> + Send + 'static,
    {
        self.seller.sales.spawn(write.in_current_span()).map(Result::ok)
    }

    async fn briefly<T>(&self, write: impl Future<Output = T>) -> Option<T> {
        if self.is_lagging.load(Ordering::Relaxed) {
            return None;
        }
        timeout(PATIENCE, write)
            .await
            .inspect_err(|_| self.is_lagging.store(true, Ordering::Relaxed))
            .ok()
    }

    fn note<T>(&self, written: Result<T, LedgerError>) -> Option<T> {
        self.is_lagging.store(written.is_err(), Ordering::Relaxed);
        written.inspect_err(|error| telemetry::fault("ledger", error)).ok()
    }
}

impl Entry {
    /// Records what became of the payment, trying until the ledger takes it.
    pub async fn finish(&self, record: Record) -> Recorded {
        let (recorder, is_first_attempt) =
            (Arc::clone(&self.recorder), self.is_first_attempt.clone());
        let writing = self.recorder.spawn(async move {
            let (is_first_attempt, mut place) = (is_first_attempt.await, None);
            loop {
                let written =
                    write_outcome(&recorder.seller.ledger, record.clone(), is_first_attempt).await;
                let may_pass =
                    matches!(written, Err(LedgerError::Unavailable(_) | LedgerError::Conflict));
                if let Some(recorded) = recorder.note(written) {
                    return recorded;
                }
                // Anyone can cause an unsettled record, so half of the room is kept for sales.
                let has_room = record.evidence.state == State::Settled
                    || recorder.waiting_room.available_permits() > MOST_WAITING / 2;
                place =
                    place.or_else(|| has_room.then(|| recorder.waiting_room.try_acquire().ok())?);
                if place.is_none() || !may_pass {
                    let paid = record.evidence.authorized().id();
                    telemetry::fault(
                        "record_lost",
                        format_args!(
                            "{} payment by {:?} with nonce {}",
                            record.evidence.state, paid.payer, paid.nonce
                        ),
                    );
                    return Recorded::NotYet;
                }
                sleep(RETRY_PAUSE).await;
            }
        });
        self.recorder.briefly(writing).await.flatten().unwrap_or(Recorded::NotYet)
    }
}

/// Copies of one payment race for its record; each loser reads it again.
const MOST_RACES: usize = 32;

/// Notes that a payment is on its way to the seller, and returns whether this is its first attempt.
async fn write_attempt(ledger: &Ledger, mut record: Record) -> Result<bool, LedgerError> {
    let (attempt, mut is_first) = (record.clone(), true);
    for _ in 0..MOST_RACES {
        match ledger.put(&mut record).await {
            Err(LedgerError::Conflict) => {}
            written => return written.map(|()| is_first),
        }
        (record, is_first) = match ledger.get(attempt.key()).await? {
            None => (attempt.clone(), true),
            Some(stored) if stored.private.is_some() || stored.evidence.state == State::Settled => {
                return Ok(false);
            }
            Some(stored) if stored.evidence.state == State::Unpaid => {
                (attempt.clone().replacing(&stored), true)
            }
            // Taking over its name stops the earlier attempt from calling the payment unpaid.
            Some(mut stored) => {
                stored.evidence.operation_id.clone_from(&attempt.evidence.operation_id);
                (stored, false)
            }
        };
    }
    Err(LedgerError::Conflict)
}

async fn write_outcome(
    ledger: &Ledger,
    mut record: Record,
    is_first_attempt: bool,
) -> Result<Recorded, LedgerError> {
    let mut recorded = Recorded::Yes;
    if record.evidence.state == State::Unpaid && !is_first_attempt {
        record.evidence.state = State::Unknown;
    }
    for _ in 0..MOST_RACES {
        if let Some(hold) = record.hold
            && ledger.holder(hold).await?.is_some_and(|holder| holder.key() != record.key())
        {
            (record, recorded) = (as_replay(record), Recorded::AsReplay);
        }
        if let Some(stored) = ledger.get(record.key()).await? {
            // A later attempt may be anybody's, with the payer and nonce read on the chain.
            let is_credible = is_first_attempt
                || record.evidence.state == State::Settled
                || matches!(recorded, Recorded::AsReplay);
            if !is_credible && stored.evidence.state == State::Unpaid && stored.private.is_none() {
                record = stored.clone();
                record.evidence.state = State::Unknown;
            } else if !(is_credible && says_more(&record, &stored)) {
                return Ok(Recorded::Earlier(stored.evidence.into()));
            }
            record.evidence.recorded_at = stored.evidence.recorded_at;
            record = record.replacing(&stored);
        }
        match ledger.put(&mut record).await {
            Err(LedgerError::Conflict) => {}
            written => return written.map(|()| recorded),
        }
    }
    Err(LedgerError::Conflict)
}

fn says_more(new: &Record, stored: &Record) -> bool {
    // From least to most: money that may have moved, an answer given, money moved, its receipt.
    let weight = |Record { evidence, unsigned_receipt, .. }: &Record| {
        let has_receipt = evidence
            .settlement
            .as_ref()
            .is_some_and(|settlement| settlement.bound_receipt().is_some());
        (
            evidence.state == State::Settled,
            has_receipt || unsigned_receipt.is_some(),
            evidence.response.is_some(),
        )
    };
    let is_same_attempt = new.evidence.operation_id == stored.evidence.operation_id;
    // A gate's record is the gate's alone.
    stored.private.is_none()
        && (weight(new) > weight(stored) || (weight(new) == weight(stored) && is_same_attempt))
}

/// The seller answered from its own cache, and this payment was not what the transaction spent.
fn as_replay(mut record: Record) -> Record {
    (record.hold, record.unsigned_receipt, record.evidence.settlement, record.evidence.response) =
        (None, None, None, None);
    record.evidence.state = State::Unpaid;
    record.evidence.reason =
        Some("the seller replayed an earlier sale with the same key and transaction".into());
    record
}

#[cfg(test)]
mod tests {
    use x402_receipt::Algorithm;
    use x402_receipt::testing::{self, Deal};
    use x402_receipt_ledger::Filter;

    use super::*;

    #[tokio::test]
    async fn half_of_the_room_for_waiting_records_is_kept_for_sales() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("ledger.db");
        let ledger = Ledger::open(file.as_path()).await.unwrap();
        let key = testing::key(Algorithm::Eip712, "seller");
        let seller = Seller::new("https://api.example.com".parse().unwrap(), key, ledger.clone());
        let recorder = Arc::new(Recorder::new(seller.clone()));
        let _taken = recorder.waiting_room.try_acquire_many(MOST_WAITING as u32 / 2).unwrap();
        let sql = |text| rusqlite::Connection::open(&file).unwrap().execute_batch(text).unwrap();
        sql("CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT RAISE(ABORT, 'full'); END");

        for (state, tasks_left) in [(State::Unpaid, 0), (State::Settled, 1)] {
            let mut record = Record::new(Deal::new(state.as_str()).unreceipted());
            record.evidence.state = state;
            recorder.begin(record.clone()).await.finish(record).await;
            let has_place = || recorder.waiting_room.available_permits() < MOST_WAITING / 2;
            while seller.sales.len() > tasks_left || (tasks_left == 1 && !has_place()) {
                sleep(Duration::from_millis(5)).await;
            }
        }
        sql("DROP TRIGGER full");
        seller.drain().await;
        let kept = ledger.scan(Filter::All).next().await.unwrap().unwrap();
        assert_eq!(kept.iter().map(|it| it.evidence.state).collect::<Vec<_>>(), [State::Settled]);
    }
}
