//! One piece of the input, split off but perhaps not parsed yet.

use serde_json::Value;
use x402_receipt::json::Parsed;
use x402_receipt::{Challenge, Envelope, Evidence, Payment, Purchase, ReadError, header};

use crate::exchange::{Exchange, HEADER_NAMES, Headers};
use crate::{Cause, Found, Place, Unreadable};

/// A piece of the input that holds one purchase, or one fault.
#[derive(Debug)]
pub struct Record(Content);

#[derive(Debug)]
enum Content {
    Json { line: u64, bytes: Vec<u8> },
    Found { found: Box<Found>, size: usize },
    Unreadable(Unreadable),
}

impl Record {
    pub(crate) fn json(line: u64, bytes: Vec<u8>) -> Self {
        Self(Content::Json { line, bytes })
    }

    pub(crate) fn found(found: Found, size: usize) -> Self {
        Self(Content::Found { found: found.into(), size })
    }

    /// About how many bytes of memory it holds, for a caller who queues records.
    pub fn size(&self) -> usize {
        match &self.0 {
            Content::Json { bytes, .. } => bytes.len(),
            Content::Found { size, .. } => *size,
            Content::Unreadable(_) => 0,
        }
    }

    /// The purchase that it holds.
    pub fn parse(self) -> Result<Found, Unreadable> {
        match self.0 {
            Content::Json { line, bytes } => {
                let (place, purchase) = read_json(line, bytes, purchase_in)?;
                Ok(Found::new(place, purchase))
            }
            Content::Found { found, .. } => Ok(*found),
            Content::Unreadable(fault) => Err(fault),
        }
    }

    /// The evidence that it holds, with the recorder's own claims. Any other record is an error.
    pub fn evidence(self) -> Result<(Place, Evidence), Unreadable> {
        match self.0 {
            Content::Json { line, bytes } => {
                read_json(line, bytes, |parsed| Ok(Evidence::from_json(parsed.unambiguous()?)?))
            }
            Content::Found { found, .. } => Err(Cause::NotEvidence.at(found.place)),
            Content::Unreadable(fault) => Err(fault),
        }
    }
}

/// Parses the JSON that starts on `line`, and places any fault within the whole input.
fn read_json<T>(
    line: u64,
    bytes: Vec<u8>,
    read: impl FnOnce(Parsed) -> Result<T, Cause>,
) -> Result<(Place, T), Unreadable> {
    let parsed = Parsed::from_slice(&bytes).map_err(|error| {
        let within = if let ReadError::NotJson { line, .. } = error { line } else { 1 };
        Cause::from(error).at(Place::Line(line + within.saturating_sub(1) as u64))
    })?;
    // A record may be tens of megabytes, and decoding its bodies takes as much again.
    drop(bytes);
    let place = Place::Line(line);
    Ok((place, read(parsed).map_err(|cause| cause.at(place))?))
}

impl From<Unreadable> for Record {
    fn from(fault: Unreadable) -> Self {
        Self(Content::Unreadable(fault))
    }
}

/// Reads any JSON that x402 or this project defines, or a string that encodes some.
pub fn purchase_in(Parsed { value, duplicate_key }: Parsed) -> Result<Purchase, Cause> {
    let has = |member| value.get(member).is_some_and(|member| !member.is_null());
    let purchase = match &value {
        Value::String(text) if is_jws(text.as_bytes()) => Envelope::from_jws(text).into(),
        Value::String(text) => {
            let decoded =
                header::decode(text.as_bytes()).ok().filter(|json| json.value.is_object());
            return purchase_in(decoded.ok_or(Cause::UnknownJson)?);
        }
        _ if ["evidence", "success", "signature", "receipt"].into_iter().any(has) => {
            return Purchase::from_json(Parsed { value, duplicate_key })?.ok_or(Cause::UnknownJson);
        }
        _ if value["payment"].get("payload").is_some() => {
            return Err(ReadError::Missing { object: "the record", member: "evidence" }.into());
        }
        _ if !has("x402Version") => return logged(&value, duplicate_key),
        _ if has("payload") => {
            Purchase { payment: Some(Payment::from_json(value)?), ..Purchase::default() }
        }
        _ if has("accepts") => {
            Purchase { challenge: Some(Challenge::from_json(value)?), ..Purchase::default() }
        }
        _ => return Err(Cause::UnknownJson),
    };
    Ok(Purchase { duplicate_key, ..purchase })
}

/// The x402 headers in a structured log's record, at any depth.
fn logged(record: &Value, duplicate_key: Option<String>) -> Result<Purchase, Cause> {
    let mut headers = Headers::default();
    let mut has_jws = false;
    let mut unvisited = vec![record];
    while let Some(value) = unvisited.pop() {
        has_jws |= value.as_str().is_some_and(|text| is_jws(text.as_bytes()));
        unvisited.extend(value.as_array().into_iter().flatten());
        for (name, member) in value.as_object().into_iter().flatten() {
            // Some loggers give each header as a list.
            let values = member.as_array().map_or(std::slice::from_ref(member), Vec::as_slice);
            if HEADER_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known)) {
                headers.0.extend(
                    values
                        .iter()
                        .filter_map(Value::as_str)
                        .map(|text| (name.clone(), text.to_owned())),
                );
            } else {
                unvisited.push(member);
            }
        }
    }
    if headers.0.is_empty() {
        return Err(if has_jws { Cause::NestedJws } else { Cause::UnknownJson });
    }
    let mut exchange = Exchange::new(Place::Line(1));
    exchange.parts.duplicate_key = duplicate_key;
    exchange.read_headers(&headers, &headers).pop().map_or(Ok(exchange.parts), Err)
}

/// Whether `text` starts as a JSON object does in base64.
pub fn starts_as_encoded_json(text: &[u8]) -> bool {
    [b"eyJ", b"eyA", b"ewo", b"ew0"].iter().any(|start| text.starts_with(*start))
}

/// Whether `text` is meant as a compact JWS. If it is a bad one, the verifier says why.
pub fn is_jws(text: &[u8]) -> bool {
    starts_as_encoded_json(text) && text.contains(&b'.')
}
