//! Typed access to the members of a JSON object, with errors that name the member.

use std::str::FromStr;

use serde_json::{Map, Value};

use crate::error::expected;
use crate::{InvalidValue, ReadError};

#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    object: &'static str,
    map: &'a Map<String, Value>,
}

impl<'a> Members<'a> {
    /// `object` is what error messages call the value.
    pub fn of(object: &'static str, value: &'a Value) -> Result<Self, ReadError> {
        value.as_object().map(|map| Self { object, map }).ok_or(ReadError::NotAnObject(object))
    }

    /// Facilitators write `null` for an absent member, so the two are the same here.
    pub fn get(self, member: &str) -> Option<&'a Value> {
        self.map.get(member).filter(|value| !value.is_null())
    }

    pub fn has(self, member: &str) -> bool {
        self.get(member).is_some()
    }

    pub fn value(self, member: &'static str) -> Result<&'a Value, ReadError> {
        self.get(member).ok_or(ReadError::Missing { object: self.object, member })
    }

    pub fn object(self, member: &'static str, called: &'static str) -> Result<Self, ReadError> {
        Self::of(called, self.value(member)?)
    }

    pub fn text(self, member: &'static str) -> Result<&'a str, ReadError> {
        self.value(member)?.as_str().ok_or(self.invalid(member, expected("a string")))
    }

    pub fn integer(self, member: &'static str) -> Result<u64, ReadError> {
        whole_number(self.value(member)?).ok_or(self.invalid(member, expected("a whole number")))
    }

    pub fn parse<T: FromStr<Err = InvalidValue>>(
        self,
        member: &'static str,
    ) -> Result<T, ReadError> {
        self.text(member)?.parse().map_err(|cause| self.invalid(member, cause))
    }

    /// Reads a member with `read` if it is there.
    pub fn optional<T>(
        self,
        member: &'static str,
        read: impl FnOnce(Self, &'static str) -> Result<T, ReadError>,
    ) -> Result<Option<T>, ReadError> {
        self.has(member).then(|| read(self, member)).transpose()
    }

    pub fn invalid(self, member: &'static str, cause: InvalidValue) -> ReadError {
        ReadError::Invalid { object: self.object, member, cause }
    }
}

/// JSON has one kind of number, and tools such as pandas write 200 back as `200.0`.
pub(crate) fn whole_number(value: &Value) -> Option<u64> {
    const EXACT: std::ops::Range<f64> = 0.0..(1_u64 << 53) as f64;
    let is_whole = |number: &f64| EXACT.contains(number) && number.fract() == 0.0;
    value.as_u64().or_else(|| value.as_f64().filter(is_whole).map(|number| number as u64))
}

/// The value at `extensions[name].info[member]`, where x402 extensions keep their data.
pub(crate) fn extension<'a>(message: &'a Value, name: &str, member: &str) -> Option<&'a Value> {
    message.get("extensions")?.get(name)?.get("info")?.get(member).filter(|value| !value.is_null())
}

/// Sets `extensions[name].info[member]`, replacing anything on the way that is not an object.
pub(crate) fn set_extension(message: &mut Value, name: &str, member: &str, value: Value) {
    let mut place = message;
    for key in ["extensions", name, "info", member] {
        if !place.is_object() {
            *place = Value::Object(Map::new());
        }
        place = &mut place[key];
    }
    *place = value;
}

/// Removes `extensions[name].info[member]`, and the extension if that leaves its `info` empty.
pub(crate) fn remove_extension(message: &mut Value, name: &str, member: &str) -> Option<Value> {
    let extensions = message.get_mut("extensions")?.as_object_mut()?;
    let info = extensions.get_mut(name)?.get_mut("info")?.as_object_mut()?;
    let removed = info.remove(member)?;
    if info.is_empty() {
        extensions.remove(name);
    }
    Some(removed)
}
