//! `receipt ledger check`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use x402_receipt::text::printable;
use x402_receipt_ledger::Checked;

use super::{LedgerArg, counted, exit_code};
use crate::terminal::{BAD, GOOD};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
It checks that every record and stored answer can be read and agrees with its indexes and hashes.
For the receipts' signatures, pipe `receipt ledger export` to `receipt verify`.

Example:
  receipt ledger check ledger.db

Exit codes: 0 intact; 1 damaged; 2 bad usage, or the ledger cannot be opened.")]
pub struct Args {
    #[command(flatten)]
    ledger: LedgerArg,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (ledger, mut out) = (args.ledger.open().await?, anstream::stdout());
    // A failure to print shows at the last line.
    let checked = ledger.check(|fault| drop(writeln!(out, "{}", printable(fault)))).await?;
    let Checked { records, answers, faults } = checked;
    let read = format!("{} and {}", counted(records, "record"), counted(answers, "stored answer"));
    if faults == 0 {
        writeln!(out, "{GOOD}intact{GOOD:#}: {read}")?;
    } else {
        writeln!(out, "{BAD}damaged{BAD:#}: {} in {read}", counted(faults, "fault"))?;
        writeln!(
            out,
            "`receipt ledger import NEW --from LEDGER` saves what can be read; a backup can supply the rest."
        )?;
    }
    Ok(exit_code(faults == 0))
}
