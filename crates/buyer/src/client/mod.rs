//! The paying client.

mod buyer;
mod claim;
mod config;
mod dispatch;
pub(crate) mod entry;
mod error;
mod order;
pub(crate) mod outcome;
mod progress;
mod quote;
mod resolve;
pub(crate) mod transport;
mod wallet;

pub use buyer::{Buyer, Step};
pub use config::Config;
pub use error::{Declined, FetchError, Obstacle, Undelivered, Unpayable};
pub use order::{Order, OrderError};
pub use outcome::{Answer, Bought, Fetched};
pub use quote::{Quote, Quoted, quote};
pub use resolve::{Resolution, resolve};
pub use wallet::{NotAWallet, Wallet};
