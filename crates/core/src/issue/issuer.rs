//! Turning claims into a signed envelope.

use std::fmt;
use std::sync::Arc;

use crate::signed::Unsigned;
use crate::{Algorithm, Claims, Envelope, KeyId, SignError, Signer, SigningKey};

/// Signs receipts and offers with one key, in this process or in a key service. Clones share it.
#[derive(Clone)]
pub struct Issuer {
    source: Source,
    algorithm: Algorithm,
    key: KeyId,
    kid: Arc<str>,
}

#[derive(Clone)]
enum Source {
    Local(Arc<SigningKey>),
    Remote(Arc<dyn Signer>),
}

impl Issuer {
    /// An issuer with a key in memory.
    pub fn new(key: SigningKey) -> Self {
        Self::of(key.algorithm(), key.id().clone(), Source::Local(key.into()))
    }

    /// An issuer with a key that is held elsewhere.
    pub fn remote(signer: impl Signer) -> Self {
        Self::of(signer.algorithm(), signer.key(), Source::Remote(Arc::new(signer)))
    }

    fn of(algorithm: Algorithm, key: KeyId, source: Source) -> Self {
        Self { source, algorithm, kid: key.self_describing_kid().into(), key }
    }

    /// Names the key in JWS headers by `kid`, such as a `did:web` URL, instead of by its `did:key`.
    #[must_use]
    pub fn with_kid(self, kid: &str) -> Self {
        Self { kid: kid.into(), ..self }
    }

    /// The public key.
    pub fn key(&self) -> &KeyId {
        &self.key
    }

    /// How it signs.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// Whether the key is in memory, so that [`Self::issue`] neither waits nor runs others' code.
    pub fn is_local(&self) -> bool {
        matches!(self.source, Source::Local(_))
    }

    /// Signs a receipt or an offer.
    pub async fn issue(&self, claims: impl Into<Claims>) -> Result<Envelope, SignError> {
        let unsigned = Unsigned::new(&claims.into(), self.algorithm, &self.kid);
        let signature = match &self.source {
            Source::Local(key) => key.sign_message(unsigned.message())?,
            Source::Remote(signer) => {
                let signature = signer.sign(unsigned.message()).await?;
                unsigned.check(&self.key, &signature)?;
                signature
            }
        };
        Ok(unsigned.seal(&signature))
    }
}

impl From<SigningKey> for Issuer {
    fn from(key: SigningKey) -> Self {
        Self::new(key)
    }
}

impl fmt::Debug for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Issuer")
            .field("key", &self.key)
            .field("kid", &self.kid)
            .finish_non_exhaustive()
    }
}

impl SigningKey {
    /// Signs a receipt or an offer as an [`Issuer`] does, for a program with no async runtime.
    pub fn issue(&self, claims: impl Into<Claims>) -> Result<Envelope, SignError> {
        let unsigned =
            Unsigned::new(&claims.into(), self.algorithm(), &self.id().self_describing_kid());
        let signature = self.sign_message(unsigned.message())?;
        Ok(unsigned.seal(&signature))
    }
}
