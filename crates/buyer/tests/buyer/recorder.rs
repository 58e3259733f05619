//! The recorder by itself. The tests with the real `x402-reqwest` are in `tests/x402-rs`.

use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use x402_receipt::testing::Deal;
use x402_receipt::*;
use x402_receipt_buyer::decision::{Case, Doubt, Next};
use x402_receipt_buyer::{Recorded, Recorder};

use crate::seller::Raw;
use crate::*;

async fn client(market: &Market) -> ClientWithMiddleware {
    let recorder = Recorder::new(market.ledger().await, Verifier::new(Trust::default()));
    ClientBuilder::new(x402_receipt_net::client().build().unwrap()).with(recorder).build()
}

async fn pay(market: &Market, label: &str) -> reqwest_middleware::Result<reqwest::Response> {
    let payment = Deal { at: market.seller.sandbox().now(), ..Deal::new(label) }.payment();
    let request = client(market).await.post(market.seller.url()).body("days=3");
    request.header(header::PAYMENT, payment.to_header()).send().await
}

#[tokio::test]
async fn a_paid_response_is_recorded_verified_and_unchanged() {
    let market = Market::open().await;
    let response = pay(&market, "first").await.unwrap();
    let recorded = Recorded::of(&response).unwrap();
    assert_eq!(
        (recorded.report.verdict(), &recorded.decision.case),
        (Verdict::Verified, &Case::Settled)
    );
    assert!(recorded.report.check(CheckName::Request).passed());
    assert_eq!(market.export().await, std::slice::from_ref(&recorded.evidence));
    assert_eq!(response.url().as_str(), market.seller.url());
    assert_eq!(response.text().await.unwrap(), "sale 1");
}

#[tokio::test]
async fn one_payment_sent_again_is_one_record_whose_doubt_stays() {
    let market = Market::open().await;
    market.seller.twist(|_| None);
    market.seller.instead(Raw::new(402, "{}"));
    pay(&market, "first").await.unwrap_err();
    let response = pay(&market, "first").await.unwrap();
    let decision = &Recorded::of(&response).unwrap().decision;
    assert_eq!((&decision.case, decision.next), (&Case::Unknown(Doubt::NoReason), Next::Hold));
    assert_eq!((decision.history.dispatches, market.export().await.len()), (2, 1));
}

#[tokio::test]
async fn a_body_that_is_too_large_or_a_stream_passes_through_whole() {
    let market = Market::open().await;
    market.seller.twist(|honest| Some(honest().with("content-type", "text/event-stream")));
    for bytes in [100, limits::BODY_BYTES + (1 << 20)] {
        market.seller.shop().answer = Some(vec![7; bytes]);
        let response = pay(&market, &bytes.to_string()).await.unwrap();
        let report = &Recorded::of(&response).unwrap().report;
        assert_eq!(report.check(CheckName::Response).code, Code::NotSupplied);
        assert!(response.bytes().await.unwrap() == vec![7; bytes]);
    }
}

#[tokio::test]
async fn a_cut_body_still_fails_its_reader_and_is_not_delivered() {
    let market = Market::open().await;
    market.seller.twist(|honest| Some(Raw { cut: true, ..honest() }));
    pay(&market, "first").await.unwrap().bytes().await.unwrap_err();
    let Evidence { state, response, .. } = market.export().await.remove(0);
    assert_eq!((state, response), (State::Settled, None));
}

#[tokio::test]
async fn a_challenge_reaches_the_payer_and_is_not_recorded() {
    let market = Market::open().await;
    market.seller.shop().version = Version::V1;
    let response = client(&market).await.get(market.seller.url()).send().await.unwrap();
    assert!(Recorded::of(&response).is_none() && market.export().await.is_empty());
    assert!(response.text().await.unwrap().contains("maxAmountRequired"));
}

#[tokio::test]
async fn a_payment_that_cannot_be_recorded_is_not_passed_on() {
    let market = Market::open().await;
    crate::ledger_faults::refuse(&market, "INSERT").await;
    pay(&market, "first").await.unwrap_err();
    assert_eq!(market.seller.payments().len(), 0);
}
