//! Purchases in which the line holds.

use std::io::Read as _;

use alloy_signer_local::PrivateKeySigner;
use http::Method;
use x402_receipt::*;

use crate::seller::Raw;
use crate::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(bytes, Default::default()).read_to_end(&mut packed).unwrap();
    packed
}

#[tokio::test]
async fn buys_in_either_version_with_a_key_and_leaves_evidence_without_it() {
    for version in [Version::V2, Version::V1] {
        let market = Market::open().await;
        market.seller.shop().version = version;
        let url = format!("{}/a/../é?q=a b", market.seller.url());
        let order = Order::new(Method::POST, &url).unwrap().body("days=3");
        let bought = bought(market.buyer().await.fetch(&order).await);
        assert_eq!(
            (&*bought.answer.body, bought.report.verdict()),
            (&b"sale 1"[..], Verdict::Verified)
        );
        assert!(bought.report.check(CheckName::Request).passed());
        assert_eq!(market.export().await, std::slice::from_ref(&bought.evidence));

        let paid = market.seller.shop().requests[1].clone();
        let key = &paid.headers["idempotency-key"];
        let payment = Payment::from_header(&paid.headers[version.payment_header()]).unwrap();
        assert_eq!(payment.identifier().is_some_and(|id| id == key), version == Version::V2);
        assert_eq!(bought.evidence.purchase_id, Some(Digest::sha256(key)));
        let line = bought.evidence.to_line();
        assert!(!line.contains(key) && !line.contains("the-recovery-token"));
    }
}

#[tokio::test]
async fn a_fetch_after_delivery_is_a_new_purchase_with_a_new_key() {
    let market = Market::open().await;
    let (first, second) = (bought(market.fetch().await), bought(market.fetch().await));
    assert_eq!(second.answer.body, "sale 2");
    assert_ne!(first.evidence.purchase_id, second.evidence.purchase_id);
}

#[tokio::test]
async fn an_alloy_signer_pays() {
    let market = Market::open().await;
    let wallet = Wallet::alloy(PrivateKeySigner::from_slice(&[7; 32]).unwrap());
    let buyer = Buyer::new(wallet, market.ledger().await, Config::new(1000.into())).unwrap();
    assert_eq!(bought(buyer.fetch(&market.order()).await).report.verdict(), Verdict::Verified);
}

#[tokio::test]
async fn a_free_answer_is_not_recorded() {
    let market = Market::open().await;
    market.seller.shop().unpaid = Some(Raw::new(200, "free"));
    assert!(matches!(market.fetch().await, Ok(Fetched::Free(answer)) if answer.body == "free"));
    assert_eq!(market.export().await, []);
}

#[tokio::test]
async fn the_authorization_is_in_the_ledger_while_it_is_in_flight() {
    let market = Market::open().await;
    market.seller.hold(1..2);
    let look = async {
        market.seller.has_handled(2).await;
        let held = market.export().await;
        market.seller.hold(0..0);
        held
    };
    let (outcome, held) = tokio::join!(market.fetch(), look);
    assert_eq!(
        (held[0].state, &held[0].payment),
        (State::Unknown, &bought(outcome).evidence.payment)
    );
}

#[tokio::test]
async fn a_body_is_delivered_whatever_its_receipt_is_worth() {
    let twice = "eyJzdWNjZXNzIjp0cnVlLCJzdWNjZXNzIjp0cnVlfQ==";
    type Spoil = fn(Raw, &str) -> Raw;
    let spoilers: [(Spoil, _, _); 4] = [
        (|raw, _| Raw { body: "changed".into(), ..raw }, Verdict::Failed, State::Settled),
        (|raw, twice| raw.with(header::SETTLEMENT, twice), Verdict::Failed, State::Unknown),
        (|raw, _| raw.with(header::SETTLEMENT, "?"), Verdict::Unproven, State::Unknown),
        (|raw, _| Raw { headers: Vec::new(), ..raw }, Verdict::Unproven, State::Unknown),
    ];
    let market = Market::open().await;
    for (spoil, verdict, state) in spoilers {
        market.seller.twist(move |honest| Some(spoil(honest(), twice)));
        let bought = bought(market.fetch().await);
        assert_eq!((bought.report.verdict(), bought.evidence.state), (verdict, state));
        let kept = market.export().await.pop().unwrap().response.unwrap().body;
        assert_eq!(kept, Body::Bytes(bought.answer.body.into()));
    }
}

#[tokio::test]
async fn a_compressed_answer_is_decoded_up_to_the_limit_and_past_it_kept_as_it_came() {
    let market = Market::open().await;
    let buyer = market.buyer_with(|config| config.max_answer_bytes = 5000).await;
    for bytes in [5000, 5001] {
        market.seller.shop().answer = Some(vec![0; bytes]);
        market.seller.twist(|honest| {
            let raw = honest().with("content-encoding", "gzip");
            Some(Raw { body: gzip(&raw.body), ..raw })
        });
        let Bought { answer, report, .. } = bought(buyer.fetch(&market.order()).await);
        let seen = (answer.body.to_vec(), answer.undecoded.is_some(), report.verdict());
        match bytes {
            5000 => assert_eq!(seen, (vec![0; bytes], false, Verdict::Verified)),
            _ => assert_eq!(seen, (gzip(&vec![0; bytes]), true, Verdict::Unproven)),
        }
    }
}

#[tokio::test]
async fn the_ledger_keeps_the_hash_of_a_large_body_and_the_caller_gets_it_all() {
    let market = Market::open().await;
    let buyer = market.buyer_with(|config| config.kept_body_bytes = 5).await;
    let bought = bought(buyer.fetch(&market.order().body("12345")).await);
    assert_eq!(bought.evidence.response.unwrap().body, Body::Bytes("sale 1".into()));
    let Evidence { request, response, .. } = market.export().await.remove(0);
    assert_eq!(request.unwrap().body, Body::Bytes("12345".into()));
    assert_eq!(response.unwrap().body, Body::Hash(Digest::sha256("sale 1")));
}

#[tokio::test]
async fn a_node_proves_the_settlement() {
    let market = Market::open().await;
    let buyer = market.buyer_with(|config| config.nodes = market.nodes()).await;
    assert!(
        bought(buyer.fetch(&market.order()).await).report.check(CheckName::Settlement).passed()
    );
}

#[test]
fn an_order_cannot_bring_its_own_payment_or_key() {
    for name in ["Payment-Signature", "X-PAYMENT", "Idempotency-Key", "x-idempotency-key"] {
        let order = Order::get("https://a.example/").unwrap();
        assert!(order.header(name.parse().unwrap(), 1.into()).is_err(), "{name}");
    }
}
