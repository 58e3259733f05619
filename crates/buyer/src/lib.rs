//! An x402 client that never pays twice and always keeps the evidence.
//!
//! A 402 after paying is not a 402 before paying. A [`Buyer`] writes each authorization to a
//! ledger before sending it, and after a lost reply or a restart sends that same one again, which
//! the token takes only once.
//!
//! ```no_run
//! use x402_receipt::{Amount, SigningKey};
//! use x402_receipt_buyer::{Buyer, Config, Fetched, Order, Wallet};
//! use x402_receipt_ledger::Ledger;
//!
//! # async fn buy(key: SigningKey) -> Result<(), Box<dyn std::error::Error>> {
//! let config = Config::new(Amount::from_decimal("0.01", 6)?);
//! let buyer = Buyer::new(Wallet::local(key)?, Ledger::open("bought.db").await?, config)?;
//!
//! match buyer.fetch(&Order::get("https://api.example.com/report")?).await {
//!     Ok(Fetched::Bought(bought)) => println!("{}: {:?}", bought.report.verdict(), bought.answer.body),
//!     Ok(Fetched::Free(answer)) => println!("no charge: {}", answer.status),
//!     // Fetching the same order again resumes the purchase.
//!     Err(error) => println!("{error}; the money is {}", error.money()),
//! }
//! # Ok(()) }
//! ```
//!
//! # Features
//!
//! - `client` (default): the [`Buyer`]. Without it there is only the [`decision`] module, which
//!   does no I/O and suits any client.
//! - `alloy`: `Wallet::alloy`, with which any `alloy-signer` signer pays.
//! - `middleware`: the `Recorder`, which keeps and checks what `x402-reqwest` buys.

#[cfg(feature = "client")]
mod client;
pub mod decision;
#[cfg(feature = "middleware")]
mod recorder;

#[cfg(feature = "client")]
pub use client::*;
#[cfg(feature = "middleware")]
pub use recorder::{Recorded, Recorder};
