//! Making receipts and offers.

#[cfg(feature = "alloy")]
mod alloy;
mod issuer;
mod sale;
mod signer;

#[cfg(feature = "alloy")]
pub use alloy::AlloySigner;
pub use issuer::Issuer;
pub use sale::{BindError, Checked, Sale};
pub use signer::{SignError, Signer};
