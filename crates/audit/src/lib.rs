//! Reconciles sellers' and buyers' ledgers with each other and with the chain.
//!
//! Every record is verified as it is entered into the [`Books`], which keep only a compact row of
//! it. [`Books::reconcile`] joins the rows and the chain by payment identity, and gives an
//! [`Audit`], from which every [`report`] is written.
//!
//! ```
//! use x402_receipt::testing::{self, Deal};
//! use x402_receipt::{Algorithm, Trust};
//! use x402_receipt_audit::{Books, ChainEvidence, Code, Options};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let seller = testing::key(Algorithm::EdDsa, "seller");
//! let trust = Trust::pinning([seller.id().clone()]);
//! let mut books = Books::new(trust, testing::THEN, ChainEvidence::default());
//! books.add_ledger("buyer.jsonl", [Deal::new("first").evidence(&seller)]);
//!
//! // With no chain to look at, a sound receipt is still only the seller's word.
//! let audit = books.reconcile(Options::default(), |_| {}).await?;
//! let codes: Vec<_> = audit.findings().map(|finding| finding.code).collect();
//! assert_eq!(codes, [Code::Unconfirmed]);
//! # Ok(()) }
//! ```

mod audit;
mod books;
mod code;
mod coverage;
mod entry;
mod finding;
mod money;
mod payment;
mod reconcile;
pub mod report;
mod tie_out;

pub use audit::{Audit, LedgerSummary, Period, PlainTransfer};
pub use books::{Books, ChainEvidence, LedgerId};
pub use code::{Code, Conclusion};
pub use coverage::Coverage;
pub use finding::{Finding, RecordPlace};
pub use money::{Asset, Sum, Tally};
pub use payment::{Outcome, Payment};
pub use reconcile::{AuditError, Options, Progress};
pub use tie_out::{Step, TieOut};
