//! The trust file: the keys of known origins, and the rules for changing them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{KeyId, Origin, PublishedKey, Timestamp};

/// The keys of known origins. Keys are added, retired and revoked, but never dropped, so that an
/// old receipt can be checked for as long as it is kept.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TrustFile {
    origins: Vec<TrustedOrigin>,
    places: HashMap<Origin, usize>,
    revoked: HashMap<KeyId, Timestamp>,
}

/// One origin in a [`TrustFile`].
// A misspelt `revokedAt` must not leave a key trusted, so unknown members are refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct TrustedOrigin {
    /// The origin.
    pub origin: Origin,
    /// Its keys, oldest first.
    pub keys: Vec<TrustedKey>,
    /// What discovery read, each time that it changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readings: Vec<Reading>,
}

/// One key of an origin.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TrustedKey {
    /// The key.
    pub key: KeyId,
    /// The DID URLs under which the origin has published it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kids: Vec<String>,
    /// How it got here.
    pub source: KeySource,
    /// When it got here. It proves earlier receipts too.
    #[serde(with = "readable")]
    pub added_at: Timestamp,
    /// It proves no receipt dated after this.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "readable::optional")]
    pub retired_at: Option<Timestamp>,
    /// When it was revoked. It then proves nothing, for any origin.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "readable::optional")]
    pub revoked_at: Option<Timestamp>,
}

crate::value::keywords! {
    /// Where a trusted key came from.
    KeySource, "manual, did-document, dns or revocation" {
        /// A person named it.
        Manual = "manual",
        /// The origin's `/.well-known/did.json`.
        DidDocument = "did-document",
        /// The host's `_controllers` TXT record.
        Dns = "dns",
        /// It was never trusted here, and is listed only because it was revoked.
        Revocation = "revocation",
    }
}

/// What discovery read from an origin, and when.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    /// Where it was read.
    pub source: KeySource,
    /// When it was first read.
    #[serde(with = "readable")]
    pub at: Timestamp,
    /// The document or the record.
    pub text: String,
}

/// Why a trust file could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TrustError {
    /// It is not a trust file.
    #[error("not a trust file: {0}")]
    Unreadable(serde_json::Error),
    /// A later release wrote it.
    #[error("trust file version {0} is not supported by this release")]
    UnsupportedVersion(u64),
    /// Two entries could disagree.
    #[error("{0} is listed twice, or lists one key twice")]
    Repeated(Origin),
    /// The key is not one of the origin's.
    #[error("{key} is not a key of {origin} in the trust file")]
    NotListed {
        /// The origin named.
        origin: Origin,
        /// The key named.
        key: KeyId,
    },
    /// The key was retired or revoked, which nothing undoes.
    #[error("{0} was retired or revoked, and cannot be trusted again; the seller needs a new key")]
    Ended(KeyId),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<Origins> {
    trust: u64,
    origins: Origins,
}

impl TrustFile {
    /// The version of the format.
    pub const VERSION: u64 = 1;

    /// Reads a trust file.
    pub fn from_json(text: &str) -> Result<Self, TrustError> {
        #[derive(Deserialize)]
        struct Versioned {
            trust: u64,
        }
        // A later version may have any shape, and its number is the better message.
        let stored = serde_json::from_str::<Stored<Vec<TrustedOrigin>>>(text);
        let version = stored
            .as_ref()
            .map(|stored| stored.trust)
            .or_else(|_| serde_json::from_str(text).map(|Versioned { trust }| trust))
            .map_err(TrustError::Unreadable)?;
        if version != Self::VERSION {
            return Err(TrustError::UnsupportedVersion(version));
        }
        let origins = stored.map_err(TrustError::Unreadable)?.origins;
        let (mut places, mut revoked) = (HashMap::with_capacity(origins.len()), HashMap::new());
        for (place, listed) in origins.iter().enumerate() {
            let mut keys: Vec<_> =
                listed.keys.iter().map(|trusted| trusted.key.identity()).collect();
            keys.sort_unstable();
            if places.insert(listed.origin.clone(), place).is_some()
                || keys.windows(2).any(|pair| pair[0] == pair[1])
            {
                return Err(TrustError::Repeated(listed.origin.clone()));
            }
            revoked.extend(
                listed
                    .keys
                    .iter()
                    .filter_map(|trusted| trusted.revoked_at.map(|at| (trusted.key.clone(), at))),
            );
        }
        Ok(Self { origins, places, revoked })
    }

    /// The file's text, indented for people to read.
    pub fn to_json(&self) -> String {
        let stored = Stored { trust: Self::VERSION, origins: &self.origins };
        #[expect(clippy::expect_used, reason = "every key is a string, and memory takes any write")]
        (serde_json::to_string_pretty(&stored).expect("a trust file serialises") + "\n")
    }

    /// The origins, in the order in which they were added.
    pub fn origins(&self) -> &[TrustedOrigin] {
        &self.origins
    }

    /// The entry of exactly this origin.
    pub fn origin(&self, origin: &Origin) -> Option<&TrustedOrigin> {
        self.origins.get(*self.places.get(origin)?)
    }

