//! Every answer that the hook or the gate gives in place of the handler's.

use std::borrow::Cow;

use axum::body::Body;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use serde_json::{Value, json};

use crate::{headers, telemetry};

/// What a refusal says about the buyer's money.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Charged {
    No,
    Yes,
    Unknown,
}

/// What the buyer may safely do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Retry {
    SamePayment,
    NewPayment,
    Never,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Refusal {
    PaymentRequired,
    TermsMismatch,
    /// The facilitator refused at `/verify`, for this reason.
    Invalid(String),
    /// The payment definitely did not settle, for this reason.
    NotSettled(String),
    MalformedPayment(String),
    BadKey(Charged),
    AmbiguousPath,
    /// The methods that are allowed.
    MethodNotAllowed(String),
    RequestTooLarge(Charged),
    RequestTooSlow(Charged),
    Busy(Charged),
    FacilitatorUnavailable,
    LedgerUnavailable(Charged),
    UpstreamUnavailable(Charged),
    UpstreamRedirect,
    ResponseTooLarge,
    SettlementUnknown,
    InFlight,
    OtherRequest,
    OtherPayer,
    AlreadyUsed(Charged, NoReplay),
    Internal(Charged),
}

/// Why a payment that has been used does not get its answer again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum NoReplay {
    /// It came with no key or token, so nothing tells its payer from a reader of the chain.
    NoSecret,
    /// This is not the key, the token or the request that it came with.
    NotTheSame,
    WindowClosed,
    ReplaysSpent,
    /// Another server may have sold against it.
    Withheld,
}

struct Wording<'a> {
    status: StatusCode,
    error: &'static str,
    charged: Charged,
    retry: Retry,
    message: Cow<'a, str>,
}

