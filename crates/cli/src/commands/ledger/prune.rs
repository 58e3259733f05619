//! `receipt ledger prune`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use x402_receipt::Timestamp;
use x402_receipt_ledger::{Pruned, Pruning};

use super::{LedgerArg, counted};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Bodies in evidence become their hashes, so a receipt then needs the bytes from elsewhere to prove
the response. Every record and receipt stays, and so do owed answers, answers that can still be
replayed, and the bodies of open purchases.

Example:
  receipt ledger prune bought.db --before 2026-01-01 --dry-run

Exit codes: 0 done; 2 bad usage or an unreadable ledger.")]
pub struct Args {
    #[command(flatten)]
    ledger: LedgerArg,
    /// Prune what was recorded before this: a date in UTC, RFC 3339 or Unix seconds
    #[arg(long, value_name = "DATE")]
    before: Timestamp,
    /// Say what would be removed, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(Args { ledger, before, dry_run }: Args) -> Result<ExitCode> {
    // Milliseconds or a mistyped year would take every body. Tomorrow's date may mean to.
    const DAY_SECONDS: u64 = 86_400;
    ensure!(before <= crate::now().plus(2 * DAY_SECONDS), "--before: {before} is in the future");
    let (pruning, verb) =
        if dry_run { (Pruning::DryRun, "Would remove") } else { (Pruning::ForReal, "Removed") };
    let Pruned { bodies, body_bytes, answers, still_open } =
        ledger.open().await?.prune(before, pruning).await?;
    let mut out = io::stdout();
    writeln!(
        out,
        "{verb} {bodies} {} ({}) and {} recorded before {before}.",
        if bodies == 1 { "body" } else { "bodies" },
        counted(body_bytes, "byte"),
        counted(answers, "stored answer"),
    )?;
    if still_open > 0 {
        writeln!(out, "Kept the bodies of {}.", counted(still_open, "open purchase"))?;
    }
    Ok(ExitCode::SUCCESS)
}
