//! One payment, as all the ledgers and the chain show it.

use std::ops::Range;

use x402_receipt::{
    Account, Amount, CheckName, Nonce, PaymentId, Side, State, Timestamp, TransactionId, Verdict,
};
use x402_receipt_chain::{Event, Transfer};

use crate::books::{Id, Row, Rows};
use crate::code::Codes;
use crate::{Asset, Code, RecordPlace};

/// What the chain evidence shows about a payment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its nonce moved money.
    Confirmed,
    /// The source has no nonces, and holds a transfer with its transaction, payer, payee and amount.
    MatchedByCount,
    /// Its payer cancelled it.
    Cancelled,
    /// It expired unspent.
    NeverSpent,
    /// Nothing was charged, so there is nothing to show.
    Free,
    /// Its nonce is used, and the evidence does not show for what.
    UsedUnseen,
    /// The evidence proves neither way.
    Unknown,
}

impl Outcome {
    /// Whether money moved.
    pub fn is_paid(self) -> bool {
        matches!(self, Self::Confirmed | Self::MatchedByCount)
    }

    /// Whether money never will.
    pub fn is_void(self) -> bool {
        matches!(self, Self::Cancelled | Self::NeverSpent)
    }

    /// Its spelling in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::MatchedByCount => "matched_by_count",
            Self::Cancelled => "cancelled",
            Self::NeverSpent => "never_spent",
            Self::Free => "free",
            Self::UsedUnseen | Self::Unknown => "unknown",
        }
    }
}

/// The result of the join for one payment.
#[derive(Debug)]
pub(crate) struct Joined {
    /// Its rows, those that claim payment first. It is never empty.
    pub rows: Range<u32>,
    pub outcome: Outcome,
    /// The place of its event in the history.
    pub event: Option<u32>,
    pub time: Timestamp,
    /// What a node said when it could not tell.
    pub reason: Option<Id<Option<String>>>,
    /// A row of the first payment for the same purchase, if this one repeats it.
    pub repeats: Option<u32>,
    pub codes: Codes,
}

impl Joined {
    pub fn rows_in<'a>(&self, rows: &'a Rows) -> &'a [Row] {
        &rows.all[self.rows.start as usize..self.rows.end as usize]
    }
}

/// One payment that a ledger holds, as all the ledgers and the chain show it.
#[derive(Debug, Clone, Copy)]
pub struct Payment<'a> {
    pub(crate) books: &'a Rows,
    pub(crate) joined: &'a Joined,
    pub(crate) rows: &'a [Row],
    pub(crate) event: Option<&'a Event>,
}

impl<'a> Payment<'a> {
    pub(crate) fn new(joined: &'a Joined, books: &'a Rows, events: &'a [Event]) -> Self {
        let event = joined.event.map(|place| &events[place as usize]);
        Self { books, joined, rows: joined.rows_in(books), event }
    }

    /// Its identity.
    pub fn id(self) -> PaymentId {
        self.books.id_of(&self.rows[0])
    }

    /// Its nonce; for an opaque payment, its `authorizationHash`.
    pub fn nonce(self) -> Nonce {
        self.rows[0].nonce
    }

    /// The time of its block if the chain evidence gives one, or else when it was first recorded.
    pub fn time(self) -> Timestamp {
        self.joined.time
    }

