//! What a buyer keeps with a record, beside the evidence. It is never exported.

use http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use x402_receipt::{Digest, Version, header};
use x402_receipt_ledger::Millis;

/// The stored form of an attempt. Ledgers outlive releases, so members may be added with a
/// default, but never renamed or given another meaning.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Progress {
    pub dispatches: u32,
    pub refusals: u32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dead: bool,
    /// Until when a fetch is at work on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Millis>,
    /// Dropped once there can be no reason to send the payment again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secrets: Option<Secrets>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
}

/// What it takes to send a payment again, byte for byte.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Secrets {
    /// The value of the payment's header, with its key and recovery token.
    pub payment: String,
    /// The idempotency key.
    pub key: String,
}

/// What it takes, beside the evidence, to give the answer to another fetch of the purchase.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Delivery {
    /// The hash of the headers with which it was asked for.
    pub asked_with: Digest,
    pub headers: Vec<(String, String)>,
}

impl Secrets {
    pub fn to_headers(&self, version: Version) -> Option<HeaderMap> {
        let lines =
            [(version.payment_header(), &self.payment), (header::IDEMPOTENCY_KEYS[0], &self.key)];
        let header = |(name, text): (_, &String)| {
            let mut value = HeaderValue::from_str(text).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::from_static(name), value))
        };
        lines.into_iter().map(header).collect()
    }
}

impl Delivery {
    pub fn new(asked_with: Digest, headers: &HeaderMap) -> Self {
        // The settlement response is in the evidence, and a cookie is a secret of one client.
        let left_out = [header::SETTLEMENT, header::SETTLEMENT_V1, "set-cookie"];
        let kept = headers.iter().filter(|(name, _)| !left_out.contains(&name.as_str()));
        let as_text = |(name, value): (&HeaderName, &HeaderValue)| {
            Some((name.to_string(), value.to_str().ok()?.to_owned()))
        };
        Self { asked_with, headers: kept.filter_map(as_text).collect() }
    }

    pub fn to_headers(&self) -> HeaderMap {
        let header = |(name, value): &(String, String)| {
            Some((name.parse::<HeaderName>().ok()?, value.parse().ok()?))
        };
        self.headers.iter().filter_map(header).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_never_changes() {
        let whole = Progress {
            dispatches: 3,
            refusals: 2,
            dead: true,
            lease: Some(Millis(1_790_000_000_000)),
            secrets: Some(Secrets { payment: "e30=".into(), key: "key".into() }),
            delivery: Some(Delivery {
                asked_with: Digest([0; 32]),
                headers: vec![("etag".into(), "7".into())],
            }),
        };
        let whole_text = concat!(
            r#"{"dispatches":3,"refusals":2,"dead":true,"lease":1790000000000,"#,
            r#""secrets":{"payment":"e30=","key":"key"},"delivery":{"askedWith":"#,
            r#""0x0000000000000000000000000000000000000000000000000000000000000000","#,
            r#""headers":[["etag","7"]]}}"#,
        );
        let least = (Progress::default(), r#"{"dispatches":0,"refusals":0}"#);
        for (progress, text) in [(whole, whole_text), least] {
            assert_eq!(serde_json::to_string(&progress).unwrap(), text);
            assert!(serde_json::from_str::<Progress>(text).unwrap() == progress);
        }
    }
}
