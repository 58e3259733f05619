//! The confirmed payments as a plain-text accounting journal.

use std::collections::BTreeMap;
use std::io::{self, Write};

use x402_receipt::text::printable;
use x402_receipt::{Side, Timestamp};

use super::{date, join, text_of};
use crate::{Asset, Audit, Payment, Tally};

const DAY_SECONDS: u64 = 86_400;

/// The program that is to read a journal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Beancount.
    Beancount,
    /// hledger.
    Hledger,
}

/// One token's account, and what went through it.
struct Wallet {
    account: String,
    commodity: String,
    total: Tally,
}

impl Wallet {
    /// A confirmed payment is on an EVM chain, so these names are of letters and digits only.
    fn of(asset: &Asset, dialect: Dialect) -> Self {
        let network: String =
            asset.network.title().chars().filter(char::is_ascii_alphanumeric).collect();
        let (initial, rest) = network.split_at(network.len().min(1));
        let address = text_of(asset.token.as_ref()).to_ascii_uppercase();
        let name = asset.symbol.map_or_else(|| address.replacen("0X", "T", 1), str::to_owned);
        let commodity = match (asset.symbol, dialect) {
            (Some(symbol), _) => symbol.to_owned(),
            (None, Dialect::Beancount) => format!("{name:.24}"),
            (None, Dialect::Hledger) => format!("\"{name:.24}\""),
        };
        let account = format!("Assets:X402:{}{rest}:{name}", initial.to_ascii_uppercase());
        Self { account, commodity, total: Tally::default() }
    }
}

fn title(side: Side) -> String {
    format!("; The {side}'s x402 payments that the chain confirms")
}

/// Whether `text` starts as a [`journal`] does.
pub fn is_journal(text: &[u8]) -> bool {
    Side::ALL.iter().any(|side| text.starts_with(title(*side).as_bytes()))
}

/// Writes an entry for each payment that the chain shows `side` receiving or making, at the
/// chain's amount, and then asserts each token's total. An entry with findings is flagged `!`.
pub fn journal(audit: &Audit, side: Side, dialect: Dialect, out: &mut dyn Write) -> io::Result<()> {
    let period = audit.period();
    writeln!(out, "{}, {} to {}.", title(side), period.from, period.to)?;
    let payments = audit.payments_of(side);
    let mut wallets = BTreeMap::new();
    let mut last = Timestamp::default();
    for payment in payments.clone() {
        let wallet =
            wallets.entry(payment.asset()).or_insert_with(|| Wallet::of(payment.asset(), dialect));
        wallet.total += payment.paid_amount().unwrap_or_default();
        last = payment.time();
    }
    let Some(first) = payments.clone().next() else { return Ok(()) };
    let (other_account, sign, other_sign) = match side {
        Side::Seller => ("Income:X402:Sales", "", "-"),
        Side::Buyer => ("Expenses:X402:Purchases", "-", ""),
    };

    writeln!(out)?;
    if dialect == Dialect::Hledger {
        writeln!(out, "decimal-mark .")?;
        for Wallet { commodity, .. } in wallets.values() {
            writeln!(out, "commodity {commodity}")?;
        }
    }
    for account in wallets.values().map(|wallet| wallet.account.as_str()).chain([other_account]) {
        match dialect {
            Dialect::Beancount => writeln!(out, "{} open {account}", date(first.time()))?,
            Dialect::Hledger => writeln!(out, "account {account}")?,
        }
    }
    for payment in payments {
        let Wallet { account, commodity, .. } = &wallets[payment.asset()];
        let amount = payment.asset().decimal(payment.paid_amount().unwrap_or_default());
        write_heading(payment, side, dialect, out)?;
        writeln!(out, "  {account}  {sign}{amount} {commodity}")?;
        writeln!(out, "  {other_account}  {other_sign}{amount} {commodity}")?;
    }
    for (asset, Wallet { account, commodity, total }) in &wallets {
        let (day, total) = (date(last.plus(DAY_SECONDS)), asset.decimal(total.amount));
        match dialect {
            // Without `~ 0`, Beancount would let the last place differ.
            Dialect::Beancount => {
                writeln!(out, "\n{day} balance {account}  {sign}{total} ~ 0 {commodity}")?
            }
            Dialect::Hledger => {
                writeln!(
                    out,
                    "\n{day} * Total\n  {account}  0 {commodity} = {sign}{total} {commodity}"
                )?;
            }
        }
    }
    Ok(())
}

fn write_heading(
    payment: Payment<'_>,
    side: Side,
    dialect: Dialect,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (day, findings) = (date(payment.time()), join(payment.codes(), " "));
    let flag = if findings.is_empty() { '*' } else { '!' };
    let party = match side {
        Side::Seller => text_of(payment.payer()),
        Side::Buyer => text_of(payment.pay_to()),
    };
    let resource = printable(payment.resource().unwrap_or_default());
    match dialect {
        Dialect::Beancount => {
            let resource = resource.replace('\\', "\\\\").replace('"', "\\\"");
            writeln!(out, "\n{day} {flag} \"{party}\" \"{resource}\"")?;
        }
        // hledger has no escapes, and a semicolon would start a comment that can hold tags.
        Dialect::Hledger => {
            writeln!(out, "\n{day} {flag} {party} | {}", resource.replace(';', "%3B"))?
        }
    }
    let (nonce, transaction) = (payment.nonce().to_string(), text_of(payment.transaction()));
    let notes = [("nonce", nonce), ("transaction", transaction), ("findings", findings)];
    for (name, value) in notes.iter().filter(|(_, value)| !value.is_empty()) {
        match dialect {
            Dialect::Beancount => writeln!(out, "  {name}: \"{value}\"")?,
            Dialect::Hledger => writeln!(out, "  ; {name}: {value}")?,
        }
    }
    Ok(())
}
