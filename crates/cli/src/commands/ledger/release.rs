//! `receipt ledger release`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use x402_receipt::{Side, State, TransactionId};
use x402_receipt_ledger::{Ledger, Location};
use x402_receipt_seller::operator::{self, OperatorError};

use super::named::NameArg;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
A gate withholds an answer when its payment is on the chain but may have been sold against at
another server of yours. Release it once you know that it was not. The buyer's next retry then gets
the answer and its receipt.

Example:
  receipt ledger release ledger.db 4f0c2a9e6b1d47c3a8e5f7092d3b6c1e

Exit codes: 0 released; 1 no such sale, several, or one that is not held back; 2 bad usage or an
unreadable ledger.")]
pub struct Args {
    /// The gate's SQLite file or postgres:// URL
    ledger: Location,
    #[command(flatten)]
    name: NameArg,
    /// For a sale that is still in doubt: your word that this transaction paid for it
    #[arg(long, value_name = "HASH")]
    transaction: Option<TransactionId>,
    /// For an answer that went out: your word that it never arrived, as when a proxy dropped it
    #[arg(long, conflicts_with = "transaction")]
    again: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let ledger = Ledger::open_existing(args.ledger).await?;
    let Some(record) =
        args.name.one(&ledger, Some(Side::Seller), "Give one of those names.").await?
    else {
        return Ok(ExitCode::FAILURE);
    };
    let (name, state) = (record.name(), record.evidence.state);
    // It goes into a receipt for good, so a hash that was cut short must not pass.
    if record.evidence.payment.network().chain_id().is_some()
        && matches!(args.transaction, Some(TransactionId::Other(_)))
    {
        anyhow::bail!("--transaction: expected 0x and 64 hex digits");
    }
    let went_out = record.evidence.response.is_some();
    let released = if args.again {
        operator::release_again(&ledger, record).await
    } else {
        operator::release(&ledger, record, args.transaction.as_ref()).await
    };
    match released {
        Err(refusal @ (OperatorError::NotReleasable | OperatorError::NotReplayable)) => {
            let hint = match state {
                State::Unknown => " Try `receipt ledger resolve` first.",
                _ if went_out && !args.again => {
                    " Its answer went out; if it never arrived, add --again."
                }
                _ => "",
            };
            writeln!(io::stderr(), "{name} is {state}, and was not released: {refusal}.{hint}")?;
            Ok(ExitCode::FAILURE)
        }
        released => {
            released?;
            writeln!(
                io::stdout(),
                "Released {name}. The buyer's next retry gets the answer and its receipt."
            )?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
