//! Issuing with keys that are held elsewhere.

use futures_util::FutureExt as _;
use p256::ecdsa::signature::Signer as _;
use x402_receipt::testing;
use x402_receipt::*;

use crate::support::*;

/// A key service that answers as its function says.
struct Service<F>(SigningKey, F);

#[async_trait::async_trait]
impl<F> Signer for Service<F>
where
    F: Fn(&SigningKey, &[u8]) -> Result<Vec<u8>, SignError> + Send + Sync + 'static,
{
    fn algorithm(&self) -> Algorithm {
        self.0.algorithm()
    }

    fn key(&self) -> KeyId {
        self.0.id().clone()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SignError> {
        self.1(&self.0, message)
    }
}

/// ES256 with the nonces of RFC 6979, where the crate's own are random.
pub struct DeterministicEs256(Issuer);

impl DeterministicEs256 {
    pub fn of(label: &str) -> Self {
        let key = p256::ecdsa::SigningKey::from_slice(&Digest::sha256(label).0).unwrap();
        Self(remote(testing::key(Algorithm::Es256, label), move |_, message| {
            let signature: p256::ecdsa::Signature = key.sign(message);
            Ok(signature.to_vec())
        }))
    }

    pub fn issue(&self, receipt: BoundReceipt) -> Envelope {
        self.0.issue(receipt).now_or_never().unwrap().unwrap()
    }
}

fn remote(
    key: SigningKey,
    sign: impl Fn(&SigningKey, &[u8]) -> Result<Vec<u8>, SignError> + Send + Sync + 'static,
) -> Issuer {
    Issuer::remote(Service(key, sign))
}

fn issue(issuer: &Issuer) -> Result<Envelope, SignError> {
    issuer.issue(honest_receipt()).now_or_never().unwrap()
}

#[track_caller]
fn assert_issues_sound_receipts(issuer: &Issuer) {
    let mut evidence = deal().unreceipted();
    evidence.settlement.as_mut().unwrap().set_bound_receipt(issue(issuer).unwrap());
    let report = Verifier::new(Trust::pinning([issuer.key().clone()])).verify(&evidence, NOW);
    let verified = report.verified().unwrap();
    assert_eq!((verified.signer(), verified.claims()), (issuer.key(), &honest_receipt().into()));
}

#[test]
fn local_and_remote_keys_issue_sound_receipts() {
    for &algorithm in Algorithm::ALL {
        let key = || testing::key(algorithm, "seller");
        for (issuer, is_local) in
            [(Issuer::new(key()), true), (remote(key(), SigningKey::sign_message), false)]
        {
            assert_eq!((issuer.algorithm(), issuer.is_local()), (algorithm, is_local));
            assert_issues_sound_receipts(&issuer);
            assert_issues_sound_receipts(&issuer.with_kid("did:web:api.example.com#key-1"));
        }
    }
}

#[test]
fn a_service_that_signs_with_another_key_or_in_der_issues_nothing() {
    for &algorithm in Algorithm::ALL {
        let key = || testing::key(algorithm, "seller");
        let other_key =
            remote(key(), move |_, it| testing::key(algorithm, "other").sign_message(it));
        let der = remote(key(), |key, it| Ok([vec![0x30, 0x44], key.sign_message(it)?].concat()));
        for issuer in [other_key, der, remote(key(), |_, _| Ok(Vec::new()))] {
            let error = issue(&issuer).unwrap_err().to_string();
            assert!(error.contains("is not a signature by"), "{algorithm}: {error}");
        }
    }
}

#[test]
fn the_error_of_a_service_is_passed_on() {
    let issuer = remote(seller(), |_, _| Err(SignError::new("quota exceeded")));
    assert_eq!(issue(&issuer).unwrap_err().to_string(), "signing failed: quota exceeded");
}

#[test]
fn an_alloy_signer_issues_what_a_local_key_does() {
    let wallet = alloy_signer_local::PrivateKeySigner::from_slice(&Digest::sha256("seller").0);
    let issuer = Issuer::remote(AlloySigner(wallet.unwrap()));
    assert_issues_sound_receipts(&issuer);
    assert_eq!(issue(&issuer).unwrap(), seller().issue(honest_receipt()).unwrap());
}
