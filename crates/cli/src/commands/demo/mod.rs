//! `receipt demo`: real sales over loopback, each line of it the result of a check.

mod folder;
mod market;
mod story;

use std::io::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use self::folder::Folder;
use self::market::Market;
use self::story::{Story, Surprise};
use crate::terminal;

const AFTER_HELP: &str = "\
A gate, a buyer and the sandbox run in this process, with new keys and no real money. The evidence \
is left in a folder, and running it again replaces only the files that it wrote.

Example:
  receipt demo --out /tmp/demo

Exit codes:
  0  every step went as it should
  1  a step did not
  2  bad usage, or the folder cannot be used";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The folder for the evidence
    #[arg(long, value_name = "DIR", default_value = "receipt-demo")]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = Folder::claim(args.out)?;
    let told = crate::small_runtime()?
        .block_on(async { Story::new(Market::open().await?, folder).tell().await });
    match told {
        Err(error) if error.is::<Surprise>() => {
            writeln!(anstream::stderr(), "{}", terminal::error_line(&error))?;
            Ok(ExitCode::FAILURE)
        }
        told => told.map(|()| ExitCode::SUCCESS),
    }
}
