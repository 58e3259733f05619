//! The Rust half of the benchmark, which `bench/run` calls once for each measurement.
//!
//! Every job prints JSON. A timed one says how many items came out right, for the caller to check.

mod bare;
mod inputs;
mod library;
mod r402;
mod servers;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use cpu_time::ProcessTime;
use serde_json::{Value, json};
use x402_receipt::{Address, Algorithm};

// The allocator of the `receipt` binary, for us and r402 alike.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
enum Job {
    /// Writes stock receipts, one a line
    Receipts { algorithm: Algorithm, count: u64, file: PathBuf },
    /// Writes seller.jsonl, buyer.jsonl and logs.jsonl
    Books { count: u64, answer_bytes: usize, folder: PathBuf },
    /// Prints the payloads of fresh payments
    Payloads { count: u64, pay_to: Address },
    /// Times the making of receipts
    Issue { who: Issuer, algorithm: Algorithm, count: u64 },
    /// Times bare signature checks
    BareVerify { algorithm: Algorithm, count: u64 },
    /// Times the verifying of a file of stock receipts
    VerifyReceipts { who: Checker, algorithm: Algorithm, file: PathBuf },
    /// Times the verifying of a file of evidence
    VerifyPurchases { file: PathBuf },
    /// Times the audit of two files of evidence against a file of logs
    Audit { seller: PathBuf, buyer: PathBuf, logs: PathBuf },
    /// Times the import of a file of evidence
    Import { ledger: PathBuf, file: PathBuf },
    /// Times the export of a ledger
    Export { ledger: PathBuf },
    /// Times purchases from a seller
    Fetch { url: String, signer: String, count: u64, at_once: usize, ledger: PathBuf },
    /// Sells /report through the gate, or without a facilitator through the hook, until it is killed
    Serve { key: PathBuf, ledger: PathBuf, pay_to: Address, facilitator: Option<String> },
    /// Runs a PostgreSQL server until standard input ends
    Postgres,
}

#[derive(Clone, ValueEnum)]
enum Issuer {
    Bare,
    Stock,
    Bound,
    R402,
}

#[derive(Clone, ValueEnum)]
enum Checker {
    Library,
    R402,
}

fn main() -> Result<()> {
    let outcome = match Job::parse() {
        Job::Receipts { algorithm, count, file } => inputs::receipts(algorithm, count, &file),
        Job::Books { count, answer_bytes, folder } => inputs::books(count, answer_bytes, &folder),
        Job::Payloads { count, pay_to } => inputs::payloads(count, pay_to),
        Job::Issue { who, algorithm, count } => match who {
            Issuer::Bare => bare::sign(algorithm, count),
            Issuer::Stock => library::issue_stock(algorithm, count),
            Issuer::Bound => library::issue_bound(algorithm, count),
            Issuer::R402 => r402::issue(algorithm, count),
        },
        Job::BareVerify { algorithm, count } => bare::verify(algorithm, count),
        Job::VerifyReceipts { who, algorithm, file } => match who {
            Checker::Library => library::verify_receipts(algorithm, &file),
            Checker::R402 => r402::verify(algorithm, &file),
        },
        Job::VerifyPurchases { file } => library::verify_purchases(&file),
        Job::Audit { seller, buyer, logs } => library::audit([&seller, &buyer], &logs),
        Job::Import { ledger, file } => library::import(ledger, &file),
        Job::Export { ledger } => library::export(ledger),
        Job::Fetch { url, signer, count, at_once, ledger } => {
            library::fetch(&url, &signer, count, at_once, ledger)
        }
        Job::Serve { key, ledger, pay_to, facilitator } => {
            return servers::sell(&key, ledger, pay_to, facilitator);
        }
        Job::Postgres => return servers::postgres(),
    };
    println!("{}", outcome?);
    Ok(())
}

/// The CPU time, on all threads, of `work`, which returns how many items came out right.
fn timed(work: impl FnOnce() -> Result<usize>) -> Result<Value> {
    let start = ProcessTime::now();
    let right = work()?;

    Ok(json!({ "right": right, "cpu": start.elapsed().as_secs_f64() }))
}

/// Times `is_right` on each of `items`, which are ready before the clock starts.
fn time_each<T>(
    items: impl IntoIterator<Item = T>,
    is_right: impl Fn(&T) -> bool,
) -> Result<Value> {
    let items: Vec<T> = items.into_iter().collect();
    timed(|| Ok(items.iter().filter(|item| std::hint::black_box(is_right(item))).count()))
}
