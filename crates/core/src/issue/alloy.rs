//! Signing with any `alloy-signer` signer.

use crate::{Algorithm, KeyId, SignError, Signer};

/// Makes an `alloy-signer` signer, such as an AWS or Google KMS key, sign EIP-712 receipts.
#[derive(Debug, Clone)]
pub struct AlloySigner<S>(pub S);

#[async_trait::async_trait]
impl<S: alloy_signer::Signer + Send + Sync + 'static> Signer for AlloySigner<S> {
    fn algorithm(&self) -> Algorithm {
        Algorithm::Eip712
    }

    fn key(&self) -> KeyId {
        self.0.address().into()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SignError> {
        let digest = message.try_into().map_err(SignError::new)?;
        Ok(self.0.sign_hash(digest).await.map_err(SignError::new)?.as_bytes().to_vec())
    }
}
