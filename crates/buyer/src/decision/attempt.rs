//! One signed authorization, and what is known of it.

use x402_receipt::{Authorized, Digest, Finality, OnChain, State, Timestamp};

use super::Case;

/// One authorization that was signed for a purchase.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// What it authorizes.
    pub authorized: Authorized,
    /// The SHA-256 hash of the idempotency key that goes with it.
    pub purchase_id: Option<Digest>,
    /// What is known of it.
    pub history: History,
}

impl Attempt {
    /// An authorization that has not been sent.
    pub fn new(authorized: Authorized) -> Self {
        Self { authorized, purchase_id: None, history: History::default() }
    }

    /// Whether it is the one to send for its purchase, so that no other may be signed. That ends
    /// when it is delivered, is dead on the chain, or was refused and has expired.
    pub fn is_open(&self, now: Timestamp) -> bool {
        let lapsed = self.history.money() == State::Unpaid && self.has_expired(now);
        !(self.history.delivered || self.history.dead || lapsed)
    }

    /// Whether no block from `now` on can hold it. An earlier one may.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.authorized.valid_before.is_some_and(|end| now >= end)
    }

    /// Takes in what the chain shows, which outranks anything that a seller said.
    pub fn learn_from_chain(&mut self, found: &OnChain) {
        match found {
            OnChain::Spent(_) => (self.history.settled, self.history.dead) = (true, false),
            OnChain::NeverSpent | OnChain::Cancelled { finality: Finality::Finalized, .. } => {
                self.history.dead = true;
            }
            OnChain::TransferOnly(_) | OnChain::Cancelled { .. } | OnChain::Unknown(_) => {}
        }
    }
}

/// What is known of one authorization.
///
/// Dispatches are counted before they are made, and refusals after they are read. So a reply that
/// is lost, to the network or to a crash, leaves a gap that no later refusal closes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct History {
    /// How often it was, or was about to be, sent.
    pub dispatches: u32,
    /// How many of those definitely moved no money.
    pub refusals: u32,
    /// The seller or the chain says that it was charged.
    pub settled: bool,
    /// The paid answer came.
    pub delivered: bool,
    /// The finalized chain shows that it never was and never can be spent.
    pub dead: bool,
}

impl History {
    /// Counts a dispatch. Store the result before the payment is sent.
    pub fn dispatch(&mut self) {
        self.dispatches = self.dispatches.saturating_add(1);
    }

    /// What happened to the money. An unpaid authorization can still be spent until it expires.
    pub fn money(&self) -> State {
        if self.dead {
            State::Unpaid
        } else if self.settled {
            State::Settled
        } else if self.refusals < self.dispatches {
            State::Unknown
        } else {
            State::Unpaid
        }
    }

    pub(super) fn learn(&mut self, case: &Case) {
        // A reply proves a dispatch, even to a client that forgot to count it.
        self.dispatches = self.dispatches.max(self.refusals.saturating_add(1));
        match case.money() {
            State::Settled => self.settled = true,
            State::Unpaid => self.refusals = self.refusals.saturating_add(1),
            State::Unknown => {}
        }
    }
}
