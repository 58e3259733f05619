//! Tokens, and sums of their amounts.

use std::fmt;
use std::ops::AddAssign;

use alloy_primitives::aliases::U512;
use x402_receipt::{Account, Amount, Network, Token};
use x402_receipt_chain::NamedToken;

/// A token on a network.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Asset {
    /// The network.
    pub network: Network,
    /// The token, unless its payments do not show it.
    pub token: Option<Account>,
    /// Its ticker, if it is a known token.
    pub symbol: Option<&'static str>,
    /// Its decimals, if they are known. Otherwise amounts are shown in atomic units.
    pub decimals: Option<u8>,
}

impl Asset {
    pub(crate) fn new(network: Network, token: Option<Account>, named: &[NamedToken]) -> Self {
        let known = token.as_ref().and_then(|token| Token::find(&network, token));
        let address = token.as_ref().and_then(Account::evm);
        let named = named.iter().find(|named| Some(named.address) == address);
        let decimals = known.map(|it| it.decimals).or(named.map(|it| it.decimals));
        Self { network, token, symbol: known.map(|it| it.symbol), decimals }
    }

    /// An amount as a plain decimal number with all of the token's places, such as `0.001000`.
    pub fn decimal(&self, amount: impl Into<Sum>) -> String {
        amount.into().with_places(self.decimals.unwrap_or(0))
    }

    /// What [`Self::decimal`] counts.
    pub fn unit(&self) -> &'static str {
        self.symbol.unwrap_or(if self.decimals.is_some() { "tokens" } else { "atomic units" })
    }

    /// An amount with its unit.
    pub fn money(&self, amount: impl Into<Sum>) -> String {
        format!("{} {}", self.decimal(amount), self.unit())
    }
}

/// For people: `USDC on Base`.
impl fmt::Display for Asset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let network = self.network.title();
        match (self.symbol, &self.token) {
            (Some(symbol), _) => write!(f, "{symbol} on {network}"),
            (None, Some(token)) => write!(f, "{token} on {network}"),
            (None, None) => write!(f, "an unknown token on {network}"),
        }
    }
}

/// A sum of atomic units. It is twice as wide as an [`Amount`], so no ledger can overflow it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sum(pub(crate) U512);

impl Sum {
    pub(crate) fn with_places(self, places: u8) -> String {
        let places = usize::from(places);
        let mut digits = format!("{:0>width$}", self.to_string(), width = places + 1);
        if places > 0 {
            digits.insert(digits.len() - places, '.');
        }
        digits
    }
}

impl From<Amount> for Sum {
    fn from(amount: Amount) -> Self {
        Self(U512::from(amount.0))
    }
}

impl fmt::Display for Sum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl serde::Serialize for Sum {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// How many payments, and what they add up to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tally {
    /// How many.
    pub payments: u64,
    /// Their sum.
    pub amount: Sum,
}

impl AddAssign<Amount> for Tally {
    fn add_assign(&mut self, amount: Amount) {
        self.payments += 1;
        self.amount.0 += Sum::from(amount).0;
    }
}
