//! What a payment authorizes, in one shape for every method, and the identity of a payment.

use std::sync::OnceLock;

use alloy_primitives::{Address, U256};

use crate::key::Recoverable;
use crate::value::from_hex;
use crate::{
    Account, Amount, Authorization, AuthorizationMethod, Digest, Eip3009, Money, Network, Nonce,
    Payment, Permit2, Terms, Timestamp, Token, TokenDomain, jcs,
};

/// The identity of a payment: two records are of one payment exactly when these are equal.
///
/// It leaves out the transaction, the amount and the signature, because a token spends a nonce
/// once whatever those are.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PaymentId {
    /// The chain.
    pub network: Network,
    /// The token; absent for an opaque payment and for a v1 payment in an unknown token.
    pub asset: Option<Address>,
    /// The payer; absent for an opaque payment, whose hash covers it.
    pub payer: Option<Address>,
    /// The kind of authorization.
    pub method: AuthorizationMethod,
    /// The nonce; for an opaque payment, its `authorizationHash`.
    pub nonce: Nonce,
}

impl PaymentId {
    /// The identity as 32 bytes, for use as a key. Ledgers store it, so it never changes.
    pub fn digest(&self) -> Digest {
        let address = |address: Option<Address>| address.unwrap_or_default().into_array();
        let names = format!("{} {} ", self.network, self.method);
        Digest::sha256_of_parts(&[
            names.as_bytes(),
            &address(self.asset),
            &address(self.payer),
            &self.nonce.0,
        ])
    }
}

/// What a [`Payment`] authorizes. For EIP-3009 and Permit2 the values are the signed ones; for an
/// opaque payment they are the terms that the buyer names.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Authorized {
    /// The kind of authorization.
    pub method: AuthorizationMethod,
    /// The scheme that the buyer names.
    pub scheme: String,
    /// The chain.
    pub network: Network,
    /// The token. A v1 payment names none: see [`Self::asset_is_guess`].
    pub asset: Option<Account>,
    /// The payer, unless the payment is opaque.
    pub payer: Option<Address>,
    /// The payee.
    pub pay_to: Option<Account>,
    /// The amount, or the cap if [`Self::is_cap`].
    pub amount: Option<Amount>,
    /// Whether less than `amount` may be charged.
    pub is_cap: bool,
    /// The nonce, unless the payment is opaque.
    pub nonce: Option<Nonce>,
    /// The `authorizationHash`; absent if the token's EIP-712 domain is not known.
    pub hash: Option<Digest>,
    /// No block before this time can hold the payment.
    pub valid_after: Option<Timestamp>,
    /// No block at or after this time can hold the payment.
    pub valid_before: Option<Timestamp>,
    signature: Option<Recoverable>,
    signed_by_payer: OnceLock<bool>,
    asset_is_guess: bool,
}

impl Authorized {
    pub(super) fn new(payment: &Payment, offered: impl Iterator<Item = Terms>) -> Self {
        let mut offered = offered.filter(|terms| {
            terms.scheme == payment.scheme() && terms.network == *payment.network()
        });
        let mut this = Self {
            method: payment.authorization().method(),
            scheme: payment.scheme().to_owned(),
            network: payment.network().clone(),
            asset: None,
            payer: payment.authorization().payer(),
            pay_to: None,
            amount: None,
            is_cap: false,
            nonce: payment.authorization().nonce(),
            hash: None,
            valid_after: None,
            valid_before: None,
            signature: None,
            signed_by_payer: OnceLock::new(),
            asset_is_guess: false,
        };
        let signature =
            payment.payload().get("signature").and_then(|text| text.as_str()).unwrap_or_default();
        match (payment.authorization(), payment.accepted()) {
            (Authorization::Eip3009(transfer), accepted) => {
                this.read_transfer(transfer, signature);
                match accepted {
                    Some(Terms { asset, domain, .. }) => {
                        let declared = || offered.find(|terms| terms.asset == *asset)?.domain;
                        let declared = domain.is_none().then(declared).flatten();
                        this.assume_token(transfer, asset, domain.as_ref().or(declared.as_ref()));
                    }
                    None => this.find_token(transfer, offered),
                }
            }
            (Authorization::Permit2(permit), _) => this.read_permit(permit, signature),
            (Authorization::Opaque, accepted) => {
                this.read_opaque(payment, accepted.cloned().or_else(|| only(offered)))
            }
        }
        this
    }

    /// The identity of the payment.
    pub fn id(&self) -> PaymentId {
        PaymentId {
            network: self.network.clone(),
            asset: self.nonce.and(self.asset.as_ref()).and_then(Account::evm),
            payer: self.payer,
            method: self.method,
            nonce: self.nonce.or(self.hash.map(|hash| Nonce(hash.0))).unwrap_or(Nonce([0; 32])),
        }
    }

