//! `receipt ledger export`.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;

use super::LedgerArg;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
A seller can go on selling meanwhile. Retry secrets and stored answers are never exported.

Example:
  receipt ledger export ledger.db > sales.jsonl

Exit codes: 0 all exported; 2 bad usage, an unreadable ledger or an unfinished export.")]
pub struct Args {
    #[command(flatten)]
    ledger: LedgerArg,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut pages = args.ledger.open().await?.export();
    let mut out = BufWriter::with_capacity(256 << 10, io::stdout().lock());
    while let Some(page) = pages.next().await? {
        page.iter().try_for_each(|line| writeln!(out, "{}", line.evidence))?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
