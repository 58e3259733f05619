//! Key services that fail, and that none of them costs a buyer its answer.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use x402_receipt::{Algorithm, Issuer, KeyId, SignError, Signer};
use x402_receipt_seller::operator;

use crate::hook::Hooked;
use crate::shop::*;

#[derive(Debug, Clone, Copy)]
enum Failing {
    Not,
    Errs,
    Panics,
    Hangs,
    BlocksItsThread,
    SignsWithAnotherKey,
}

const FAILINGS: [Failing; 5] = [
    Failing::Errs,
    Failing::Panics,
    Failing::Hangs,
    Failing::BlocksItsThread,
    Failing::SignsWithAnotherKey,
];

#[derive(Clone)]
struct KeyService(Arc<Mutex<Failing>>);

impl KeyService {
    fn set(&self, failing: Failing) {
        *self.0.lock().unwrap() = failing;
    }
}

#[async_trait::async_trait]
impl Signer for KeyService {
    fn algorithm(&self) -> Algorithm {
        Algorithm::Eip712
    }

    fn key(&self) -> KeyId {
        seller_key().id().clone()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SignError> {
        let failing = || *self.0.lock().unwrap();
        match failing() {
            Failing::Not => return seller_key().sign_message(message),
            Failing::Errs => {}
            Failing::Panics => panic!("the key service's client is broken"),
            Failing::Hangs => std::future::pending().await,
            Failing::BlocksItsThread => {
                // A test can see this reference, and so that signing has begun.
                let _signing = self.clone();
                while matches!(failing(), Failing::BlocksItsThread) {
                    std::thread::sleep(Duration::from_millis(20));
                }
            }
            Failing::SignsWithAnotherKey => {
                return x402_receipt::testing::key(Algorithm::Eip712, "other")
                    .sign_message(message);
            }
        }
        Err(SignError::new("no"))
    }
}

#[tokio::test]
async fn the_hook_delivers_however_the_signer_fails_and_reissue_signs_later() {
    let cases = FAILINGS.map(async |failing| {
        let service = KeyService(Arc::new(Mutex::new(failing)));
        let (hooked, payment) =
            (Hooked::with(Issuer::remote(service.clone())).await, signed_by("buyer"));
        let mut answer = hooked.spend(&payment).await;
        service.set(Failing::Not);
        assert_eq!(
            (answer.status, &answer.body[..], answer.settlement().bound_receipt()),
            (200, GOODS.as_bytes(), None),
            "{failing:?}"
        );

        hooked.seller.drain().await;
        for expected in [1, 0] {
            assert_eq!(
                operator::reissue(&hooked.books.ledger, &seller_key().into()).await.unwrap(),
                expected
            );
        }
        let reissued = hooked.books.evidence().await.remove(0).settlement.unwrap();
        answer.headers.insert("payment-response", reissued.to_header().parse().unwrap());
        answer.assert_sold_for(&payment);
    });
    futures_util::future::join_all(cases).await;
}

#[tokio::test]
async fn the_gate_delivers_however_the_signer_fails_and_a_replay_brings_the_receipt() {
    let cases = FAILINGS.map(async |failing| {
        let service = KeyService(Arc::new(Mutex::new(Failing::Not)));
        let shop = Shop::with(Issuer::remote(service.clone()), |gate| gate).await;
        let payment = shop.payment().await;
        service.set(failing);
        let answer = shop.spend(&payment).await;
        service.set(Failing::Not);
        assert_eq!(
            (answer.status, &answer.body[..], answer.settlement().bound_receipt()),
            (200, GOODS.as_bytes(), None),
            "{failing:?}"
        );
        assert_eq!(shop.books.ledger.backlog().await.unwrap().unsigned, 1);

        shop.spend(&payment).await.assert_sold_for(&payment);
        assert_eq!(
            (shop.charges_and_runs(), shop.books.ledger.backlog().await.unwrap().unsigned),
            ((1, 1), 0)
        );
    });
    futures_util::future::join_all(cases).await;
}

#[tokio::test]
async fn a_challenge_goes_out_without_offers_if_they_cannot_be_signed() {
    let shop =
        Shop::with(Issuer::remote(KeyService(Arc::new(Mutex::new(Failing::Errs)))), |gate| gate)
            .await;
    let answer = ask(&shop.app, get("/report")).await;
    answer.assert_refusal("402 payment_required no new_payment");
    assert!(answer.challenge().offers().is_empty());
}

#[tokio::test]
async fn a_buyer_who_leaves_while_its_receipt_is_signed_is_not_charged_again() {
    let service = KeyService(Arc::new(Mutex::new(Failing::Not)));
    let shop = Shop::with(Issuer::remote(service.clone()), |gate| gate).await;
    let (first, second) = (shop.payment().await, shop.payment().await);
    service.set(Failing::BlocksItsThread);
    let is_signing = async || Arc::strong_count(&service.0) > 2;
    tokio::select! { _ = shop.spend(&first) => {}, () = eventually("signing", is_signing) => {} }
    service.set(Failing::Not);
    shop.seller.drain().await;
    shop.spend(&second).await.assert_sold_for(&first);
    assert_eq!(shop.charges_and_runs(), (1, 1));
}
