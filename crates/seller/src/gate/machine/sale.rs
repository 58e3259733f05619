//! The states of a sale, and every step from one to another.
//!
//! ```text
//!  claim ─▶ Running ─answered─▶ Settling ─success, or the chain─▶ Settled ─▶ released, replayed
//!              │                   │  └──the chain, after "nonce used"─▶ Withheld ─operator─▶ Settled
//!              └─▶ Unpaid ◀────────┘ definite refusal, cancellation or expiry
//! ```
//!
//! A step returns `None` when the sale is no longer in a state that it applies to. Ledgers store
//! these types as JSON, so a change to their shape needs a migration.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use x402_receipt::{Account, Digest, HashEncoding, OperationId, Timestamp, TransactionId};
use x402_receipt_ledger::{Millis, RecordKey, Watcher};

/// How long a claim outlives a process that has died. A live one renews it.
pub(crate) const LEASE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sale {
    pub payment: RecordKey,
    pub payer: Account,
    pub request: Digest,
    pub secrets: Secrets,
    /// Whether the key in `secrets` leads here. A later sale takes it over once the window closes.
    pub holds_key: bool,
    pub operation: OperationId,
    /// The response hash of the sale whose key this one took over.
    pub remeasures: Option<Digest>,
    pub answer: Option<AnswerFacts>,
    /// The transaction that a `/settle` named without confirming it.
    pub pending: Option<TransactionId>,
    pub phase: Phase,
}

/// The hashes of what a buyer may show to get its answer again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Secrets {
    pub key: Option<Digest>,
    pub token: Option<Digest>,
}

/// What the receipt and the evidence say about a stored answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct AnswerFacts {
    /// The receipt's date. With that fixed, whoever signs the receipt, and when, it is the same one.
    pub given_at: Timestamp,
    pub status: u16,
    pub body_hash: Digest,
    pub signed_hash: Digest,
    pub signed_encoding: HashEncoding,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// Claimed, and the handler is running. No settlement has begun.
    Running(Lease),
    /// The answer is stored, and the money may have moved.
    Settling(Doubt),
    /// The money moved. Until the window opens, the answer is owed.
    Settled { transaction: TransactionId, window: Option<Window> },
    /// The money moved, but perhaps for a sale at another server of this payee.
    Withheld { transaction: TransactionId },
    /// The money did not move, and the payment may be tried afresh.
    Unpaid { reason: String },
    /// This payment proved its payer for a retry of that one, and is never settled in its place.
    StandIn { original: RecordKey },
}

/// One request's exclusive right to run the handler or to call `/settle`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub holder: Holder,
    pub until: Millis,
}

/// One request in one process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub process: Watcher,
    pub visit: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Doubt {
    pub since: Millis,
    /// Calls of `/settle` that have been begun.
    pub attempts: u32,
    /// Held while one of them is under way.
    pub lease: Option<Lease>,
    /// The first of them said that the nonce was already used, or that its transaction failed.
    pub maybe_spent_elsewhere: bool,
    pub ask_chain_at: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Window {
    pub closes_at: Millis,
    pub replays: u32,
}

/// For how long, and how often, a delivered answer can be had again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Recovery {
    /// From the first release of the answer until it is deleted: 10 minutes by default.
    pub ttl: Duration,
    /// Replays within that time: 3 by default.
    pub max_replays: u32,
}

impl Default for Recovery {
    fn default() -> Self {
        Self { ttl: Duration::from_secs(600), max_replays: 3 }
    }
}

/// What one call of `/settle` came to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Settled {
    /// A success that names a transaction, for this payer.
    Yes(TransactionId),
    /// This call cannot have moved the money.
    Refused(String),
    MaybeSpentElsewhere,
    /// It named this transaction, which may still land.
    Pending(TransactionId),
    Unknown,
}

/// What the chain shows of a payment in doubt.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum ChainShows {
    Paid(TransactionId),
    /// It can never be paid, for this reason.
    Void(&'static str),
    Nothing,
}

impl Secrets {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn is_opened_by(self, shown: Self) -> bool {
        (self.key.is_some() && self.key == shown.key)
            || (self.token.is_some() && self.token == shown.token)
    }
}

impl Lease {
    pub fn new(holder: Holder, now: Millis) -> Self {
        Self { holder, until: now.plus(LEASE) }
    }
}

impl Sale {
    fn with(&self, phase: Phase) -> Option<Self> {
        Some(Self { phase, ..self.clone() })
    }

    pub fn lease(&self) -> Option<Lease> {
        match &self.phase {
            Phase::Running(lease) => Some(*lease),
            Phase::Settling(doubt) => doubt.lease,
            _ => None,
        }
    }

