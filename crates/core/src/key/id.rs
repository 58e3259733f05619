//! A public key, by any of its names.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use alloy_primitives::Address;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT;
use p256::elliptic_curve::sec1::ToSec1Point;
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};

use super::recoverable::{Recoverable, address_of, with_low_s};
use crate::error::expected;
use crate::value::from_hex;
use crate::{Algorithm, Digest, InvalidValue};

/// A signer's public key. It reads from an address, `did:key`, `did:jwk` or `did:pkh`.
///
/// Two ids are equal when one private key is behind both, so a secp256k1 `did:key` equals its
/// address, and a revocation holds under every name.
#[derive(Clone)]
pub struct KeyId(Arc<Inner>);

struct Inner {
    material: Material,
    text: OnceLock<String>,
}

/// Points are decompressed on first use: a trust file holds many keys and a run needs few.
pub(super) enum Material {
    Address(Address),
    Secp256k1(Address, secp256k1::PublicKey),
    Ed25519([u8; 32], OnceLock<Option<Box<ed25519_dalek::VerifyingKey>>>),
    P256([u8; 33], OnceLock<Option<Box<[u8]>>>),
}

// Multicodec prefixes, as `did:key` and `publicKeyMultibase` use them.
const ED25519: [u8; 2] = [0xed, 0x01];
const SECP256K1: [u8; 2] = [0xe7, 0x01];
const P256: [u8; 2] = [0x80, 0x24];

impl KeyId {
    fn new(material: Material) -> Self {
        Self(Arc::new(Inner { material, text: OnceLock::new() }))
    }

    pub(super) fn material(&self) -> &Material {
        &self.0.material
    }

    /// An Ed25519 key from its 32 bytes.
    pub fn ed25519(bytes: [u8; 32]) -> Self {
        Self::new(Material::Ed25519(bytes, OnceLock::new()))
    }

    /// A P-256 key from a SEC1 point, compressed or not.
    pub fn p256(point: &[u8]) -> Option<Self> {
        let compressed = match <[u8; 33]>::try_from(point) {
            Ok(compressed @ [2 | 3, ..]) => compressed,
            _ => p256::PublicKey::from_sec1_bytes(point)
                .ok()?
                .to_sec1_point(true)
                .as_bytes()
                .try_into()
                .ok()?,
        };
        Some(Self::new(Material::P256(compressed, OnceLock::new())))
    }

    /// A secp256k1 key from a SEC1 point, compressed or not.
    pub fn secp256k1(point: &[u8]) -> Option<Self> {
        let key = secp256k1::PublicKey::from_slice(point).ok()?;
        Some(Self::new(Material::Secp256k1(address_of(&key), key)))
    }

    /// A key from the `z…` text of a `did:key` or a `publicKeyMultibase`.
    pub fn from_multibase(text: &str) -> Option<Self> {
        // Decoding base58 is quadratic, so the length comes first.
        let digits = text.strip_prefix('z').filter(|digits| digits.len() <= 100)?;
        match bs58::decode(digits).into_vec().ok()?.split_first_chunk()? {
            (&ED25519, bytes) => bytes.try_into().ok().map(Self::ed25519),
            (&SECP256K1, point) => Self::secp256k1(point),
            (&P256, point) => Self::p256(point),
            _ => None,
        }
    }

    /// A key from a CAIP-10 account such as `eip155:1:0x…`. The chain does not change the key.
    pub fn from_account_id(text: &str) -> Option<Self> {
        let (_chain, address) = text.strip_prefix("eip155:")?.split_once(':')?;
        from_hex(address).map(|bytes| Address::new(bytes).into())
    }

    /// The Ethereum address, if the key is on secp256k1.
    pub fn address(&self) -> Option<Address> {
        match self.material() {
            Material::Address(address) | Material::Secp256k1(address, _) => Some(*address),
            Material::Ed25519(..) | Material::P256(..) => None,
        }
    }

