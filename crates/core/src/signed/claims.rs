//! The kinds of signed payload, and telling them apart.

use serde_json::Value;

use super::schema::{DRAFT_3186, DRAFT_3827};
use crate::members::Members;
use crate::{BoundReceipt, Digest, Offer, OpenError, ResponseHash, StockReceipt};

crate::value::keywords! {
    /// The kind of a signed payload.
    Kind, "bound, stock, draft-3186, draft-3827 or offer" {
        /// Our receipt.
        Bound = "bound",
        /// The standard receipt.
        Stock = "stock",
        /// The stock receipt with a response hash, as x402 pull request 3186 drafts it.
        Draft3186 = "draft-3186",
        /// The stock receipt with a commitment to the nonce, as x402 pull request 3827 drafts it.
        Draft3827 = "draft-3827",
        /// A signed offer.
        Offer = "offer",
    }
}

impl Kind {
    /// Its name in a sentence.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Bound => "bound receipt",
            Self::Stock => "stock receipt",
            Self::Draft3186 => "draft 3186 receipt",
            Self::Draft3827 => "draft 3827 receipt",
            Self::Offer => "offer",
        }
    }

    /// The kind of a payload that is not known to be a bound receipt from where it was found.
    pub(super) fn of(payload: Members<'_>) -> Result<Self, OpenError> {
        let has_any = |members: &[&str]| members.iter().any(|member| payload.has(member));
        let is_offer = !has_any(&["payer", "issuedAt"]) && has_any(&["payTo", "amount", "scheme"]);
        // Three drafts all call themselves version 2.
        match payload.integer("version")? {
            1 if is_offer => Ok(Self::Offer),
            1 if payload.has("authorizationHash") && payload.has("operationId") => Ok(Self::Bound),
            1 => Ok(Self::Stock),
            2 if has_any(&["commitmentId", "settlementUnbound", "contentHash"]) => {
                Err(OpenError::Unsupported(
                    "the receipt follows draft 3140, which is not settled enough to check".into(),
                ))
            }
            2 if has_any(DRAFT_3186) && !has_any(DRAFT_3827) => Ok(Self::Draft3186),
            2 if has_any(DRAFT_3827) && !has_any(DRAFT_3186) => Ok(Self::Draft3827),
            version => Err(OpenError::version(version)),
        }
    }
}

/// What a signed payload says. Holding one means nothing about who said it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claims {
    /// A bound receipt.
    Bound(Box<BoundReceipt>),
    /// A stock receipt.
    Stock(StockReceipt),
    /// A draft receipt that binds the response only.
    Draft3186(StockReceipt, ResponseHash),
    /// A draft receipt that binds the payment only, by a salted commitment to an EIP-3009 nonce.
    Draft3827(StockReceipt, Digest),
    /// An offer.
    Offer(Offer),
}

impl Claims {
    /// Which kind they are.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Bound(_) => Kind::Bound,
            Self::Stock(_) => Kind::Stock,
            Self::Draft3186(..) => Kind::Draft3186,
            Self::Draft3827(..) => Kind::Draft3827,
            Self::Offer(_) => Kind::Offer,
        }
    }

    /// The members that every kind of receipt has; an offer has none.
    pub fn receipt(&self) -> Option<&StockReceipt> {
        match self {
            Self::Bound(bound) => Some(&bound.stock),
            Self::Stock(stock) | Self::Draft3186(stock, _) | Self::Draft3827(stock, _) => {
                Some(stock)
            }
            Self::Offer(_) => None,
        }
    }

    /// The bound receipt, if that is what they are.
    pub fn bound(&self) -> Option<&BoundReceipt> {
        if let Self::Bound(bound) = self { Some(bound) } else { None }
    }

    /// The response hash, if the kind has one.
    pub fn response_hash(&self) -> Option<ResponseHash> {
        match self {
            Self::Bound(bound) => Some(bound.response_hash),
            Self::Draft3186(_, hash) => Some(*hash),
            Self::Stock(_) | Self::Draft3827(..) | Self::Offer(_) => None,
        }
    }

    /// The URL that they speak for.
    pub fn resource_url(&self) -> &str {
        match self {
            Self::Bound(bound) => &bound.stock.resource_url,
            Self::Stock(stock) | Self::Draft3186(stock, _) | Self::Draft3827(stock, _) => {
                &stock.resource_url
            }
            Self::Offer(offer) => &offer.resource_url,
        }
    }

    pub(super) fn read(kind: Kind, payload: Members<'_>) -> Result<Self, OpenError> {
        let only = |member, known: &str| match payload.text(member)? {
            text if text == known => Ok(()),
            _ => Err(OpenError::Unsupported(format!(
                "the draft receipt's `{member}` is not {known}"
            ))),
        };
        Ok(match kind {
            Kind::Bound => BoundReceipt::read(payload)?.into(),
            Kind::Stock => StockReceipt::read(payload)?.into(),
            Kind::Offer => Offer::read(payload)?.into(),
            Kind::Draft3186 => {
                only("responseHashAlg", "sha256")?;
                Self::Draft3186(StockReceipt::read(payload)?, ResponseHash::read(payload)?)
            }
            Kind::Draft3827 => {
                only("authorizationMethod", "eip3009")?;
                Self::Draft3827(
                    StockReceipt::read(payload)?,
                    payload.parse("authorizationCommitment")?,
                )
            }
        })
    }

    pub(super) fn to_payload(&self) -> Value {
        match self {
            Self::Bound(bound) => bound.to_payload(),
            Self::Stock(stock) => stock.to_payload(1),
            Self::Offer(offer) => offer.to_payload(),
            Self::Draft3186(stock, hash) => {
                let mut payload = stock.to_payload(2);
                hash.write(&mut payload);
                payload["responseHashAlg"] = "sha256".into();
                payload
            }
            Self::Draft3827(stock, commitment) => {
                let mut payload = stock.to_payload(2);
                payload["authorizationMethod"] = "eip3009".into();
                payload["authorizationCommitment"] = commitment.to_string().into();
                payload
            }
        }
    }
}

impl From<BoundReceipt> for Claims {
    fn from(receipt: BoundReceipt) -> Self {
        Self::Bound(receipt.into())
    }
}

impl From<StockReceipt> for Claims {
    fn from(receipt: StockReceipt) -> Self {
        Self::Stock(receipt)
    }
}

impl From<Offer> for Claims {
    fn from(offer: Offer) -> Self {
        Self::Offer(offer)
    }
}
