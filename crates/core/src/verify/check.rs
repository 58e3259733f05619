//! The checks, their outcomes, and which of them a verdict needs.

use std::borrow::Cow;
use std::str::FromStr;

use serde::Serialize;

use crate::InvalidValue;
use crate::text::printable;
use crate::value::keywords;

keywords! {
    /// One of the things that the verifier checks.
    CheckName, "signature, signer, authorization, payment, request, response, offer, time or settlement" {
        /// The receipt is well formed and its signature holds.
        Signature = "signature",
        /// That key may sign for the receipt's origin at its date.
        Signer = "signer",
        /// The payer really signed the payment.
        Authorization = "authorization",
        /// The receipt names this payment.
        Payment = "payment",
        /// The receipt names this request.
        Request = "request",
        /// The receipt names this answer.
        Response = "response",
        /// The seller signed an offer of the terms paid.
        Offer = "offer",
        /// The receipt is not dated in the future.
        Time = "time",
        /// The chain shows the payment.
        Settlement = "settlement",
    }
}

keywords! {
    /// The outcome of one check.
    Status, "pass, fail or unproven" {
        /// What is held proves it.
        Pass = "pass",
        /// What is held disproves it.
        Fail = "fail",
        /// What is held proves neither.
        Unproven = "unproven",
    }
}

keywords! {
    /// Why a check came out as it did. Programs may rely on these; messages may change.
    #[non_exhaustive]
    Code, "a check's code" {
        /// It passed.
        Ok = "ok",
        /// The receipt breaks the rules of its format.
        Malformed = "malformed",
        /// The signature does not hold.
        BadSignature = "bad_signature",
        /// There is no receipt.
        NoReceipt = "no_receipt",
        /// The format or version is not one that this release can check.
        Unsupported = "unsupported",
        /// The JWS names a key that is not held.
        UnknownKey = "unknown_key",
        /// There is no sound receipt to compare with.
        NotChecked = "not_checked",
        /// The key may not sign for this origin.
        WrongSigner = "wrong_signer",
        /// Nothing says whether the key may sign for this origin.
        UnknownSigner = "unknown_signer",
        /// The key is the payee's, and nobody vouches for the payment.
        PayeeOnly = "payee_only",
        /// The payment's signature does not recover to its payer, as with a contract wallet.
        NotRecovered = "not_recovered",
        /// The token, and so the digest that the buyer signed, is not known.
        UnknownToken = "unknown_token",
        /// The receipt is for another nonce or payer.
        OtherPayment = "other_payment",
        /// The amount, payee, token, network, scheme or digest differs.
        TermsMismatch = "terms_mismatch",
        /// This kind of receipt does not say.
        NotBound = "not_bound",
        /// The answer is a replay, and its receipt is for the payer's earlier payment.
        Replayed = "replayed",
        /// The part to compare with is not held.
        NotSupplied = "not_supplied",
        /// The receipt is for another URL.
        OtherResource = "other_resource",
        /// The method, URL and body give another hash.
        OtherRequest = "other_request",
        /// The body gives another hash.
        OtherResponse = "other_response",
        /// The status differs.
        OtherStatus = "other_status",
        /// The challenge holds no authentic offer of the terms paid.
        NoOffer = "no_offer",
        /// The receipt is dated in the future.
        FutureDate = "future_date",
        /// The nonce was cancelled, or expired unspent.
        NotSettled = "not_settled",
        /// The chain shows a matching transfer, but the source has no nonces.
        TransferOnly = "transfer_only",
        /// What is known of the chain proves neither way.
        Unconfirmed = "unconfirmed",
    }
}

/// The outcome of one check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// Pass, fail or unproven.
    pub status: Status,
    /// Why.
    pub code: Code,
    /// The values compared and the next step. It is safe to print on a terminal.
    pub message: Cow<'static, str>,
}

impl Check {
    pub(super) fn pass(message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Status::Pass, Code::Ok, message.into())
    }

    pub(super) fn fail(code: Code, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Status::Fail, code, message.into())
    }

    pub(super) fn unproven(code: Code, message: impl Into<Cow<'static, str>>) -> Self {
        Self::new(Status::Unproven, code, message.into())
    }

    fn new(status: Status, code: Code, mut message: Cow<'static, str>) -> Self {
        if let Cow::Owned(text) = &message
            && let Cow::Owned(escaped) = printable(text)
        {
            message = escaped.into();
        }
        Self { status, code, message }
    }

    /// Whether it passed.
    pub fn passed(&self) -> bool {
        self.status == Status::Pass
    }
}

/// The checks that must pass for a purchase to be verified. `signature` and `signer` always must.
///
/// The default adds `authorization`, `payment` and `response`. It parses from a list such as
/// `payment,request`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Required(u16);

impl Required {
    /// `signature`, `signer` and these.
    pub fn these(checks: impl IntoIterator<Item = CheckName>) -> Self {
        let all = checks.into_iter().chain([CheckName::Signature, CheckName::Signer]);
        Self(all.fold(0, |set, name| set | 1 << name as u16))
    }

    /// Whether `name` is among them.
    pub fn contains(self, name: CheckName) -> bool {
        self.0 & 1 << name as u16 != 0
    }
}

impl Default for Required {
    fn default() -> Self {
        Self::these([CheckName::Authorization, CheckName::Payment, CheckName::Response])
    }
}

impl FromStr for Required {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let names = text.split(',').map(|name| name.trim().to_ascii_lowercase().parse());
        names.collect::<Result<Vec<_>, _>>().map(Self::these)
    }
}
