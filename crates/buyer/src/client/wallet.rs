//! The key that signs payments.

use std::fmt;
use std::sync::Arc;

use x402_receipt::{Address, Digest, Eip3009, SignError, SigningKey, Token};

/// The key that signs payments. Clones share it.
#[derive(Clone)]
pub struct Wallet {
    address: Address,
    signer: Arc<dyn SignsTransfers>,
}

/// A key that signs JWS was given as a wallet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("a wallet is an Ethereum key (0x and 64 hex digits), and this key signs JWS receipts")]
pub struct NotAWallet;

#[async_trait::async_trait]
trait SignsTransfers: Send + Sync {
    async fn sign(&self, transfer: &Eip3009, token: &Token) -> Result<Vec<u8>, SignError>;
}

impl Wallet {
    /// A key in memory.
    pub fn local(key: SigningKey) -> Result<Self, NotAWallet> {
        Ok(Self { address: key.id().address().ok_or(NotAWallet)?, signer: Arc::new(key) })
    }

    /// Any `alloy-signer` signer. It is given typed data, so a hardware wallet can show the payment.
    #[cfg(feature = "alloy")]
    pub fn alloy(signer: impl alloy_signer::Signer + Send + Sync + 'static) -> Self {
        Self { address: signer.address(), signer: Arc::new(alloy::Alloy(signer)) }
    }

    /// The address that pays.
    pub fn address(&self) -> Address {
        self.address
    }

    pub(super) async fn sign(
        &self,
        transfer: &Eip3009,
        token: &Token,
    ) -> Result<Vec<u8>, SignError> {
        self.signer.sign(transfer, token).await
    }
}

impl fmt::Debug for Wallet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Wallet({})", self.address)
    }
}

fn digest(transfer: &Eip3009, token: &Token) -> Digest {
    transfer.digest(token.chain_id, token.address, &token.into())
}

#[async_trait::async_trait]
impl SignsTransfers for SigningKey {
    async fn sign(&self, transfer: &Eip3009, token: &Token) -> Result<Vec<u8>, SignError> {
        self.sign_message(&digest(transfer, token).0)
    }
}

#[cfg(feature = "alloy")]
mod alloy {
    use x402_receipt::{Eip3009, SignError, Token};

    alloy_sol_types::sol! {
        struct TransferWithAuthorization {
            address from; address to; uint256 value; uint256 validAfter; uint256 validBefore; bytes32 nonce;
        }
    }

    pub(super) struct Alloy<S>(pub S);

    #[async_trait::async_trait]
    impl<S: alloy_signer::Signer + Send + Sync> super::SignsTransfers for Alloy<S> {
        async fn sign(&self, transfer: &Eip3009, token: &Token) -> Result<Vec<u8>, SignError> {
            let message = TransferWithAuthorization {
                from: transfer.from,
                to: transfer.to,
                value: transfer.value.0,
                validAfter: transfer.valid_after,
                validBefore: transfer.valid_before,
                nonce: transfer.nonce.0.into(),
            };
            let domain = alloy_sol_types::eip712_domain! {
                name: token.name,
                version: token.version,
                chain_id: token.chain_id,
                verifying_contract: token.address,
            };
            let signed = self.0.sign_typed_data(&message, &domain).await;
            // A key service may answer with a high S, which tokens refuse, or with another key.
            let signature = signed.map_err(SignError::new)?.normalized_s();
            match signature.recover_address_from_prehash(&super::digest(transfer, token).0.into()) {
                Ok(signer) if signer == transfer.from => Ok(signature.as_bytes().to_vec()),
                _ => Err(SignError::new(format!("the signature is not by {}", transfer.from))),
            }
        }
    }
}
