//! The result of an audit: the one model behind every report.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use x402_receipt::text::printable;
use x402_receipt::{Side, Timestamp};
use x402_receipt_chain::{Event, Scanned, Transfer};

use crate::books::{Id, Rows};
use crate::payment::Joined;
use crate::reconcile::Parties;
use crate::{Asset, ChainEvidence, Code, Conclusion, Payment};

/// The ledgers and the chain, joined.
#[derive(Debug)]
pub struct Audit {
    pub(crate) at: Timestamp,
    pub(crate) period: Period,
    pub(crate) outside_period: usize,
    pub(crate) rows: Rows,
    pub(crate) joined: Vec<Joined>,
    pub(crate) chain: ChainEvidence,
    /// One for each node of `chain`.
    pub(crate) scans: Vec<Scanned>,
    pub(crate) strays: Vec<Stray>,
    pub(crate) parties: Parties,
}

/// An event of a seller or buyer here that belongs to no recorded payment.
#[derive(Debug)]
pub(crate) struct Stray {
    pub event: usize,
    pub asset: Id<Asset>,
    /// Nothing shows whether it is in the period.
    pub is_undated: bool,
}

/// The time that an audit covers, with both ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Period {
    /// Its first second.
    pub from: Timestamp,
    /// Its last second.
    pub to: Timestamp,
}

impl Period {
    /// Whether `time` is in it.
    pub fn contains(self, time: Timestamp) -> bool {
        (self.from..=self.to).contains(&time)
    }
}

/// A ledger that was read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LedgerSummary {
    /// The name that it was given.
    pub name: String,
    /// How many of its records are a seller's.
    pub seller_records: u64,
    /// How many are a buyer's.
    pub buyer_records: u64,
}

impl LedgerSummary {
    /// Whether it has no records.
    pub fn is_empty(&self) -> bool {
        self.seller_records == 0 && self.buyer_records == 0
    }
}

impl fmt::Display for LedgerSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, seller_records, buyer_records } = self;
        write!(f, "{}: ", printable(name))?;
        match (seller_records, buyer_records) {
            (0, 0) => write!(f, "no records, so nothing in this audit was checked against it"),
            (count, 0) => write!(f, "a seller's records ({count})"),
            (0, count) => write!(f, "a buyer's records ({count})"),
            _ => write!(f, "a seller's records ({seller_records}) and a buyer's ({buyer_records})"),
        }
    }
}

/// Money to a seller or from a buyer that no ledger holds and that shows no authorization.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct PlainTransfer<'a> {
    /// Its token.
    pub asset: &'a Asset,
    /// Its payer, transaction and time.
    pub event: &'a Event,
    /// Its payee and amount.
    pub moved: Transfer,
}

impl Audit {
    /// The time as of which it was made.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// The time that it covers.
    pub fn period(&self) -> Period {
        self.period
    }

    /// How many recorded payments were left out because they are outside the period.
    pub fn outside_period(&self) -> usize {
        self.outside_period
    }

    /// The ledgers, in the order given.
    pub fn ledgers(&self) -> &[LedgerSummary] {
        &self.rows.ledgers
    }

    /// Whether any record is by `side`.
    pub fn has_side(&self, side: Side) -> bool {
        self.ledgers().iter().any(|ledger| match side {
            Side::Seller => ledger.seller_records > 0,
            Side::Buyer => ledger.buyer_records > 0,
        })
    }

    /// The ledgers' distinct payments in the period, oldest first.
    pub fn payments(&self) -> impl Iterator<Item = Payment<'_>> + Clone {
        self.joined.iter().map(|joined| Payment::new(joined, &self.rows, self.chain.files.events()))
    }

    /// The [`Self::payments`] that the chain shows `side` receiving or making.
    pub fn payments_of(&self, side: Side) -> impl Iterator<Item = Payment<'_>> + Clone {
        self.payments().filter(move |payment| {
            let party = match side {
                Side::Seller => payment.pay_to(),
                Side::Buyer => payment.payer().cloned(),
            };
            payment.outcome().is_paid() && party.is_some_and(|party| self.parties.has(side, &party))
        })
    }

    /// The transfers that are listed apart. An export's rows that match no record are among them,
    /// since it does not show which were authorizations.
    pub fn plain_transfers(&self) -> impl Iterator<Item = PlainTransfer<'_>> + Clone {
        let plain = self.strays().filter(|(_, event)| event.nonce().is_none());
        plain.filter_map(|(asset, event)| {
            Some(PlainTransfer { asset, event, moved: event.transfer()? })
        })
    }

    /// How many findings there are of each kind that has any.
    pub fn counts(&self) -> BTreeMap<Code, u64> {
        let mut counts = BTreeMap::new();
        let of_payments = self.payments().flat_map(Payment::codes);
        let unrecorded = self.unrecorded().map(|_| Code::UnrecordedPayment);
        let signers = self.unknown_signers().into_iter().map(|finding| finding.code);
        for code in of_payments.chain(unrecorded).chain(signers) {
            *counts.entry(code).or_default() += 1;
        }
        counts
    }

    /// What it comes to.
    pub fn conclusion(&self) -> Conclusion {
        self.counts().into_keys().map(Code::conclusion).max().unwrap_or(Conclusion::Clean)
    }

    /// The conclusion in a few words, such as `3 findings`.
    pub fn summary(&self) -> String {
        let is_unproven = self.conclusion() == Conclusion::Unproven;
        let caveat = if is_unproven { ", no fault proven" } else { "" };
        match self.counts().values().sum() {
            0_u64 => "No findings".into(),
            1 => format!("1 finding{caveat}"),
            count => format!("{count} findings{caveat}"),
        }
    }

    /// The authorizations that no ledger holds.
    pub(crate) fn unrecorded(&self) -> impl Iterator<Item = (&Asset, &Event)> + Clone {
        self.strays().filter(|(_, event)| event.nonce().is_some())
    }

    fn strays(&self) -> impl Iterator<Item = (&Asset, &Event)> + Clone {
        let events = self.chain.files.events();
        self.strays.iter().map(|stray| (&self.rows.assets[stray.asset], &events[stray.event]))
    }
}
