//! The other Rust implementation of stock receipts.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use alloy_primitives::{B256, Signature};
use anyhow::Result;
use r402_extensions::offer_receipt::{
    EddsaJwsSigner, Eip712DigestSigner, Es256JwsSigner, Es256kJwsSigner, JwsSigner,
    OfferReceiptError, ReceiptInput, SignedReceipt, create_receipt_eip712, create_receipt_jws,
    extract_jws_header, public_key_from_kid, verify_receipt_signature_eip712,
    verify_receipt_signature_jws,
};
use serde_json::Value;
use x402_receipt::Algorithm;

use crate::{inputs, time_each};

const SECRET: [u8; 32] = [7; 32];

/// Signs as `alloy-signer-local` does, which takes minutes to build.
struct LocalSigner(alloy_k256::ecdsa::SigningKey);

impl Eip712DigestSigner for LocalSigner {
    fn sign_digest(&self, digest: B256) -> Result<Signature, OfferReceiptError> {
        let signed = self.0.sign_prehash_recoverable(digest.as_slice());
        signed.map(Signature::from).map_err(|error| OfferReceiptError::Sign(error.to_string()))
    }
}

pub fn issue(algorithm: Algorithm, count: u64) -> Result<Value> {
    let receipts = (0..count).map(inputs::stock).map(|stock| ReceiptInput {
        resource_url: stock.resource_url,
        payer: stock.payer.to_string(),
        network: stock.network.to_string(),
        transaction: stock.transaction.map(|transaction| transaction.to_string()),
    });
    let kid = inputs::sellers(algorithm)[0].id().self_describing_kid();
    let serialises = |receipt: SignedReceipt| serde_json::to_string(&receipt).is_ok();
    let signer: &dyn JwsSigner = match algorithm {
        Algorithm::Eip712 => {
            let signer = LocalSigner(alloy_k256::ecdsa::SigningKey::from_slice(&SECRET)?);
            return time_each(receipts, |it| {
                create_receipt_eip712(it, &signer).is_ok_and(serialises)
            });
        }
        Algorithm::EdDsa => &EddsaJwsSigner::from_bytes(kid, &SECRET)?,
        Algorithm::Es256 => &Es256JwsSigner::from_bytes(kid, &SECRET)?,
        Algorithm::Es256k => &Es256kJwsSigner::from_bytes(kid, &SECRET)?,
    };
    time_each(receipts, |it| create_receipt_jws(it, signer).is_ok_and(serialises))
}

/// It gets its best case: the sellers' keys are resolved before the clock starts.
pub fn verify(algorithm: Algorithm, file: &Path) -> Result<Value> {
    let sellers = inputs::sellers(algorithm);
    let addresses: Vec<_> = sellers.iter().filter_map(|key| key.id().address()).collect();
    let kids = sellers.iter().map(|key| key.id().self_describing_kid());
    let keys: HashMap<_, _> =
        kids.filter_map(|kid| Some((kid.clone(), public_key_from_kid(&kid).ok()?))).collect();
    time_each(fs::read_to_string(file)?.lines(), |line| match &serde_json::from_str(line) {
        Ok(receipt @ SignedReceipt::Jws { signature }) => {
            let key = extract_jws_header(signature).ok().and_then(|it| keys.get(&it.kid?));
            key.is_some() && verify_receipt_signature_jws(receipt, key).is_ok()
        }
        Ok(receipt) => verify_receipt_signature_eip712(receipt)
            .is_ok_and(|verified| addresses.contains(&verified.signer)),
        Err(_) => false,
    })
}
