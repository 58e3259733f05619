//! One payment in a ledger.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use x402_receipt::{
    BoundReceipt, Digest, Envelope, Evidence, Nonce, OperationId, PaymentId, Side, Timestamp,
};

use crate::Name;

/// One payment as one side recorded it. Only `evidence` is ever exported.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Record {
    pub(crate) key: RecordKey,
    pub(crate) revision: Revision,
    /// What happened. Its retry secrets are left out when it is written.
    pub evidence: Evidence,
    /// A name that at most one record has at a time: an idempotency key at a seller, or an open
    /// purchase at a buyer. Writing a second record with it is a conflict.
    pub hold: Option<Digest>,
    /// A name that records share while a later request may turn out to be a retry of them.
    pub intent: Option<Digest>,
    /// The process in which a buyer is still waiting for this record's outcome.
    pub watcher: Option<Watcher>,
    /// When background work should next look at it.
    pub due: Option<Millis>,
    /// When its stored answer may be deleted. Until this is set, the answer is kept.
    pub purge_at: Option<Millis>,
    /// The receipt that is owed, because signing it failed.
    pub unsigned_receipt: Option<BoundReceipt>,
    /// The writer's own working state, as JSON. It may hold secrets.
    pub private: Option<String>,
}

impl Record {
    /// A record that is not in a ledger yet.
    pub fn new(evidence: Evidence) -> Self {
        Self::with_key(RecordKey::new(evidence.recorded_by, &evidence.authorized().id()), evidence)
    }

    pub(crate) fn with_key(key: RecordKey, evidence: Evidence) -> Self {
        let (hold, intent, watcher, due, purge_at, unsigned_receipt, private) = Default::default();
        Self {
            key,
            revision: Revision::UNWRITTEN,
            evidence,
            hold,
            intent,
            watcher,
            due,
            purge_at,
            unsigned_receipt,
            private,
        }
    }

    /// Which payment and side it is of.
    pub fn key(&self) -> RecordKey {
        self.key
    }

    /// The seller's own name for the call, or else the one in the receipt.
    pub fn operation_id(&self) -> Option<OperationId> {
        self.evidence.operation_id.clone().or_else(|| {
            let receipt = self.evidence.settlement.as_ref()?.bound_receipt()?;
            Some(Envelope::peek(receipt).ok()?.0.bound()?.operation_id.clone())
        })
    }

    /// A name that [finds](crate::Ledger::find) it, and that the other side did not choose.
    pub fn name(&self) -> Name {
        let own = self.evidence.operation_id.clone();
        own.filter(|_| self.evidence.recorded_by == Side::Seller)
            .map_or_else(|| Name::Nonce(self.evidence.authorized().id().nonce), Name::Operation)
    }

    /// Whether it has not been written yet.
    pub fn is_new(&self) -> bool {
        self.revision == Revision::UNWRITTEN
    }

    /// This record in the place of `earlier`, a stored record of the same payment: writing it
    /// replaces that, unless it has changed since it was read.
    #[must_use]
    pub fn replacing(self, earlier: &Self) -> Self {
        Self { key: earlier.key, revision: earlier.revision, ..self }
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Record")
            .field("revision", &self.revision)
            .field("evidence", &self.evidence)
            .finish_non_exhaustive()
    }
}

/// Which write of a record this is. The low half counts; the high half is drawn at the first write,
/// so that a record that was withdrawn and made again is not taken for the old one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Revision(pub i64);

impl Revision {
    pub const UNWRITTEN: Self = Self(0);

    pub fn next(self) -> Self {
        let drawn = || (RandomState::new().hash_one(()) >> 34 << 32).cast_signed();
        Self(if self == Self::UNWRITTEN { drawn() } else { self.0 } + 1)
    }

    /// Whether both descend from one first write, so that the greater is the later.
    pub fn shares_history_with(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32 && self.min(other) != Self::UNWRITTEN
    }
}

/// A payment's identity together with the side that recorded it.
// It starts with a tag of the nonce, so that one index serves look-ups by payment and by nonce.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RecordKey(Digest);

impl RecordKey {
    pub(crate) const TAG_BYTES: usize = 8;

    /// The key of `side`'s record of a payment.
    pub fn new(side: Side, payment: &PaymentId) -> Self {
        let mut key = Digest::sha256_of_parts(&[&payment.digest().0, side.as_str().as_bytes()]);
        key.0[..Self::TAG_BYTES].copy_from_slice(&Self::nonce_tag(payment.nonce));
        Self(key)
    }

    pub(crate) fn nonce_tag(nonce: Nonce) -> [u8; Self::TAG_BYTES] {
        tag(&nonce.0).to_be_bytes()
    }

    /// The key with these bytes.
    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(Digest(bytes))
    }

    /// Its bytes.
    pub const fn to_bytes(self) -> [u8; 32] {
        self.0.0
    }
}

/// A short hash, for indexes that only narrow a search. Small entries keep a large ledger fast.
pub(crate) fn tag(name: &[u8]) -> i64 {
    let [a, b, c, d, e, f, g, h, ..] = Digest::sha256(name).0;
    i64::from_be_bytes([a, b, c, d, e, f, g, h])
}

/// One running process, among those that share a ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watcher(pub i64);

/// Unix milliseconds on the [ledger's clock](crate::Ledger::now).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Millis(pub i64);

impl Millis {
    /// This time plus `duration`, stopping at the end of the range.
    #[must_use]
    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX)))
    }

    /// How long after `earlier` this is; zero if it is before.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).try_into().unwrap_or_default())
    }
}

impl From<SystemTime> for Millis {
    fn from(time: SystemTime) -> Self {
        Self(0).plus(time.duration_since(UNIX_EPOCH).unwrap_or_default())
    }
}

impl From<Millis> for Timestamp {
    fn from(time: Millis) -> Self {
        Self(time.since(Millis(0)).as_secs())
    }
}