    pub fn is_in_flight(&self, now: Millis) -> bool {
        self.lease().is_some_and(|lease| now < lease.until)
    }

    /// Whether its first `/settle` is under way.
    pub fn is_first_attempt(&self, now: Millis) -> bool {
        matches!(self.phase, Phase::Settling(Doubt { attempts: 1, .. })) && self.is_in_flight(now)
    }

    fn is_held_by(&self, holder: Holder) -> bool {
        self.lease().is_some_and(|lease| lease.holder == holder)
    }

    /// Whether nothing was charged and nothing is under way, so that a new sale may take its place.
    pub fn is_abandoned(&self, now: Millis) -> bool {
        matches!(self.phase, Phase::Unpaid { .. } | Phase::Running(_)) && !self.is_in_flight(now)
    }

    /// Whether the buyer may have paid, and has not been given the answer.
    pub fn is_outstanding(&self) -> bool {
        matches!(
            self.phase,
            Phase::Settling(_) | Phase::Withheld { .. } | Phase::Settled { window: None, .. }
        )
    }

    pub fn renewed(&self, holder: Holder, now: Millis) -> Option<Self> {
        let lease = self.is_held_by(holder).then(|| Lease::new(holder, now))?;
        self.with(match self.phase {
            Phase::Settling(doubt) => Phase::Settling(Doubt { lease: Some(lease), ..doubt }),
            _ => Phase::Running(lease),
        })
    }

    /// The handler has answered. Only once this is durable may `/settle` be called.
    pub fn answered(&self, holder: Holder, answer: AnswerFacts, now: Millis) -> Option<Self> {
        let lease = Some(Lease::new(holder, now));
        let doubt = Doubt {
            since: now,
            attempts: 1,
            lease,
            maybe_spent_elsewhere: false,
            ask_chain_at: now,
        };
        let is_ours = matches!(self.phase, Phase::Running(_)) && self.is_held_by(holder);
        is_ours.then(|| Self {
            answer: Some(answer),
            phase: Phase::Settling(doubt),
            ..self.clone()
        })
    }

    /// `holder` gives the sale up without having called `/settle`.
    pub fn given_up(&self, holder: Holder, reason: &str) -> Option<Self> {
        let nobody_settled = !matches!(self.phase, Phase::Settling(Doubt { attempts: 2.., .. }));
        (self.is_held_by(holder) && nobody_settled).then(|| self.unpaid(reason))
    }

    /// Another sale takes its key.
    pub fn displaced(&self) -> Self {
        let sale = if let Phase::Running(_) = self.phase {
            self.unpaid("abandoned")
        } else {
            self.clone()
        };
        Self { holds_key: false, ..sale }
    }

    /// It keeps a key that it took from an earlier sale, so that the next try is marked as well.
    fn unpaid(&self, reason: &str) -> Self {
        let (holds_key, phase) = (
            self.holds_key && self.remeasures.is_some(),
            Phase::Unpaid { reason: reason.to_owned() },
        );
        Self { holds_key, answer: None, pending: None, phase, ..self.clone() }
    }

    /// `holder` takes the right to call `/settle` once more.
    pub fn resettling(&self, holder: Holder, now: Millis) -> Option<Self> {
        let Phase::Settling(doubt) = self.phase else { return None };
        let doubt = Doubt {
            attempts: doubt.attempts.saturating_add(1),
            lease: Some(Lease::new(holder, now)),
            ..doubt
        };
        self.with(Phase::Settling(doubt)).filter(|_| !self.is_in_flight(now))
    }

    /// Call number `attempt` of `/settle`, made by `holder`, has ended.
    pub fn after_settle(&self, holder: Holder, attempt: u32, outcome: &Settled) -> Option<Self> {
        match (&self.phase, outcome) {
            (Phase::Settling(_) | Phase::Withheld { .. }, Settled::Yes(transaction)) => {
                self.with(Phase::Settled { transaction: transaction.clone(), window: None })
            }
            // After any other attempt, a refusal may only mean that the money has already moved.
            (Phase::Settling(Doubt { attempts: 1, .. }), Settled::Refused(reason))
                if self.is_held_by(holder) =>
            {
                Some(self.unpaid(reason))
            }
            (Phase::Settling(doubt), _) => {
                let lease = doubt.lease.filter(|lease| lease.holder != holder);
                let maybe_spent_elsewhere = doubt.maybe_spent_elsewhere
                    || (attempt == 1 && *outcome == Settled::MaybeSpentElsewhere);
                let named = if let Settled::Pending(transaction) = outcome {
                    Some(transaction.clone())
                } else {
                    None
                };
                let phase = Phase::Settling(Doubt { lease, maybe_spent_elsewhere, ..*doubt });
                Some(Self { pending: self.pending.clone().or(named), phase, ..self.clone() })
            }
            _ => None,
        }
    }

