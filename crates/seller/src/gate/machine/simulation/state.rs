//! Everything that exists in one simulated run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use x402_receipt::{Digest, OperationId, TransactionId};
use x402_receipt_ledger::{Millis, RecordKey, Watcher};

use super::super::sale::{AnswerFacts, Phase, Sale};
use super::super::world::Row;
use super::scheduler::Task;
use crate::gate::presence::Departures;

/// Faults happen until then, and none after.
pub(super) const CALM: Millis = Millis(40_000);
pub(super) const END: Millis = Millis(400_000);

/// A mistake that other gates have made, put into the ledger to see that it is caught.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Bug {
    PromotesByResponseHash,
    PromotesBeforeSettlement,
}

#[derive(Clone)]
pub(super) struct Sim(Arc<Mutex<State>>);

pub(super) struct State {
    pub rng: fastrand::Rng,
    /// How many times more likely faults are in this run than in the mildest.
    storminess: u32,
    numbers: u64,
    pub bug: Option<Bug>,
    is_traced: bool,

    pub now: Millis,
    /// When the task that is being polled wants to go on.
    pub wake_at: Millis,
    pub spawned: Vec<Task>,
    pub crashed: Option<Watcher>,
    pub processes: [Watcher; 2],
    pub departures: BTreeMap<i64, Arc<Departures>>,

    pub ledger: BTreeMap<RecordKey, Stored>,
    pub payments: BTreeMap<RecordKey, Payment>,
    pub purchases: Vec<Purchase>,

    pub broken: Option<String>,
    pub seen: BTreeSet<(&'static str, &'static str)>,
}

pub(super) struct Stored {
    pub row: Row<Papers>,
    pub answer: Option<Answer>,
}

#[derive(Debug, Clone)]
pub(super) struct Papers {
    pub payment: RecordKey,
    /// Zero until it is first written.
    pub revision: u64,
    pub receipt: Option<Receipt>,
    pub is_receipt_owed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Receipt(pub OperationId, pub AnswerFacts, pub TransactionId);

/// The output of one run of the handler. All have the same hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Answer {
    pub for_payment: RecordKey,
    pub run: u64,
}

/// The truth about a signed payment.
#[derive(Debug, Default)]
pub(super) struct Payment {
    pub purchase: usize,
    pub expires_at: Millis,
    /// When the chain takes it, which may be in the future.
    pub lands_at: Option<Millis>,
    pub is_cancelled: bool,
    /// The receipt and the answer that first went out for it.
    pub receipt: Option<Receipt>,
    pub delivered: Option<Answer>,
    /// How often the ledger took its answer for first released, whether or not that reached the buyer.
    pub releases: usize,
}

#[derive(Debug, Default)]
pub(super) struct Purchase {
    /// Whether its buyer signs again without a key, so that a lost answer is paid for again.
    pub signs_again_blindly: bool,
    /// The payments whose answers the buyer got.
    pub received: BTreeSet<RecordKey>,
}

impl Sim {
    pub fn new(seed: u64, bug: Option<Bug>, is_traced: bool) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self(Arc::new(Mutex::new(State {
            storminess: rng.u32(1..=4),
            rng,
            numbers: 0,
            bug,
            is_traced,
            now: Millis(0),
            wake_at: END,
            spawned: Vec::new(),
            crashed: None,
            processes: [Watcher(0); 2],
            departures: BTreeMap::new(),
            ledger: BTreeMap::new(),
            payments: BTreeMap::new(),
            purchases: Vec::new(),
            broken: None,
            seen: BTreeSet::new(),
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl State {
    /// Whether a fault happens now; `percent` is its chance in the mildest storm.
    pub fn fault(&mut self, percent: u32) -> bool {
        self.now < CALM && self.rng.u32(..100) < percent * self.storminess
    }

    pub fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    pub fn trace(&self, event: std::fmt::Arguments<'_>) {
        if self.is_traced {
            println!("{:>7} ms  {event}", self.now.0);
        }
    }

    pub fn promise(&mut self, is_kept: bool, broken: &str) {
        if !is_kept {
            self.broken.get_or_insert_with(|| broken.to_owned());
        }
    }

    pub fn payment(&mut self, key: RecordKey) -> &mut Payment {
        self.payments.get_mut(&key).unwrap()
    }

    pub fn has_landed(&self, key: RecordKey) -> bool {
        self.payments[&key].lands_at.is_some_and(|at| at <= self.now)
    }

    pub fn is_at_rest(&self) -> bool {
        let is_busy =
            |sale: &Sale| matches!(sale.phase, Phase::Settling(_)) || sale.is_in_flight(self.now);
        !self.ledger.values().any(|stored| is_busy(&stored.row.sale))
    }
}

/// A distinct hash for each number.
pub(super) fn digest(number: u64) -> Digest {
    let mut bytes = [0; 32];
    bytes[..8].copy_from_slice(&number.to_le_bytes());
    Digest(bytes)
}

pub(super) fn transaction(payment: RecordKey) -> TransactionId {
    TransactionId::Evm(Digest(payment.to_bytes()))
}
