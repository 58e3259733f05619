//! The party that checks payments and puts them on the chain.

mod http;

use serde_json::Value;
use x402_receipt::{Account, Network, Payment, Settlement};

pub use self::http::{Endpoint, HttpFacilitator};

/// A facilitator. "Could not ask" is the `Err`; "asked, and the answer is no" is an `Ok`.
///
/// Keeping them apart is what lets the gate tell an outage from a refusal, and so never bill a
/// buyer whose money may have moved.
#[async_trait::async_trait]
pub trait Facilitator: Send + Sync + 'static {
    /// Checks `payment` against `terms`, moving nothing.
    async fn verify(&self, payment: &Payment, terms: &Value) -> Result<Verification, NoAnswer>;

    /// Settles `payment`. After an `Err`, and after most failures, the money may have moved.
    async fn settle(&self, payment: &Payment, terms: &Value) -> Result<Settlement, NoAnswer>;

    /// What it can settle.
    async fn supported(&self) -> Result<Vec<Supported>, NoAnswer>;
}

/// A facilitator's answer about a payment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verification {
    /// It would settle.
    Valid {
        /// Who the facilitator says is paying.
        payer: Option<Account>,
    },
    /// It would not.
    Invalid {
        /// The facilitator's reason: a code, or free text.
        reason: String,
    },
}

/// A facilitator could not be reached, or said nothing that can be understood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the facilitator gave no answer: {0}")]
pub struct NoAnswer(pub String);

/// One kind of payment that a facilitator settles.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Supported {
    /// The protocol version.
    pub x402_version: u8,
    /// The scheme.
    pub scheme: String,
    /// The chain.
    pub network: Network,
    /// What the terms' `extra` must hold for it, such as Solana's fee payer.
    #[serde(default)]
    pub extra: Option<serde_json::Map<String, Value>>,
}
