//! The limit: the curve operations that the product calls, with keys and messages already parsed.

use anyhow::{Result, anyhow};
use ed25519_dalek::Signer as _;
use ring::rand::SystemRandom;
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair as _,
    UnparsedPublicKey,
};
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};
use secp256k1::{Message, PublicKey};
use serde_json::Value;
use x402_receipt::{Algorithm, Digest};

use crate::time_each;

const SECRET: [u8; 32] = [7; 32];

/// Messages as long as the signing input of a stock JWS receipt.
fn messages(count: u64) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(|n| Digest::sha256(n.to_be_bytes()).0.repeat(15))
}

fn digests(count: u64) -> impl Iterator<Item = [u8; 32]> {
    messages(count).map(|message| Digest::sha256(message).0)
}

fn p256_key() -> Result<EcdsaKeyPair> {
    let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
    EcdsaKeyPair::generate_pkcs8(algorithm, &random)
        .ok()
        .and_then(|pkcs8| EcdsaKeyPair::from_pkcs8(algorithm, pkcs8.as_ref(), &random).ok())
        .ok_or_else(|| anyhow!("cannot make a P-256 key"))
}

pub fn sign(algorithm: Algorithm, count: u64) -> Result<Value> {
    match algorithm {
        Algorithm::Eip712 | Algorithm::Es256k => {
            let key = k256::ecdsa::SigningKey::from_slice(&SECRET)?;
            time_each(digests(count), |digest| {
                key.sign_prehash_recoverable(digest).0.to_bytes() != [0; 64]
            })
        }
        Algorithm::EdDsa => {
            let key = ed25519_dalek::SigningKey::from_bytes(&SECRET);
            time_each(messages(count), |message| key.sign(message).to_bytes() != [0; 64])
        }
        Algorithm::Es256 => {
            let key = p256_key()?;
            time_each(messages(count), |message| key.sign(&SystemRandom::new(), message).is_ok())
        }
    }
}

pub fn verify(algorithm: Algorithm, count: u64) -> Result<Value> {
    match algorithm {
        Algorithm::Eip712 | Algorithm::Es256k => {
            let key = k256::ecdsa::SigningKey::from_slice(&SECRET)?;
            let public = PublicKey::from_slice(&key.verifying_key().to_sec1_bytes())?;
            let sign = |digest: [u8; 32]| {
                let (signature, id) = key.sign_prehash_recoverable(&digest);
                let id = if id.is_y_odd() { RecoveryId::One } else { RecoveryId::Zero };
                RecoverableSignature::from_compact(&signature.to_bytes(), id)
                    .map(|signature| (Message::from_digest(digest), signature))
            };
            let signed = digests(count).map(sign).collect::<Result<Vec<_>, _>>()?;
            time_each(signed, |(digest, signature)| match algorithm {
                Algorithm::Eip712 => signature.recover(*digest) == Ok(public),
                _ => signature.to_standard().verify(*digest, &public).is_ok(),
            })
        }
        Algorithm::EdDsa => {
            let key = ed25519_dalek::SigningKey::from_bytes(&SECRET);
            let public = key.verifying_key();
            let signed = messages(count).map(|message| (key.sign(&message), message));
            time_each(signed, |(signature, message)| {
                public.verify_strict(message, signature).is_ok()
            })
        }
        Algorithm::Es256 => {
            let key = p256_key()?;
            let public = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key.public_key());
            let signed = messages(count)
                .filter_map(|it| Some((key.sign(&SystemRandom::new(), &it).ok()?, it)));
            time_each(signed, |(signature, message)| {
                public.verify(message, signature.as_ref()).is_ok()
            })
        }
    }
}
