//! JSON that can be read only one way.
//!
//! `serde_json` keeps the last of two equal keys without a word, and other parsers keep the first.
//! Everything that this crate signs or checks is parsed here instead.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Value};

use crate::{ReadError, limits};

/// Parses one record, refusing duplicate keys and anything past the [`limits`].
pub fn parse(bytes: &[u8]) -> Result<Value, ReadError> {
    Parsed::from_slice(bytes)?.unambiguous()
}

/// Parses a challenge, a payment or a facilitator's reply, within limits that leave room for the
/// record around it.
pub fn parse_message(bytes: &[u8]) -> Result<Value, ReadError> {
    Parsed::message(bytes)?.unambiguous()
}

/// A parsed record that remembers a duplicate key, so that a verifier can report it as a verdict.
#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    /// The record. Of two equal keys it holds the first.
    pub value: Value,
    /// The first key that appeared twice in one object.
    pub duplicate_key: Option<String>,
}

impl Parsed {
    /// Parses one record within the [`limits`].
    pub fn from_slice(bytes: &[u8]) -> Result<Self, ReadError> {
        limits::at_most(bytes, limits::RECORD_BYTES, "bytes in a record")?;
        Self::within(bytes, limits::RECORD_VALUES, limits::RECORD_DEPTH)
    }

    pub(crate) fn message(bytes: &[u8]) -> Result<Self, ReadError> {
        limits::at_most(bytes, limits::MESSAGE_BYTES, "bytes in a message")?;
        Self::within(bytes, limits::MESSAGE_VALUES, limits::MESSAGE_DEPTH)
    }

    pub(crate) fn body(bytes: &[u8]) -> Result<Self, ReadError> {
        Self::within(bytes, limits::JCS_VALUES, limits::RECORD_DEPTH)
    }

    fn within(bytes: &[u8], most_values: usize, most_depth: usize) -> Result<Self, ReadError> {
        let mut reader = Reader { most_values, most_depth, ..Reader::default() };
        // Checking UTF-8 once is faster than letting the parser check each string.
        let value = match std::str::from_utf8(bytes) {
            Ok(text) => reader.read(serde_json::Deserializer::from_str(text)),
            Err(_) => reader.read(serde_json::Deserializer::from_slice(bytes)),
        };
        match value {
            Ok(value) => Ok(Self { value, duplicate_key: reader.duplicate_key }),
            Err(error) => Err(reader.excess.unwrap_or_else(|| not_json(&error))),
        }
    }

    /// The record, unless it has a duplicate key.
    pub fn unambiguous(self) -> Result<Value, ReadError> {
        self.duplicate_key.map_or(Ok(self.value), |key| Err(ReadError::DuplicateKey(key)))
    }
}

fn not_json(error: &serde_json::Error) -> ReadError {
    let mut cause = error.to_string();
    cause.truncate(cause.rfind(" at line ").unwrap_or(cause.len()));
    ReadError::NotJson { cause, line: error.line(), column: error.column() }
}

#[derive(Default)]
struct Reader {
    most_values: usize,
    most_depth: usize,
    values: usize,
    depth: usize,
    duplicate_key: Option<String>,
    excess: Option<ReadError>,
}

impl Reader {
    fn read<'de, R: serde_json::de::Read<'de>>(
        &mut self,
        mut json: serde_json::Deserializer<R>,
    ) -> serde_json::Result<Value> {
        let value = self.deserialize(&mut json)?;
        json.end().map(|()| value)
    }

    fn refuse<E: de::Error>(&mut self, limit: usize, unit: &'static str) -> E {
        E::custom(self.excess.insert(ReadError::TooLarge { limit, unit }))
    }

    fn descend<E: de::Error>(&mut self) -> Result<(), E> {
        self.depth += 1;
        if self.depth > self.most_depth {
            return Err(self.refuse(self.most_depth, "levels of nesting"));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.values += 1;
        if self.values > self.most_values {
            return Err(self.refuse(self.most_values, "JSON values"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        self.descend()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(&mut *self)? {
            items.push(item);
        }
        self.depth -= 1;
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        self.descend()?;
        let mut members = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            let value = access.next_value_seed(&mut *self)?;
            match members.entry(key) {
                Entry::Vacant(place) => drop(place.insert(value)),
                Entry::Occupied(first) => {
                    self.duplicate_key.get_or_insert_with(|| first.key().clone());
                }
            }
        }
        self.depth -= 1;
        Ok(Value::Object(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_duplicate_key_however_it_is_spelled() {
        let error = parse(br#"{"a":[{"to":1,"t\u006f":2}]}"#).unwrap_err();
        assert_eq!(error, ReadError::DuplicateKey("to".into()));
    }

    #[test]
    fn nesting_is_refused_just_past_the_limit() {
        let nested = |depth| ["[".repeat(depth), "]".repeat(depth)].concat();
        assert!(parse(nested(limits::RECORD_DEPTH).as_bytes()).is_ok());
        let error = parse(nested(limits::RECORD_DEPTH + 1).as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), "over the limit of 64 levels of nesting");
    }

    #[test]
    fn values_are_refused_just_past_the_limit() {
        let zeros = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
        assert!(parse(zeros(limits::RECORD_VALUES - 1).as_bytes()).is_ok());
        assert!(matches!(
            parse(zeros(limits::RECORD_VALUES).as_bytes()),
            Err(ReadError::TooLarge { .. })
        ));
    }

    #[test]
    fn says_where_the_json_breaks() {
        let error = parse(b"{\n\"a\": 1} x").unwrap_err();
        assert_eq!(
            error,
            ReadError::NotJson { cause: "trailing characters".into(), line: 2, column: 9 }
        );
        assert!(matches!(parse(b"\"\xff\""), Err(ReadError::NotJson { .. })));
    }
}
