//! The reports for spreadsheets and accounting packages.

use std::collections::BTreeMap;
use std::io::{self, Write};

use alloy_primitives::aliases::U512;
use x402_receipt::text::printable;
use x402_receipt::{Finality, Side};

use super::{date, join, text_of};
use crate::{Audit, Payment, Sum, Tally};

type Column = (&'static str, fn(Payment<'_>) -> String);

const COLUMNS: &[Column] = &[
    ("time", |it| it.time().to_string()),
    ("network", |it| inert(&it.asset().network.to_string())),
    ("asset", |it| inert(&text_of(it.asset().token.as_ref()))),
    ("unit", |it| it.asset().unit().into()),
    ("payer", |it| inert(&text_of(it.payer()))),
    ("pay_to", |it| inert(&text_of(it.pay_to()))),
    ("method", |it| it.id().method.to_string()),
    ("nonce", |it| it.nonce().to_string()),
    ("transaction", |it| inert(&text_of(it.transaction()))),
    ("resource", |it| inert(it.resource().unwrap_or_default())),
    ("recorded_amount", |it| text_of(it.recorded_amount().map(|sum| it.asset().decimal(sum)))),
    ("paid_amount", |it| text_of(it.paid_amount().map(|sum| it.asset().decimal(sum)))),
    ("paid_atomic_units", |it| text_of(it.paid_amount())),
    ("chain", |it| it.outcome().as_str().into()),
    ("finality", |it| text_of(it.event().map(|event| finality(event.finality)))),
    ("seller", |it| claim(it, Side::Seller)),
    ("buyer", |it| claim(it, Side::Buyer)),
    ("receipt", |it| it.receipt().map_or("none", |verdict| verdict.as_str()).into()),
    ("proven", |it| join(it.proven(), " ")),
    ("findings", |it| join(it.codes(), " ")),
    ("records", |it| inert(&join(it.records(), " "))),
];

/// Writes a row for each payment that a ledger holds.
pub fn csv(audit: &Audit, out: &mut dyn Write) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(COLUMNS.iter().map(|(heading, _)| heading))?;
    for payment in audit.payments() {
        table.write_record(COLUMNS.iter().map(|(_, cell)| cell(payment)))?;
    }
    table.flush()
}

/// Writes what `side` received or paid each day, in whole cents. The fraction of a cent is
/// carried into the next day, so the running total is never a cent short.
pub fn daily(audit: &Audit, side: Side, out: &mut dyn Write) -> io::Result<()> {
    let mut days = BTreeMap::<_, Tally>::new();
    for payment in audit.payments_of(side) {
        *days.entry((date(payment.time()), payment.asset())).or_default() +=
            payment.paid_amount().unwrap_or_default();
    }
    let mut table = csv::Writer::from_writer(out);
    table.write_record([
        "Date",
        "Amount",
        "Description",
        "Unit",
        "Payments",
        "Exact",
        "Carried",
    ])?;
    let (sign, what) = if side == Side::Seller { ("", "sales") } else { ("-", "purchases") };
    let signed =
        |sum: Sum, text: String| if sum.0.is_zero() { text } else { format!("{sign}{text}") };
    let mut carried = BTreeMap::<_, Sum>::new();
    for ((date, asset), day) in days {
        let carried = carried.entry(asset).or_default();
        let per_token = U512::from(10).pow(U512::from(asset.decimals.unwrap_or(0)));
        let hundred = U512::from(100);
        let (cents, rest) = ((carried.0 + day.amount.0) * hundred).div_rem(per_token);
        *carried = Sum(rest / hundred);
        table.write_record([
            date,
            signed(Sum(cents), Sum(cents).with_places(2)),
            format!("x402 {what} in {asset}"),
            asset.unit().into(),
            day.payments.to_string(),
            signed(day.amount, asset.decimal(day.amount)),
            signed(*carried, asset.decimal(*carried)),
        ])?;
    }
    table.flush()
}

fn finality(finality: Finality) -> &'static str {
    match finality {
        Finality::Unstated => "unstated",
        Finality::Sealed => "sealed",
        Finality::Finalized => "finalized",
    }
}

fn claim(payment: Payment<'_>, side: Side) -> String {
    let delivered = if payment.is_delivered(side) { " delivered" } else { "" };
    text_of(payment.state(side).map(|state| format!("{state}{delivered}")))
}

/// Somebody else's text, so that a spreadsheet takes no part of it for a formula. That includes
/// the part after a comma or semicolon, where one that splits cells differently would start anew.
fn inert(text: &str) -> String {
    let (mut cell, mut may_start_cell) = (String::with_capacity(text.len()), true);
    for character in printable(text).chars() {
        if may_start_cell && matches!(character, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠')
        {
            cell.push('\'');
        }
        may_start_cell = matches!(character, ',' | ';')
            || (may_start_cell && (character == '"' || character.is_whitespace()));
        cell.push(character);
    }
    cell
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_starts_a_formula_under_any_separator() {
        assert_eq!(super::inert(" =1;\"@a,-b\t+c a=b"), " '=1;\"'@a,'-b\\t+c a=b");
    }
}