    /// The entries that speak for a receipt of `origin`: its own, and for `http` that of `https`.
    pub fn speaking_for(
        &self,
        origin: &Origin,
    ) -> impl Iterator<Item = &TrustedOrigin> + Clone + use<'_> {
        let secure = (!origin.is_https() && !self.origins.is_empty())
            .then(|| self.origin(&origin.to_https()))
            .flatten();
        self.origin(origin).into_iter().chain(secure)
    }

    /// When `key` was revoked, for any origin: a stolen key is stolen everywhere.
    pub fn revoked_at(&self, key: &KeyId) -> Option<Timestamp> {
        self.revoked.get(key).copied()
    }

    /// Trusts a key that a person named, and so [pins](TrustedOrigin::is_pinned) the origin.
    pub fn add(&mut self, origin: &Origin, key: KeyId, now: Timestamp) -> Result<(), TrustError> {
        if self.has_ended(origin, &key) {
            return Err(TrustError::Ended(key));
        }
        self.entry(origin).entry(key, KeySource::Manual, now).source = KeySource::Manual;
        Ok(())
    }

    /// Trusts the keys that discovery found, and returns the new ones. It drops no key, and
    /// brings back none that was retired or revoked.
    pub fn add_discovered(
        &mut self,
        origin: &Origin,
        reading: Reading,
        found: Vec<PublishedKey>,
    ) -> Vec<KeyId> {
        let found: Vec<_> =
            found.into_iter().filter(|published| !self.has_ended(origin, &published.key)).collect();
        if found.is_empty() {
            return Vec::new();
        }
        let listed = self.entry(origin);
        let known = listed.keys.len();
        for PublishedKey { key, kid } in found {
            let trusted = listed.entry(key, reading.source, reading.at);
            trusted.kids.extend(kid.filter(|kid| !trusted.kids.contains(kid)));
        }
        let last = listed.readings.iter().rfind(|earlier| earlier.source == reading.source);
        if last.is_none_or(|last| last.text != reading.text) {
            listed.readings.push(reading);
        }
        listed.keys.iter().skip(known).map(|trusted| trusted.key.clone()).collect()
    }

    /// Ends a key's service at `at`, or leaves an earlier end, and returns the end in force.
    pub fn retire(
        &mut self,
        origin: &Origin,
        key: &KeyId,
        at: Timestamp,
    ) -> Result<Timestamp, TrustError> {
        if self.origin(origin).and_then(|listed| listed.key(key)).is_none() {
            return Err(TrustError::NotListed { origin: origin.clone(), key: key.clone() });
        }
        let trusted = self.entry(origin).entry(key.clone(), KeySource::Manual, at);
        Ok(*trusted.retired_at.insert(trusted.retired_at.map_or(at, |earlier| earlier.min(at))))
    }

    /// Revokes a key, listed or not: it may be trusted as a payee, or pinned for a run.
    pub fn revoke(&mut self, origin: &Origin, key: KeyId, now: Timestamp) {
        let at = *self.revoked.entry(key.clone()).or_insert(now);
        self.entry(origin).entry(key, KeySource::Revocation, now).revoked_at = Some(at);
    }

    fn has_ended(&self, origin: &Origin, key: &KeyId) -> bool {
        let retired = |listed: &TrustedOrigin| {
            listed.key(key).is_some_and(|trusted| trusted.retired_at.is_some())
        };
        self.revoked.contains_key(key) || self.speaking_for(origin).any(retired)
    }

    fn entry(&mut self, origin: &Origin) -> &mut TrustedOrigin {
        let place = *self.places.entry(origin.clone()).or_insert(self.origins.len());
        if place == self.origins.len() {
            self.origins.push(TrustedOrigin {
                origin: origin.clone(),
                keys: Vec::new(),
                readings: Vec::new(),
            });
        }
        &mut self.origins[place]
    }
}

impl TrustedOrigin {
    /// The entry of `key`.
    pub fn key(&self, key: &KeyId) -> Option<&TrustedKey> {
        self.keys.iter().find(|trusted| trusted.key == *key)
    }

    /// Whether a person has named a key of it. Automatic discovery must then leave it alone.
    pub fn is_pinned(&self) -> bool {
        self.keys.iter().any(|trusted| trusted.source == KeySource::Manual)
    }

    fn entry(&mut self, key: KeyId, source: KeySource, added_at: Timestamp) -> &mut TrustedKey {
        let place =
            self.keys.iter().position(|trusted| trusted.key == key).unwrap_or(self.keys.len());
        if place == self.keys.len() {
            self.keys.push(TrustedKey {
                key,
                kids: Vec::new(),
                source,
                added_at,
                retired_at: None,
                revoked_at: None,
            });
        }
        &mut self.keys[place]
    }
}

/// Times as RFC 3339, since people read and edit this file.
mod readable {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use crate::Timestamp;

    pub fn serialize<S: Serializer>(time: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(time)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }

    pub mod optional {
        use serde::{Deserializer, Serialize, Serializer};

        use crate::Timestamp;

        pub fn serialize<S: Serializer>(
            time: &Option<Timestamp>,
            serializer: S,
        ) -> Result<S::Ok, S::Error> {
            time.map(|time| time.to_string()).serialize(serializer)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(
            deserializer: D,
        ) -> Result<Option<Timestamp>, D::Error> {
            super::deserialize(deserializer).map(Some)
        }
    }
}
