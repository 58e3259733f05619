//! Receipts for x402 that show which payment bought which answer.
//!
//! This crate has the wire types, the keys, the issuer, the trust rules and the verifier. It does
//! no I/O, reads no clock and needs no async runtime.
//!
//! A seller [binds](BoundReceipt::for_sale) a sale and signs it; a buyer [verifies](Verifier) the
//! receipt against the payment that it signed and the bytes that it got:
//!
//! ```
//! use x402_receipt::*;
//!
//! # let deal = testing::Deal::new("example");
//! # let Evidence { payment, settlement: Some(mut settlement), .. } = deal.unreceipted() else { unreachable!() };
//! # let now = deal.at;
//! // The seller has a `payment`, and the facilitator's `settlement` of it.
//! let key = SigningKey::generate(Algorithm::Eip712)?;
//! let url: HttpUrl = "https://api.example.com/report".parse()?;
//! let answer = br#"{"forecast":"snow"}"#;
//! let receipt = BoundReceipt::for_sale(Sale {
//!     payment: &payment,
//!     checked: Checked::Accepted,
//!     settlement: &settlement,
//!     url: &url,
//!     request_hash: Request::hash_of("GET", &url, Digest::sha256("")),
//!     status: 200,
//!     response_hash: ResponseHash::raw(answer),
//!     operation_id: OperationId::random()?,
//!     issued_at: now,
//! })?;
//! settlement.set_bound_receipt(key.issue(receipt)?);
//! let payment_response = settlement.to_header();
//!
//! // The buyer has its payment, that header and the answer.
//! let purchase = Purchase {
//!     payment: Some(payment),
//!     settlement: Some(Settlement::from_header(payment_response)?),
//!     response: Some(Response { status: Some(200), body: Body::Bytes(answer.to_vec()) }),
//!     ..Purchase::default()
//! };
//! let report = Verifier::new(Trust::pinning([key.id().clone()])).verify(&purchase, now);
//! assert_eq!(report.verdict(), Verdict::Verified);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! - `alloy`: `AlloySigner`, with which any `alloy-signer` signer issues receipts.
//! - `testing`: the `testing` module, with honest purchases to build tests on.

pub mod coding;
mod error;
mod evidence;
mod exchange;
mod issue;
pub mod jcs;
pub mod json;
mod key;
pub mod limits;
mod members;
mod onchain;
mod purchase;
mod signed;
#[cfg(feature = "testing")]
pub mod testing;
pub mod text;
mod trust;
mod value;
mod verify;
mod wire;

pub use alloy_primitives::{Address, U256};
pub use error::{InvalidValue, ReadError};
pub use evidence::{Evidence, Side, State};
pub use exchange::{Body, Request, Response};
pub use issue::*;
pub use jcs::JcsError;
pub use key::{Algorithm, KeyError, KeyId, SigningKey};
pub use onchain::{Chain, ChainQuery, Finality, OnChain, Spend};
pub use purchase::{Held, Purchase};
pub use signed::{
    BoundReceipt, Claims, Envelope, HashEncoding, Kind, Offer, OpenError, ResponseHash,
    StockReceipt,
};
pub use trust::*;
pub use value::{
    Account, Amount, DecimalError, Digest, HttpUrl, Money, Network, NoRandomness, Nonce,
    OperationId, Origin, Timestamp, Token, TransactionId,
};
pub use verify::*;
pub use wire::*;
