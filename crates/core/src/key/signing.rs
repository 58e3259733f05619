//! A private key held in this process.

use std::fmt;
use std::str::FromStr;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::Signer as _;
use ed25519_dalek::pkcs8::DecodePrivateKey as _;
use p256::elliptic_curve::sec1::ToSec1Point;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use zeroize::Zeroizing;

use super::{Recoverable, jwk};
use crate::members::Members;
use crate::value::random_bytes;
use crate::{Algorithm, Digest, KeyId, NoRandomness, ReadError, SignError};

/// A private key in memory. `Debug` shows only its public id.
///
/// It parses from the three forms of a key file: hex signs EIP-712, and a private JWK or a PEM
/// signs JWS.
pub struct SigningKey {
    algorithm: Algorithm,
    id: KeyId,
    secret: Zeroizing<[u8; 32]>,
    pair: Pair,
}

enum Pair {
    Secp256k1(k256::ecdsa::SigningKey),
    Ed25519(Box<ed25519_dalek::SigningKey>),
    P256(Box<EcdsaKeyPair>),
}

/// Why a private key could not be read or made. It never holds any of the key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// The text is in none of the forms of a key file.
    #[error(
        "expected a private key: 0x and 64 hex digits, a JWK with `d`, or an unencrypted PKCS#8 PEM"
    )]
    UnknownForm,
    /// The JWK is not a private key that we can use.
    #[error(transparent)]
    Jwk(#[from] ReadError),
    /// The JWK's `d` is not the private half of its `x` and `y`.
    #[error("the JWK's private and public parts are of different keys")]
    Mismatched,
    /// The number is zero or past the curve's order.
    #[error("the private key is outside the range of its curve")]
    OutOfRange,
    /// No new key could be made.
    #[error(transparent)]
    NoRandomness(#[from] NoRandomness),
}

impl SigningKey {
    /// A new key from the operating system's randomness.
    pub fn generate(algorithm: Algorithm) -> Result<Self, KeyError> {
        loop {
            match Self::from_bytes(algorithm, &Zeroizing::new(random_bytes()?)) {
                Err(KeyError::OutOfRange) => {}
                outcome => return outcome,
            }
        }
    }

    /// The key with this scalar, or for Ed25519 this seed.
    pub fn from_bytes(algorithm: Algorithm, secret: &[u8; 32]) -> Result<Self, KeyError> {
        let (id, pair) = Self::derive(algorithm, secret).ok_or(KeyError::OutOfRange)?;
        Ok(Self { algorithm, id, secret: Zeroizing::new(*secret), pair })
    }

    fn derive(algorithm: Algorithm, secret: &[u8; 32]) -> Option<(KeyId, Pair)> {
        Some(match algorithm {
            Algorithm::Eip712 | Algorithm::Es256k => {
                let key = k256::ecdsa::SigningKey::from_slice(secret).ok()?;
                let id = KeyId::secp256k1(&key.verifying_key().to_sec1_bytes())?;
                (
                    if algorithm == Algorithm::Eip712 { id.address()?.into() } else { id },
                    Pair::Secp256k1(key),
                )
            }
            Algorithm::EdDsa => {
                let key = ed25519_dalek::SigningKey::from_bytes(secret);
                (KeyId::ed25519(key.verifying_key().to_bytes()), Pair::Ed25519(key.into()))
            }
            Algorithm::Es256 => {
                let point =
                    p256::SecretKey::from_slice(secret).ok()?.public_key().to_sec1_point(false);
                let (scheme, point) = (&ECDSA_P256_SHA256_FIXED_SIGNING, point.as_bytes());
                let pair = EcdsaKeyPair::from_private_key_and_public_key(
                    scheme,
                    secret,
                    point,
                    &SystemRandom::new(),
                );
                (KeyId::p256(point)?, Pair::P256(pair.ok()?.into()))
            }
        })
    }

    /// How it signs.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// Its public key.
    pub fn id(&self) -> &KeyId {
        &self.id
    }

    /// The contents of its key file: hex for EIP-712, and otherwise a private JWK.
    pub fn to_file_text(&self) -> Zeroizing<String> {
        Zeroizing::new(match self.id.to_jwk() {
            None => format!("0x{}\n", Zeroizing::new(hex::encode(&self.secret)).as_str()),
            Some(mut jwk) => {
                jwk["d"] = URL_SAFE_NO_PAD.encode(&self.secret).into();
                format!("{jwk}\n")
            }
        })
    }

    /// Signs as [`Signer::sign`](crate::Signer::sign) does, without waiting for anything.
    pub fn sign_message(&self, message: &[u8]) -> Result<Vec<u8>, SignError> {
        Ok(match &self.pair {
            Pair::Secp256k1(key) if self.algorithm == Algorithm::Eip712 => {
                let digest: &[u8; 32] = message.try_into().map_err(SignError::new)?;
                let (signature, id) = key.sign_prehash_recoverable(digest);
                Recoverable::new(&signature.to_bytes().into(), id.is_y_odd()).0.to_vec()
            }
            Pair::Secp256k1(key) => {
                key.sign_prehash_recoverable(&Digest::sha256(message).0).0.to_vec()
            }
            Pair::Ed25519(key) => key.sign(message).to_bytes().to_vec(),
            Pair::P256(key) => {
                let signature = key.sign(&SystemRandom::new(), message);
                signature
                    .map_err(|_| SignError::new("the system's random number generator failed"))?
                    .as_ref()
                    .to_vec()
            }
        })
    }

    fn from_jwk(text: &str) -> Result<Self, KeyError> {
        let json = crate::json::parse(text.as_bytes())?;
        let public = KeyId::from_jwk(&json)?;
        let jws = [Algorithm::EdDsa, Algorithm::Es256, Algorithm::Es256k];
        let algorithm = jws
            .into_iter()
            .find(|algorithm| public.suits(*algorithm))
            .ok_or(KeyError::UnknownForm)?;
        let key = Self::from_bytes(
            algorithm,
            &Zeroizing::new(jwk::coordinate(Members::of("the JWK", &json)?, "d")?),
        )?;
        if key.id == public { Ok(key) } else { Err(KeyError::Mismatched) }
    }

    fn from_pem(text: &str) -> Result<Self, KeyError> {
        let (algorithm, secret) = (ed25519_dalek::SigningKey::from_pkcs8_pem(text)
            .map(|key| (Algorithm::EdDsa, key.to_bytes())))
        .or_else(|_| {
            p256::SecretKey::from_pem(text).map(|key| (Algorithm::Es256, key.to_bytes().into()))
        })
        .or_else(|_| {
            k256::SecretKey::from_pem(text).map(|key| (Algorithm::Es256k, key.to_bytes().into()))
        })
        .map_err(|_| KeyError::UnknownForm)?;
        Self::from_bytes(algorithm, &Zeroizing::new(secret))
    }
}

impl FromStr for SigningKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        let text = text.trim();
        if text.starts_with('{') {
            return Self::from_jwk(text);
        }
        if let Some(block) = private_pem_block(text) {
            return Self::from_pem(block);
        }
        let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")).unwrap_or(text);
        let mut secret = Zeroizing::new([0; 32]);
        hex::decode_to_slice(digits, secret.as_mut_slice()).map_err(|_| KeyError::UnknownForm)?;
        Self::from_bytes(Algorithm::Eip712, &secret)
    }
}

/// OpenSSL writes other things around a key: the curve's name, a certificate, or a description.
fn private_pem_block(text: &str) -> Option<&str> {
    const LABEL_END: &str = "PRIVATE KEY-----";
    let through_key = text.get(..text.rfind(LABEL_END)? + LABEL_END.len())?;
    through_key.get(through_key.rfind("-----BEGIN")?..)
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey")
            .field("algorithm", &self.algorithm)
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
