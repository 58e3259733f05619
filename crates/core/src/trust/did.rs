//! How an origin publishes its keys: a `did:web` document, or a DNS TXT record.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::members::Members;
use crate::text::Quoted;
use crate::{KeyId, Origin, ReadError, limits};

/// A key that an origin has published.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PublishedKey {
    /// The key.
    pub key: KeyId,
    /// The DID URL by which a JWS may name it.
    pub kid: Option<String>,
}

impl PublishedKey {
    /// The keys of a `_controllers` TXT record: `v=1;controller=did:pkh:…;controller=did:jwk:…`.
    /// A controller that does not spell out its key is skipped.
    pub fn from_dns_record(record: &str) -> Vec<Self> {
        let mut fields = record
            .split(';')
            .filter_map(|field| field.split_once('='))
            .map(|(name, value)| (name.trim(), value.trim()));
        if fields.next() != Some(("v", "1")) {
            return Vec::new();
        }
        let keys = fields
            .filter(|(name, _)| *name == "controller")
            .filter_map(|(_, did)| did.parse().ok());
        keys.map(|key| Self { key, kid: None }).collect()
    }
}

/// The `did:web` of an origin.
pub fn did_web(origin: &Origin) -> String {
    format!(
        "did:web:{}",
        origin.authority().replace(':', "%3A").replace('[', "%5B").replace(']', "%5D")
    )
}

/// The `https` origin of a `did:web`, with or without a fragment. One with a path has none.
pub fn did_web_origin(did: &str) -> Option<Origin> {
    let host = did
        .strip_prefix("did:web:")?
        .split('#')
        .next()
        .filter(|host| !host.contains(':'))?
        .to_ascii_lowercase();
    format!("https://{}", host.replace("%3a", ":").replace("%5b", "[").replace("%5d", "]"))
        .parse()
        .ok()
}

/// The document at an origin's [`DidDocument::PATH`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DidDocument {
    did: String,
    keys: Vec<PublishedKey>,
}

/// Why a DID document is not to be believed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DidError {
    /// It is not a DID document.
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    /// It describes somebody else.
    #[error("the document's id is {}, not {expected}", Quoted(.found))]
    OtherId {
        /// The origin's `did:web`.
        expected: String,
        /// The document's `id`.
        found: String,
    },
}

impl DidDocument {
    /// Where an origin serves its document.
    pub const PATH: &str = "/.well-known/did.json";
    /// The most bytes of a document that are read.
    pub const MOST_BYTES: usize = 64 << 10;

    /// The document in which `origin` publishes `keys`, the current one first.
    pub fn new(origin: &Origin, keys: impl IntoIterator<Item = KeyId>) -> Self {
        let mut document = Self { did: did_web(origin), keys: Vec::new() };
        for key in keys {
            if document.keys.iter().all(|published| published.key != key) {
                document.keys.push(PublishedKey { kid: Some(Self::kid(origin, &key)), key });
            }
        }
        document
    }

    /// The `did:web` URL of `key` in our documents. It is made from the key and not from its
    /// place in the list, so that it still names the same key after a rotation.
    pub fn kid(origin: &Origin, key: &KeyId) -> String {
        format!("{}#{}", did_web(origin), key.as_str().trim_start_matches("did:key:"))
    }

    /// Reads the document that `origin` served, keeping the keys that may sign statements.
    pub fn read(origin: &Origin, bytes: &[u8]) -> Result<Self, DidError> {
        limits::at_most(bytes, Self::MOST_BYTES, "bytes in a DID document")?;
        let json = crate::json::parse(bytes)?;
        let (did, found) = (did_web(origin), Members::of("the DID document", &json)?.text("id")?);
        if !found.eq_ignore_ascii_case(&did) {
            return Err(DidError::OtherId { expected: did, found: found.to_owned() });
        }
        let absolute = |id: &Value| {
            id.as_str()
                .map(|id| if id.starts_with('#') { format!("{found}{id}") } else { id.to_owned() })
        };
        let list = |name| json[name].as_array().map_or(&[][..], Vec::as_slice);
        let [asserting, encrypting] = ["assertionMethod", "keyAgreement"]
            .map(|name| list(name).iter().filter_map(absolute).collect::<HashSet<_>>());
        let is_in = |ids: &HashSet<String>, method: &Value| {
            absolute(&method["id"]).is_some_and(|id| ids.contains(&id))
        };
        // Signing a receipt is an assertion. Many sellers name no purposes, or only
        // `authentication`; then every key counts but one for encryption.
        let may_sign = |method: &&Value| match json.get("assertionMethod") {
            Some(_) => is_in(&asserting, method),
            None => !is_in(&encrypting, method),
        };
        let methods =
            list("verificationMethod").iter().filter(may_sign).chain(list("assertionMethod"));
        let keys = methods.filter_map(|method| {
            Some(PublishedKey { key: key_of(method)?, kid: absolute(&method["id"]) })
        });
        Ok(Self { keys: keys.collect(), did })
    }

    /// Its keys.
    pub fn into_keys(self) -> Vec<PublishedKey> {
        self.keys
    }

    /// The document as JSON.
    pub fn to_json(&self) -> Value {
        let method = |PublishedKey { key, kid }: &PublishedKey| match key.to_jwk() {
            Some(jwk) => {
                json!({ "id": kid, "controller": self.did, "type": "JsonWebKey2020", "publicKeyJwk": jwk })
            }
            None => json!({
                "id": kid, "controller": self.did, "type": "EcdsaSecp256k1RecoveryMethod2020",
                "blockchainAccountId": format!("eip155:1:{key}"),
            }),
        };
        json!({
            "@context": [
                "https://www.w3.org/ns/did/v1",
                "https://w3id.org/security/suites/jws-2020/v1",
                "https://w3id.org/security/suites/secp256k1recovery-2020/v2",
            ],
            "id": self.did,
            "verificationMethod": self.keys.iter().map(method).collect::<Vec<_>>(),
            "assertionMethod": self.keys.iter().map(|published| &published.kid).collect::<Vec<_>>(),
        })
    }
}

fn key_of(method: &Value) -> Option<KeyId> {
    // A JWK that was published with its `d` is everybody's key.
    let jwk = method.get("publicKeyJwk").filter(|jwk| jwk.get("d").is_none());
    (jwk.and_then(|jwk| KeyId::from_jwk(jwk).ok()))
        .or_else(|| KeyId::from_multibase(method["publicKeyMultibase"].as_str()?))
        .or_else(|| KeyId::from_account_id(method["blockchainAccountId"].as_str()?))
}
