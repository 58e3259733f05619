//! Deciding what a seller may sign about a sale.

use crate::{
    Account, Amount, AuthorizationMethod, Authorized, BoundReceipt, Digest, HttpUrl, OperationId,
    Payment, ResponseHash, Settlement, StockReceipt, Terms, Timestamp, TokenDomain,
};

/// The facts of one paid call, as the seller saw them.
#[derive(Debug, Clone)]
pub struct Sale<'a> {
    /// The payment.
    pub payment: &'a Payment,
    /// What the seller checked the payment against.
    pub checked: Checked<'a>,
    /// The facilitator's answer.
    pub settlement: &'a Settlement,
    /// The public origin and the request target. Never build it from the `Host` header.
    pub url: &'a HttpUrl,
    /// The [hash](crate::Request::hash_of) of the request.
    pub request_hash: Digest,
    /// The status of the answer.
    pub status: u16,
    /// The hash of the answer's body, without its `Content-Encoding`.
    pub response_hash: ResponseHash,
    /// The seller's name for the call.
    pub operation_id: OperationId,
    /// Now.
    pub issued_at: Timestamp,
}

/// What is known to have been checked. A receipt says nothing that rests only on the buyer's word.
#[derive(Debug, Clone, Copy)]
pub enum Checked<'a> {
    /// The facilitator verified and settled the payment under these terms of ours.
    Terms(&'a Terms),
    /// An x402 v2 seller matched the payment's `accepted` to its own terms.
    Accepted,
    /// Nothing tells which token was paid, as in x402 v1, so the signature itself must.
    SignatureOnly,
}

/// Why a sale gets no receipt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// The settlement does not claim success.
    #[error("the settlement did not succeed")]
    NotSettled,
    /// The answer is not 2xx.
    #[error("the answer's status is {0}, not 2xx")]
    NotDelivered(u16),
    /// The settlement belongs to an earlier sale.
    #[error("the settlement is a replay of an earlier sale")]
    Replay,
    /// The settlement names another payer, or none for an opaque payment.
    #[error("the settlement's payer is not the payment's")]
    OtherPayer,
    /// The settlement names another network, or the network has no CAIP-2 id.
    #[error("the settlement's network is not the payment's, or has no CAIP-2 id")]
    OtherNetwork,
    /// The authorization does not pay the terms.
    #[error("the authorization differs from the accepted terms")]
    OtherTerms,
    /// The settlement's amount is not one that the authorization allows.
    #[error("the settlement's amount is missing, or is not what was authorized")]
    OtherAmount,
    /// The token or its EIP-712 domain cannot be established.
    #[error("the payment's signature does not recover under a known token's domain")]
    UnknownToken,
}

impl BoundReceipt {
    /// The receipt of `sale`, unless it would say something that nobody checked.
    pub fn for_sale(sale: Sale<'_>) -> Result<Self, BindError> {
        let Sale { payment, settlement, status, .. } = sale;
        settlement.confirms(payment)?;
        require((200..300).contains(&status), BindError::NotDelivered(status))?;
        require(!settlement.is_replay(), BindError::Replay)?;
        require(payment.network().is_caip2(), BindError::OtherNetwork)?;

        let authorized = checked_authorization(payment, sale.checked)?;
        let payer = authorized.payer.map(Account::from).or_else(|| settlement.payer().ok()?);
        Ok(Self {
            stock: StockReceipt {
                network: authorized.network.clone(),
                resource_url: sale.url.resource().to_owned(),
                payer: payer.ok_or(BindError::OtherPayer)?,
                issued_at: sale.issued_at,
                transaction: settlement.transaction(),
            },
            amount: charge(&authorized, settlement).ok_or(BindError::OtherAmount)?,
            scheme: authorized.scheme,
            asset: authorized.asset.ok_or(BindError::UnknownToken)?,
            pay_to: authorized.pay_to.ok_or(BindError::OtherTerms)?,
            operation_id: sale.operation_id,
            authorization_method: authorized.method,
            nonce: authorized.nonce,
            authorization_hash: authorized.hash.ok_or(BindError::UnknownToken)?,
            request_hash: sale.request_hash,
            status,
            response_hash: sale.response_hash,
        })
    }
}

impl Settlement {
    /// Whether it claims success for `payment`: any network and payer that it names are the payment's.
    pub fn confirms(&self, payment: &Payment) -> Result<(), BindError> {
        require(self.succeeded(), BindError::NotSettled)?;
        let network = self.network().map_err(|_| BindError::OtherNetwork)?;
        require(network.is_none_or(|named| named == *payment.network()), BindError::OtherNetwork)?;
        let named = self.payer().map_err(|_| BindError::OtherPayer)?;
        let payers = named.zip(payment.authorization().payer().map(Account::from));
        require(payers.is_none_or(|(named, signed)| named == signed), BindError::OtherPayer)
    }
}

fn require(holds: bool, otherwise: BindError) -> Result<(), BindError> {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn checked_authorization(payment: &Payment, checked: Checked<'_>) -> Result<Authorized, BindError> {
    let terms = match checked {
        Checked::Terms(terms) => Some(terms),
        Checked::Accepted => payment.accepted(),
        Checked::SignatureOnly => None,
    };
    let authorized = payment.authorized_among(terms.cloned());
    require(
        terms.or(payment.accepted()).is_none_or(|terms| authorized.pays(terms)),
        BindError::OtherTerms,
    )?;

    // The digest rests on the domain that the buyer names. Where that is not the one that was
    // checked, only the signature can show that it is the true one.
    let known = authorized.token();
    let named = payment.accepted().and_then(|accepted| accepted.domain.clone());
    let is_eip3009 = authorized.method == AuthorizationMethod::Eip3009;
    let names = |domain: Option<TokenDomain>| !is_eip3009 || named.is_none() || named == domain;
    let established = match (checked, terms) {
        (Checked::Terms(terms), _) => {
            names(terms.domain.clone()) || authorized.is_signed_by_payer()
        }
        (_, Some(_)) => {
            known.is_none() || names(known.map(Into::into)) || authorized.is_signed_by_payer()
        }
        (_, None) => {
            is_eip3009
                && known.is_some()
                && names(known.map(Into::into))
                && authorized.is_signed_by_payer()
        }
    };
    require(established, BindError::UnknownToken).map(|()| authorized)
}

fn charge(authorized: &Authorized, settlement: &Settlement) -> Option<Amount> {
    let (signed, named) = (authorized.amount?, settlement.amount().ok()?);
    if authorized.is_cap {
        named.filter(|named| *named <= signed)
    } else {
        named.is_none_or(|named| named == signed).then_some(signed)
    }
}
