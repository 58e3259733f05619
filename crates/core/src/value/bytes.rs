//! Hashes and nonces: 32 bytes, written as `0x` and lower-case hex.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::B256;
use sha2::{Digest as _, Sha256};

use crate::InvalidValue;
use crate::error::expected;

/// `0x` and exactly `N` bytes of hex, in either case.
pub(crate) fn from_hex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let prefixed = text.len() == 2 + 2 * N && (text.starts_with("0x") || text.starts_with("0X"));
    prefixed.then(|| alloy_primitives::hex::decode_to_array(text.get(2..)?).ok())?
}

/// The operating system gave no random bytes.
#[derive(Debug, thiserror::Error)]
#[error("the system's random number generator failed: {0}")]
pub struct NoRandomness(getrandom::Error);

pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N], NoRandomness> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(NoRandomness)?;
    Ok(bytes)
}

macro_rules! word {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub [u8; 32]);

        impl FromStr for $name {
            type Err = InvalidValue;

            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                from_hex(text).map(Self).ok_or(expected("0x and 64 hex digits"))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}", B256::new(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

word! {
    /// A SHA-256 hash or an EIP-712 digest.
    Digest
}

word! {
    /// The nonce of a token authorization: the token moves money at most once for each.
    Nonce
}

impl Digest {
    /// The SHA-256 hash of `bytes`.
    pub fn sha256(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The SHA-256 hash of `parts`, one after the other.
    pub fn sha256_of_parts(parts: &[&[u8]]) -> Self {
        Self(parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into())
    }
}

impl Nonce {
    /// A fresh nonce from the operating system.
    pub fn random() -> Result<Self, NoRandomness> {
        random_bytes().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_either_case_and_writes_lower() {
        let nonce: Nonce = format!("0X{}", "AB".repeat(32)).parse().unwrap();
        assert_eq!(nonce.to_string(), format!("0x{}", "ab".repeat(32)));
    }

    #[test]
    fn refuses_other_lengths_and_prefixes() {
        for text in [
            "ab".repeat(32),
            "ab".repeat(33),
            format!("0x0x{}", "ab".repeat(31)),
            "0xé".repeat(16) + "ab",
        ] {
            assert!(text.parse::<Nonce>().is_err(), "{text}");
        }
    }
}
