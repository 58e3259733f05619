//! Signature checks, remembered when the same signatures are expected again.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use alloy_primitives::Address;

use crate::key::Recoverable;
use crate::{Digest, KeyId};

/// Does the curve work of the verifier. The key of a remembered result is a hash of everything
/// that went into it, so remembering never changes an outcome.
#[derive(Debug, Default)]
pub(super) struct Signatures {
    /// Empty unless results are remembered. Threads seldom want the same shard.
    shards: Vec<Mutex<HashMap<Digest, Option<Address>>>>,
}

impl Signatures {
    pub fn remembering() -> Self {
        Self { shards: std::iter::repeat_with(Mutex::default).take(256).collect() }
    }

    pub fn recover(&self, signature: &Recoverable, digest: Digest) -> Option<Address> {
        self.once(&[&[0], &signature.0, &digest.0], || signature.recover(digest))
    }

    pub fn verify(&self, key: &KeyId, message: &[u8], signature: &[u8; 64]) -> bool {
        let identity = key.identity();
        let inputs = [&[identity.len() as u8], identity, signature, message];
        self.once(&inputs, || key.verifies(message, signature).then_some(Address::ZERO)).is_some()
    }

    fn once(&self, inputs: &[&[u8]], compute: impl FnOnce() -> Option<Address>) -> Option<Address> {
        if self.shards.is_empty() {
            return compute();
        }
        let key = Digest::sha256_of_parts(inputs);
        let shard =
            || self.shards[usize::from(key.0[0])].lock().unwrap_or_else(PoisonError::into_inner);
        let known = shard().get(&key).copied();
        known.unwrap_or_else(|| {
            let outcome = compute();
            shard().insert(key, outcome);
            outcome
        })
    }
}
