//! Whatever is held of one purchase, from a whole record down to a bare receipt.

use serde_json::Value;

use crate::json::Parsed;
use crate::members::Members;
use crate::signed::Slot;
use crate::wire::extensions::OFFER_RECEIPT;
use crate::{
    Challenge, Digest, Envelope, Evidence, Payment, ReadError, Request, Response, Settlement,
    evidence,
};

/// The parts of one purchase that somebody holds. Any may be absent; the verifier says what
/// each absence leaves unproven.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Purchase {
    /// The paid request.
    pub request: Option<Request>,
    /// The 402.
    pub challenge: Option<Challenge>,
    /// The payment that the settlement answered.
    pub payment: Option<Payment>,
    /// Other payments signed for the same purchase. A receipt is matched to the one with its nonce.
    pub other_attempts: Vec<Payment>,
    /// The settlement response, with its receipts.
    pub settlement: Option<Settlement>,
    /// A signed receipt or offer that came without a settlement response.
    pub envelope: Option<Value>,
    /// The salt that opens a draft 3827 `envelope`.
    pub authorization_salt: Option<Digest>,
    /// The paid answer.
    pub response: Option<Response>,
    /// The person checking made this payment, or otherwise knows its payee to be the seller.
    pub vouched: bool,
    /// A key that appeared twice in the JSON that this was read from. It fails the purchase.
    pub duplicate_key: Option<String>,
}

impl Purchase {
    /// Reads evidence, a settlement response, a signed envelope, or an object with a `receipt`
    /// envelope in it. Any other JSON is `None`.
    pub fn from_json(
        Parsed { mut value, duplicate_key }: Parsed,
    ) -> Result<Option<Self>, ReadError> {
        let Ok(members) = Members::of("the record", &value) else { return Ok(None) };
        let is_envelope =
            |value: &Value| value.get("format").is_some() && value.get("signature").is_some();
        let purchase = if members.has("evidence") {
            evidence::take_parts(&mut value)?
        } else if is_envelope(&value) {
            Self { envelope: Some(value), ..Self::default() }
        } else if members.get("success").is_some_and(Value::is_boolean)
            && ["transaction", "network", "errorReason", "extensions"]
                .iter()
                .any(|member| members.has(member))
        {
            Settlement::from_json(value)?.into()
        } else if members.get("receipt").is_some_and(is_envelope) {
            let authorization_salt = members.optional("authorizationSalt", Members::parse)?;
            Self { authorization_salt, envelope: Some(value["receipt"].take()), ..Self::default() }
        } else {
            return Ok(None);
        };
        Ok(Some(Self { duplicate_key, ..purchase }))
    }
}

impl From<Evidence> for Purchase {
    fn from(evidence: Evidence) -> Self {
        let Evidence { request, challenge, payment, settlement, response, .. } = evidence;
        Self { request, challenge, payment: Some(payment), settlement, response, ..Self::default() }
    }
}

impl From<Settlement> for Purchase {
    fn from(settlement: Settlement) -> Self {
        Self { settlement: Some(settlement), ..Self::default() }
    }
}

impl From<Envelope> for Purchase {
    fn from(envelope: Envelope) -> Self {
        Self { envelope: Some(envelope.into()), ..Self::default() }
    }
}

/// A borrowed [`Purchase`] or [`Evidence`]: what the verifier takes.
#[derive(Debug, Clone, Copy)]
pub struct Held<'a> {
    pub(crate) request: Option<&'a Request>,
    pub(crate) challenge: Option<&'a Challenge>,
    pub(crate) payment: Option<&'a Payment>,
    pub(crate) other_attempts: &'a [Payment],
    pub(crate) settlement: Option<&'a Settlement>,
    envelope: Option<&'a Value>,
    authorization_salt: Option<Digest>,
    pub(crate) response: Option<&'a Response>,
    pub(crate) vouched: bool,
    pub(crate) duplicate_key: Option<&'a str>,
}

impl<'a> Held<'a> {
    /// The same, with the person checking vouching for the payment: see [`Purchase::vouched`].
    #[must_use]
    pub fn vouched(self) -> Self {
        Self { vouched: true, ..self }
    }

    /// The envelope that decides. A bound receipt decides alone: a forger could break it on
    /// purpose, and fall back to a stock one that proves less.
    pub(crate) fn envelope(&self) -> Option<(&'a Value, Slot)> {
        let in_settlement = |receipt: fn(&Settlement) -> Option<&Value>, slot| {
            Some((receipt(self.settlement?)?, slot))
        };
        (self.envelope.map(|envelope| (envelope, Slot::Bare)))
            .or_else(|| in_settlement(Settlement::bound_receipt, Slot::BoundReceipt))
            .or_else(|| in_settlement(Settlement::stock_receipt, Slot::StockReceipt))
    }

    pub(crate) fn authorization_salt(&self) -> Option<Digest> {
        let in_settlement = || {
            self.settlement?.extension(OFFER_RECEIPT, "authorizationSalt")?.as_str()?.parse().ok()
        };
        self.authorization_salt.or_else(in_settlement)
    }

    pub(crate) fn is_replay(&self) -> bool {
        self.settlement.is_some_and(Settlement::is_replay)
    }
}

impl<'a> From<&'a Purchase> for Held<'a> {
    fn from(purchase: &'a Purchase) -> Self {
        Self {
            request: purchase.request.as_ref(),
            challenge: purchase.challenge.as_ref(),
            payment: purchase.payment.as_ref(),
            other_attempts: &purchase.other_attempts,
            settlement: purchase.settlement.as_ref(),
            envelope: purchase.envelope.as_ref(),
            authorization_salt: purchase.authorization_salt,
            response: purchase.response.as_ref(),
            vouched: purchase.vouched,
            duplicate_key: purchase.duplicate_key.as_deref(),
        }
    }
}

impl<'a> From<&'a Evidence> for Held<'a> {
    fn from(evidence: &'a Evidence) -> Self {
        Self {
            request: evidence.request.as_ref(),
            challenge: evidence.challenge.as_ref(),
            payment: Some(&evidence.payment),
            other_attempts: &[],
            settlement: evidence.settlement.as_ref(),
            envelope: None,
            authorization_salt: None,
            response: evidence.response.as_ref(),
            vouched: false,
            duplicate_key: None,
        }
    }
}
