//! The `receipt` command.

mod commands;
mod files;
mod flags;
mod precious;
mod terminal;

use std::io::{self, Write as _};
use std::process::ExitCode;
use std::time::SystemTime;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};
use x402_receipt::Timestamp;

// Verifying is mostly small allocations, once the signatures are set aside.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit code of bad usage and unreadable input, in every command.
const UNREADABLE: u8 = 2;

const AFTER_HELP: &str = "\
Example:
  receipt demo

Exit codes:
  0  all is well
  2  bad usage or unreadable input
  Each command's --help lists its others.";

/// Receipts for x402 that show which payment bought which answer.
#[derive(Debug, Parser)]
#[command(
    name = "receipt",
    version,
    max_term_width = 100,
    after_help = AFTER_HELP
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| without_secrets(error).exit());
    cli.command.run().unwrap_or_else(|error| {
        // `| head` closes the pipe on purpose. The work is still unfinished, so it is no success.
        let pipe_closed = error
            .downcast_ref::<io::Error>()
            .is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe);
        if !pipe_closed {
            let _ = writeln!(anstream::stderr(), "{}", terminal::error_line(&error));
        }
        ExitCode::from(UNREADABLE)
    })
}

/// clap repeats a misplaced argument, which may be a URL with a password or a private key.
fn without_secrets(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if matches!(error.get(kind), Some(ContextValue::String(text)) if terminal::may_be_secret(text))
        {
            error.insert(kind, ContextValue::String("(not shown: it may be a secret)".into()));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

fn now() -> Timestamp {
    SystemTime::now().into()
}

/// A runtime on this thread alone, which starts in microseconds.
fn small_runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