    /// The address or the `did:key`: what `--signer` takes.
    pub fn as_str(&self) -> &str {
        self.0.text.get_or_init(|| {
            let did = |prefix: [u8; 2], key: &[u8]| {
                format!("did:key:z{}", bs58::encode([&prefix, key].concat()).into_string())
            };
            match self.material() {
                Material::Address(address) => address.to_checksum(None),
                Material::Secp256k1(_, key) => did(SECP256K1, &key.serialize()),
                Material::Ed25519(bytes, _) => did(ED25519, bytes),
                Material::P256(point, _) => did(P256, point),
            }
        })
    }

    /// The DID URL that names this key with no lookup: the default `kid`.
    pub fn self_describing_kid(&self) -> String {
        match self.as_str().strip_prefix("did:key:") {
            Some(multibase) => format!("{self}#{multibase}"),
            None => format!("did:pkh:eip155:1:{self}"),
        }
    }

    /// Whether the key is on the curve of `algorithm`.
    pub fn suits(&self, algorithm: Algorithm) -> bool {
        match self.material() {
            Material::Address(_) | Material::Secp256k1(..) => {
                matches!(algorithm, Algorithm::Eip712 | Algorithm::Es256k)
            }
            Material::Ed25519(..) => algorithm == Algorithm::EdDsa,
            Material::P256(..) => algorithm == Algorithm::Es256,
        }
    }

    /// Whether `signature` is this key's JWS signature of `message`. ECDSA's S may be high.
    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8; 64]) -> bool {
        match self.material() {
            // `verify_strict` refuses the weak keys and points under which one signature fits many messages.
            Material::Ed25519(bytes, key) => key
                .get_or_init(|| ed25519_dalek::VerifyingKey::from_bytes(bytes).ok().map(Box::new))
                .as_ref()
                .is_some_and(|key| key.verify_strict(message, &signature.into()).is_ok()),
            Material::P256(..) => self.p256_point().is_some_and(|point| {
                UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point)
                    .verify(message, signature)
                    .is_ok()
            }),
            Material::Secp256k1(_, key) => secp256k1::ecdsa::Signature::from_compact(signature)
                .is_ok_and(|signature| {
                    with_low_s(signature)
                        .verify(secp256k1::Message::from_digest(Digest::sha256(message).0), key)
                        .is_ok()
                }),
            Material::Address(address) => {
                let digest = Digest::sha256(message);
                [false, true].into_iter().any(|odd_y| {
                    Recoverable::new(signature, odd_y).recover(digest) == Some(*address)
                })
            }
        }
    }

    /// The uncompressed point of a P-256 key, if it is on the curve.
    pub(super) fn p256_point(&self) -> Option<&[u8]> {
        let Material::P256(compressed, point) = self.material() else { return None };
        point
            .get_or_init(|| {
                Some(
                    p256::PublicKey::from_sec1_bytes(compressed)
                        .ok()?
                        .to_sec1_point(false)
                        .to_bytes(),
                )
            })
            .as_deref()
    }

    /// The three curves' identities differ in length, so they never collide.
    pub(crate) fn identity(&self) -> &[u8] {
        match self.material() {
            Material::Address(address) | Material::Secp256k1(address, _) => address.as_slice(),
            Material::Ed25519(bytes, _) => bytes,
            Material::P256(point, _) => point,
        }
    }
}

impl From<Address> for KeyId {
    fn from(address: Address) -> Self {
        Self::new(Material::Address(address))
    }
}

impl FromStr for KeyId {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let did = text.split_once('#').map_or(text, |(did, _)| did);
        let key = match did.strip_prefix("did:").and_then(|rest| rest.split_once(':')) {
            Some(("key", multibase)) => Self::from_multibase(multibase),
            Some(("pkh", account)) => Self::from_account_id(account),
            Some(("jwk", encoded)) => URL_SAFE_NO_PAD_INDIFFERENT
                .decode(encoded)
                .ok()
                .and_then(|jwk| Self::from_jwk(&crate::json::parse(&jwk).ok()?).ok()),
            Some(_) => None,
            None => from_hex(text).map(|bytes| Address::new(bytes).into()),
        };
        key.ok_or(expected(
            "an address, or a did:key, did:jwk or did:pkh on Ed25519, P-256 or secp256k1",
        ))
    }
}

impl PartialEq for KeyId {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for KeyId {}

impl Hash for KeyId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

crate::value::serde_as_text!(KeyId);
