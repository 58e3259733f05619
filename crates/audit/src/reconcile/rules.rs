//! Which findings a payment has.

use std::collections::HashMap;

use x402_receipt::{Side, State};
use x402_receipt_chain::Event;

use super::Parties;
use crate::books::Rows;
use crate::code::Codes;
use crate::payment::Joined;
use crate::{Code, Outcome, Payment};

/// `joined` must be in order of time, so that of two payments the later is the repeat.
pub(super) fn apply(joined: &mut [Joined], books: &Rows, events: &[Event], parties: &Parties) {
    let mut first_of_purchase = HashMap::new();
    for joined in joined {
        let (payment, own) = (Payment::new(joined, books, events), joined.rows.start);
        let mut repeats = None;
        for row in payment.rows.iter().filter(|_| payment.is_settled()) {
            if let Some(purchase) = row.facts.purchase {
                let first = *first_of_purchase.entry(purchase).or_insert(own);
                repeats = repeats.or((first != own).then_some(first));
            }
        }
        let repeats = repeats.filter(|_| !payment.rows.iter().any(|row| row.facts.is_remeasured));
        (joined.codes, joined.repeats) = (codes(payment, repeats.is_some(), parties), repeats);
    }
}

fn codes(payment: Payment<'_>, is_repeat: bool, parties: &Parties) -> Codes {
    let (outcome, settled, rows) = (payment.outcome(), payment.is_settled(), payment.rows);
    let pay_to = payment.pay_to();
    let is_missing = |side, party: Option<_>| {
        settled
            && outcome != Outcome::Free
            && payment.state(side).is_none()
            && party.is_some_and(|party| parties.has(side, party))
    };
    // Money that went to somebody else bought nothing here, and is reported as a mismatch.
    let reached_payee = rows.iter().any(|row| payment.books.accounts[row.pay_to] == pay_to);
    let in_doubt = payment.is_claimed()
        || (rows.iter().any(|row| row.facts.state == State::Unknown)
            && !rows.iter().any(|row| row.facts.is_replay));

    let mut codes = Codes::default();
    codes.add_if(Code::NotSettled, outcome.is_void() && payment.is_claimed());
    codes.add_if(Code::TermsMismatch, payment.mismatch().is_some());
    codes.add_if(
        Code::PaidNotDelivered,
        outcome.is_paid() && reached_payee && payment.undelivered().next().is_some(),
    );
    codes.add_if(Code::PaidTwice, is_repeat);
    codes.add_if(
        Code::BadEvidence,
        rows.iter().any(|row| payment.books.texts[row.failure].is_some()),
    );
    codes.add_if(Code::ConflictingReceipts, payment.conflict().is_some());
    codes.add_if(Code::MissingFromSeller, is_missing(Side::Seller, pay_to.as_ref()));
    codes.add_if(Code::MissingFromBuyer, is_missing(Side::Buyer, payment.payer()));
    codes.add_if(
        Code::NoReceipt,
        settled
            && rows.iter().any(|row| row.facts.delivered && !(row.facts.is_replay && is_repeat))
            && payment.receipt().is_none(),
    );
    codes.add_if(
        Code::Unconfirmed,
        outcome == Outcome::UsedUnseen || (outcome == Outcome::Unknown && in_doubt),
    );
    codes
}