    /// When the chain should next be asked. The first `/settle` gets to finish before that,
    /// because its answer decides whether a payment found there is this sale's.
    pub fn due(&self) -> Option<Millis> {
        let Phase::Settling(doubt) = self.phase else { return None };
        Some(
            doubt
                .lease
                .filter(|_| doubt.attempts == 1)
                .map_or(doubt.ask_chain_at, |lease| lease.until),
        )
    }

    /// Puts off the next look at the chain. A first attempt that has lapsed loses its lease.
    pub fn put_off(&self, until: Millis, now: Millis) -> Option<Self> {
        let Phase::Settling(doubt) = self.phase else { return None };
        self.with(Phase::Settling(Doubt {
            ask_chain_at: until,
            lease: doubt.lease.filter(|lease| now < lease.until),
            ..doubt
        }))
    }

    pub fn after_chain(&self, shown: &ChainShows, now: Millis) -> Option<Self> {
        let Phase::Settling(doubt) = self.phase else { return None };
        match shown.clone() {
            _ if self.is_first_attempt(now) => None,
            ChainShows::Paid(transaction) if doubt.maybe_spent_elsewhere => {
                self.with(Phase::Withheld { transaction })
            }
            ChainShows::Paid(transaction) => {
                self.with(Phase::Settled { transaction, window: None })
            }
            ChainShows::Void(reason) => Some(self.unpaid(reason)),
            ChainShows::Nothing => {
                let pause = (now.since(doubt.since) / 8)
                    .clamp(Duration::from_secs(1), Duration::from_secs(60));
                self.put_off(now.plus(pause), now)
            }
        }
    }

    /// The operator knows that the payment was for this sale. One in doubt needs its `transaction`.
    pub fn vouched_for(&self, transaction: Option<&TransactionId>) -> Option<Self> {
        let transaction = match &self.phase {
            Phase::Withheld { transaction } => transaction,
            Phase::Settling(_) => transaction?,
            _ => return None,
        };
        self.with(Phase::Settled { transaction: transaction.clone(), window: None })
    }

    /// The operator knows that no release reached the buyer, so the answer is owed again. Once the
    /// window has closed, it may be gone.
    pub fn reopened(&self, now: Millis) -> Option<Self> {
        let Phase::Settled { transaction, window: Some(window) } = &self.phase else { return None };
        let owed = Phase::Settled { transaction: transaction.clone(), window: None };
        self.with(owed).filter(|_| now < window.closes_at)
    }

    /// The answer goes out: for the first time, which opens the window, or as a replay.
    pub fn released(&self, recovery: Recovery, now: Millis) -> Option<Self> {
        let Phase::Settled { transaction, window } = &self.phase else { return None };
        let window = match window {
            None => Window { closes_at: now.plus(recovery.ttl), replays: 0 },
            Some(window) if now < window.closes_at && window.replays < recovery.max_replays => {
                Window { replays: window.replays + 1, ..*window }
            }
            Some(_) => return None,
        };
        self.with(Phase::Settled { transaction: transaction.clone(), window: Some(window) })
    }

    /// The release that left `window` never reached its buyer, and nobody has had the answer since.
    pub fn unreleased(&self, window: Window, now: Millis) -> Option<Self> {
        let Phase::Settled { transaction, window: current } = &self.phase else { return None };
        let before = window.replays.checked_sub(1).map(|replays| Window { replays, ..window });
        // Once the window has closed, the answer may be gone.
        let phase = Phase::Settled { transaction: transaction.clone(), window: before };
        self.with(phase).filter(|_| *current == Some(window) && now < window.closes_at)
    }

    pub fn window(&self) -> Option<Window> {
        if let Phase::Settled { window, .. } = self.phase { window } else { None }
    }

    pub fn window_has_closed(&self, now: Millis) -> bool {
        self.window().is_some_and(|window| window.closes_at <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sales as the first release wrote them. Every later release must read them whole.
    const STORED: &str = include_str!("sales-1.jsonl");

    #[test]
    fn every_phase_that_a_ledger_may_hold_reads_and_writes_back_the_same() {
        let phases: std::collections::HashSet<_> = (STORED.lines())
            .map(|line| {
                let sale: Sale = serde_json::from_str(line).unwrap();
                assert_eq!(serde_json::to_string(&sale).unwrap(), line);
                std::mem::discriminant(&sale.phase)
            })
            .collect();
        assert_eq!(phases.len(), 6);
    }
}
