//! The gate's table of answers, up to the settlement.

use std::time::Duration;

use axum::body::Body;
use axum::{Extension, Router, routing};
use futures_util::{FutureExt as _, StreamExt as _, stream};
use http::{Method, StatusCode};
use serde_json::json;
use x402_receipt::{
    Amount, Network, OfferStanding, OperationId, Payment, Standing, State, Terms, Token, Trust,
    Verifier, header, testing,
};
use x402_receipt_sandbox::Endpoint::{Settle, Verify};
use x402_receipt_sandbox::Fault;
use x402_receipt_seller::{Limits, Payer, PayerClaim, Price, PriceError};

use crate::shop::*;

#[tokio::test]
async fn a_challenge_has_both_versions_a_signed_offer_and_a_fresh_token() {
    let shop = Shop::open().await;
    let answer = ask(&shop.app, get("/report?secret=1")).await;
    answer.assert_refusal("402 payment_required no new_payment");
    let (challenge, terms) =
        (answer.challenge(), Terms::exact(testing::usdc(), 1000.into(), testing::address("payee")));
    assert_eq!(
        challenge.accepts().map(|(_, terms)| terms.unwrap()).collect::<Vec<_>>(),
        std::slice::from_ref(&terms)
    );
    assert_eq!(
        (
            Terms::from_json(&answer.json()["accepts"][0]).unwrap(),
            &answer.json()["accepts"][0]["network"]
        ),
        (terms.clone(), &json!("base"))
    );
    assert_eq!(answer.headers["cache-control"], "no-store");
    assert!(!challenge.json().to_string().contains("secret"));

    let (key, url) = (seller_key().id().clone(), format!("{ORIGIN}/report").parse().unwrap());
    assert_eq!(
        Verifier::new(Trust::pinning([key.clone()])).offer_standing(
            &challenge,
            &terms,
            &url,
            now()
        ),
        OfferStanding::Signed(key, Standing::Pinned)
    );
    assert_ne!(
        shop.payment().await.recovery_token().unwrap(),
        shop.payment().await.recovery_token().unwrap()
    );
    assert_eq!((shop.books.evidence().await, shop.trail()), (vec![], vec![]));
}

#[tokio::test]
async fn both_versions_buy_and_a_repeat_purchase_is_a_second_sale() {
    let shop = Shop::open().await;
    for payment in [shop.payment().await, shop.payment().await, shop.v1_payment().await] {
        let answer = shop.spend(&payment).await;
        answer.assert_sold_for(&payment);
        assert!(
            answer.headers.contains_key(payment.version().settlement_header())
                && !answer.settlement().is_replay()
        );
        assert_eq!(answer.headers["cache-control"], "private");
    }
    assert_eq!(shop.trail(), [Verify, Settle].repeat(3));
    assert!(
        shop.books
            .evidence()
            .await
            .iter()
            .all(|evidence| evidence.state == State::Settled && evidence.response.is_some())
    );
}

#[tokio::test]
async fn junk_and_other_terms_reach_neither_the_facilitator_nor_the_ledger() {
    let shop = Shop::open().await;
    let payment = shop.payment().await;
    for junk in ["!!!", "e30=", "W10=", &"W1tb".repeat(100), &"A".repeat(100_000)] {
        ask(&shop.app, with_header(get("/report"), "payment-signature", junk))
            .await
            .assert_refusal("400 malformed_payment no new_payment");
    }
    for key in ["short", "another-key-of-sixteen"] {
        let keyed = shop.keyed_payment("buyer").await;
        ask(&shop.app, with_header(paying("/report", &keyed), "idempotency-key", key))
            .await
            .assert_refusal("400 bad_key no same_payment");
    }
    let stranger = testing::address("stranger").to_string();
    for (path, value) in [
        ("/payload/authorization/value", "1"),
        ("/payload/authorization/to", &stranger),
        ("/accepted/amount", "1"),
        ("/accepted/asset", &stranger),
        ("/accepted/network", "eip155:84532"),
        ("/accepted/scheme", "other"),
        ("/accepted/extra/name", "USDC"),
    ] {
        let changed = edited(&payment, |json| *json.pointer_mut(path).unwrap() = value.into());
        shop.spend(&changed).await.assert_refusal("402 terms_mismatch no new_payment");
    }
    assert_eq!(
        (shop.books.evidence().await, shop.trail(), shop.handler.runs()),
        (vec![], vec![], 0)
    );
}

