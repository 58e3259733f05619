//! The 402: what is for sale.

use serde_json::Value;

use super::extensions::OFFER_RECEIPT;
use crate::members::{Members, extension};
use crate::{ReadError, Terms, Version};

/// A `PaymentRequired` message: the v2 header, or the body of a v1 402.
#[derive(Debug, Clone, PartialEq)]
pub struct Challenge {
    json: Value,
}

super::message!(Challenge);

impl Challenge {
    /// Reads any JSON object. Terms are read one by one, so that one odd entry spoils no other.
    pub fn from_json(json: Value) -> Result<Self, ReadError> {
        Members::of("the challenge", &json)?;
        Ok(Self { json })
    }

    /// The protocol version that it declares.
    pub fn version(&self) -> Result<Version, ReadError> {
        Version::of(Members::of("the challenge", &self.json)?)
    }

    /// Each entry of `accepts` as written, which a v2 payment must echo, and as read.
    pub fn accepts(&self) -> impl Iterator<Item = (&Value, Result<Terms, ReadError>)> {
        items(self.json.get("accepts")).iter().map(|json| (json, Terms::from_json(json)))
    }

    /// The envelopes of its signed offers, unchecked.
    pub fn offers(&self) -> &[Value] {
        items(self.extension(OFFER_RECEIPT, "offers"))
    }

    /// Why the seller says that it sent this challenge.
    pub fn error(&self) -> Option<&str> {
        self.json.get("error")?.as_str()
    }

    /// The value at `extensions[name].info[member]`.
    pub fn extension(&self, name: &str, member: &str) -> Option<&Value> {
        extension(&self.json, name, member)
    }

    /// The challenge without its recovery token, which would unlock a replay.
    #[must_use]
    pub fn without_secrets(mut self) -> Self {
        super::secrets::remove_secrets(&mut self.json);
        self
    }
}

fn items(array: Option<&Value>) -> &[Value] {
    array.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}
