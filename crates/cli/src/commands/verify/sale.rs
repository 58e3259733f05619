//! The sale that a report is about, in words.

use std::fmt::{self, Formatter};

use x402_receipt::text::printable;
use x402_receipt::{Authorized, CheckName, Claims, Money, Report, Verdict};

use crate::terminal::{FAINT, STRONG};

/// Who paid whom how much, for what and when, as far as anything held says.
#[derive(Default)]
pub struct Sale {
    payer: Option<String>,
    payee: Option<String>,
    money: Option<String>,
    resource: Option<String>,
    time: Option<String>,
    transaction: Option<String>,
    /// Whose word the above is, unless it is verified.
    heading: Option<&'static str>,
    is_offer: bool,
    is_unpaid: bool,
}

impl Sale {
    pub fn of(report: &Report) -> Self {
        let Some(claims) = report.unverified_claims() else {
            let sale = report.authorized().map(Self::authorized).unwrap_or_default();
            return Self { is_unpaid: true, ..sale };
        };
        let mut sale = match claims {
            Claims::Bound(receipt) => Self {
                payee: Some(receipt.pay_to.to_string()),
                money: Some(receipt.money().to_string()),
                ..Self::default()
            },
            Claims::Offer(offer) => Self {
                payee: Some(offer.pay_to.to_string()),
                money: Some(
                    Money { amount: offer.amount, asset: &offer.asset, network: &offer.network }
                        .to_string(),
                ),
                time: offer.valid_until.map(|until| until.to_string()),
                is_offer: true,
                ..Self::default()
            },
            // The others name no amount, so one is shown only if they are proven to be of this payment.
            _ => report
                .authorized()
                .filter(|_| report.check(CheckName::Payment).passed())
                .map(Self::authorized)
                .unwrap_or_default(),
        };
        if let Some(receipt) = claims.receipt() {
            sale.payer = Some(receipt.payer.to_string());
            sale.time = Some(receipt.issued_at.to_string());
            sale.transaction = receipt.transaction.as_ref().map(ToString::to_string);
            sale.money.get_or_insert_with(|| {
                format!("an unstated amount on {}", receipt.network.title())
            });
        }
        // A query may hold secrets, and reports end up in logs.
        sale.resource = claims.resource_url().split('?').next().map(str::to_owned);
        sale.heading = (report.verdict() != Verdict::Verified).then_some("It claims that");
        sale
    }

    fn authorized(payment: &Authorized) -> Self {
        let money = payment.amount.zip(payment.asset.as_ref()).map(|(amount, asset)| {
            let cap = if payment.is_cap { "up to " } else { "" };
            format!("{cap}{}", Money { amount, asset, network: &payment.network })
        });
        Self {
            payer: payment.payer.map(|payer| payer.to_string()),
            payee: payment.pay_to.as_ref().map(ToString::to_string),
            money: money.or_else(|| Some(format!("a payment on {}", payment.network.title()))),
            ..Self::default()
        }
    }

    pub fn write(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(money) = &self.money else { return Ok(()) };
        writeln!(f)?;
        if let Some(heading) = self.heading {
            writeln!(f, "  {FAINT}{heading}{FAINT:#}")?;
        }
        let (verb, when) = match self {
            Self { is_offer: true, .. } => ("asks", "until"),
            Self { is_unpaid: true, .. } => ("offered", "at"),
            _ => ("paid", "at"),
        };
        let subject =
            self.payer.as_deref().unwrap_or(if self.is_offer { "the seller" } else { "the buyer" });
        writeln!(f, "  {} {verb} {STRONG}{}{STRONG:#}", short(subject), short(money))?;
        let rows = [
            ("to", &self.payee),
            ("for", &self.resource),
            (when, &self.time),
            ("in", &self.transaction),
        ];
        for (label, value) in rows {
            if let Some(value) = value {
                writeln!(f, "  {FAINT}{label:>5}{FAINT:#} {}", short(value))?;
            }
        }
        Ok(())
    }

    pub fn in_a_line(&self) -> String {
        let money = self.money.as_deref().map(|money| {
            if self.is_offer { format!("offer of {money}") } else { money.to_owned() }
        });
        let columns =
            [self.time.as_ref().filter(|_| !self.is_offer), money.as_ref(), self.resource.as_ref()];
        columns.into_iter().flatten().map(|text| short(text)).collect::<Vec<_>>().join("  ")
    }
}

/// Somebody else's text, escaped, and cut so that it cannot scroll the verdict away.
fn short(text: &str) -> String {
    const MOST_BYTES: usize = 200;
    let (shown, rest) = text.split_at(text.floor_char_boundary(MOST_BYTES));
    format!("{}{}", printable(shown), if rest.is_empty() { "" } else { "…" })
}
