//! Ethereum's 65-byte signature, from which the signer's address is recovered.

use alloy_primitives::Address;
use secp256k1::ecdsa::{RecoverableSignature, RecoveryId, Signature};
use secp256k1::{Message, PublicKey};

use crate::Digest;

/// `r`, `s` and `v`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Recoverable(pub [u8; 65]);

impl Recoverable {
    pub fn new(r_and_s: &[u8; 64], odd_y: bool) -> Self {
        let mut bytes = [27 + u8::from(odd_y); 65];
        bytes[..64].copy_from_slice(r_and_s);
        Self(bytes)
    }

    /// EIP-2098 keeps the parity in the top bit of `s`.
    pub fn from_eip2098(mut compact: [u8; 64]) -> Self {
        let odd_y = compact[32] & 0x80 != 0;
        compact[32] &= 0x7f;
        Self::new(&compact, odd_y)
    }

    pub fn has_ethereum_v(&self) -> bool {
        matches!(self.0[64], 27 | 28)
    }

    pub fn has_low_s(&self) -> bool {
        Signature::from_compact(&self.0[..64])
            .is_ok_and(|signature| signature == with_low_s(signature))
    }

    /// The signer. Like the official SDK it takes a high S, and a `v` of 0 or 1.
    pub fn recover(&self, digest: Digest) -> Option<Address> {
        let id = match self.0[64] {
            0 | 27 => RecoveryId::Zero,
            1 | 28 => RecoveryId::One,
            _ => return None,
        };
        let signature = RecoverableSignature::from_compact(&self.0[..64], id).ok()?;
        signature.recover(Message::from_digest(digest.0)).ok().map(|key| address_of(&key))
    }
}

pub(super) fn address_of(key: &PublicKey) -> Address {
    Address::from_raw_public_key(&key.serialize_uncompressed()[1..])
}

pub(super) fn with_low_s(mut signature: Signature) -> Signature {
    signature.normalize_s();
    signature
}
