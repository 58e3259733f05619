//! Signature checks, remembered when the same signatures are expected again.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use alloy_primitives::Address;

use crate::key::Recoverable;
use crate::{Digest, KeyId};

/// Threads seldom want the same shard.
const SHARDS: usize = 256;

/// Does the curve work of the verifier. The key of a remembered result is a hash of everything
/// that went into it, so remembering never changes an outcome.
#[derive(Default)]
pub(super) struct Signatures {
    /// Empty unless results are remembered. Trees grow evenly, where hash tables would double.
    shards: Vec<Mutex<BTreeMap<Digest, Option<Address>>>>,
    most_in_a_shard: usize,
}

impl Signatures {
    /// Remembers up to `most` results, and forgets earlier ones to make room.
    pub fn remembering(most: usize) -> Self {
        let shards = std::iter::repeat_with(Mutex::default).take(SHARDS).collect();
        Self { shards, most_in_a_shard: most / SHARDS }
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
            let (outcome, mut shard) = (compute(), shard());
            if shard.len() >= self.most_in_a_shard {
                shard.clear();
            }
            shard.insert(key, outcome);
            outcome
        })
    }
}

impl std::fmt::Debug for Signatures {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Signatures").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of the inputs `0..count` had to be computed.
    fn computed(signatures: &Signatures, count: u32) -> usize {
        let is_computed = |number: &u32| {
            let (input, mut is_computed) = (number.to_be_bytes(), false);
            let expected = Some(Address::left_padding_from(&input));
            let compute = || {
                is_computed = true;
                expected
            };
            assert_eq!(signatures.once(&[&input], compute), expected);
            is_computed
        };
        (0..count).filter(is_computed).count()
    }

    #[test]
    fn a_result_is_computed_once_while_there_is_room() {
        let signatures = Signatures::remembering(usize::MAX);
        assert_eq!([computed(&signatures, 1000), computed(&signatures, 1000)], [1000, 0]);
    }

    #[test]
    fn no_more_is_remembered_than_was_asked() {
        let signatures = Signatures::remembering(512);
        computed(&signatures, 10_000);
        let sizes = signatures.shards.iter().map(|shard| shard.lock().unwrap().len());
        assert_eq!(sizes.max(), Some(2));
    }
}