    /// Its token.
    pub fn asset(self) -> &'a Asset {
        &self.books.assets[self.rows[0].asset]
    }

    /// Who paid.
    pub fn payer(self) -> Option<&'a Account> {
        self.rows.iter().find_map(|row| self.books.accounts[row.payer].as_ref())
    }

    /// Whom the chain shows it paying, or else whom it was to pay.
    pub fn pay_to(self) -> Option<Account> {
        let recorded = || self.books.accounts[self.rows[0].pay_to].clone();
        self.transfer().map(|moved| moved.to.into()).or_else(recorded)
    }

    /// The amount in the ledgers.
    pub fn recorded_amount(self) -> Option<Amount> {
        self.books.amounts[self.mismatch().unwrap_or(&self.rows[0]).amount]
    }

    /// The amount that the chain shows it moving.
    pub fn paid_amount(self) -> Option<Amount> {
        Some(self.transfer()?.amount)
    }

    /// The URL that it bought, without its query. It is somebody else's text.
    pub fn resource(self) -> Option<&'a str> {
        self.rows.iter().find_map(|row| self.books.texts[row.resource].as_deref())
    }

    /// What the chain evidence shows.
    pub fn outcome(self) -> Outcome {
        self.joined.outcome
    }

    /// Its event on the chain.
    pub fn event(self) -> Option<&'a Event> {
        self.event
    }

    /// The transaction that the chain shows, or else the one that a ledger names.
    pub fn transaction(self) -> Option<TransactionId> {
        let named = || self.rows.iter().find_map(|row| row.facts.transaction.clone());
        self.event.map(|event| TransactionId::Evm(event.transaction)).or_else(named)
    }

    /// What `side` recorded, if it holds the payment.
    pub fn state(self, side: Side) -> Option<State> {
        self.rows_of(side).next().map(|row| row.facts.state)
    }

    /// Whether `side` recorded the answer.
    pub fn is_delivered(self, side: Side) -> bool {
        self.rows_of(side).any(|row| row.facts.delivered)
    }

    /// The verdict on its receipts: failed if any fails, or else the best.
    pub fn receipt(self) -> Option<Verdict> {
        let verdicts = self.rows.iter().filter_map(|row| row.facts.receipt);
        verdicts.clone().find(|verdict| *verdict == Verdict::Failed).or(verdicts.min())
    }

    /// The checks that its best record passes, and `settlement` if its nonce paid its terms.
    pub fn proven(self) -> impl Iterator<Item = CheckName> + use<'a> {
        let best = self.rows.iter().map(|row| &row.facts);
        let best =
            best.max_by_key(|it| (it.receipt != Some(Verdict::Failed), it.passed.count_ones()));
        let settled = self.outcome() == Outcome::Confirmed && !self.has(Code::TermsMismatch);
        CheckName::ALL.iter().copied().filter(move |check| match check {
            CheckName::Settlement => settled,
            CheckName::Offer => false,
            CheckName::Authorization if settled => true,
            check => best.is_some_and(|facts| facts.passed(*check)),
        })
    }

    /// Whether it has a finding of this kind.
    pub fn has(self, code: Code) -> bool {
        self.joined.codes.has(code)
    }

    /// The kinds of its findings.
    pub fn codes(self) -> impl Iterator<Item = Code> + use<'a> {
        Code::ALL.iter().copied().filter(move |code| self.has(*code))
    }

    /// Where it is recorded.
    pub fn records(self) -> impl Iterator<Item = RecordPlace<'a>> + use<'a> {
        self.rows.iter().map(move |row| RecordPlace::of(row, self.books))
    }

    pub(crate) fn rows_of(self, side: Side) -> impl Iterator<Item = &'a Row> + use<'a> {
        self.rows.iter().filter(move |row| row.facts.side == side)
    }

    pub(crate) fn transfer(self) -> Option<Transfer> {
        self.event?.transfer()
    }

    /// Whether the chain shows other terms than `row` does.
    pub(crate) fn differs_from(self, row: &Row) -> bool {
        self.transfer().is_some_and(|moved| {
            let amount = self.books.amounts[row.amount];
            self.books.accounts[row.pay_to] != Some(moved.to.into())
                || amount
                    .is_none_or(|it| it < moved.amount || (it > moved.amount && !row.facts.is_cap))
        })
    }

    pub(crate) fn mismatch(self) -> Option<&'a Row> {
        self.rows.iter().find(|row| self.differs_from(row))
    }

    pub(crate) fn is_claimed(self) -> bool {
        self.rows[0].facts.claims_payment()
    }

    /// Whether the chain confirms it, or a ledger claims it and the chain does not say otherwise.
    pub(crate) fn is_settled(self) -> bool {
        self.outcome().is_paid() || (self.is_claimed() && !self.outcome().is_void())
    }

    /// The sides that hold it and have no answer for it.
    pub(crate) fn undelivered(self) -> impl Iterator<Item = Side> + use<'a> {
        let lacks = move |side: &Side| self.state(*side).is_some() && !self.is_delivered(*side);
        Side::ALL.iter().copied().filter(lacks)
    }

    /// Two rows whose receipts disagree. Anyone can sign a second story, so the keys must both
    /// be trusted, or be the same.
    pub(crate) fn conflict(self) -> Option<[&'a Row; 2]> {
        let signer = |row: &Row| self.books.signers[row.signer].as_ref();
        let voice = |row: &Row| Some(signer(row)?.doubt.is_some().then_some(row.signer.0));
        let mut told: Vec<_> = (self.rows.iter())
            .filter_map(|row| Some((voice(row)?, row.facts.story?, row)))
            .collect();
        told.sort_by_key(|(voice, story, _)| (*voice, *story));
        let pair = told.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1)?;
        Some([pair[0].2, pair[1].2])
    }
}
