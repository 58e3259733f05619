//! The seller's name for one paid call.

use std::fmt;
use std::str::FromStr;

use super::{NoRandomness, random_bytes};
use crate::InvalidValue;
use crate::error::expected;

/// The seller's unguessable name for one paid call: `[A-Za-z0-9_-]{16,128}`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OperationId(Box<str>);

impl OperationId {
    /// A fresh id of 128 random bits. It is hex, so a command line never takes it for a flag.
    pub fn random() -> Result<Self, NoRandomness> {
        Ok(Self(hex::encode(random_bytes::<16>()?).into()))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for OperationId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
        let valid = (16..=128).contains(&text.len()) && text.bytes().all(allowed);
        valid.then(|| Self(text.into())).ok_or(expected("16 to 128 letters, digits, `_` or `-`"))
    }
}

impl fmt::Display for OperationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
