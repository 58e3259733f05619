//! The arguments of `receipt fetch`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use x402_receipt::{Amount, CheckName, DecimalError, Network, Required, Token, U256, Verifier};
use x402_receipt_buyer::Config;
use x402_receipt_chain::Node;
use x402_receipt_ledger::Location;

use super::wallet::WalletFlags;
use crate::flags::chain::RpcFlags;
use crate::flags::trust::TrustFlags;

const AFTER_HELP: &str = "\
Example:
  receipt fetch https://api.example.com/report --wallet wallet.key --max-price 0.01 \\
      --json '{\"days\":3}' --evidence report.evidence.json

The answer goes to standard output, and the verdict to standard error. After exit 4 or 5, run the
same command again: it sends the same authorization, which cannot be charged twice.

Exit codes:
  0  delivered, and no check failed
  1  delivered, but a check failed
  2  bad usage or unreadable input; nothing was sent
  3  delivered, but --require is not met
  4  not delivered; nothing was signed, or the seller definitely did not settle
  5  not delivered, and possibly charged";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// What to fetch, and to pay for if the seller asks
    pub url: String,

    #[command(flatten, next_help_heading = "Paying")]
    pub wallet: WalletFlags,
    /// The most to pay, in USDC
    #[arg(long, value_name = "USDC", value_parser = usdc, required_unless_present = "dry_run")]
    max_price: Option<Amount>,
    /// The most that this wallet may authorize in any 24 hours, by this ledger
    #[arg(long, value_name = "USDC", value_parser = usdc, env = "RECEIPT_MAX_PER_DAY")]
    max_per_day: Option<Amount>,
    /// Pay only on this network (repeatable) [default: any with a known USDC]
    #[arg(long = "network", value_name = "CAIP2", value_parser = network)]
    networks: Vec<Network>,
    /// Sign a new authorization although one is open; both may be charged
    #[arg(long)]
    pub new: bool,
    /// Show the terms and what the signed offer proves, and pay nothing
    #[arg(long)]
    pub dry_run: bool,

    /// The method [default: GET, or POST with a body]
    #[arg(short = 'X', long = "request", value_name = "METHOD", help_heading = "The request")]
    pub method: Option<String>,
    /// A header, as 'Name: value', or a file of them (repeatable)
    #[arg(short = 'H', long = "header", value_name = "HEADER|@FILE", help_heading = "The request")]
    pub headers: Vec<String>,
    /// The body; a file is sent byte for byte, and @- is standard input (repeatable, joined by &)
    #[arg(
        short,
        long,
        visible_alias = "data-binary",
        value_name = "DATA|@FILE",
        allow_hyphen_values = true,
        help_heading = "The request"
    )]
    pub data: Vec<OsString>,
    /// The body, with the headers that say it is JSON
    #[arg(long, value_name = "DATA|@FILE", conflicts_with = "data", help_heading = "The request")]
    pub json: Option<OsString>,
    /// Ask for a compressed answer
    #[arg(long, help_heading = "The request")]
    pub compressed: bool,
    /// How long to try, resends included
    #[arg(
        short = 'm',
        long,
        visible_alias = "max-time",
        value_name = "SECONDS",
        value_parser = seconds,
        default_value = "60",
        help_heading = "The request"
    )]
    timeout: Duration,
    /// The largest answer to take, compressed or not
    #[arg(
        long,
        value_name = "BYTES",
        default_value_t = Config::MAX_ANSWER_BYTES,
        help_heading = "The request"
    )]
    max_filesize: usize,

    /// Write the answer to this file
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Put the status and headers before the body
    #[arg(short, long, help_heading = "Output")]
    pub include: bool,
    /// Say nothing unless something goes wrong
    #[arg(short, long, help_heading = "Output")]
    pub silent: bool,
    /// Write the evidence to this file, whether or not the answer came
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub evidence: Option<PathBuf>,
    /// A file or a postgres:// URL [default: x402-receipt/bought.db in your data folder]
    #[arg(long, env = "RECEIPT_LEDGER", hide_env_values = true, help_heading = "Output")]
    pub ledger: Option<String>,
    /// The largest body that the ledger keeps; of a larger one it keeps the hash
    #[arg(
        long,
        value_name = "BYTES",
        default_value_t = Config::KEPT_BODY_BYTES,
        help_heading = "Output"
    )]
    keep_bytes: usize,

    /// Exit with 3 unless these checks pass, as in payment,request,response
    #[arg(long, value_name = "CHECKS", help_heading = "Checking")]
    pub require: Option<Required>,
    #[command(flatten, next_help_heading = "Checking")]
    pub trust: TrustFlags,
    #[command(flatten)]
    rpc: RpcFlags,
}

impl Args {
    pub fn config(&self) -> Result<Config> {
        let mut config = Config::new(self.max_price.unwrap_or(Amount(U256::MAX)));
        config.max_per_day = self.max_per_day;
        config.networks.clone_from(&self.networks);
        config.verifier = self.verifier()?;
        config.nodes = self.rpc.nodes()?.into_iter().map(|(on, url)| Node::new(on, url)).collect();
        config.timeout = self.timeout;
        config.max_answer_bytes = self.max_filesize;
        config.kept_body_bytes = self.keep_bytes;
        ensure!(
            !config.verifier.required().contains(CheckName::Settlement) || !config.nodes.is_empty(),
            "--require settlement needs a node to ask; give one with --rpc"
        );
        Ok(config)
    }

    /// A verifier with the trust file as it is now.
    pub fn verifier(&self) -> Result<Arc<Verifier>> {
        let trust = self.trust.load_or_start()?;
        Ok(Verifier::new(trust).requiring(self.require.unwrap_or_default()).into())
    }

    pub fn ledger(&self) -> Result<Location> {
        match &self.ledger {
            Some(named) => Ok(named.as_str().into()),
            None => super::default_ledger().map(Location::from),
        }
    }
}

fn usdc(text: &str) -> Result<Amount, DecimalError> {
    Amount::from_decimal(text.strip_prefix('$').unwrap_or(text), 6)
}

fn network(text: &str) -> Result<Network> {
    let network = text.parse()?;
    ensure!(Token::usdc(&network).is_some(), "no USDC is known on this network");
    Ok(network)
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|it| !it.is_zero()).ok_or(anyhow!("expected a number of seconds above zero"))
}
