//! What a request with a payment gets, given what the ledger holds. It is one pure function.
//!
//! Three things can tie a request to an earlier sale, and they are tried in this order: its
//! payment, its idempotency key, and its payer asking the same again while that sale is outstanding.

use x402_receipt::{Account, Digest};
use x402_receipt_ledger::{Millis, RecordKey, Watcher};

use super::sale::{Doubt, Phase, Recovery, Sale, Secrets};
use crate::refusal::{Charged, NoReplay, Refusal};

/// A request with a readable payment.
#[derive(Debug, Clone)]
pub(crate) struct Arrival {
    pub at: Millis,
    pub payment: RecordKey,
    pub request: Digest,
    pub secrets: Secrets,
    /// Whether it pays terms that the route offers today.
    pub is_on_terms: bool,
    pub is_expired: bool,
}

/// What has been established about the payment so far.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Proof {
    None,
    /// Its signature is this payer's. The wallet may be empty.
    Signed(Account),
    /// The facilitator would settle it, for this payer.
    Verified(Account),
    Refused(Refusal),
}

impl Proof {
    pub fn payer(&self) -> Option<&Account> {
        if let Self::Signed(payer) | Self::Verified(payer) = self { Some(payer) } else { None }
    }
}

#[derive(Debug)]
pub(crate) struct Situation<'a> {
    pub arrival: &'a Arrival,
    pub proof: &'a Proof,
    /// The sales that the arrival may be tied to, oldest first.
    pub sales: Vec<&'a Sale>,
    /// This process, if every buyer with this request under way in it is still waiting.
    pub attended_in: Option<Watcher>,
    pub recovery: Recovery,
    pub now: Millis,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Step {
    Refuse(Refusal),
    /// Establish the payer, by the signature if that is enough, and decide again.
    Prove,
    /// Ask the facilitator, and decide again.
    Verify,
    /// A settlement under way will show whether this is a retry. Decide again shortly.
    Wait,
    /// Record the payment as standing in for that one, and decide again.
    StandIn(RecordKey),
    /// Call `/settle` for that payment once more.
    Resettle {
        payment: RecordKey,
        may_deliver: bool,
    },
    /// Give that payment's stored answer.
    Release(RecordKey),
    /// Claim the payment, taking the key from the sale of that one, and run the handler.
    Sell {
        displacing: Option<RecordKey>,
    },
}

