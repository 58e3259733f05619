//! `receipt verify`: checks purchases, and prints a report on each.

mod checker;
pub(super) mod inputs;
mod json_line;
mod parts;
mod pool;
mod sale;
mod shown;
mod tally;

use std::io::{self, IsTerminal as _};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use checker::{Checker, Format};
use inputs::{Inputs, Item};
pub(super) use json_line::write_json_line;
use parts::PartFlags;
pub(crate) use shown::{Shown, style_of};
use tally::Printer;
use x402_receipt::{Required, Timestamp, Trust, Verifier};

use crate::flags::chain::ChainFlags;
use crate::flags::trust::{PayerFlag, TrustFlags};

const AFTER_HELP: &str = "\
Nothing is contacted but an --rpc URL: a receipt never makes this command fetch anything.

Examples:
  receipt verify evidence.json --signer 0x5B38Da6a701c568545dCfcB03FcB875f56beddC4
  receipt verify headers.txt --payment payment.txt --response body.json
  receipt ledger export ledger.db | receipt verify --require payment --json

Exit codes:
  0  every purchase is verified
  1  a purchase failed
  2  bad usage, unreadable input (the rest is still reported), or no purchase found
  3  a purchase is unproven, and none failed";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Evidence, JSON Lines, a HAR, curl's output, an x402 header, a receipt, or a folder of
    /// them [default: standard input]
    #[arg(value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// The checks that must pass besides signature and signer, from: authorization, payment,
    /// request, response, offer, time, settlement [default: authorization,payment,response]
    #[arg(long, value_name = "CHECKS")]
    require: Option<Required>,
    /// Check as of this time, in Unix seconds or RFC 3339 [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<Timestamp>,
    /// Print a line of JSON for each purchase
    #[arg(long)]
    json: bool,
    /// Show every check of every purchase, as is done when there is only one
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten, next_help_heading = "Whom to trust")]
    trust: TrustFlags,
    #[command(flatten)]
    payers: PayerFlag,
    #[command(flatten, next_help_heading = "Parts of a single purchase")]
    parts: PartFlags,
    #[command(flatten, next_help_heading = "The chain")]
    chain: ChainFlags,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    if args.inputs.is_empty() {
        ensure!(!io::stdin().is_terminal(), "name a file to verify, or - for standard input");
        args.inputs.push("-".into());
    }
    let from_stdin = args.inputs.iter().chain(args.parts.files()).filter(|path| *path == "-");
    ensure!(from_stdin.count() <= 1, "only one input can come from standard input");

    let trust = Trust { payers: args.payers.parse()?, ..args.trust.load()? };
    let mut inputs = Inputs::new(&args.inputs);
    let mut checker = Checker {
        verifier: Verifier::new(trust).requiring(args.require.unwrap_or_default()),
        chain: args.chain.open()?,
        at: args.at,
        format: if args.json { Format::Json } else { Format::Full },
        has_many_files: inputs.has_many_files(),
        has_many_purchases: false,
        width: shown::terminal_width(),
    };
    let mut printer = Printer::new(args.json);

    if args.parts.are_given() {
        let (file, found) = args.parts.apply(inputs)?;
        printer.print(checker.check_found(&file, found))?;
    } else {
        // People get another layout for many purchases; programs get each line without delay.
        let mut first: Vec<Item> = inputs.next().into_iter().collect();
        // Two large records are never held at once.
        let is_large = first.iter().any(|item| item.size() > pool::IN_FLIGHT_BYTES);
        if !args.json && !is_large {
            first.extend(inputs.next());
        }
        checker.has_many_purchases = !args.json && (first.len() > 1 || !inputs.is_drained());
        if checker.has_many_purchases && !args.verbose {
            checker.format = Format::Brief;
        }
        printer.print(checker.check(first))?;
        pool::check_all(inputs, &checker, &mut printer)?;
    }
    // Freeing a large trust file key by key would only delay the exit.
    std::mem::forget(checker);
    printer.finish()
}
