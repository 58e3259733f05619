//! Free requests.

use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use http::{Request, StatusCode};
use x402_receipt_seller::Allowance;

use crate::shop::*;

/// So long that no test runs across the end of one.
const PERIOD: Duration = Duration::from_secs(100 * 365 * 86_400);

fn from(peer: &str, mut request: Request<Body>) -> Request<Body> {
    request.extensions_mut().insert(peer.parse::<SocketAddr>().unwrap());
    request
}

async fn seen(app: &axum::Router, request: Request<Body>) -> String {
    let answer = ask(app, request).await;
    format!(
        "{} {}",
        answer.status,
        answer.headers.get("x-free-remaining").map_or("-", |value| value.to_str().unwrap())
    )
}

#[tokio::test]
async fn it_is_spent_before_a_payment_given_back_on_failure_and_shared_by_replicas() {
    let allowing =
        |gate: x402_receipt_seller::GateBuilder| gate.allowance(Allowance::per_address(2, PERIOD));
    let shop = Shop::with(seller_key(), allowing).await;
    let (payment, peer) = (shop.payment().await, "192.0.2.1:1000");
    shop.handler.answers(|| StatusCode::BAD_GATEWAY);
    assert_eq!(seen(&shop.app, from(peer, get("/report"))).await, "502 2");
    shop.handler.answers(|| GOODS);
    assert_eq!(seen(&shop.app, from(peer, paying("/report", &payment))).await, "200 1");
    let replica = shop.another_gate("$0.001", allowing).await;
    assert_eq!(
        seen(
            &replica,
            from("[::ffff:192.0.2.1]:2000", with_header(get("/report"), "x-payment", "junk"))
        )
        .await,
        "200 0"
    );
    assert_eq!(
        seen(&shop.app, from(peer, with_header(get("/report"), "x-forwarded-for", "192.0.2.9")))
            .await,
        "402 0"
    );
    assert_eq!(shop.trail(), []);

    // A retry of a paid sale is replayed, also from an address that has requests left.
    let first = ask(&shop.app, from(peer, paying("/report", &payment))).await;
    let again = ask(&shop.app, from("192.0.2.2:1000", paying("/report", &payment))).await;
    assert_eq!(
        again.settlement().bound_receipt().unwrap(),
        first.settlement().bound_receipt().unwrap()
    );
    assert_eq!(seen(&shop.app, from("192.0.2.2:1000", get("/report"))).await, "200 1");
}

#[tokio::test]
async fn only_a_configured_proxy_can_name_the_client() {
    let allowance = Allowance::per_address_behind(vec!["127.0.0.0/8".parse().unwrap()], 1, PERIOD);
    let shop = Shop::with(seller_key(), |gate| gate.allowance(allowance)).await;
    for (forwarded, expected) in [
        ("192.0.2.1", "200 0"),
        ("192.0.2.7, 192.0.2.1, 127.0.0.2", "402 0"),
        ("2001:db8::1", "200 0"),
        ("2001:db8::2", "402 0"),
        ("2001:db8:0:1::1", "200 0"),
    ] {
        assert_eq!(
            seen(
                &shop.app,
                from("127.0.0.1:1000", with_header(get("/report"), "x-forwarded-for", forwarded))
            )
            .await,
            expected,
            "{forwarded}"
        );
    }
}

#[tokio::test]
async fn a_function_can_name_the_client_and_concurrent_requests_never_overdraw() {
    let allowance = Allowance::per(3, PERIOD, |request| {
        Some(request.headers.get("x-api-key")?.to_str().ok()?.to_owned())
    });
    let shop = Shop::with(seller_key(), |gate| gate.allowance(allowance)).await;
    futures_util::future::join_all(
        (0..10).map(|_| ask(&shop.app, with_header(get("/report"), "x-api-key", "k"))),
    )
    .await;
    assert_eq!((shop.handler.runs(), ask(&shop.app, get("/report")).await.status), (3, 402));
}