impl Situation<'_> {
    pub fn decide(&self) -> Step {
        // The ledger comes first: a payment that may have moved is never billed again.
        (self.by_payment())
            .or_else(|| (!self.arrival.is_on_terms).then_some(Step::Refuse(Refusal::TermsMismatch)))
            .or_else(|| self.by_key())
            .or_else(|| self.by_payer_and_request())
            .unwrap_or_else(|| self.sell(None))
    }

    /// Whether it belongs to an earlier sale by its payment or its key.
    pub fn is_retry(&self) -> bool {
        self.by_payment().is_some()
            || self.key_holder().is_some_and(|sale| {
                !sale.is_abandoned(self.now) && !sale.window_has_closed(self.now)
            })
    }

    fn by_payment(&self) -> Option<Step> {
        let own = self.live_sale_of(self.arrival.payment)?;
        let (sale, charged) = match own.phase {
            Phase::StandIn { original } => (
                self.live_sale_of(original).filter(|sale| sale.request == own.request)?,
                Charged::No,
            ),
            Phase::Running(_) | Phase::Settling(_) => (own, Charged::Unknown),
            _ => (own, Charged::Yes),
        };
        let is_opened = own.secrets.is_opened_by(self.arrival.secrets);
        let is_same_request = own.request == self.arrival.request;
        Some(match (is_same_request, is_opened) {
            _ if sale.is_in_flight(self.now) => Step::Refuse(Refusal::InFlight),
            (true, true) => self.retry(sale),
            // A stand-in never reached the chain, so its signature still proves its payer.
            (true, false) if own.secrets.is_empty() && charged == Charged::No => {
                self.once_proven(own, || self.retry(sale))
            }
            // Anyone can read a settled signature on the chain, so alone it unlocks nothing.
            (true, false) if own.secrets.is_empty() => match sale.phase {
                Phase::Settling(_) => Step::Resettle { payment: sale.payment, may_deliver: false },
                Phase::Withheld { .. } => self.retry(sale),
                _ => Step::Refuse(Refusal::AlreadyUsed(charged, NoReplay::NoSecret)),
            },
            (false, _)
                if own.secrets.key.is_some() && own.secrets.key == self.arrival.secrets.key =>
            {
                Step::Refuse(Refusal::OtherRequest)
            }
            _ => Step::Refuse(Refusal::AlreadyUsed(charged, NoReplay::NotTheSame)),
        })
    }

    fn by_key(&self) -> Option<Step> {
        let sale = self.key_holder()?;
        Some(if sale.is_abandoned(self.now) {
            self.sell(Some(sale))
        } else if sale.request != self.arrival.request {
            Step::Refuse(Refusal::OtherRequest)
        } else if sale.is_in_flight(self.now) {
            Step::Refuse(Refusal::InFlight)
        } else if sale.window_has_closed(self.now) {
            self.once_proven(sale, || self.sell(Some(sale)))
        } else {
            self.once_proven(sale, || self.stand_in(sale))
        })
    }

    /// Stock clients sign again, with no key, when an attempt fails. Only a sale that they may
    /// have paid for and never got is taken for the same purchase.
    fn by_payer_and_request(&self) -> Option<Step> {
        let (Proof::Verified(payer), None) = (self.proof, self.arrival.secrets.key) else {
            return None;
        };
        let same = |sale: &&&Sale| {
            sale.is_outstanding() && sale.payer == *payer && sale.request == self.arrival.request
        };
        let outstanding = || self.sales.iter().filter(same);
        // A first attempt is a purchase of its own if its buyer is still waiting for it. In
        // another process we cannot see that, nor whether the process is alive.
        let may_be_orphaned = |sale: &&Sale| match sale.phase {
            Phase::Settling(Doubt { lease: Some(lease), since, .. })
                if sale.is_first_attempt(self.now) =>
            {
                since <= self.arrival.at && Some(lease.holder.process) != self.attended_in
            }
            _ => false,
        };
        // What is paid for already comes before anything that could make a charge.
        if let Some(owed) = outstanding().find(|sale| matches!(sale.phase, Phase::Settled { .. })) {
            Some(self.stand_in(owed))
        } else if outstanding().any(may_be_orphaned) {
            Some(Step::Wait)
        } else {
            outstanding()
                .rfind(|sale| !sale.is_first_attempt(self.now))
                .map(|sale| self.stand_in(sale))
        }
    }

    /// What a request that is entitled to the answer of `sale` gets.
    fn retry(&self, sale: &Sale) -> Step {
        let used = |why| Step::Refuse(Refusal::AlreadyUsed(Charged::Yes, why));
        match sale.phase {
            _ if sale.is_in_flight(self.now) => Step::Refuse(Refusal::InFlight),
            Phase::Settling(_) => Step::Resettle { payment: sale.payment, may_deliver: true },
            Phase::Withheld { .. } => used(NoReplay::Withheld),
            _ if sale.released(self.recovery, self.now).is_some() => Step::Release(sale.payment),
            _ if sale.window_has_closed(self.now) => used(NoReplay::WindowClosed),
            _ => used(NoReplay::ReplaysSpent),
        }
    }

    fn stand_in(&self, sale: &Sale) -> Step {
        match self.retry(sale) {
            refused @ Step::Refuse(Refusal::AlreadyUsed(..)) => refused,
            _ => Step::StandIn(sale.payment),
        }
    }

    /// `then`, if the payment proves that its payer is the payer of `sale`.
    fn once_proven(&self, sale: &Sale, then: impl FnOnce() -> Step) -> Step {
        match self.proof {
            _ if self.arrival.is_expired => Step::Refuse(Refusal::Invalid(
                "invalid_exact_evm_payload_authorization_valid_before".into(),
            )),
            Proof::None => Step::Prove,
            Proof::Refused(refusal) => Step::Refuse(refusal.clone()),
            proof if proof.payer() == Some(&sale.payer) => then(),
            _ => Step::Refuse(Refusal::OtherPayer),
        }
    }

    fn sell(&self, displacing: Option<&Sale>) -> Step {
        match self.proof {
            Proof::None | Proof::Signed(_) => Step::Verify,
            Proof::Refused(refusal) => Step::Refuse(refusal.clone()),
            Proof::Verified(_) => Step::Sell {
                displacing: displacing
                    .map(|sale| sale.payment)
                    .filter(|payment| *payment != self.arrival.payment),
            },
        }
    }

    fn live_sale_of(&self, payment: RecordKey) -> Option<&Sale> {
        self.sales
            .iter()
            .copied()
            .find(|sale| sale.payment == payment && !sale.is_abandoned(self.now))
    }

    fn key_holder(&self) -> Option<&Sale> {
        let key = self.arrival.secrets.key?;
        self.sales.iter().copied().find(|sale| sale.holds_key && sale.secrets.key == Some(key))
    }
}
