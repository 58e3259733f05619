//! `receipt ledger`: reading and maintaining a seller's or a buyer's ledger.

mod check;
mod export;
mod import;
mod list;
mod named;
mod prune;
mod reissue;
mod release;
mod resolve;
mod show;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use x402_receipt::text::printable;
use x402_receipt_ledger::{Ledger, LedgerError, Location};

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
    /// Ask the chain about the payments that are in doubt
    Resolve(resolve::Args),
    /// Let a buyer have an answer that the gate holds back
    Release(release::Args),
    /// Sign the receipts that are owed
    Reissue(reissue::Args),
    /// Copy in another ledger or an export
    Import(import::Args),
    /// Look for damage, and change nothing
    Check(check::Args),
    /// Remove old stored bodies, keeping their hashes and every receipt
    Prune(prune::Args),
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outcome = crate::small_runtime()?.block_on(async {
        match args.command {
            Command::List(args) => list::run(args).await,
            Command::Show(args) => show::run(args).await,
            Command::Export(args) => export::run(args).await,
            Command::Resolve(args) => resolve::run(args).await,
            Command::Release(args) => release::run(args).await,
            Command::Reissue(args) => reissue::run(args).await,
            Command::Import(args) => import::run(args).await,
            Command::Check(args) => check::run(args).await,
            Command::Prune(args) => prune::run(args).await,
        }
    });
    outcome.map_err(|error| match error.downcast_ref() {
        Some(LedgerError::Damaged(_)) => anyhow::anyhow!("{error:#}; run `receipt ledger check`"),
        _ => error,
    })
}

#[derive(Debug, clap::Args)]
struct LedgerArg {
    /// An SQLite file or a postgres:// URL [default: the ledger of `receipt fetch`]
    #[arg(value_name = "LEDGER", env = "RECEIPT_LEDGER", hide_env_values = true)]
    location: Option<Location>,
}

impl LedgerArg {
    async fn open(&self) -> Result<Ledger> {
        if let Some(location) = &self.location {
            return Ok(Ledger::open_existing(location.clone()).await?);
        }
        let path = super::fetch::default_ledger()?;
        let ledger = Ledger::open_existing(path.as_path()).await;
        let ledger = ledger.context("no LEDGER was named, so it is that of `receipt fetch`")?;
        // A seller who forgot the name must not take this for its own.
        writeln!(io::stderr(), "Using {}", printable(&path.to_string_lossy()))?;
        Ok(ledger)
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
