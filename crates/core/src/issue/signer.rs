//! What a key service implements in order to sign receipts.

use std::error::Error;

use crate::{Algorithm, KeyId};

/// A key that is held elsewhere: a KMS, an HSM or a wallet.
///
/// The [`Issuer`](crate::Issuer) checks each signature against [`Self::key`] before it is used.
#[async_trait::async_trait]
pub trait Signer: Send + Sync + 'static {
    /// How it signs.
    fn algorithm(&self) -> Algorithm;

    /// Its public key.
    fn key(&self) -> KeyId;

    /// Signs `message`.
    ///
    /// For [`Algorithm::Eip712`] the message is a 32-byte digest, to be signed as it is, and the
    /// result is `r`, `s` and `v` (65 bytes). For the others it is the JWS signing input, to be
    /// hashed as the algorithm says, and the result is 64 bytes, not DER.
    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SignError>;
}

/// A signer gave no signature.
#[derive(Debug, thiserror::Error)]
#[error("signing failed: {0}")]
pub struct SignError(Box<dyn Error + Send + Sync>);

impl SignError {
    /// Wraps a key service's error, or a message.
    pub fn new(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }
}