#[tokio::test]
async fn an_outage_at_verify_is_no_bill_and_a_refusal_is() {
    let shop = Shop::open().await;
    let payment = shop.payment().await;
    let for_stranger =
        json!({ "isValid": true, "payer": testing::address("stranger").to_string() });
    for outage in [
        Fault::Drop,
        Fault::Status(503),
        Fault::reply(200, json!({})),
        Fault::reply(500, json!({ "isValid": true })),
        Fault::reply(200, for_stranger),
    ] {
        shop.bank.script(Verify, [outage]);
        let answer = shop.spend(&payment).await;
        answer.assert_refusal("502 facilitator_unavailable no same_payment");
        assert_eq!(answer.headers["retry-after"], "1");
    }
    for (reason, error) in [
        ("insufficient_funds", "insufficient_funds"),
        ("RPC https://node/key failed", "invalid_payment"),
        ("payment_required", "invalid_payment"),
    ] {
        shop.bank.script(Verify, [Fault::refuse(reason)]);
        let answer = shop.spend(&payment).await;
        answer.assert_refusal(&format!("402 {error} no new_payment"));
        assert_eq!(answer.challenge().error(), Some(error));
    }
    assert_eq!(
        (shop.trail(), shop.handler.runs(), shop.books.evidence().await),
        (vec![Verify; 8], 0, vec![])
    );
    shop.spend(&payment).await.assert_sold_for(&payment);
}

#[tokio::test]
async fn a_handler_with_nothing_to_sell_charges_nothing_and_the_payment_is_still_good() {
    let shop = Shop::open().await;
    let payment = shop.payment().await;
    shop.handler
        .answers(|| (StatusCode::NOT_FOUND, [(header::SETTLEMENT, "e30=")], "no such city"));
    let answer = shop.spend(&payment).await;
    assert_eq!(
        (answer.status, &answer.body[..], answer.headers.get(header::SETTLEMENT)),
        (404, &b"no such city"[..], None)
    );
    assert_eq!(answer.headers[header::CHARGED], "no");
    shop.handler.answers(|| (StatusCode::FOUND, [("location", "/goods")]));
    let answer = shop.spend(&payment).await;
    answer.assert_refusal("502 upstream_redirect no same_payment");
    assert!(!answer.headers.contains_key("location"));
    shop.handler.answers(|| vec![0; (16 << 20) + 1]);
    shop.spend(&payment).await.assert_refusal("502 response_too_large no never");
    shop.handler.answers(|| {
        Body::from_stream(stream::iter([Ok(GOODS), Err(std::io::Error::other("cut"))]))
    });
    shop.spend(&payment).await.assert_refusal("502 upstream_unavailable no same_payment");
    shop.handler.answers(|| -> StatusCode { panic!("the handler is broken") });
    shop.spend(&payment).await.assert_refusal("502 upstream_unavailable no same_payment");
    assert_eq!(
        (shop.trail(), shop.books.evidence().await[0].state),
        (vec![Verify; 5], State::Unpaid)
    );

    shop.handler.answers(|| GOODS);
    shop.spend(&payment).await.assert_sold_for(&payment);
    let requests = shop.handler.requests.lock().unwrap();
    assert!(
        requests
            .iter()
            .all(|request| request.headers["x-operation-id"]
                == requests[0].headers["x-operation-id"])
    );
}

#[tokio::test]
async fn a_definite_refusal_drops_the_answer() {
    let shop = Shop::open().await;
    let payment = shop.keyed_payment("buyer").await;
    shop.bank.script(Settle, [Fault::refuse("insufficient_funds")]);
    let answer = shop.spend(&payment).await;
    answer.assert_refusal("402 insufficient_funds no new_payment");
    assert!(answer.settlement().is_definite_refusal());
    let key = x402_receipt_ledger::Record::new(shop.books.evidence().await.remove(0)).key();
    assert_eq!(shop.books.ledger.answer(key).await.unwrap(), None);

    shop.spend(&payment).await.assert_sold_for(&payment);
    assert_eq!((shop.trail(), shop.charges_and_runs()), ([Verify, Settle].repeat(2), (1, 2)));
}

