//! `receipt completions` and `receipt man`: both are made from the definitions of the flags.

use std::io::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory as _;

use crate::Cli;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Example:
  source <(receipt completions bash)

Exit codes:
  0  they were printed
  2  bad usage")]
pub struct CompletionsArgs {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Example:
  receipt man --out ~/.local/share/man/man1

Exit codes:
  0  they were written
  2  bad usage, or the folder cannot be written")]
pub struct ManArgs {
    /// The folder for receipt.1 and a page for each command
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn completions(args: &CompletionsArgs) -> Result<ExitCode> {
    // The generator panics if its writer fails, as a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "receipt", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(ManArgs { out }: &ManArgs) -> Result<ExitCode> {
    let written =
        std::fs::create_dir_all(out).and_then(|()| clap_mangen::generate_to(Cli::command(), out));
    written.with_context(|| format!("cannot write to {}", out.display()))?;
    Ok(ExitCode::SUCCESS)
}