    /// Whether the signature recovers to the payer in a form that the contract takes.
    ///
    /// `false` is not forgery: a contract wallet's signature can be checked only on its chain.
    pub fn is_signed_by_payer(&self) -> bool {
        self.is_signed_by_payer_with(Recoverable::recover)
    }

    pub(crate) fn is_signed_by_payer_with(
        &self,
        recover: impl FnOnce(&Recoverable, Digest) -> Option<Address>,
    ) -> bool {
        *self.signed_by_payer.get_or_init(|| match (&self.signature, self.hash, self.payer) {
            (Some(signature), Some(hash), Some(payer)) => recover(signature, hash) == Some(payer),
            _ => false,
        })
    }

    /// Whether `asset` and `hash` are only the likeliest reading of a v1 payment, because its
    /// signature recovers under no token's domain. Nothing may be concluded from their mismatch.
    pub fn asset_is_guess(&self) -> bool {
        self.asset_is_guess
    }

    /// Whether this pays exactly what `terms` ask.
    pub fn pays(&self, terms: &Terms) -> bool {
        self.scheme == terms.scheme
            && self.network == terms.network
            && self.asset.as_ref() == Some(&terms.asset)
            && self.pay_to.as_ref() == Some(&terms.pay_to)
            && self.amount == Some(terms.amount)
    }

    /// The token, if it is a known one.
    pub fn token(&self) -> Option<&'static Token> {
        Token::find(&self.network, self.asset.as_ref()?)
    }

    /// The amount, for display.
    pub fn money(&self) -> Option<Money<'_>> {
        Some(Money { amount: self.amount?, asset: self.asset.as_ref()?, network: &self.network })
    }

    fn read_transfer(&mut self, transfer: &Eip3009, signature: &str) {
        self.pay_to = Some(transfer.to.into());
        self.amount = Some(transfer.value);
        self.valid_after = Some(time(transfer.valid_after));
        self.valid_before = Some(time(transfer.valid_before));
        // Tokens take neither a high S nor a `v` of 0 or 1.
        self.signature =
            from_hex(signature).map(Recoverable).filter(|it| it.has_ethereum_v() && it.has_low_s());
    }

    fn assume_token(&mut self, transfer: &Eip3009, asset: &Account, domain: Option<&TokenDomain>) {
        let known = || Token::find(&self.network, asset).map(TokenDomain::from);
        let digest = |domain: &TokenDomain| {
            Some(transfer.digest(self.network.chain_id()?, asset.evm()?, domain))
        };
        self.hash = domain.map_or_else(|| digest(&known()?), digest);
        self.asset = Some(asset.clone());
        self.signed_by_payer = OnceLock::new();
    }

    /// A v1 payment names no token, but its signature recovers under one domain at most.
    fn find_token(&mut self, transfer: &Eip3009, offered: impl Iterator<Item = Terms>) {
        const MOST_TRIED: usize = 8;
        let pay_to = Account::from(transfer.to);
        let offered =
            offered.filter(|terms| terms.pay_to == pay_to && terms.amount == transfer.value);
        let mut tokens: Vec<_> =
            offered.map(|terms| (terms.asset, terms.domain)).take(MOST_TRIED).collect();
        tokens.extend(
            Token::usdc(&self.network).map(|usdc| (usdc.address.into(), Some(usdc.into()))),
        );
        tokens.dedup();
        for (asset, domain) in &tokens {
            self.assume_token(transfer, asset, domain.as_ref());
            if self.is_signed_by_payer() {
                return;
            }
        }
        self.asset_is_guess = true;
        if let Some((asset, domain)) = tokens.first() {
            self.assume_token(transfer, asset, domain.as_ref());
            self.signed_by_payer = false.into();
        }
    }

    fn read_permit(&mut self, permit: &Permit2, signature: &str) {
        self.asset = Some(permit.token.into());
        self.pay_to = Some(permit.to.into());
        self.amount = Some(permit.amount);
        self.is_cap = permit.facilitator.is_some();
        self.hash = self.network.chain_id().map(|chain_id| permit.digest(chain_id));
        self.valid_after = Some(time(permit.valid_after));
        self.valid_before = Some(time(permit.deadline).plus(1));
        // Permit2 calls `ecrecover` as it is, and also takes the 64 bytes of EIP-2098.
        let whole = from_hex(signature).map(Recoverable).filter(Recoverable::has_ethereum_v);
        self.signature = whole.or_else(|| from_hex(signature).map(Recoverable::from_eip2098));
    }

    fn read_opaque(&mut self, payment: &Payment, terms: Option<Terms>) {
        self.hash = Some(Digest::sha256(jcs::to_vec(payment.payload())));
        self.is_cap = self.scheme == Terms::UPTO;
        if let Some(terms) = terms {
            (self.asset, self.pay_to, self.amount) =
                (Some(terms.asset), Some(terms.pay_to), Some(terms.amount));
        }
    }
}

fn time(seconds: U256) -> Timestamp {
    Timestamp(seconds.saturating_to())
}

fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
