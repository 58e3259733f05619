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

mod answer;
mod backend;
mod counters;
mod error;
mod ledger;
mod location;
mod read;
mod record;
mod row;
mod write;

pub use answer::StoredAnswer;
pub use counters::Allowed;
pub use error::LedgerError;
pub use ledger::Ledger;
pub use location::Location;
pub use read::{Backlog, Filter, Line, Name, Pages, Related};
pub use record::{Millis, Record, RecordKey, Watcher};
pub use write::{AnswerChange, Change};
