//! Lost replies, refusals and restarts.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use x402_receipt::testing::{Deal, address};
use x402_receipt::*;
use x402_receipt_buyer::decision::Case;
use x402_receipt_buyer::{Obstacle, Step, resolve};

use crate::seller::{Raw, refusal};
use crate::*;

const ONE_SECOND: Option<u64> = Some(1);

async fn until_expired(Undelivered { evidence, .. }: &Undelivered) {
    let end = evidence.authorized().valid_before.unwrap();
    while Timestamp::from(std::time::SystemTime::now()) < end {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn states(market: &Market) -> Vec<State> {
    market.export().await.iter().map(|evidence| evidence.state).collect()
}

#[tokio::test]
async fn the_same_bytes_are_sent_until_the_answer_comes() {
    let market = Market::open().await;
    market.seller.after_charging(None);
    market.seller.instead(Raw::new(409, json!({ "error": "operation_in_flight" })));
    market.seller.instead(Raw::new(502, "bad gateway"));
    market.seller.twist(|honest| Some(Raw { cut: true, ..honest() }));
    let bought = bought(market.fetch().await);
    assert_eq!(
        (bought.case, bought.report.verdict()),
        (Some(Case::PresentedAgain), Verdict::Verified)
    );
    assert_eq!((market.seller.payments().len(), market.seller.signed_and_charged()), (5, (1, 1)));
}

#[tokio::test]
async fn retry_after_is_waited_for_unless_it_is_past_the_timeout() {
    let market = Market::open().await;
    for seconds in [1, u64::MAX] {
        market.seller.instead(Raw::new(503, "").with("retry-after", seconds));
    }
    let pauses = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&pauses);
    let buyer = market.buyer().await.observed_by(move |step| {
        if let Step::Pausing(_, pause) = step {
            seen.lock().unwrap().push(pause.as_secs());
        }
    });
    assert_eq!(undelivered(buyer.fetch(&market.order()).await).evidence.state, State::Unknown);
    assert_eq!(*pauses.lock().unwrap(), [1]);
}

#[tokio::test]
async fn a_dropped_fetch_is_resumed() {
    let market = Market::open().await;
    market.seller.hold(1..2);
    tokio::select! {
        outcome = market.fetch() => panic!("{outcome:?}"),
        () = market.seller.has_handled(2) => {}
    }
    assert_eq!(bought(market.fetch().await).answer.body, "sale 1");
    assert_eq!(market.seller.signed_and_charged(), (1, 1));
}

#[tokio::test]
async fn a_refused_authorization_is_resent_until_it_expires() {
    let market = Market::open().await;
    market.seller.instead(refusal("insufficient_funds"));
    assert_eq!(undelivered(market.fetch().await).evidence.state, State::Unpaid);
    bought(market.fetch().await);
    assert_eq!(market.seller.signed_and_charged(), (1, 1));

    market.seller.shop().terms.max_timeout_seconds = ONE_SECOND;
    market.seller.instead(refusal("insufficient_funds"));
    until_expired(&undelivered(market.fetch().await)).await;
    market.seller.shop().terms.max_timeout_seconds = None;
    bought(market.fetch().await);
    assert_eq!(states(&market).await, [State::Settled, State::Unpaid, State::Settled]);
}

#[tokio::test]
async fn an_unknown_outcome_outlasts_refusals_and_expiry_until_the_chain_is_final() {
    let market = Market::open().await;
    market.seller.sandbox().set_finality(600);
    market.seller.shop().terms.max_timeout_seconds = ONE_SECOND;
    market.seller.twist(|_| None);
    market.seller.instead(refusal("insufficient_funds"));
    until_expired(&undelivered(market.fetch().await)).await;

    let buyer = market.buyer_with(|config| config.nodes = market.nodes()).await;
    assert_eq!(undelivered(buyer.fetch(&market.order()).await).evidence.state, State::Unknown);
    assert_eq!(market.seller.signed_and_charged(), (1, 0));

    market.seller.sandbox().set_finality(0);
    market.seller.shop().terms.max_timeout_seconds = None;
    bought(buyer.fetch(&market.order()).await);
    assert_eq!(states(&market).await, [State::Unpaid, State::Settled]);
}

#[tokio::test]
async fn the_chain_exposes_a_seller_that_refuses_and_charges() {
    let market = Market::open().await;
    market.seller.after_charging(Some(refusal("insufficient_funds")));
    let buyer = market.buyer_with(|config| config.nodes = market.nodes()).await;
    assert_eq!(undelivered(buyer.fetch(&market.order()).await).evidence.state, State::Settled);
}

#[tokio::test]
async fn a_seller_cannot_get_round_the_daily_limit_by_refusing_what_it_charges() {
    let market = Market::open().await;
    market.seller.shop().terms.max_timeout_seconds = ONE_SECOND;
    market.seller.after_charging(Some(refusal("insufficient_funds")));
    let buyer = market.buyer_with(|config| config.max_per_day = Some(1000.into())).await;
    until_expired(&undelivered(buyer.fetch(&market.order()).await)).await;
    assert!(matches!(declined(buyer.fetch(&market.order()).await), Declined::DailyLimit { .. }));
}

#[tokio::test]
async fn an_answer_is_checked_against_a_receipt_that_came_before_it() {
    let market = Market::open().await;
    market.seller.twist(|honest| Some(Raw { cut: true, ..honest() }));
    let bare = header::encode(&json!({ "success": true }));
    market.seller.instead(Raw::new(200, "another").with(header::SETTLEMENT, bare));
    assert_eq!(bought(market.fetch().await).report.verdict(), Verdict::Failed);
}

#[tokio::test]
async fn a_payment_that_found_no_connection_is_unpaid() {
    let market = Market::open().await;
    let buyer = market.buyer_with(|config| config.timeout = Duration::from_secs(2)).await;
    market.seller.instead(refusal("insufficient_funds").with("connection", "close"));
    let order = market.order();
    undelivered(market.fetch().await);
    drop(market.seller);
    tokio::task::yield_now().await;
    let Undelivered { obstacle, evidence, .. } = undelivered(buyer.fetch(&order).await);
    assert!(matches!((obstacle, evidence.state), (Obstacle::Line(_), State::Unpaid)));
}

#[tokio::test]
async fn anew_signs_again_and_keeps_the_replaced_record() {
    let market = Market::open().await;
    market.seller.after_charging(Some(Raw::new(402, "{}")));
    undelivered(market.fetch().await);
    let buyer = market.buyer().await;
    assert_eq!(bought(buyer.fetch(&market.order().anew()).await).answer.body, "sale 2");
    assert_eq!(states(&market).await, [State::Unknown, State::Settled]);
}

#[tokio::test]
async fn anew_leaves_the_purchase_open_if_nothing_can_be_signed() {
    let market = Market::open().await;
    market.seller.after_charging(Some(Raw::new(402, "{}")));
    undelivered(market.fetch().await);
    let buyer = market.buyer_with(|config| config.max_price = 1.into()).await;
    declined(buyer.fetch(&market.order().anew()).await);
    assert_eq!(bought(market.fetch().await).answer.body, "sale 1");
}

#[tokio::test]
async fn a_later_refusal_erases_no_receipt() {
    let market = Market::open().await;
    market.seller.twist(|honest| Some(Raw { cut: true, ..honest() }));
    market.seller.instead(refusal("insufficient_funds"));
    let evidence = undelivered(market.fetch().await).evidence;
    assert_eq!((evidence.state, &evidence.response), (State::Settled, &None));
    assert!(evidence.settlement.unwrap().bound_receipt().is_some());
}

#[tokio::test]
async fn a_payment_follows_no_redirect_whatever_the_client_is_built_with() {
    let (market, elsewhere) = (Market::open().await, Seller::start().await);
    market.seller.instead(Raw::new(307, "").with("location", elsewhere.url()));
    let following = x402_receipt_net::client().redirect(reqwest::redirect::Policy::limited(5));
    let buyer = market.buyer().await.with_http(following).unwrap();
    assert_eq!(undelivered(buyer.fetch(&market.order()).await).evidence.state, State::Unknown);
    assert_eq!(elsewhere.shop().requests.len(), 0);
}

#[tokio::test]
async fn an_answer_over_the_limit_can_be_fetched_with_a_larger_one() {
    let market = Market::open().await;
    let buyer = market.buyer_with(|config| config.max_answer_bytes = 5).await;
    assert_eq!(undelivered(buyer.fetch(&market.order()).await).obstacle, Obstacle::TooLarge(5));
    assert_eq!(bought(market.fetch().await).answer.body, "sale 1");
}

#[tokio::test]
async fn an_answer_comes_again_until_it_is_acknowledged() {
    let market = Market::open().await;
    market.seller.shop().replays = false;
    let (buyer, order) = (market.buyer().await, market.order().until_acknowledged());
    let (first, again) = (bought(buyer.fetch(&order).await), bought(buyer.fetch(&order).await));
    assert_eq!((&again.evidence, &again.case), (&first.evidence, &None));
    assert_eq!(again.answer.headers["content-type"], "text/plain");
    buyer.acknowledge(&again).await.unwrap();
    assert_eq!(bought(buyer.fetch(&order).await).answer.body, "sale 2");
}

#[tokio::test]
async fn an_answer_that_nobody_took_goes_to_a_fetch_with_other_headers() {
    let market = Market::open().await;
    market.seller.shop().replays = false;
    bought(market.buyer().await.fetch(&market.order().until_acknowledged()).await);
    let refreshed = market.order().header(http::header::AUTHORIZATION, 2.into()).unwrap();
    assert_eq!(bought(market.buyer().await.fetch(&refreshed).await).answer.body, "sale 1");
    assert_eq!(market.seller.signed_and_charged(), (1, 1));
}

#[tokio::test]
async fn a_large_answer_is_kept_on_request_and_only_until_it_is_acknowledged() {
    let market = Market::open().await;
    market.seller.shop().replays = false;
    let buyer = market.buyer_with(|config| config.kept_body_bytes = 0).await;
    let order = market.order().until_acknowledged();
    assert_eq!(buyer.keep(&bought(buyer.fetch(&order).await)).await, Ok(true));
    let again = bought(buyer.fetch(&order).await);
    assert_eq!((&*again.answer.body, again.report.verdict()), (&b"sale 1"[..], Verdict::Verified));

    buyer.acknowledge(&again).await.unwrap();
    assert_eq!(buyer.keep(&again).await, Ok(false));
    let key = x402_receipt_ledger::Record::new(again.evidence).key();
    assert_eq!(market.ledger().await.answer(key).await, Ok(None));
}

#[tokio::test]
async fn another_payments_receipt_on_an_error_is_not_taken_for_ours() {
    let stray = Deal::new("other").evidence(&key(Algorithm::Eip712, "payee")).settlement.unwrap();
    let bare = Settlement::from_json(json!({ "success": true })).unwrap();
    for honest in [Some(bare), None] {
        let market = Market::open().await;
        market.seller.instead(Raw::new(502, "").with(header::SETTLEMENT, stray.to_header()));
        let with = |raw: Raw, it: &Settlement| raw.with(header::SETTLEMENT, it.to_header());
        market.seller.after_charging(Some(honest.iter().fold(Raw::new(200, "ours"), with)));
        let Bought { evidence, report, .. } = bought(market.fetch().await);
        assert_eq!((evidence.settlement, report.verdict()), (honest, Verdict::Unproven));
    }
}

#[tokio::test]
async fn resolve_records_what_the_chain_proves_and_no_more() {
    let market = Market::open().await;
    let (buyer, sandbox) = (market.buyer().await, market.seller.sandbox());
    let mut nonces = Vec::new();
    for (label, seconds) in [("paid", 300), ("expired", 30), ("cancelled", 300), ("open", 300)] {
        market.seller.shop().terms.max_timeout_seconds = Some(seconds);
        market.seller.twist(move |honest| {
            (label == "paid").then(honest);
            Some(Raw::new(402, "{}"))
        });
        let evidence = undelivered(buyer.fetch(&market.order().label(label)).await).evidence;
        nonces.push(evidence.authorized().id().nonce);
    }
    sandbox.cancel(address("buyer"), nonces[2]).unwrap();
    sandbox.advance(60);

    let ledger = market.ledger().await;
    let resolved = async |nodes: Vec<Node>| {
        let resolutions = resolve(&ledger, &nodes).await.unwrap();
        resolutions.iter().map(|it| (it.state, it.open)).collect::<Vec<_>>()
    };
    assert_eq!(resolved(Vec::new()).await, [(State::Unknown, true); 4]);
    let (paid, dead, open) =
        ((State::Settled, true), (State::Unpaid, false), (State::Unknown, true));
    assert_eq!(resolved(market.nodes()).await, [paid, dead, dead, open]);
    assert_eq!(resolved(market.nodes()).await, [paid, open]);
    assert_eq!(bought(buyer.fetch(&market.order().label("paid")).await).answer.body, "sale 1");
}