#[tokio::test]
async fn a_request_body_that_is_too_large_or_slow_is_refused_before_anything_else() {
    let mut shop = Shop::open().await;
    let mut limits = Limits::default();
    (limits.request_bytes, limits.body_time) = (4, Duration::from_millis(20));
    shop.seller = shop.seller.clone().with_limits(limits);
    let (app, payment) = (shop.another_gate("$0.001", |gate| gate).await, shop.payment().await);
    for (body, refusal) in [
        (Body::from("12345"), "413 request_too_large no never"),
        (
            Body::from_stream(stream::repeat_with(|| std::io::Result::Ok("123"))),
            "413 request_too_large no never",
        ),
        (
            Body::from_stream(stream::pending::<std::io::Result<&str>>()),
            "408 request_timeout no same_payment",
        ),
    ] {
        ask(&app, paying("/report", &payment).map(|_| body)).await.assert_refusal(refusal);
    }
    assert_eq!(shop.trail(), []);
    assert_eq!(ask(&app, paying("/report", &payment).map(|_| "1234".into())).await.status, 200);
}

#[tokio::test]
async fn large_request_bodies_share_a_room_and_give_it_back() {
    const BYTES: usize = 4 << 20;
    let mut shop = Shop::open().await;
    let mut limits = Limits::default();
    (limits.request_bytes, limits.body_time) = (BYTES, Duration::from_secs(600));
    shop.seller = shop.seller.clone().with_limits(limits);
    let (app, payment) = (shop.another_gate("$0.001", |gate| gate).await, shop.payment().await);
    let send = |body: Body| ask(&app, paying("/report", &payment).map(|_| body));
    let unfinished = || {
        let start = stream::iter([std::io::Result::Ok(vec![0; BYTES])]);
        Box::pin(send(Body::from_stream(start.chain(stream::pending()))))
    };
    let mut uploads: Vec<_> = (0..16).map(|_| unfinished()).collect();
    assert!(uploads.iter_mut().all(|upload| upload.now_or_never().is_none()));

    send(vec![0; BYTES].into()).await.assert_refusal("429 busy no same_payment");
    uploads.pop();
    assert_eq!(send(vec![0; BYTES].into()).await.status, 200);
}

#[tokio::test]
async fn a_facilitators_reply_past_the_limit_is_no_answer() {
    let shop = Shop::open().await;
    let padding = "a".repeat(x402_receipt::limits::MESSAGE_BYTES);
    shop.bank.script(Verify, [Fault::reply(200, json!({ "isValid": true, "padding": padding }))]);
    let answer = shop.spend(&shop.payment().await).await;
    answer.assert_refusal("502 facilitator_unavailable no same_payment");
    assert_eq!((shop.trail(), shop.handler.runs()), (vec![Verify], 0));
}

#[tokio::test]
async fn the_handler_learns_the_true_payer_and_no_secret() {
    let shop = Shop::open().await;
    let payment = shop.keyed_payment("buyer").await;
    let forged = [
        ("x-payer", "me"),
        ("x_payer", "me"),
        ("x-http-method-override", "PUT"),
        ("connection", "x-payer"),
        ("idempotency-key", KEY),
    ];
    for target in ["/report", "/free"] {
        ask(
            &shop.app,
            forged.into_iter().fold(paying(target, &payment), |request, (name, value)| {
                with_header(request, name, value)
            }),
        )
        .await;
    }
    let names: Vec<_> = {
        let requests = shop.handler.requests.lock().unwrap();
        assert_eq!(requests[0].headers["x-payer"], testing::address("buyer").to_string());
        requests
            .iter()
            .map(|request| {
                request
                    .headers
                    .keys()
                    .map(ToString::to_string)
                    .collect::<std::collections::BTreeSet<_>>()
            })
            .collect()
    };
    assert_eq!(
        names,
        [["x-operation-id", "x-payer"], ["connection", "idempotency-key"]]
            .map(|names| names.map(String::from).into())
    );

    let told = format!("{:?}", shop.bank.calls());
    let stored = String::from_utf8_lossy(
        &std::fs::read(shop.books.path().with_extension("db-wal")).unwrap(),
    )
    .into_owned();
    assert!(told.contains("authorization") && stored.contains("authorization"));
    for secret in [KEY, payment.recovery_token().unwrap()] {
        assert!(!told.contains(secret) && !stored.contains(secret));
    }
}

