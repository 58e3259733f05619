//! What a handler behind the gate is told, and what it is kept from seeing or saying.

use http::request::Parts;
use http::{HeaderMap, Method, header as http_header};
use x402_receipt::{Account, OperationId, header};

use crate::headers;

const PAYER: &str = "x-payer";
const OPERATION: &str = "x-operation-id";

/// Who is paying: a request extension, and the `X-Payer` header, of each paid request. The
/// [`OperationId`] is an extension too, and `X-Operation-Id`.
///
/// The handler runs before the settlement. The operation's id stays the same if it has to run
/// again, so use that to make side effects happen once.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Payer {
    /// The account.
    pub account: Account,
    /// Whose word that is.
    pub claim: PayerClaim,
}

/// Whose word it is that an account is the [`Payer`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PayerClaim {
    /// It is the `from` of the signed authorization, which the facilitator verified.
    Authorization,
    /// The payment is opaque to us, and the facilitator named it.
    Facilitator,
}

/// Removes from any request what only the gate may say, the payment, and the headers by which a
/// framework would serve another method or path than the one that was priced.
pub(super) fn sanitise(headers: &mut HeaderMap) {
    const UNWANTED: [&str; 9] = [
        PAYER,
        OPERATION,
        header::PAYMENT,
        header::PAYMENT_V1,
        "x-http-method-override",
        "x-http-method",
        "x-method-override",
        "x-original-url",
        "x-rewrite-url",
    ];
    // CGI and WSGI servers read `_` as `-`.
    let is_spelling_of = |name: &str, unwanted: &str| {
        name.len() == unwanted.len() && name.replace('_', "-") == unwanted
    };
    headers::remove_where(headers, |name| {
        UNWANTED.iter().any(|unwanted| is_spelling_of(name, unwanted))
    });
}

/// Makes a paid request ready for its handler.
pub(super) fn introduce(parts: &mut Parts, payer: Payer, operation: OperationId) {
    let headers = &mut parts.headers;
    headers::drop_connection_options(headers);
    sanitise(headers);
    for secret in header::IDEMPOTENCY_KEYS {
        headers.remove(secret);
    }
    // A buyer who pays wants the answer, and a 304 cannot be sold.
    if [Method::GET, Method::HEAD].contains(&parts.method) {
        headers.remove(http_header::IF_NONE_MATCH);
        headers.remove(http_header::IF_MODIFIED_SINCE);
    }
    headers::set(headers, PAYER, payer.account.to_string());
    headers::set(headers, OPERATION, operation.to_string());
    parts.extensions.insert(payer);
    parts.extensions.insert(operation);
}

/// Only the gate speaks of payment.
pub(super) fn disown_payment_headers(headers: &mut HeaderMap) {
    for name in headers::OF_PAYMENT {
        headers.remove(name);
    }
}
