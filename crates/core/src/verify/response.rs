//! The `response` check: are these the bytes that the receipt is for?

use super::cause::likely_cause;
use crate::{Body, Check, Claims, Code, HashEncoding, JcsError, ReadError, Response, ResponseHash};

pub(super) fn check_response(claims: &Claims, response: Option<&Response>) -> Check {
    let Some(signed) = claims.response_hash() else {
        return Check::unproven(Code::NotBound, "it has no response hash, so it fits any answer");
    };
    let statuses = claims
        .bound()
        .map(|receipt| receipt.status)
        .zip(response.and_then(|response| response.status));
    if let Some((signed, held)) = statuses.filter(|(signed, held)| signed != held) {
        return Check::fail(
            Code::OtherStatus,
            format!("the status is {held}, but the receipt has {signed}"),
        );
    }
    let not_supplied = |message| Check::unproven(Code::NotSupplied, message);
    match response.map_or(&Body::Missing, |response| &response.body) {
        Body::Bytes(bytes) => check_bytes(signed, bytes),
        Body::Hash(held) if *held == signed.digest => not_supplied(
            "the recorded hash agrees, but the bytes are not held; give them with --response",
        ),
        Body::Hash(held) if signed.encoding == HashEncoding::Raw => Check::fail(
            Code::OtherResponse,
            format!("the recorded hash is {held}, but the receipt has {}", signed.digest),
        ),
        Body::Hash(_) | Body::Missing => {
            not_supplied("the body is not held; give it with --response")
        }
    }
}

fn check_bytes(signed: ResponseHash, body: &[u8]) -> Check {
    let held = ResponseHash::under(signed.encoding, body);
    // A canonical form has already undone every change of layout.
    let is_canonical = held.is_ok() && signed.encoding == HashEncoding::Jcs;
    let difference = match held {
        Ok(hash) if hash == signed => {
            let form = if signed.encoding == HashEncoding::Jcs { " in canonical form" } else { "" };
            return Check::pass(format!("the {} bytes{form} hash to {}", body.len(), hash.digest));
        }
        Ok(hash) => format!("the {} bytes hash to {}", body.len(), hash.digest),
        Err(JcsError::Unreadable(limit @ ReadError::TooLarge { .. })) => {
            return Check::unproven(
                Code::Unsupported,
                format!("the body cannot be put in canonical form here: it is {limit}"),
            );
        }
        Err(error) => format!("the body has no canonical form ({error})"),
    };
    let cause = if is_canonical { None } else { likely_cause(signed, body) };
    let cause = cause.unwrap_or("this is not the answer that the seller signed");
    Check::fail(
        Code::OtherResponse,
        format!("{difference}, but the receipt has {}; {cause}", signed.digest),
    )
}
