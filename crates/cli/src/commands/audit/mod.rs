//! `receipt audit`.

mod ledgers;
mod progress;
mod report_files;
mod shown;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::Result;
use etcetera::BaseStrategy;
use progress::Meter;
use report_files::ReportFiles;
pub(crate) use shown::write_report;
use x402_receipt::{InvalidValue, Timestamp, Trust};
use x402_receipt_audit::{Books, ChainEvidence, Conclusion, Options, report};

use crate::flags::chain::ChainFlags;
use crate::flags::trust::{PayerFlag, TrustFlags};
use crate::terminal::DOUBTFUL;

const AFTER_HELP: &str = "\
Every record is verified, then joined with the other ledgers and the chain. Nothing is contacted \
but the ledgers and an --rpc URL.

Examples:
  receipt audit ledger.db --rpc base=https://mainnet.base.org --html audit.html
  receipt audit seller.jsonl buyer.jsonl --chain logs.json --complete --json
  receipt audit ledger.db --chain export.csv --from 2027-01-01 --to 2027-01-31 --journal x402.beancount

Exit codes:
  0  no findings
  1  something is wrong
  2  bad usage, unreadable input, or a node that failed
  3  the only findings are `unconfirmed` or `unknown_signer`";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A seller's or buyer's ledger: a database file, a postgres:// URL, an export, or - for standard input
    #[arg(value_name = "LEDGER", required = true)]
    ledgers: Vec<PathBuf>,
    /// The period's first day or second, in UTC [default: an hour before the first record]
    #[arg(long, value_name = "DATE")]
    from: Option<Timestamp>,
    /// The period's last day or second, included [default: the last validBefore]
    #[arg(long, value_name = "DATE", value_parser = last_second)]
    to: Option<Timestamp>,
    /// Audit as of this time [default: now]
    #[arg(long, value_name = "UNIX|RFC3339")]
    at: Option<Timestamp>,
    #[command(flatten, next_help_heading = "The chain")]
    chain: ChainFlags,
    /// Your word that the --chain files hold everything up to --at
    #[arg(long, requires = "files")]
    complete: bool,
    /// Neither read nor keep a node's finalized logs in your cache folder
    #[arg(long)]
    no_cache: bool,
    #[command(flatten, next_help_heading = "Trust")]
    trust: TrustFlags,
    #[command(flatten)]
    payers: PayerFlag,
    /// Print JSON in place of the report for people
    #[arg(long, help_heading = "Reports")]
    json: bool,
    #[command(flatten, next_help_heading = "Reports")]
    reports: ReportFiles,
}

/// A date stands for its last second, so that `--to 2027-01-31` includes that day.
fn last_second(text: &str) -> Result<Timestamp, InvalidValue> {
    let is_date = text.contains('-') && !text.contains(':');
    Ok(Timestamp::from_str(text)?.plus(if is_date { 86_399 } else { 0 }))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let trust = Trust { payers: args.payers.parse()?, ..args.trust.load()? };
    let inputs =
        args.ledgers.iter().cloned().chain(args.chain.paths()).chain(args.trust.file.path());
    args.reports.check(inputs)?;
    let nodes = args.chain.rpc.connect()?;
    let runtime = crate::small_runtime()?;

    let meter = Meter::new();
    let (files, chains_of_files) = args.chain.read_files(|path, bytes| meter.watch(path, bytes))?;
    let (complete, tokens) = (args.complete, args.chain.tokens.clone());
    let chain = ChainEvidence { files, chains_of_files, complete, nodes, tokens };
    let mut books = Books::new(trust, args.at.unwrap_or_else(crate::now), chain);
    ledgers::read(&args.ledgers, &mut books, &runtime, &meter)?;

    let cache = etcetera::choose_base_strategy().ok().filter(|_| !args.no_cache);
    let cache = cache.map(|folders| folders.cache_dir().join("x402-receipt/logs"));
    let options = Options { from: args.from, to: args.to, cache: cache.as_deref() };
    meter.start("joining", None);
    let audit = runtime.block_on(books.reconcile(options, |progress| meter.show(progress)))?;
    args.reports.write(&audit, &meter)?;
    drop(meter);
    for ledger in audit.ledgers().iter().filter(|ledger| ledger.is_empty()) {
        writeln!(anstream::stderr(), "{DOUBTFUL}warning:{DOUBTFUL:#} {ledger}")?;
    }

    if args.json {
        let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
        report::json(&audit, &mut out)?;
        out.flush()?;
    } else {
        write_report(&mut anstream::stdout().lock(), &audit)?;
    }
    Ok(ExitCode::from(match audit.conclusion() {
        Conclusion::Clean => 0,
        Conclusion::Faults => 1,
        Conclusion::Unproven => 3,
    }))
}