#[tokio::test]
async fn another_method_gets_405_and_a_preflight_gets_no_goods() {
    let shop = Shop::open().await;
    let with_method = |method| {
        let mut request = get("/Report/");
        *request.method_mut() = method;
        request
    };
    let answer = ask(&shop.app, with_method(Method::PUT)).await;
    answer.assert_refusal("405 method_not_allowed no never");
    assert_eq!(
        (&answer.headers["allow"], ask(&shop.app, with_method(Method::HEAD)).await.status),
        (&"GET, HEAD, POST".parse().unwrap(), 402)
    );
    shop.handler.answers(|| ([("access-control-allow-origin", "*"), ("etag", "snow")], GOODS));
    let answer = ask(&shop.app, with_method(Method::OPTIONS)).await;
    assert!(
        answer.body.is_empty()
            && answer.headers.contains_key("access-control-allow-origin")
            && !answer.headers.contains_key("etag")
    );
}

#[tokio::test]
async fn a_price_sits_beside_its_route_and_may_depend_on_the_request() {
    let shop = Shop::open().await;
    let gate = shop.builder().start().await;
    let by_query = Price::per_request(|request| {
        request.uri.query().map_or(price("1000"), |query| {
            if query == "free" { Price::FREE } else { price(&format!("{query} units")) }
        })
    });
    let handler = async |payer: Option<Extension<Payer>>,
                         operation: Option<Extension<OperationId>>| {
        assert_eq!(
            payer.map(|payer| (payer.0.account, payer.0.claim)),
            operation.map(|_| (testing::address("buyer").into(), PayerClaim::Authorization))
        );
        GOODS
    };
    let app = Router::new().nest(
        "/report",
        Router::new().route("/", routing::get(handler).route_layer(gate.price(by_query).unwrap())),
    );
    assert_eq!(ask(&app, get("/report?free")).await.status, 200);
    assert_eq!(ask(&app, get("/report?77")).await.json()["accepts"][0]["maxAmountRequired"], "77");
    let payment = shop.payment().await;
    ask(&app, paying("/report", &payment)).await.assert_sold_for(&payment);
}

#[tokio::test]
async fn any_of_several_terms_buys_and_offers_stay_within_the_header_budget() {
    let shop = Shop::open().await;
    let gate = shop.builder().start().await;
    for (count, offers) in [(2, 2), (5, 0)] {
        let terms = (0..count).rev().map(|more| {
            Terms::exact(testing::usdc(), Amount::from(1000 + more), testing::address("payee"))
        });
        let app = shop
            .handler
            .router()
            .layer(gate.price(Price::any_of(terms.collect()).unwrap()).unwrap());
        let answer = ask(&app, get("/report")).await;
        assert!(answer.headers[header::CHALLENGE].len() <= header::BUDGET_BYTES);
        assert_eq!(
            (answer.challenge().accepts().count(), answer.challenge().offers().len()),
            (count as usize, offers)
        );
        let payment: Payment = signed_by("buyer");
        ask(&app, paying("/report", &payment)).await.assert_sold_for(&payment);
    }
}

#[tokio::test]
async fn a_price_that_cannot_work_is_refused_at_the_start() {
    let payee = testing::address("payee").to_string();
    for (amount, error) in [
        ("$0.0000001", PriceError::TooFine(6)),
        ("0.001", PriceError::NotAnAmount),
        ("$1,000", PriceError::NotAnAmount),
        ("$0", PriceError::Zero),
        ("5", PriceError::NoUnit(5.into())),
    ] {
        assert_eq!(Price::usdc(amount, &Network::BASE, &payee).unwrap_err(), error);
    }
    assert!(matches!(
        Price::usdc("$1", &Network::BASE, "0x209693Bc6afc0C5328bA36FaF03C514EF312287c"),
        Err(PriceError::BadPayee(_))
    ));
    let elsewhere = Price::any_of(vec![Terms::exact(
        Token::usdc(&Network::BASE_SEPOLIA).unwrap(),
        1.into(),
        testing::address("payee"),
    )])
    .unwrap();
    let gate = Shop::open().await.builder().start().await;
    assert_eq!(gate.price(elsewhere).unwrap_err(), PriceError::NoNode(Network::BASE_SEPOLIA));
}
