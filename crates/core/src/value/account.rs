//! Names on a chain: accounts and transactions.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::Address;

use super::{Digest, from_hex};
use crate::InvalidValue;
use crate::error::expected;
use crate::text::printable;

const MOST_BYTES: usize = 256;

/// A payer, a payee or a token. EVM addresses compare without regard to case; others exactly.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Account {
    /// An EVM address. It displays with its checksum.
    Evm(Address),
    /// An account on another kind of chain, such as Solana.
    Other(Box<str>),
}

impl Account {
    /// The address, if this is an EVM account.
    pub fn evm(&self) -> Option<Address> {
        match self {
            Self::Evm(address) => Some(*address),
            Self::Other(_) => None,
        }
    }

    /// Reads an EVM address that a person typed: mixed case must be a correct EIP-55 checksum.
    pub fn parse_typed_address(text: &str) -> Result<Address, InvalidValue> {
        let address =
            from_hex(text).map(Address::new).ok_or(expected("an address: 0x and 40 hex digits"))?;
        let digits = text.get(2..).unwrap_or_default();
        let mixed = digits.bytes().any(|b| b.is_ascii_lowercase())
            && digits.bytes().any(|b| b.is_ascii_uppercase());
        if mixed && !address.to_checksum(None).ends_with(digits) {
            return Err(expected(
                "an address whose mixed-case checksum is right; look for a typing mistake",
            ));
        }
        Ok(address)
    }
}

impl From<Address> for Account {
    fn from(address: Address) -> Self {
        Self::Evm(address)
    }
}

fn name(text: &str) -> Option<Box<str>> {
    ((1..=MOST_BYTES).contains(&text.len()) && printable(text) == text).then(|| text.into())
}

impl FromStr for Account {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let evm = from_hex(text).map(|bytes| Self::Evm(Address::new(bytes)));
        evm.or_else(|| name(text).map(Self::Other))
            .ok_or(expected("an account of 1 to 256 printable characters"))
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evm(address) => write!(f, "{address}"),
            Self::Other(name) => f.write_str(name),
        }
    }
}

/// The reference of a settlement. It never identifies a payment: one transaction may hold many.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TransactionId {
    /// An EVM transaction hash.
    Evm(Digest),
    /// A reference in another form, such as a Solana signature.
    Other(Box<str>),
}

impl FromStr for TransactionId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let evm = text.parse().ok().map(Self::Evm);
        evm.or_else(|| name(text).map(Self::Other))
            .ok_or(expected("a transaction of 1 to 256 printable characters"))
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evm(hash) => hash.fmt(f),
            Self::Other(name) => f.write_str(name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USDC: &str = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";

    #[test]
    fn only_evm_accounts_ignore_case() {
        let account = |text: &str| text.parse::<Account>().unwrap();
        assert_eq!(account(&USDC.to_lowercase()).to_string(), USDC);
        assert_ne!(account("EPjFWdd5"), account("epjfwdd5"));
    }

    #[test]
    fn a_typed_address_must_keep_its_checksum() {
        for text in [USDC.to_owned(), USDC.to_lowercase(), USDC.to_uppercase()] {
            assert!(Account::parse_typed_address(&text).is_ok(), "{text}");
        }
        assert!(Account::parse_typed_address(&USDC.replace("913", "914")).is_err());
    }

    #[test]
    fn names_hold_no_control_characters() {
        assert!("a\x1b[2J".parse::<Account>().is_err() && "".parse::<TransactionId>().is_err());
    }
}