impl Refusal {
    #[rustfmt::skip]
    fn wording(&self) -> Wording<'_> {
        use {Charged::*, Retry::*};
        let (status, error, charged, retry, message) = match self {
            Self::PaymentRequired => (402, "payment_required", No, NewPayment, "This resource costs money; pay one of the terms offered."),
            Self::TermsMismatch => (402, "terms_mismatch", No, NewPayment, "The payment is not for any of the terms offered."),
            Self::Invalid(_) => (402, "invalid_payment", No, NewPayment, "The payment was refused."),
            Self::NotSettled(_) => (402, "settlement_refused", No, NewPayment, "The payment did not settle, so the answer was dropped."),
            Self::MalformedPayment(_) => (400, "malformed_payment", No, NewPayment, "The payment cannot be read"),
            Self::BadKey(charged) => (400, "bad_key", *charged, SamePayment, "Send one idempotency key, of 16 characters or more."),
            Self::AmbiguousPath => (400, "ambiguous_path", No, Never, "The path can be read as routes with different prices; spell it plainly."),
            Self::MethodNotAllowed(_) => (405, "method_not_allowed", No, Never, "This path is not sold under this method."),
            Self::RequestTooLarge(charged) => (413, "request_too_large", *charged, Never, "The request's body is over this server's limit."),
            Self::RequestTooSlow(charged) => (408, "request_timeout", *charged, SamePayment, "The request's body did not arrive in time."),
            Self::Busy(charged) => (429, "busy", *charged, SamePayment, "Too many large requests are under way."),
            Self::FacilitatorUnavailable => (502, "facilitator_unavailable", No, SamePayment, "The payment could not be checked; send it again."),
            Self::LedgerUnavailable(charged) => (503, "ledger_unavailable", *charged, SamePayment, "The seller's ledger is unavailable; send the same payment again."),
            Self::UpstreamUnavailable(charged) => (502, "upstream_unavailable", *charged, SamePayment, "The service gave no answer."),
            Self::UpstreamRedirect => (502, "upstream_redirect", No, SamePayment, "The service answered with a redirect, which is not sold."),
            Self::ResponseTooLarge => (502, "response_too_large", No, Never, "The service's answer is over this server's limit."),
            Self::SettlementUnknown => (502, "settlement_unknown", Unknown, SamePayment, "The payment may have settled, and its answer is kept. Send it again; do not sign another."),
            Self::InFlight => (409, "operation_in_flight", Unknown, SamePayment, "This purchase is under way. Send the same payment again; do not sign another."),
            Self::OtherRequest => (409, "recovery_conflict", No, Never, "This idempotency key belongs to another request."),
            Self::OtherPayer => (409, "recovery_conflict", No, Never, "This idempotency key belongs to another payer."),
            Self::AlreadyUsed(charged, why) => {
                let (retry, message) = match why {
                    NoReplay::NoSecret => (NewPayment, "This payment is used, and came with no key. Send a new one: if the answer was never released, that gets it with no second charge."),
                    NoReplay::NotTheSame => (Never, "This payment is used. Only the request and the key or token that it first came with get its answer."),
                    NoReplay::WindowClosed => (NewPayment, "This payment is used, and its answer is no longer kept. A new payment is a new sale."),
                    NoReplay::ReplaysSpent => (Never, "This payment is used, and its answer has been replayed as often as is allowed."),
                    NoReplay::Withheld => (Never, "This payment may have been spent at another server. Ask the seller to release its answer."),
                };
                (409, "payment_already_used", *charged, retry, message)
            }
            Self::Internal(charged) => (500, "internal_error", *charged, SamePayment, "The server failed."),
        };
        let message = match self {
            Self::MalformedPayment(cause) => format!("{message}: {cause}.").into(),
            _ => message.into(),
        };
        Wording { status: StatusCode::from_u16(status).unwrap_or_default(), error, charged, retry, message }
    }

    /// Whether it is a 402, and so needs a challenge.
    pub fn is_bill(&self) -> bool {
        self.wording().status == StatusCode::PAYMENT_REQUIRED
    }

    /// The `error` member. A facilitator's reason stands here only if it is a code: its free text
    /// may name its nodes and keys, and our own codes must keep their meaning.
    pub fn error(&self) -> &str {
        const OURS: [&str; 5] = [
            "payment_required",
            "settlement_unknown",
            "operation_in_flight",
            "payment_already_used",
            "recovery_conflict",
        ];
        let is_code = |reason: &str| {
            (1..=80).contains(&reason.len())
                && reason.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_')
        };
        match self {
            Self::Invalid(reason) | Self::NotSettled(reason)
                if is_code(reason) && !OURS.contains(&reason.as_str()) =>
            {
                reason
            }
            _ => self.wording().error,
        }
    }

    /// The response, with the members of `body` beside its own.
    pub fn respond_with(&self, mut body: Value) -> Response<Body> {
        let Wording { status, error, charged, retry, message } = self.wording();
        telemetry::outcome(error);
        for (member, value) in [
            ("error", json!(self.error())),
            ("message", json!(message)),
            ("charged", json!(charged)),
            ("retry", json!(retry)),
        ] {
            body[member] = value;
        }
        match self {
            Self::OtherRequest => body["conflict"] = "request_mismatch".into(),
            Self::OtherPayer => body["conflict"] = "scope_mismatch".into(),
            _ => {}
        }
        let mut response = Response::new(Body::from(body.to_string()));
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        match self {
            Self::MethodNotAllowed(allowed) => headers::set(headers, "allow", allowed.clone()),
            Self::FacilitatorUnavailable
            | Self::LedgerUnavailable(_)
            | Self::SettlementUnknown
            | Self::InFlight
            | Self::Busy(_) => {
                headers.insert(RETRY_AFTER, HeaderValue::from_static("1"));
                headers::expose(headers, "retry-after");
            }
            _ => {}
        }
        response
    }

    pub fn respond(&self) -> Response<Body> {
        self.respond_with(json!({}))
    }
}
