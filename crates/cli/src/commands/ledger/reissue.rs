//! `receipt ledger reissue`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use x402_receipt::Issuer;
use x402_receipt_ledger::{Ledger, Location};
use x402_receipt_seller::operator;

use super::counted;
use crate::commands::serve::config::Config;
use crate::files;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
A receipt is owed when the signer failed at the sale, or when a command with no key confirmed it.
It gets the date and the contents that it would have had then. A signed receipt is never replaced,
so use the key that buyers trust.

Example:
  receipt ledger reissue --config receipt.toml
  receipt ledger reissue ledger.db --key seller.key

Exit codes: 0 none is owed now; 2 bad usage, or an unreadable key or ledger.")]
pub struct Args {
    /// An SQLite file or a postgres:// URL [default: the config's]
    #[arg(required_unless_present = "config")]
    ledger: Option<Location>,
    #[command(flatten)]
    signer: SignerFlags,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
struct SignerFlags {
    /// Sign with this private key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Sign as `receipt serve` does with this config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(Args { ledger, signer }: Args) -> Result<ExitCode> {
    let (location, issuer) = match (ledger, signer.key, signer.config) {
        (Some(location), Some(key), _) => (location, Issuer::new(files::read_key(&key)?)),
        (location, _, Some(config)) => {
            let config = Config::load(&config)?;
            (location.unwrap_or(config.ledger), config.issuer)
        }
        _ => bail!("give LEDGER and --key, or --config"),
    };
    let signed = operator::reissue(&Ledger::open_existing(location).await?, &issuer).await?;
    writeln!(io::stdout(), "Signed {} as {}.", counted(signed, "receipt"), issuer.key())?;
    Ok(ExitCode::SUCCESS)
}

/// Says so if receipts are owed.
pub async fn remind(ledger: &Ledger, out: &mut impl Write) -> Result<()> {
    let owed = ledger.backlog().await?.unsigned;
    if owed > 0 {
        writeln!(out, "{} owed; run `receipt ledger reissue`.", counted(owed, "receipt"))?;
    }
    Ok(())
}
