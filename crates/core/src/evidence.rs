//! The record of one purchase, as one side saw it.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::members::Members;
use crate::value::keywords;
use crate::wire::secrets::has_secrets;
use crate::{
    Authorized, Body, Challenge, Digest, OperationId, Payment, Purchase, ReadError, Request,
    Response, Settlement, Timestamp, json, limits,
};

keywords! {
    /// Who recorded a purchase.
    Side, "seller or buyer" {
        /// The one who was paid.
        Seller = "seller",
        /// The one who paid.
        Buyer = "buyer",
    }
}

keywords! {
    /// What the recorder believes about the money. It is a claim; the chain decides.
    State, "settled, unpaid or unknown" {
        /// It moved.
        Settled = "settled",
        /// It did not move.
        Unpaid = "unpaid",
        /// It may have moved.
        Unknown = "unknown",
    }
}

/// One purchase as one side recorded it: an evidence file, or a line of a ledger export.
///
/// Serialising writes what is held. Call [`Self::without_secrets`] before showing it to others.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    evidence: u64,
    /// Who recorded it.
    pub recorded_by: Side,
    /// When the payment was first recorded.
    pub recorded_at: Timestamp,
    /// What the recorder believes about the money.
    pub state: State,
    /// Why, when it is not settled or has no receipt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The seller's name for the call, which a sale has even when it has no receipt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_id: Option<OperationId>,
    /// The SHA-256 hash of the buyer's idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purchase_id: Option<Digest>,
    /// The paid request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<Request>,
    /// The 402 that the payment answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub challenge: Option<Challenge>,
    /// The payment.
    pub payment: Payment,
    /// The settlement response, with its receipts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settlement: Option<Settlement>,
    /// The paid answer, once it was released or received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<Response>,
    /// Members that this release does not know, kept so that copying a record loses nothing.
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Evidence {
    /// The version of the format.
    pub const VERSION: u64 = 1;

    /// The record of a payment whose outcome is not known yet.
    pub fn new(recorded_by: Side, recorded_at: Timestamp, payment: Payment) -> Self {
        Self {
            evidence: Self::VERSION,
            recorded_by,
            recorded_at,
            state: State::Unknown,
            reason: None,
            operation_id: None,
            purchase_id: None,
            request: None,
            challenge: None,
            payment,
            settlement: None,
            response: None,
            others: Map::new(),
        }
    }

    /// Reads one record from JSON text.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::from_json(json::parse(bytes)?)
    }

    /// Reads one record.
    pub fn from_json(mut json: Value) -> Result<Self, ReadError> {
        let Purchase { request, challenge, payment, settlement, response, .. } =
            take_parts(&mut json)?;
        let record = Members::of("the evidence", &json)?;
        let payment = payment.ok_or(NO_PAYMENT)?;
        let mut evidence = Self {
            state: record.parse("state")?,
            reason: record.optional("reason", Members::text)?.map(str::to_owned),
            operation_id: record.optional("operationId", Members::parse)?,
            purchase_id: record.optional("purchaseId", Members::parse)?,
            request,
            challenge,
            settlement,
            response,
            ..Self::new(
                record.parse("recordedBy")?,
                Timestamp(record.integer("recordedAt")?),
                payment,
            )
        };
        if let Value::Object(members) = json {
            let known = [
                "evidence",
                "recordedBy",
                "recordedAt",
                "state",
                "reason",
                "operationId",
                "purchaseId",
            ];
            evidence.others = members
                .into_iter()
                .filter(|(member, _)| !known.contains(&member.as_str()))
                .collect();
        }
        Ok(evidence)
    }

    /// The record as one line of JSON, with no line end.
    ///
    /// Where the line would be past [`limits::RECORD_BYTES`], and so could not be read back, a hash
    /// stands in for the request's body, and then if need be for the answer's.
    pub fn to_line(&self) -> String {
        let line = self.to_json_text();
        if line.len() <= limits::RECORD_BYTES {
            return line;
        }
        let mut shorter = self.clone();
        if let Some(Request { body: body @ Body::Bytes(_), .. }) = &mut shorter.request {
            *body = body.to_hashed();
        } else if let Some(Response { body: body @ Body::Bytes(_), .. }) = &mut shorter.response {
            *body = body.to_hashed();
        } else {
            return line;
        }
        drop(line);
        shorter.to_line()
    }

    fn to_json_text(&self) -> String {
        #[expect(clippy::expect_used, reason = "every key is a string, and memory takes any write")]
        serde_json::to_string(self).expect("evidence serialises")
    }

    /// What its payment authorizes.
    pub fn authorized(&self) -> Authorized {
        self.payment.authorized(self.challenge.as_ref())
    }

    /// Whether [`Self::without_secrets`] has anything to remove.
    pub fn has_secrets(&self) -> bool {
        let messages = [
            self.challenge.as_ref().map(Challenge::json),
            self.settlement.as_ref().map(Settlement::json),
        ];
        self.payment.json().get("extensions").is_some()
            || messages.into_iter().flatten().any(has_secrets)
    }

    /// The record without the secrets that would unlock a replay.
    #[must_use]
    pub fn without_secrets(self) -> Self {
        Self {
            challenge: self.challenge.map(Challenge::without_secrets),
            payment: self.payment.without_secrets(),
            settlement: self.settlement.map(Settlement::without_secrets),
            ..self
        }
    }
}

const NO_PAYMENT: ReadError = ReadError::Missing { object: "the evidence", member: "payment" };

/// Takes out the members of a record that can be checked, leaving the recorder's own claims.
pub(crate) fn take_parts(json: &mut Value) -> Result<Purchase, ReadError> {
    match Members::of("the evidence", json)?.integer("evidence")? {
        Evidence::VERSION => {}
        version => return Err(ReadError::UnsupportedVersion { format: "evidence", version }),
    }
    let mut take = |member| json.as_object_mut()?.remove(member).filter(|value| !value.is_null());
    Ok(Purchase {
        request: take("request").as_ref().map(Request::read).transpose()?,
        challenge: take("challenge").map(Challenge::from_json).transpose()?,
        payment: Some(Payment::from_json(take("payment").ok_or(NO_PAYMENT)?)?),
        settlement: take("settlement").map(Settlement::from_json).transpose()?,
        response: take("response").as_ref().map(Response::read).transpose()?,
        ..Purchase::default()
    })
}
