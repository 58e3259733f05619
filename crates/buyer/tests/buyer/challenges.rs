//! What is refused before anything is signed.

use serde_json::{Value, json};
use x402_receipt::testing::address;
use x402_receipt::*;
use x402_receipt_buyer::Unpayable;

use crate::seller::{Raw, refusal};
use crate::*;

fn set_terms(market: &Market, member: &'static str, value: Value) {
    market.seller.shop().edit_challenge =
        Box::new(move |challenge| challenge["accepts"][0][member] = value.clone());
}

#[tokio::test]
async fn hostile_terms_are_refused_with_their_cause() {
    let market = Market::open().await;
    let buyer = market.buyer().await;
    for (member, value, cause) in [
        ("asset", json!(address("token").to_string()), "not a known USDC"),
        ("network", json!("eip155:7"), "not a known USDC"),
        ("network", json!("eip155:1"), "not a known USDC"),
        ("network", json!("solana"), "not a known USDC"),
        ("extra", json!({ "name": "\u{1b}[2J", "version": "2" }), "named \"\\u{1b}[2J\""),
        ("extra", json!({ "assetTransferMethod": "permit2" }), "by \"permit2\""),
        ("scheme", json!("upto"), "by \"upto\""),
        ("amount", json!("10001"), "0.010001 USDC is over the limit of 0.01 USDC"),
        ("amount", json!(U256::MAX.to_string()), "over the limit"),
        ("amount", json!("9".repeat(90)), "cannot be read"),
        ("amount", json!("-1"), "cannot be read"),
        ("payTo", json!(Address::ZERO.to_string()), "the payee"),
        ("payTo", json!("somebody"), "the payee"),
        ("maxTimeoutSeconds", json!(3601), "stay valid"),
        ("maxTimeoutSeconds", json!(1e30), "stay valid"),
        ("maxTimeoutSeconds", json!(0), "stay valid"),
        ("amount", json!("1001"), "signed offers are for another URL, or other terms"),
        (
            "payTo",
            json!(address("thief").to_string()),
            "signed offers are for another URL, or other terms",
        ),
    ] {
        set_terms(&market, member, value);
        let said = declined(buyer.fetch(&market.order()).await).to_string();
        assert!(said.contains(cause), "{member}: {said}");
    }
    assert_eq!((market.seller.payments().len(), market.export().await.len()), (0, 0));
}

#[tokio::test]
async fn a_malformed_or_enormous_challenge_is_refused() {
    let market = Market::open().await;
    let buyer = market.buyer().await;
    let terms = market.seller.shop().terms.to_json();
    let padded = |pad: String| format!(r#"{{"x402Version":2,"accepts":[{terms}],"pad":{pad}}}"#);
    let sound = header::encode(&json!({ "x402Version": 2, "accepts": [terms] }));
    for raw in [
        Raw::new(402, "<h1>Pay</h1>"),
        Raw::new(402, "{}"),
        Raw::new(402, " ".repeat(limits::MESSAGE_BYTES + 1)).with(header::CHALLENGE, sound),
        Raw::new(402, "{}").with(header::CHALLENGE, "not base64"),
        Raw::new(402, json!({ "x402Version": 3, "accepts": [terms] })),
        Raw::new(402, padded(r#"1,"pad":2"#.into())),
        Raw::new(402, padded("[".repeat(40) + &"]".repeat(40))),
        Raw::new(402, padded(format!("\"{}\"", "a".repeat(limits::MESSAGE_BYTES)))),
    ] {
        market.seller.shop().unpaid = Some(raw);
        declined(buyer.fetch(&market.order()).await);
    }
    assert_eq!((market.seller.payments().len(), market.export().await.len()), (0, 0));
    market.seller.shop().unpaid = Some(Raw::new(402, padded("1".into())));
    bought(buyer.fetch(&market.order()).await);
}

#[tokio::test]
async fn an_authorization_is_valid_for_at_most_ten_minutes() {
    let market = Market::open().await;
    for (asked, signed) in [(json!(60), 60), (json!(3600), 600), (Value::Null, 300)] {
        set_terms(&market, "maxTimeoutSeconds", asked);
        let evidence = bought(market.fetch().await).evidence;
        assert_eq!(evidence.authorized().valid_before, Some(evidence.recorded_at.plus(signed)));
    }
}

#[tokio::test]
async fn the_cheapest_terms_on_an_allowed_network_are_paid() {
    let market = Market::open().await;
    market.seller.shop().edit_challenge = Box::new(|challenge| {
        let on = |network, price: u64| {
            Terms::exact(Token::usdc(&network).unwrap(), price.into(), address("payee")).to_json()
        };
        challenge["accepts"] =
            json!([7, on(Network::BASE, 2000), on(Network::Evm(137), 1), on(Network::BASE, 1000)]);
    });
    let buyer = market.buyer_with(|config| config.networks = vec![Network::Evm(1)]).await;
    let refused = declined(buyer.fetch(&market.order()).await);
    assert!(matches!(refused, Declined::Terms(Unpayable::Network(_))), "{refused}");

    let buyer = market.buyer_with(|config| config.networks = vec![Network::BASE]).await;
    let paid = bought(buyer.fetch(&market.order()).await).evidence.authorized();
    assert_eq!((paid.network, paid.amount), (Network::BASE, Some(1000.into())));
}

#[tokio::test]
async fn an_offer_by_a_key_whose_receipt_would_fail_is_not_paid() {
    let market = Market::open().await;
    let verifier = Verifier::new(Trust::pinning([address("other").into()]));
    let buyer = market.buyer().await.with_verifier(verifier.into());
    let refused = declined(buyer.fetch(&market.order()).await);
    assert!(matches!(refused, Declined::OfferSigner { standing: Standing::NotPinned, .. }));

    market.seller.shop().version = Version::V1;
    let verifier = Verifier::new(Trust::default()).requiring(Required::these([CheckName::Offer]));
    let refused = declined(buyer.with_verifier(verifier.into()).fetch(&market.order()).await);
    assert!(matches!(refused, Declined::OfferRequired));
}

#[tokio::test]
async fn the_daily_limit_counts_every_authorization_that_can_still_be_spent() {
    let market = Market::open().await;
    let buyer = market.buyer_with(|config| config.max_per_day = Some(4000.into())).await;
    let order = |label| market.order().label(label);
    bought(buyer.fetch(&order("delivered")).await);
    market.seller.instead(Raw::new(402, "{}"));
    undelivered(buyer.fetch(&order("unknown")).await);
    for refused in [order("refused"), order("refused").anew()] {
        market.seller.instead(refusal("insufficient_funds"));
        undelivered(buyer.fetch(&refused).await);
    }

    let refused = declined(buyer.fetch(&order("one too many")).await);
    assert!(matches!(refused, Declined::DailyLimit { spent, .. } if spent == 4000.into()));
    assert_eq!(market.export().await.len(), 4);
    // Sending one of them again adds nothing.
    bought(buyer.fetch(&order("unknown")).await);
}

#[tokio::test]
async fn a_refused_payment_is_not_sent_again_over_a_lower_limit() {
    let market = Market::open().await;
    market.seller.instead(refusal("insufficient_funds"));
    undelivered(market.fetch().await);
    declined(market.buyer_with(|it| it.max_price = 999.into()).await.fetch(&market.order()).await);
    assert_eq!(market.seller.payments().len(), 1);
}
