//! What a chain shows about x402 payments.
//!
//! A payment is an `AuthorizationUsed` log together with the `Transfer` log that follows it.
//! Nothing else proves one: a token's `authorizationState` is also true after a cancellation, and
//! a payer can sign two amounts under one nonce.
//!
//! ```no_run
//! use x402_receipt::{ChainQuery, Network, OnChain};
//! use x402_receipt_chain::Node;
//!
//! # async fn ask(query: ChainQuery) -> Result<(), Box<dyn std::error::Error>> {
//! let node = Node::new(Network::BASE, "https://base.example.com/v2/my-api-key".parse()?);
//! if let OnChain::Spent(spend) = node.find(&query).await? {
//!     println!("{} units went to {}, {}", spend.amount, spend.pay_to, spend.finality);
//! }
//! # Ok(()) }
//! ```

mod event;
mod files;
mod history;
mod log;
mod node;

pub use event::{Action, Event, Transfer};
pub use files::{FileError, FileOptions, NamedToken};
pub use history::{Collector, History};
pub use node::{Block, Lookup, Node, NodeError, Scan, Scanned};
