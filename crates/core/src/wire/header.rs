//! The names and the encoding of the x402 HTTP headers.

use base64::Engine as _;
use base64::engine::general_purpose::{
    STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT,
};
use serde_json::Value;

use crate::json::Parsed;
use crate::{ReadError, limits};

/// The v2 challenge. A v1 challenge is the body of the 402.
pub const CHALLENGE: &str = "payment-required";
/// The v2 payment.
pub const PAYMENT: &str = "payment-signature";
/// The v1 payment.
pub const PAYMENT_V1: &str = "x-payment";
/// The v2 settlement response.
pub const SETTLEMENT: &str = "payment-response";
/// The v1 settlement response.
pub const SETTLEMENT_V1: &str = "x-payment-response";
/// Our gate sets this to `no` on a handler's own error, which it passes on without charging.
pub const CHARGED: &str = "x-payment-charged";
/// The headers in which a buyer may send its idempotency key.
pub const IDEMPOTENCY_KEYS: [&str; 2] = ["idempotency-key", "x-idempotency-key"];

/// The most bytes that we let a header value take: nginx allows 4 KB for all response headers.
pub const BUDGET_BYTES: usize = 3500;

/// JSON in standard, padded base64: the only form that every x402 client reads.
pub fn encode(json: &Value) -> String {
    STANDARD.encode(to_vec(json))
}

fn to_vec(json: &Value) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(2048);
    #[expect(clippy::expect_used, reason = "a JSON value always serialises into memory")]
    serde_json::to_writer(&mut bytes, json).expect("JSON serialises");
    bytes
}

/// Reads JSON from standard or URL-safe base64, padded or not.
pub fn decode(value: &[u8]) -> Result<Parsed, ReadError> {
    limits::at_most(value, limits::HEADER_BYTES, "bytes in a header")?;
    let value = value.trim_ascii();
    let bytes =
        STANDARD_PAD_INDIFFERENT.decode(value).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(value));
    Parsed::message(&bytes.map_err(|_| ReadError::NotBase64)?)
}
