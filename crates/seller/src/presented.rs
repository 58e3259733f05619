//! Reading the payment, and the buyer's retry secrets, from a request.

use http::HeaderMap;
use x402_receipt::{Digest, Payment, ReadError, header};

/// Whether a request carries a payment header, readable or not.
pub(crate) fn has_payment(headers: &HeaderMap) -> bool {
    [header::PAYMENT, header::PAYMENT_V1]
        .into_iter()
        .chain(LOOKALIKES)
        .any(|name| headers.contains_key(name))
}

/// CGI and WSGI servers read `_` as `-`, so to them these are payment headers.
const LOOKALIKES: [&str; 2] = ["payment_signature", "x_payment"];

/// The payment of a request that [has one](has_payment).
pub(crate) fn payment(headers: &HeaderMap) -> Result<Payment, ReadError> {
    let names = [header::PAYMENT, header::PAYMENT_V1];
    let is_repeated = names.iter().any(|name| headers.get_all(*name).iter().nth(1).is_some());
    if is_repeated || LOOKALIKES.iter().any(|name| headers.contains_key(*name)) {
        return Err(ReadError::Ambiguous("a payment header is repeated, or spelt with `_`"));
    }
    match names.map(|name| headers.get(name)) {
        [Some(v2), Some(v1)] if v2 != v1 => {
            Err(ReadError::Ambiguous("PAYMENT-SIGNATURE and X-PAYMENT differ"))
        }
        [v2, v1] => {
            let value = v2.or(v1).map_or(&[][..], |value| value.as_bytes());
            // A proxy in front may have joined repeated headers; base64 has no comma.
            if value.contains(&b',') {
                return Err(ReadError::Ambiguous("a payment header holds several values"));
            }
            Payment::from_header(value)
        }
    }
}

/// The fewest characters of a key or token that is hard enough to guess.
pub(crate) const SHORTEST_SECRET: usize = 16;

/// Every idempotency key that a request brings. One that is not a string comes out empty.
pub(crate) fn keys<'a>(
    headers: &'a HeaderMap,
    payment: &'a Payment,
) -> impl Iterator<Item = &'a [u8]> {
    let in_payment = payment.identifier().map(|id| id.as_str().unwrap_or_default().as_bytes());
    let in_headers = header::IDEMPOTENCY_KEYS
        .into_iter()
        .flat_map(|name| headers.get_all(name))
        .map(|value| value.as_bytes());
    in_payment.into_iter().chain(in_headers)
}

/// A request's key is too short, or it brings two that differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BadKey;

/// The hash of the request's one idempotency key.
pub(crate) fn key_hash(headers: &HeaderMap, payment: &Payment) -> Result<Option<Digest>, BadKey> {
    let mut keys = keys(headers, payment);
    let Some(first) = keys.next() else { return Ok(None) };
    if String::from_utf8_lossy(first).chars().count() >= SHORTEST_SECRET
        && keys.all(|key| key == first)
    {
        Ok(Some(Digest::sha256(first)))
    } else {
        Err(BadKey)
    }
}
