//! Who may sign for an origin.
//!
//! Recovering an address, or resolving a receipt's own `kid`, shows only that somebody signed.
//! Whether that is the seller comes from the person checking: a pinned key, a [`TrustFile`], or
//! a payment that they vouch for.

mod did;
mod file;

use alloy_primitives::Address;
pub use did::{DidDocument, DidError, PublishedKey, did_web, did_web_origin};
pub use file::{KeySource, Reading, TrustError, TrustFile, TrustedKey, TrustedOrigin};

use crate::{KeyId, Origin, Timestamp};

/// Everything that the person checking trusts.
#[derive(Debug, Clone, Default)]
pub struct Trust {
    /// Keys that may sign for any origin. If there are any, no other key may.
    pub pinned: Vec<KeyId>,
    /// The keys of known origins, over time.
    pub file: TrustFile,
    /// Payers whose payments the person checking vouches for.
    pub payers: Vec<Address>,
}

/// What [`Trust`] says about one key signing for one origin at one time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// The key is pinned.
    Pinned,
    /// The trust file lists the key for the origin.
    Listed,
    /// The key was revoked at this time, and proves nothing of any date: a thief can backdate.
    Revoked(Timestamp),
    /// The key was retired at this time, which is earlier.
    Retired(Timestamp),
    /// Other keys are pinned.
    NotPinned,
    /// The trust file lists the origin with other keys.
    NotListed,
    /// Nothing is known about the origin.
    Unknown,
}

impl Trust {
    /// Trusts these keys and no others.
    pub fn pinning(keys: impl IntoIterator<Item = KeyId>) -> Self {
        Self { pinned: keys.into_iter().collect(), ..Self::default() }
    }

    /// Whether `key` may sign for `origin` at `time`.
    pub fn standing(&self, key: &KeyId, origin: Option<&Origin>, time: Timestamp) -> Standing {
        if let Some(revoked_at) = self.file.revoked_at(key) {
            return Standing::Revoked(revoked_at);
        }
        if !self.pinned.is_empty() {
            return if self.pinned.contains(key) { Standing::Pinned } else { Standing::NotPinned };
        }
        let mut standing = Standing::Unknown;
        for listed in origin.into_iter().flat_map(|origin| self.file.speaking_for(origin)) {
            match listed.key(key).map(|trusted| trusted.retired_at) {
                Some(Some(retired_at)) if retired_at < time => {
                    return Standing::Retired(retired_at);
                }
                Some(_) => standing = Standing::Listed,
                None if standing == Standing::Unknown => standing = Standing::NotListed,
                None => {}
            }
        }
        standing
    }
}
