//! `receipt ledger`: reading and maintaining a seller's or a buyer's ledger.

mod check;
mod export;
mod import;
mod list;
mod named;
mod prune;
mod show;

use std::process::ExitCode;

use anyhow::Result;
use x402_receipt_ledger::{Ledger, Location};

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Example:
  receipt ledger list ledger.db --state unknown

Exit codes: 0 done; 1 something is left for you to look at; 2 bad usage or an unreadable ledger.")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the purchases, oldest first
    List(list::Args),
    /// Print one purchase as an evidence file
    Show(show::Args),
    /// Print every purchase as JSON Lines of evidence
    Export(export::Args),
    /// Copy in another ledger or an export
    Import(import::Args),
    /// Look for damage, and change nothing
    Check(check::Args),
    /// Remove old stored bodies, keeping their hashes and every receipt
    Prune(prune::Args),
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::small_runtime()?.block_on(async {
        match args.command {
            Command::List(args) => list::run(args).await,
            Command::Show(args) => show::run(args).await,
            Command::Export(args) => export::run(args).await,
            Command::Import(args) => import::run(args).await,
            Command::Check(args) => check::run(args).await,
            Command::Prune(args) => prune::run(args).await,
        }
    })
}

#[derive(Debug, clap::Args)]
struct LedgerArg {
    /// An SQLite file or a postgres:// URL
    #[arg(value_name = "LEDGER")]
    location: Location,
}

impl LedgerArg {
    async fn open(&self) -> Result<Ledger> {
        Ok(Ledger::open_existing(self.location.clone()).await?)
    }
}

/// Success, unless something was reported that the operator has to look at.
fn exit_code(all_well: bool) -> ExitCode {
    if all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// `1 record`, `2 records`.
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
