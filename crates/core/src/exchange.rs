//! The HTTP request and response of a purchase.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::error::expected;
use crate::members::Members;
use crate::{Digest, HttpUrl, ReadError};

/// A body, or as much as is held of it. Bodies are bytes, with any `Content-Encoding` of a
/// response removed.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Body {
    /// The bytes.
    Bytes(Vec<u8>),
    /// Their SHA-256 hash.
    Hash(Digest),
    /// Nothing: it was not saved. This is not the empty body.
    #[default]
    Missing,
}

/// The paid request.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Request {
    /// Its method.
    pub method: String,
    /// Its URL, with the target as it was sent.
    pub url: String,
    /// Its body.
    #[serde(flatten)]
    pub body: Body,
}

/// The paid answer.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Response {
    /// Its status, unless only the body was saved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Its body.
    #[serde(flatten)]
    pub body: Body,
}

impl Body {
    /// The SHA-256 hash of the bytes, unless the body is missing.
    pub fn hash(&self) -> Option<Digest> {
        match self {
            Self::Bytes(bytes) => Some(Digest::sha256(bytes)),
            Self::Hash(hash) => Some(*hash),
            Self::Missing => None,
        }
    }

    /// The body with its bytes replaced by their hash.
    #[must_use]
    pub fn to_hashed(&self) -> Self {
        self.hash().map_or(Self::Missing, Self::Hash)
    }

    fn read(message: Members<'_>) -> Result<Self, ReadError> {
        let hash = message.optional("bodyHash", Members::parse)?;
        let Some(encoded) = message.optional("body", Members::text)? else {
            return Ok(hash.map_or(Self::Missing, Self::Hash));
        };
        let bytes = STANDARD_PAD_INDIFFERENT
            .decode(encoded)
            .map_err(|_| message.invalid("body", expected("base64")))?;
        if hash.is_some_and(|hash| hash != Digest::sha256(&bytes)) {
            return Err(message.invalid("bodyHash", expected("the hash of the `body` beside it")));
        }
        Ok(Self::Bytes(bytes))
    }
}

/// As the members that it adds to a request or a response.
impl Serialize for Body {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut members = serializer.serialize_map(None)?;
        match self {
            Self::Bytes(bytes) => members.serialize_entry("body", &STANDARD.encode(bytes))?,
            Self::Hash(hash) => members.serialize_entry("bodyHash", hash)?,
            Self::Missing => {}
        }
        members.end()
    }
}

impl std::fmt::Debug for Body {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Bytes(bytes) => write!(f, "Bytes({} bytes)", bytes.len()),
            Self::Hash(hash) => write!(f, "Hash({hash})"),
            Self::Missing => f.write_str("Missing"),
        }
    }
}

impl Request {
    /// The `requestHash` of a request with this method, URL and hash of its body.
    pub fn hash_of(method: &str, url: &HttpUrl, body_hash: Digest) -> Digest {
        // Three strings under sorted keys: JSON's own escaping is already their canonical form.
        let [method, url] =
            [&method.to_ascii_uppercase(), url.as_str()].map(serde_json::Value::from);
        Digest::sha256(format!(r#"{{"bodyHash":"{body_hash}","method":{method},"url":{url}}}"#))
    }

    /// Its `requestHash`, unless its body is missing or its URL is not one.
    pub fn hash(&self) -> Option<Digest> {
        Some(Self::hash_of(&self.method, &self.http_url()?, self.body.hash()?))
    }

    /// Its URL as it was sent. A capture may keep a user name and password, which go in a header.
    pub(crate) fn http_url(&self) -> Option<HttpUrl> {
        self.url.parse().ok().or_else(|| {
            let (scheme, rest) = self.url.split_once("://")?;
            let (user, rest) = rest.split_once('@')?;
            let is_user = !user.contains(['/', '\\', '?', '#']);
            is_user.then(|| format!("{scheme}://{rest}").parse().ok())?
        })
    }

    pub(crate) fn read(json: &serde_json::Value) -> Result<Self, ReadError> {
        let request = Members::of("the request", json)?;
        Ok(Self {
            method: request.text("method")?.to_owned(),
            url: request.text("url")?.to_owned(),
            body: Body::read(request)?,
        })
    }
}

impl Response {
    pub(crate) fn read(json: &serde_json::Value) -> Result<Self, ReadError> {
        let response = Members::of("the response", json)?;
        let status = response.optional("status", Members::integer)?.map(u16::try_from).transpose();
        Ok(Self {
            status: status.map_err(|_| response.invalid("status", expected("an HTTP status")))?,
            body: Body::read(response)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_request_hash_is_over_the_canonical_form() {
        let (url, body_hash) = ("https://a.example/\"\\é\u{2028}😀?q=</>", Digest::sha256(""));
        let canonical = crate::jcs::to_vec(
            &serde_json::json!({ "url": url, "method": "POST", "bodyHash": body_hash }),
        );
        assert_eq!(
            Request::hash_of("post", &url.parse().unwrap(), body_hash),
            Digest::sha256(canonical)
        );
    }
}
