//! The payload of the bound receipt.

use serde_json::Value;

use crate::error::expected;
use crate::members::Members;
use crate::{
    Account, Amount, AuthorizationMethod, Digest, HttpUrl, JcsError, Money, Nonce, OperationId,
    PaymentId, ReadError, StockReceipt, jcs,
};

/// A receipt that says which payment bought which answer to which request.
///
/// Sellers make one with [`BoundReceipt::for_sale`], which refuses to say what was not checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BoundReceipt {
    /// The members that it shares with the stock receipt. Its URL has no query.
    pub stock: StockReceipt,
    /// The payment scheme.
    pub scheme: String,
    /// The token.
    pub asset: Account,
    /// The payee.
    pub pay_to: Account,
    /// What was charged.
    pub amount: Amount,
    /// The seller's name for the call.
    pub operation_id: OperationId,
    /// The kind of authorization.
    pub authorization_method: AuthorizationMethod,
    /// The authorization's nonce, unless it is opaque.
    pub nonce: Option<Nonce>,
    /// The digest that the buyer signed.
    pub authorization_hash: Digest,
    /// The [hash](crate::Request::hash) of the request.
    pub request_hash: Digest,
    /// The HTTP status, 2xx.
    pub status: u16,
    /// The hash of the body.
    pub response_hash: ResponseHash,
}

crate::value::keywords! {
    /// Which bytes of a body are hashed.
    HashEncoding, "raw or jcs" {
        /// The body as it is, once any `Content-Encoding` is removed.
        Raw = "raw",
        /// The RFC 8785 form of a JSON body, which survives re-serialising.
        Jcs = "jcs",
    }
}

/// The SHA-256 hash of a body under an encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ResponseHash {
    /// Which bytes were hashed.
    pub encoding: HashEncoding,
    /// Their hash.
    pub digest: Digest,
}

impl ResponseHash {
    /// The hash of the bytes as they are.
    pub fn raw(body: &[u8]) -> Self {
        Self { encoding: HashEncoding::Raw, digest: Digest::sha256(body) }
    }

    /// The hash under exactly this encoding.
    pub fn under(encoding: HashEncoding, body: &[u8]) -> Result<Self, JcsError> {
        Ok(match encoding {
            HashEncoding::Raw => Self::raw(body),
            HashEncoding::Jcs => {
                Self { encoding, digest: Digest::sha256(jcs::canonicalize(body)?) }
            }
        })
    }

    /// The hash that a seller signs: under `preferred`, or raw if the body has no such form.
    pub fn preferring(preferred: HashEncoding, body: &[u8]) -> Self {
        Self::under(preferred, body).unwrap_or_else(|_| Self::raw(body))
    }

    pub(super) fn read(payload: Members<'_>) -> Result<Self, ReadError> {
        Ok(Self {
            encoding: payload.parse("responseHashEncoding")?,
            digest: payload.parse("responseHash")?,
        })
    }

    pub(super) fn write(self, payload: &mut Value) {
        payload["responseHash"] = self.digest.to_string().into();
        payload["responseHashEncoding"] = self.encoding.as_str().into();
    }
}

impl BoundReceipt {
    /// The `typ` in the header of its JWS.
    pub const JWS_TYPE: &str = "x402-bound-receipt+jws";

    /// The stock receipt that goes beside it, which reveals no nonce and no transaction.
    pub fn to_stock(&self) -> StockReceipt {
        StockReceipt { transaction: None, ..self.stock.clone() }
    }

    /// The identity of the payment that it names.
    pub fn payment_id(&self) -> PaymentId {
        PaymentId {
            network: self.stock.network.clone(),
            asset: self.nonce.and(self.asset.evm()),
            payer: self.nonce.and(self.stock.payer.evm()),
            method: self.authorization_method,
            nonce: self.nonce.unwrap_or(Nonce(self.authorization_hash.0)),
        }
    }

    /// The charge, for display.
    pub fn money(&self) -> Money<'_> {
        Money { amount: self.amount, asset: &self.asset, network: &self.stock.network }
    }

    /// Reads an unsigned payload, such as one that a ledger kept because signing failed.
    pub fn from_payload(payload: &Value) -> Result<Self, ReadError> {
        Self::read(Members::of("the receipt", payload)?)
    }

    /// The payload, unsigned.
    pub fn to_payload(&self) -> Value {
        let mut payload = self.stock.to_payload(1);
        for (member, text) in [
            ("scheme", self.scheme.clone()),
            ("asset", self.asset.to_string()),
            ("payTo", self.pay_to.to_string()),
            ("amount", self.amount.to_string()),
            ("operationId", self.operation_id.to_string()),
            ("authorizationMethod", self.authorization_method.to_string()),
            ("nonce", self.nonce.map(|nonce| nonce.to_string()).unwrap_or_default()),
            ("authorizationHash", self.authorization_hash.to_string()),
            ("requestHash", self.request_hash.to_string()),
        ] {
            payload[member] = text.into();
        }
        payload["status"] = self.status.into();
        self.response_hash.write(&mut payload);
        payload
    }

    pub(super) fn read(payload: Members<'_>) -> Result<Self, ReadError> {
        let require = |holds: bool, member, what| {
            if holds { Ok(()) } else { Err(payload.invalid(member, expected(what))) }
        };
        let stock = StockReceipt::read(payload)?;
        payload.text("transaction")?;
        payload.parse::<HttpUrl>("resourceUrl")?;
        require(!stock.resource_url.contains(['?', '#']), "resourceUrl", "a URL without a query")?;
        require(payload.text("network")?.contains(':'), "network", "a CAIP-2 id")?;
        let status = u16::try_from(payload.integer("status")?).unwrap_or_default();
        require((200..300).contains(&status), "status", "a 2xx status")?;
        let authorization_method = payload.parse("authorizationMethod")?;
        let has_nonce = authorization_method != AuthorizationMethod::Opaque;
        require(
            has_nonce || payload.text("nonce")?.is_empty(),
            "nonce",
            "no nonce for an opaque payment",
        )?;
        Ok(Self {
            stock,
            scheme: payload.text("scheme")?.to_owned(),
            asset: payload.parse("asset")?,
            pay_to: payload.parse("payTo")?,
            amount: payload.parse("amount")?,
            operation_id: payload.parse("operationId")?,
            authorization_method,
            nonce: has_nonce.then(|| payload.parse("nonce")).transpose()?,
            authorization_hash: payload.parse("authorizationHash")?,
            request_hash: payload.parse("requestHash")?,
            status,
            response_hash: ResponseHash::read(payload)?,
        })
    }
}
