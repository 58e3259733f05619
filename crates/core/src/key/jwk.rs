//! Public keys as JSON Web Keys.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD_INDIFFERENT as BASE64URL;
use serde_json::{Value, json};

use super::id::Material;
use crate::error::expected;
use crate::members::Members;
use crate::{KeyId, ReadError};

impl KeyId {
    /// Reads the public part of a JWK on Ed25519, P-256 or secp256k1.
    pub fn from_jwk(jwk: &Value) -> Result<Self, ReadError> {
        let jwk = Members::of("the JWK", jwk)?;
        let on_curve = |key: fn(&[u8]) -> Option<Self>| {
            let point = [&[4][..], &coordinate(jwk, "x")?, &coordinate(jwk, "y")?].concat();
            key(&point).ok_or(jwk.invalid("y", expected("a point on the curve")))
        };
        match (jwk.text("kty")?, jwk.text("crv")?) {
            ("OKP", "Ed25519") => coordinate(jwk, "x").map(Self::ed25519),
            ("EC", "P-256") => on_curve(Self::p256),
            ("EC", "secp256k1") => on_curve(Self::secp256k1),
            _ => Err(jwk.invalid("crv", expected("Ed25519, P-256 or secp256k1"))),
        }
    }

    /// The key as a JWK. An address is a hash of its key, and so has none.
    pub fn to_jwk(&self) -> Option<Value> {
        let on_curve = |curve, point: &[u8]| {
            let (x, y) = point.get(1..)?.split_at_checked(32)?;
            Some(
                json!({ "kty": "EC", "crv": curve, "x": BASE64URL.encode(x), "y": BASE64URL.encode(y) }),
            )
        };
        match self.material() {
            Material::Address(_) => None,
            Material::Ed25519(bytes, _) => {
                Some(json!({ "kty": "OKP", "crv": "Ed25519", "x": BASE64URL.encode(bytes) }))
            }
            Material::P256(..) => on_curve("P-256", self.p256_point()?),
            Material::Secp256k1(_, key) => on_curve("secp256k1", &key.serialize_uncompressed()),
        }
    }
}

pub(super) fn coordinate(jwk: Members<'_>, member: &'static str) -> Result<[u8; 32], ReadError> {
    let bytes = BASE64URL.decode(jwk.text(member)?).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or(jwk.invalid(member, expected("32 bytes in base64url")))
}
