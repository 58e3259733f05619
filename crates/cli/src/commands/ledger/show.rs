//! `receipt ledger show`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use x402_receipt::Side;

use super::named::NameArg;
use super::{LedgerArg, exit_code};

#[derive(Debug, clap::Args)]
#[command(
    allow_missing_positional = true,
    after_help = "\
Example:
  receipt ledger show ledger.db 0x6f1c… > purchase.json
  receipt verify purchase.json --require payment

Exit codes: 0 printed; 1 no purchase has that name, or several do; 2 bad usage or an unreadable ledger."
)]
pub struct Args {
    #[command(flatten)]
    ledger: LedgerArg,
    #[command(flatten)]
    name: NameArg,
    /// In a ledger that holds both, take the record of the `seller` or of the `buyer`
    #[arg(long)]
    side: Option<Side>,
    /// Print every purchase with that name, as JSON Lines
    #[arg(long)]
    all: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    const ADVICE: &str = "Give one of those names, choose with --side, or print them with --all.";
    args.name.readings()?;
    let ledger = args.ledger.open().await?;
    let mut out = io::stdout().lock();
    if args.all {
        let records = args.name.all(&ledger, args.side).await?;
        records.iter().try_for_each(|record| writeln!(out, "{}", record.evidence.to_line()))?;
        return Ok(exit_code(!records.is_empty()));
    }
    let record = args.name.one(&ledger, args.side, ADVICE).await?;
    if let Some(record) = &record {
        writeln!(out, "{}", serde_json::to_string_pretty(&record.evidence)?)?;
    }
    Ok(exit_code(record.is_some()))
}
