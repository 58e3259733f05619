//! `receipt ledger list`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};
use x402_receipt::text::{Quoted, printable};
use x402_receipt::{Evidence, Settlement, State};
use x402_receipt_ledger::{Filter, Record};

use super::{LedgerArg, counted};
use crate::terminal::{DOUBTFUL, FAINT, GOOD, STRONG};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
The states are the recorder's claims. `receipt verify` and `receipt audit` check them.

Example:
  receipt ledger list ledger.db --state unknown

Exit codes: 0 listed, even if there was nothing; 2 bad usage or an unreadable ledger.")]
pub struct Args {
    #[command(flatten)]
    ledger: LedgerArg,
    /// Only the purchases in this state
    #[arg(long, value_parser = states())]
    state: Option<State>,
    /// Print a line of JSON for each purchase
    #[arg(long)]
    json: bool,
}

fn states() -> impl TypedValueParser<Value = State> {
    PossibleValuesParser::new(State::ALL.iter().map(|state| state.as_str()))
        .try_map(|text| text.parse::<State>())
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let filter = if args.state == Some(State::Unknown) { Filter::Unknown } else { Filter::All };
    let mut pages = args.ledger.open().await?.scan(filter);
    let wanted = |record: &&Record| args.state.is_none_or(|state| state == record.evidence.state);
    let (mut out, mut listed) = (BufWriter::new(anstream::stdout().lock()), 0);
    while let Some(page) = pages.next().await? {
        for record in page.iter().filter(wanted) {
            if args.json {
                writeln!(out, "{}", to_json(record))?;
            } else {
                write_row(&mut out, record, listed == 0)?;
            }
            listed += 1;
        }
    }
    out.flush()?;
    if !args.json {
        writeln!(io::stderr(), "{}", counted(listed, "purchase"))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// One line of the table, under the heading if it is the first.
pub fn write_row(out: &mut impl Write, record: &Record, is_first: bool) -> io::Result<()> {
    let Record { evidence, .. } = record;
    let name = record.name().to_string();
    if is_first {
        let heading =
            format!("{:20}  {:7}  {:width$}", "RECORDED", "STATE", "NAME", width = name.len());
        writeln!(out, "{STRONG}{heading}  PURCHASE{STRONG:#}")?;
    }
    let style = match evidence.state {
        State::Settled => GOOD,
        State::Unpaid => FAINT,
        State::Unknown => DOUBTFUL,
    };
    write!(out, "{}  {style}{:7}{style:#}  {name}  ", evidence.recorded_at, evidence.state)?;
    let authorized = evidence.authorized();
    match authorized.money() {
        Some(money) => write!(out, "{}{money}", if authorized.is_cap { "up to " } else { "" })?,
        None => write!(out, "an unstated amount")?,
    }
    if let Some(request) = &evidence.request {
        write!(out, " for {} {}", printable(&request.method), printable(&request.url))?;
    }
    let remarks = remarks(record);
    if !remarks.is_empty() {
        write!(out, "  {DOUBTFUL}({}){DOUBTFUL:#}", remarks.join(", "))?;
    }
    writeln!(out)
}

fn remarks(record: &Record) -> Vec<String> {
    let evidence = &record.evidence;
    let settled = evidence.state == State::Settled;
    let lack = if settled && evidence.response.is_none() {
        Some("not delivered")
    } else if record.unsigned_receipt.is_some() {
        Some("receipt owed")
    } else {
        (settled && receipt_kind(evidence).is_none()).then_some("no receipt")
    };
    let reason = evidence.reason.as_deref().map(|reason| Quoted(reason).to_string());
    lack.map(str::to_owned).into_iter().chain(reason).collect()
}

fn receipt_kind(evidence: &Evidence) -> Option<&'static str> {
    let settlement = evidence.settlement.as_ref()?;
    settlement.bound_receipt().map(|_| "bound").or(settlement.stock_receipt().map(|_| "stock"))
}

fn to_json(record: &Record) -> Value {
    let Record { evidence, .. } = record;
    let authorized = evidence.authorized();
    json!({
        "recordedBy": evidence.recorded_by,
        "recordedAt": evidence.recorded_at,
        "state": evidence.state,
        "reason": evidence.reason,
        "operationId": record.operation_id(),
        "network": authorized.network,
        "asset": authorized.asset,
        "payer": authorized.payer.map(|payer| payer.to_string()),
        "payTo": authorized.pay_to,
        "amount": authorized.amount,
        "amountIsCap": authorized.is_cap,
        "nonce": authorized.id().nonce,
        "transaction": evidence.settlement.as_ref().and_then(Settlement::transaction),
        "method": evidence.request.as_ref().map(|request| &request.method),
        "url": evidence.request.as_ref().map(|request| &request.url),
        "delivered": evidence.response.is_some(),
        "receipt": receipt_kind(evidence).filter(|_| record.unsigned_receipt.is_none())
            .or(record.unsigned_receipt.as_ref().map(|_| "owed")),
    })
}
