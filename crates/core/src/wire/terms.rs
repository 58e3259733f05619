//! What a seller asks to be paid.

use serde_json::{Value, json};

use crate::members::Members;
use crate::{Account, Amount, Money, Network, ReadError, Token};

/// One entry of a challenge's `accepts`, or a v2 payment's `accepted`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Terms {
    /// The payment scheme, such as `exact` or `upto`.
    pub scheme: String,
    /// The chain.
    pub network: Network,
    /// The token.
    pub asset: Account,
    /// The payee.
    pub pay_to: Account,
    /// The price; for `upto`, the most that may be charged.
    pub amount: Amount,
    /// How long the seller wants an authorization to stay valid.
    pub max_timeout_seconds: Option<u64>,
    /// The token's EIP-712 domain, from `extra`.
    pub domain: Option<TokenDomain>,
    /// `extra.assetTransferMethod`, such as `permit2`. Absent, it is EIP-3009.
    pub transfer_method: Option<String>,
}

/// The part of a token's EIP-712 domain that its address and chain do not give.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenDomain {
    /// Such as `USD Coin`.
    pub name: String,
    /// Such as `2`.
    pub version: String,
}

impl From<&Token> for TokenDomain {
    fn from(token: &Token) -> Self {
        Self { name: token.name.into(), version: token.version.into() }
    }
}

impl Terms {
    /// The scheme that charges exactly the price.
    pub const EXACT: &str = "exact";
    /// The scheme that charges at most the price.
    pub const UPTO: &str = "upto";

    /// Terms for exactly `amount` of a known token, to be paid within five minutes.
    pub fn exact(token: &Token, amount: Amount, pay_to: impl Into<Account>) -> Self {
        Self {
            scheme: Self::EXACT.into(),
            network: token.network(),
            asset: token.address.into(),
            pay_to: pay_to.into(),
            amount,
            max_timeout_seconds: Some(300),
            domain: Some(token.into()),
            transfer_method: None,
        }
    }

    /// Reads v2 terms, or v1 terms with their `maxAmountRequired`.
    pub fn from_json(json: &Value) -> Result<Self, ReadError> {
        let terms = Members::of("the terms", json)?;
        let extra = |name| Some(terms.get("extra")?.get(name)?.as_str()?.to_owned());
        let v1 = !terms.has("amount") && terms.has("maxAmountRequired");
        Ok(Self {
            scheme: terms.text("scheme")?.to_owned(),
            network: terms.parse("network")?,
            asset: terms.parse("asset")?,
            pay_to: terms.parse("payTo")?,
            amount: terms.parse(if v1 { "maxAmountRequired" } else { "amount" })?,
            max_timeout_seconds: terms.get("maxTimeoutSeconds").and_then(Value::as_u64),
            domain: extra("name")
                .zip(extra("version"))
                .map(|(name, version)| TokenDomain { name, version }),
            transfer_method: extra("assetTransferMethod"),
        })
    }

    /// The terms as x402 v2 writes them.
    pub fn to_json(&self) -> Value {
        let mut json = json!({
            "scheme": self.scheme, "network": self.network, "asset": self.asset,
            "payTo": self.pay_to, "amount": self.amount, "extra": {},
        });
        if let Some(seconds) = self.max_timeout_seconds {
            json["maxTimeoutSeconds"] = seconds.into();
        }
        if let Some(TokenDomain { name, version }) = &self.domain {
            json["extra"] = json!({ "name": name, "version": version });
        }
        if let Some(method) = &self.transfer_method {
            json["extra"]["assetTransferMethod"] = method.as_str().into();
        }
        json
    }

    /// The token, if it is a known one.
    pub fn token(&self) -> Option<&'static Token> {
        Token::find(&self.network, &self.asset)
    }

    /// The price, for display.
    pub fn money(&self) -> Money<'_> {
        Money { amount: self.amount, asset: &self.asset, network: &self.network }
    }
}
