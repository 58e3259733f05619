//! The sale that a report is about, in words.

use std::fmt::{self, Formatter};

use x402_receipt::text::printable;
use x402_receipt::{Authorized, CheckName, Claims, Money, Report, Verdict};

use crate::terminal::{FAINT, STRONG};

/// Who paid whom how much, for what and when, as far as anything held says.
#[derive(Default)]
pub struct Sale {
    wording: Wording,
    /// Whether it is the word of a receipt or offer that is not verified.
    is_claim: bool,
    payer: Option<String>,
    payee: Option<String>,
    money: Option<String>,
    resource: Option<String>,
    time: Option<String>,
    transaction: Option<String>,
    /// The payment that is held, when the receipt does not name it.
    beside: Option<String>,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Wording {
    Receipt,
    Offer,
    #[default]
    PaymentOnly,
}

impl Sale {
    pub fn of(report: &Report) -> Self {
        let paid = report.authorized().map(Self::of_payment).unwrap_or_default();
        let Some(claims) = report.unverified_claims() else { return paid };
        let mut sale = match claims {
            Claims::Bound(receipt) => Self {
                payee: Some(receipt.pay_to.to_string()),
                money: Some(receipt.money().to_string()),
                ..Self::default()
            },
            Claims::Offer(offer) => Self {
                wording: Wording::Offer,
                payee: Some(offer.pay_to.to_string()),
                money: Some(
                    Money { amount: offer.amount, asset: &offer.asset, network: &offer.network }
                        .to_string(),
                ),
                time: offer.valid_until.map(|until| until.to_string()),
                ..Self::default()
            },
            _ if report.check(CheckName::Payment).passed() => paid,
            _ => {
                let beside =
                    paid.money.zip(paid.payee).map(|(money, payee)| format!("{money} to {payee}"));
                Self { beside, ..Self::default() }
            }
        };
        if let Some(receipt) = claims.receipt() {
            sale.wording = Wording::Receipt;
            sale.payer = Some(receipt.payer.to_string());
            sale.time = Some(receipt.issued_at.to_string());
            sale.transaction = receipt.transaction.as_ref().map(ToString::to_string);
            sale.money.get_or_insert_with(|| {
                format!("an unstated amount on {}", receipt.network.title())
            });
        }
        // A query may hold secrets, and reports end up in logs.
        sale.resource = claims.resource_url().split('?').next().map(str::to_owned);
        sale.is_claim = report.verdict() != Verdict::Verified;
        sale
    }

    fn of_payment(payment: &Authorized) -> Self {
        let cap = if payment.is_cap { "up to " } else { "" };
        let money = payment.money().map(|money| format!("{cap}{money}"));
        Self {
            payer: payment.payer.map(|payer| payer.to_string()),
            payee: payment.pay_to.as_ref().map(ToString::to_string),
            money: money
                .or_else(|| Some(format!("an unknown token on {}", payment.network.title()))),
            ..Self::default()
        }
    }

    pub fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(money) = &self.money else { return Ok(()) };
        let (verb, when) = match (self.wording, self.is_claim) {
            (Wording::Receipt, false) => ("paid", "at"),
            (Wording::Receipt, true) => ("claims", "at"),
            (Wording::Offer, _) => ("offers", "until"),
            (Wording::PaymentOnly, _) => ("payment", "at"),
        };
        writeln!(f, "\n  {FAINT}{verb:<8}{FAINT:#}  {STRONG}{}{STRONG:#}", short(money))?;
        let rows = [
            ("from", &self.payer),
            ("to", &self.payee),
            ("for", &self.resource),
            (when, &self.time),
            ("in", &self.transaction),
        ];
        for (label, value) in rows {
            if let Some(value) = value {
                writeln!(f, "  {FAINT}{label:<8}{FAINT:#}  {}", short(value))?;
            }
        }
        match &self.beside {
            Some(payment) => {
                writeln!(f, "  {FAINT}beside{FAINT:#}    a payment of {}", short(payment))
            }
            None => Ok(()),
        }
    }

    pub fn in_columns(&self) -> impl Iterator<Item = String> {
        let (time, money) = match self.wording {
            Wording::Offer => (None, self.money.as_ref().map(|money| format!("offer of {money}"))),
            Wording::Receipt | Wording::PaymentOnly => (self.time.clone(), self.money.clone()),
        };
        [time, money, self.resource.clone()].into_iter().flatten().map(|text| short(&text))
    }
}

/// Somebody else's text, escaped, and cut so that it cannot scroll the verdict away.
fn short(text: &str) -> String {
    const MOST_BYTES: usize = 200;
    let (shown, rest) = text.split_at(text.floor_char_boundary(MOST_BYTES));
    format!("{}{}", printable(shown), if rest.is_empty() { "" } else { "…" })
}
