//! The payloads of the standard `offer-receipt` extension.

use serde_json::{Value, json};

use crate::members::Members;
use crate::{Account, Amount, Network, ReadError, Terms, Timestamp, TransactionId};

/// The standard receipt. It names no amount, no nonce and no answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StockReceipt {
    /// The chain.
    pub network: Network,
    /// What was bought. The official SDK includes the query.
    pub resource_url: String,
    /// Who paid.
    pub payer: Account,
    /// When it was signed.
    pub issued_at: Timestamp,
    /// The settlement, which most sellers leave out.
    pub transaction: Option<TransactionId>,
}

impl StockReceipt {
    pub(super) fn read(payload: Members<'_>) -> Result<Self, ReadError> {
        let named =
            payload.optional("transaction", Members::text)?.is_some_and(|text| !text.is_empty());
        Ok(Self {
            network: payload.parse("network")?,
            resource_url: payload.text("resourceUrl")?.to_owned(),
            payer: payload.parse("payer")?,
            issued_at: Timestamp(payload.integer("issuedAt")?),
            transaction: named.then(|| payload.parse("transaction")).transpose()?,
        })
    }

    /// The official SDK throws on an absent `transaction`, so it is written as `""`.
    pub(super) fn to_payload(&self, version: u8) -> Value {
        json!({
            "version": version, "network": self.network, "resourceUrl": self.resource_url, "payer": self.payer,
            "issuedAt": self.issued_at, "transaction": self.transaction.as_ref().map(ToString::to_string).unwrap_or_default(),
        })
    }
}

/// A seller's signed commitment to terms.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Offer {
    /// What is for sale.
    pub resource_url: String,
    /// The payment scheme.
    pub scheme: String,
    /// The chain.
    pub network: Network,
    /// The token.
    pub asset: Account,
    /// The payee.
    pub pay_to: Account,
    /// The price.
    pub amount: Amount,
    /// When the commitment ends, if it does.
    pub valid_until: Option<Timestamp>,
}

impl Offer {
    /// The offer of `terms` for a resource.
    pub fn new(
        resource_url: impl Into<String>,
        terms: &Terms,
        valid_until: Option<Timestamp>,
    ) -> Self {
        let Terms { scheme, network, asset, pay_to, amount, .. } = terms.clone();
        Self {
            resource_url: resource_url.into(),
            scheme,
            network,
            asset,
            pay_to,
            amount,
            valid_until,
        }
    }

    /// The terms offered, without the details that an offer does not sign.
    pub fn terms(&self) -> Terms {
        let Self { scheme, network, asset, pay_to, amount, .. } = self.clone();
        Terms {
            scheme,
            network,
            asset,
            pay_to,
            amount,
            max_timeout_seconds: None,
            domain: None,
            transfer_method: None,
        }
    }

    pub(super) fn read(payload: Members<'_>) -> Result<Self, ReadError> {
        Ok(Self {
            resource_url: payload.text("resourceUrl")?.to_owned(),
            scheme: payload.text("scheme")?.to_owned(),
            network: payload.parse("network")?,
            asset: payload.parse("asset")?,
            pay_to: payload.parse("payTo")?,
            amount: payload.parse("amount")?,
            valid_until: payload
                .optional("validUntil", Members::integer)?
                .filter(|time| *time != 0)
                .map(Timestamp),
        })
    }

    pub(super) fn to_payload(&self) -> Value {
        json!({
            "version": 1, "resourceUrl": self.resource_url, "scheme": self.scheme, "network": self.network,
            "asset": self.asset, "payTo": self.pay_to, "amount": self.amount, "validUntil": self.valid_until.unwrap_or_default(),
        })
    }
}
