//! `receipt keygen`: makes a key for signing receipts, or payments.

use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser as _};
use x402_receipt::text::printable;
use x402_receipt::{Algorithm, SigningKey};

use crate::files;
use crate::terminal::STRONG;

const AFTER_HELP: &str = "\
Standard output gets only the public identifier, which is what --signer takes.

Example:
  receipt keygen --out seller.key --alg eddsa

Exit codes:
  0  the key was written
  2  bad usage, or the file exists or cannot be written";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The file for the private key. Only you can read it, and it is never overwritten
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How it signs: eip712 is known by an address, and the others (JWS) by a did:key
    #[arg(long, default_value = "eip712", ignore_case = true, value_parser = algorithms())]
    alg: Algorithm,
}

/// Parses an `--alg`, and lists the choices in the help.
pub(super) fn algorithms() -> impl clap::builder::TypedValueParser<Value = Algorithm> {
    PossibleValuesParser::new(Algorithm::ALL.iter().map(|algorithm| algorithm.as_str()))
        .try_map(|name| name.to_ascii_lowercase().parse::<Algorithm>())
}

pub fn run(Args { out, alg }: Args) -> Result<ExitCode> {
    ensure!(out != Path::new("-"), "--out takes a file: a private key is never printed");
    let key = create_key(&out, alg)?;
    writeln!(std::io::stdout(), "{}", key.id())?;
    writeln!(
        anstream::stderr(),
        "Wrote the private key to {}. Keep it secret. If it signs your receipts, buyers check them with:\n  \
         {STRONG}receipt verify FILE --signer {}{STRONG:#}",
        printable(&out.to_string_lossy()),
        key.id()
    )?;
    Ok(ExitCode::SUCCESS)
}

/// Makes a key and writes it to a new file that only its owner can read.
pub(crate) fn create_key(path: &Path, algorithm: Algorithm) -> Result<SigningKey> {
    let key = SigningKey::generate(algorithm)?;
    files::create_private(path, key.to_file_text().as_bytes())?;
    Ok(key)
}
