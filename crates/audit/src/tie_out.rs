//! The way from what each side recorded to what the chain shows.

use std::collections::BTreeMap;

use x402_receipt::Side;

use crate::{Asset, Audit, Code, Outcome, Payment, Tally};

/// A line of a [`TieOut`]. From [`Step::Recorded`], the lines that subtract and add lead exactly
/// to [`Step::Confirmed`], in both count and amount.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// What the side recorded as settled or delivered.
    Recorded,
    /// Less what was never paid.
    NotSettled,
    /// Less what the chain evidence does not show.
    Unconfirmed,
    /// Less what was paid on other terms, at the ledger's amounts.
    OtherTermsRecorded,
    /// Plus the same at the chain's amounts.
    OtherTermsPaid,
    /// Plus what it recorded as unpaid or unknown, and was paid.
    PaidUnnoticed,
    /// Plus what is missing from its ledger.
    Missing,
    /// Plus payments of parties whose ledger is not here.
    OfOthers,
    /// The ledgers' payments that the chain confirms.
    Confirmed,
}

impl Step {
    /// Every line, in order.
    pub const ALL: [Self; 9] = [
        Self::Recorded,
        Self::NotSettled,
        Self::Unconfirmed,
        Self::OtherTermsRecorded,
        Self::OtherTermsPaid,
        Self::PaidUnnoticed,
        Self::Missing,
        Self::OfOthers,
        Self::Confirmed,
    ];

    /// `-`, `+`, or nothing for the first and last lines.
    pub fn sign(self) -> &'static str {
        match self {
            Self::Recorded | Self::Confirmed => "",
            Self::NotSettled | Self::Unconfirmed | Self::OtherTermsRecorded => "-",
            _ => "+",
        }
    }

    /// Its caption.
    pub fn caption(self) -> &'static str {
        match self {
            Self::Recorded => "Recorded as settled",
            Self::NotSettled => "Never paid",
            Self::Unconfirmed => "Unconfirmed",
            Self::OtherTermsRecorded => "Other terms, as recorded",
            Self::OtherTermsPaid => "Other terms, as paid",
            Self::PaidUnnoticed => "Paid, not recorded as such",
            Self::Missing => "Missing from this side",
            Self::OfOthers => "Other parties' payments",
            Self::Confirmed => "Confirmed on the chain",
        }
    }
}

/// The sellers' ledgers, the buyers' ledgers and the chain side by side, for one token.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TieOut<'a> {
    /// The token.
    pub asset: &'a Asset,
    /// The lines that are not zero, for each side that has a ledger here.
    pub sides: BTreeMap<Side, BTreeMap<Step, Tally>>,
    /// The ledgers' distinct payments that the chain confirms, at the chain's amounts.
    pub confirmed: Tally,
    /// Authorizations that no ledger holds.
    pub unrecorded: Tally,
    /// Those two together.
    pub on_chain: Tally,
    /// Plain transfers, which are in none of these.
    pub plain: Tally,
}

impl Audit {
    /// A tie-out for each token.
    pub fn tie_outs(&self) -> Vec<TieOut<'_>> {
        let sides = Side::ALL.iter().filter(|side| self.has_side(**side));
        let sides: BTreeMap<_, _> = sides.map(|side| (*side, BTreeMap::new())).collect();
        let empty = |asset| {
            let [confirmed, unrecorded, on_chain, plain] = Default::default();
            TieOut { asset, sides: sides.clone(), confirmed, unrecorded, on_chain, plain }
        };
        let mut all = BTreeMap::new();
        for payment in self.payments() {
            all.entry(payment.asset()).or_insert_with(|| empty(payment.asset())).add(payment);
        }
        for (asset, event) in self.unrecorded() {
            let tie_out = all.entry(asset).or_insert_with(|| empty(asset));
            if let Some(moved) = event.transfer() {
                tie_out.unrecorded += moved.amount;
                tie_out.on_chain += moved.amount;
            }
        }
        for plain in self.plain_transfers() {
            all.entry(plain.asset).or_insert_with(|| empty(plain.asset)).plain +=
                plain.moved.amount;
        }
        all.into_values().collect()
    }
}

impl TieOut<'_> {
    /// The lines worth showing: the first, the last, and those that are not zero on some side.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let is_used = |step: &Step| self.sides.values().any(|steps| steps.contains_key(step));
        Step::ALL.into_iter().filter(move |step| step.sign().is_empty() || is_used(step))
    }

    fn add(&mut self, payment: Payment<'_>) {
        let paid = payment.paid_amount();
        if let Some(paid) = paid {
            self.confirmed += paid;
            self.on_chain += paid;
        }
        for (side, steps) in &mut self.sides {
            let mut add = |step, amount| *steps.entry(step).or_default() += amount;
            let row = payment.rows_of(*side).next();
            let claim =
                row.filter(|it| it.facts.claims_payment() && payment.outcome() != Outcome::Free);
            let claimed = claim.map(|row| payment.books.amounts[row.amount].unwrap_or_default());
            let missing = match side {
                Side::Seller => Code::MissingFromSeller,
                Side::Buyer => Code::MissingFromBuyer,
            };
            match (claimed, paid) {
                (Some(claimed), None) if payment.outcome().is_void() => {
                    add(Step::NotSettled, claimed)
                }
                (Some(claimed), None) => add(Step::Unconfirmed, claimed),
                (Some(claimed), Some(paid)) => {
                    if claimed != paid || claim.is_some_and(|row| payment.differs_from(row)) {
                        add(Step::OtherTermsRecorded, claimed);
                        add(Step::OtherTermsPaid, paid);
                    }
                }
                (None, Some(paid)) if row.is_some() => add(Step::PaidUnnoticed, paid),
                (None, Some(paid)) if payment.has(missing) => add(Step::Missing, paid),
                (None, Some(paid)) => add(Step::OfOthers, paid),
                (None, None) => {}
            }
            for (step, amount) in [(Step::Recorded, claimed), (Step::Confirmed, paid)] {
                amount.into_iter().for_each(|amount| add(step, amount));
            }
        }
    }
}
