//! The subcommands. Each module has its `Args` and a `run` that returns the exit code.

mod audit;
mod demo;
mod fetch;
mod init;
mod inspect;
mod keygen;
mod ledger;
mod manual;
mod sandbox;
mod serve;
mod trust;
mod verify;

use std::process::ExitCode;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Make real sales over loopback, and check them
    Demo(Box<demo::Args>),
    /// Check receipts against the payment and the bytes
    Verify(Box<verify::Args>),
    /// Decode an x402 header or receipt, checking nothing
    Inspect(Box<inspect::Args>),
    /// Edit the trust file: which keys may sign for which origin
    Trust(Box<trust::Args>),
    /// Make a key for signing receipts
    Keygen(Box<keygen::Args>),
    /// Write a commented config and a key for `serve`
    Init(Box<init::Args>),
    /// Run the receipt hook or the payment gate in front of a service
    Serve(Box<serve::Args>),
    /// Run a facilitator and a chain with no real money
    Sandbox(Box<sandbox::Args>),
    /// Buy a resource, never pay twice, and keep the evidence
    Fetch(Box<fetch::Args>),
    /// Read and maintain a ledger
    Ledger(Box<ledger::Args>),
    /// Reconcile ledgers with each other and with the chain
    Audit(Box<audit::Args>),
    /// Print the completions for a shell
    Completions(manual::CompletionsArgs),
    /// Write the man pages
    Man(manual::ManArgs),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::run(*args),
            Self::Verify(args) => verify::run(*args),
            Self::Inspect(args) => inspect::run(*args),
            Self::Trust(args) => trust::run(*args),
            Self::Keygen(args) => keygen::run(*args),
            Self::Init(args) => init::run(*args),
            Self::Serve(args) => serve::run(*args),
            Self::Sandbox(args) => sandbox::run(*args),
            Self::Fetch(args) => fetch::run(*args),
            Self::Ledger(args) => ledger::run(*args),
            Self::Audit(args) => audit::run(*args),
            Self::Completions(args) => manual::completions(&args),
            Self::Man(args) => manual::man(&args),
        }
    }
}
