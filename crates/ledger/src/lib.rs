//! Durable records of x402 purchases, for sellers and buyers.
//!
//! A [`Ledger`] holds one [`Record`] for each payment and side. Every write is an atomic
//! compare-and-set, so processes can share a ledger: whoever loses a race gets
//! [`LedgerError::Conflict`], reads again and decides again. The ledger knows nothing of what the
//! steps of a sale are.
//!
//! ```
//! use x402_receipt::{State, testing::Deal};
//! use x402_receipt_ledger::{Ledger, Record};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let (path, evidence) = (folder.path().join("ledger.db"), Deal::new("example").unreceipted());
//! let ledger = Ledger::open(path).await?;
//! let mut record = Record::new(evidence);
//! ledger.put(&mut record).await?;
//!
//! let stored = ledger.get(record.key()).await?.expect("it was just written");
//! assert_eq!(stored.evidence.state, State::Settled);
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! - `postgres`: ledgers at `postgres://` URLs, which processes on many machines can share.
//! - `testing`: the `testing` module, with a PostgreSQL server and a small disk to test on.

mod answer;
mod backend;
mod check;
mod counters;
mod error;
mod import;
mod ledger;
mod location;
mod pages;
#[cfg(all(test, unix))]
mod plans;
mod purge;
mod read;
mod record;
mod row;
#[cfg(all(feature = "testing", unix))]
pub mod testing;
mod write;

pub use answer::StoredAnswer;
pub use check::Checked;
pub use counters::Allowed;
pub use error::LedgerError;
pub use import::{Difference, Imported};
pub use ledger::Ledger;
pub use location::Location;
pub use pages::{Filter, Line, Pages};
pub use purge::{Pruned, Pruning};
pub use read::{Backlog, Name, Related};
pub use record::{Millis, Record, RecordKey, Watcher};
pub use write::{AnswerChange, Change};
