//! The hook, around an inner seller whose answers the test dictates.

use std::io::Read as _;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{StreamExt as _, stream};
use http::StatusCode;
use http_body_util::BodyExt as _;
use serde_json::{Value, json};
use tower::ServiceExt as _;
use x402_receipt::{
    self as core, Digest, Envelope, HashEncoding, Issuer, Payment, State, header, testing,
};
use x402_receipt_seller::{Hook, Limits, Seller, operator};

use crate::shop::*;

pub struct Hooked {
    pub books: Books,
    pub seller: Seller,
    inner: Handler,
    app: Router,
}

fn settled() -> Value {
    json!({ "success": true, "transaction": Digest::sha256("tx"), "network": "eip155:8453", "payer": testing::address("buyer").to_string() })
}

fn settled_but(member: &str, value: Value) -> Value {
    let mut settlement = settled();
    settlement[member] = value;
    settlement
}

impl Hooked {
    pub async fn with(issuer: impl Into<Issuer>) -> Self {
        Self::configured(issuer, |seller| seller).await
    }

    async fn new() -> Self {
        Self::with(seller_key()).await
    }

    async fn configured(
        issuer: impl Into<Issuer>,
        configure: impl FnOnce(Seller) -> Seller,
    ) -> Self {
        let (books, inner) = (Books::new().await, Handler::new());
        let seller = configure(books.seller(issuer));
        let this =
            Self { app: inner.router().layer(Hook::new(seller.clone())), books, seller, inner };
        this.claims(settled(), || GOODS);
        this
    }

    fn claims<R: IntoResponse>(&self, settlement: Value, answer: impl Fn() -> R + Send + 'static) {
        self.inner.answers(move || ([("payment-response", header::encode(&settlement))], answer()));
    }

    pub async fn spend(&self, payment: &Payment) -> Answer {
        ask(&self.app, paying("/report", payment)).await
    }

    /// The state of each record, and whether it has a bound receipt.
    async fn recorded(&self) -> Vec<(State, bool)> {
        self.seller.drain().await;
        let has_receipt = |evidence: &core::Evidence| {
            evidence.settlement.as_ref().is_some_and(|it| it.bound_receipt().is_some())
        };
        self.books
            .evidence()
            .await
            .iter()
            .map(|evidence| (evidence.state, has_receipt(evidence)))
            .collect()
    }
}

fn small_limits(seller: Seller) -> Seller {
    let mut limits = Limits::default();
    (limits.request_bytes, limits.response_bytes, limits.body_time) =
        (8, 8, Duration::from_millis(50));
    seller.with_limits(limits)
}

#[tokio::test]
async fn a_settled_answer_gets_both_receipts_and_a_record_with_hashes_and_no_secrets() {
    let (hooked, mut payment) = (Hooked::new().await, signed_by("buyer"));
    payment.set_identifier(KEY);
    let answer =
        ask(&hooked.app, with_header(paying("/report", &payment), "host", "other.example")).await;
    answer.assert_sold_for(&payment);
    assert!(answer.settlement().stock_receipt().is_some());
    assert_eq!(
        [&answer.headers["cache-control"], &answer.headers["access-control-expose-headers"]],
        ["private", "payment-response"]
    );

    assert_eq!(hooked.recorded().await, [(State::Settled, true)]);
    let evidence = hooked.books.evidence().await.remove(0);
    assert_eq!(
        (evidence.purchase_id, &evidence.response.as_ref().unwrap().body),
        (Some(Digest::sha256(KEY)), &core::Body::Hash(Digest::sha256(GOODS)))
    );
    assert!(!evidence.to_line().contains(KEY));
}

#[tokio::test]
async fn a_request_without_a_payment_is_neither_signed_nor_recorded() {
    let hooked = Hooked::new().await;
    assert_eq!(ask(&hooked.app, get("/report")).await.settlement().json(), &settled());
    assert_eq!(hooked.recorded().await, []);
}

#[tokio::test]
async fn a_payment_that_reads_two_ways_never_reaches_the_seller() {
    let (hooked, payment) = (Hooked::new().await, signed_by("buyer"));
    let (own, other) = (payment.to_header(), signed_by("buyer").to_header());
    let mut both_kinds = payment.json().clone();
    both_kinds["payload"]["permit2Authorization"] = json!({});
    for request in [
        with_header(paying("/report", &payment), "x-payment", &other),
        with_header(paying("/report", &payment), "payment-signature", &own),
        with_header(paying("/report", &payment), "payment_signature", &other),
        with_header(get("/report"), "payment-signature", &format!("{own}, {other}")),
        with_header(get("/report"), "payment-signature", &header::encode(&both_kinds)),
    ] {
        ask(&hooked.app, request).await.assert_refusal("400 malformed_payment no new_payment");
    }
    assert_eq!(hooked.inner.runs(), 0);
}

#[tokio::test]
async fn nothing_is_signed_that_the_seller_did_not_check() {
    let honest = || signed_by("buyer");
    let other_token = testing::address("token").to_string();
    let as_v1 = |json: &mut Value| *json = json!({ "x402Version": 1, "scheme": "exact", "network": "base", "payload": json["payload"] });
    for (payment, settlement, state) in [
        (
            honest(),
            settled_but("payer", testing::address("stranger").to_string().into()),
            State::Unknown,
        ),
        (honest(), settled_but("network", "eip155:137".into()), State::Unknown),
        (honest(), settled_but("success", false.into()), State::Unknown),
        (
            honest(),
            settled_but("extensions", json!({ "recovery": { "info": { "replayed": true } } })),
            State::Unknown,
        ),
        (honest(), settled_but("amount", "999".into()), State::Settled),
        (
            edited(&honest(), |json| json["accepted"]["amount"] = "5000".into()),
            settled(),
            State::Settled,
        ),
        (
            edited(&edited(&honest(), as_v1), |json| {
                json["payload"]["signature"] = "0x1234".into()
            }),
            settled(),
            State::Settled,
        ),
    ] {
        let hooked = Hooked::new().await;
        hooked.claims(settlement.clone(), || GOODS);
        let answer = hooked.spend(&payment).await;
        assert_eq!(
            (answer.status, &answer.body[..], answer.settlement().json()),
            (200, GOODS.as_bytes(), &settlement)
        );
        assert_eq!(hooked.recorded().await, [(state, false)], "{settlement}");
    }

    // A v1 seller ignores `accepted`, so a v2 payment in its header may name any token.
    let (hooked, v1) = (Hooked::new().await, edited(&honest(), as_v1));
    hooked.spend(&v1).await.assert_sold_for(&v1);
    let disguised = edited(&honest(), |json| {
        (json["scheme"], json["accepted"]["asset"]) = ("exact".into(), other_token.into())
    });
    let answer =
        ask(&hooked.app, with_header(get("/report"), "x-payment", &disguised.to_header())).await;
    assert_eq!(answer.settlement().bound_receipt(), None);
}

#[tokio::test]
async fn a_second_nonce_under_the_same_key_and_transaction_is_a_replay() {
    let hooked = Hooked::new().await;
    for is_first in [true, false] {
        let answer = ask(
            &hooked.app,
            with_header(paying("/report", &signed_by("buyer")), "idempotency-key", KEY),
        )
        .await;
        assert_eq!((answer.status, answer.settlement().bound_receipt().is_some()), (200, is_first));
    }
    // Without a key, one transaction may hold two real payments.
    assert!(hooked.spend(&signed_by("buyer")).await.settlement().bound_receipt().is_some());
    assert_eq!(
        hooked.recorded().await,
        [(State::Settled, true), (State::Unpaid, false), (State::Settled, true)]
    );
}

#[tokio::test]
async fn one_payment_has_one_receipt_and_a_later_refusal_erases_nothing() {
    let (hooked, payment) = (Hooked::new().await, signed_by("buyer"));
    let first = hooked.spend(&payment).await.settlement();
    assert_eq!(hooked.spend(&payment).await.settlement(), first);
    hooked.claims(settled(), || "another answer");
    assert_eq!(hooked.spend(&payment).await.settlement().bound_receipt(), None);
    hooked.inner.answers(|| StatusCode::PAYMENT_REQUIRED);
    assert_eq!(hooked.spend(&payment).await.status, 402);
    hooked.seller.drain().await;
    assert_eq!(
        hooked
            .books
            .evidence()
            .await
            .into_iter()
            .map(|evidence| evidence.settlement)
            .collect::<Vec<_>>(),
        [Some(first)]
    );
}

#[tokio::test]
async fn a_refusal_means_unpaid_only_on_the_first_attempt() {
    let hooked = Hooked::new().await;
    let (refused, doubted) = (signed_by("buyer"), signed_by("buyer"));
    hooked.inner.answers(|| StatusCode::PAYMENT_REQUIRED);
    hooked.spend(&doubted).await;
    hooked.claims(
        json!({ "success": false, "errorReason": "insufficient_funds", "transaction": "" }),
        || StatusCode::PAYMENT_REQUIRED,
    );
    hooked.spend(&doubted).await;
    hooked.spend(&refused).await;
    assert_eq!(hooked.recorded().await, [(State::Unknown, false), (State::Unpaid, false)]);
}

#[tokio::test]
async fn a_charged_error_and_a_panic_are_recorded_with_no_receipt() {
    let hooked = Hooked::new().await;
    hooked.claims(settled(), || StatusCode::INTERNAL_SERVER_ERROR);
    assert_eq!(hooked.spend(&signed_by("buyer")).await.status, 500);
    hooked.inner.answers(|| -> StatusCode { panic!("the seller is broken") });
    hooked
        .spend(&signed_by("buyer"))
        .await
        .assert_refusal("502 upstream_unavailable unknown same_payment");
    assert_eq!(hooked.recorded().await, [(State::Settled, false), (State::Unknown, false)]);
    assert!(hooked.books.evidence().await.iter().all(|evidence| evidence.response.is_none()));
}

#[tokio::test]
async fn the_answer_goes_out_while_the_ledger_fails_and_is_recorded_once_it_is_back() {
    let (hooked, payment) = (Hooked::new().await, signed_by("buyer"));
    hooked.books.fail_writes(true);
    hooked.spend(&payment).await.assert_sold_for(&payment);
    assert_eq!(hooked.books.evidence().await, []);
    hooked.books.fail_writes(false);
    assert_eq!(hooked.recorded().await, [(State::Settled, true)]);
}

#[tokio::test]
async fn an_answer_that_is_too_large_or_slow_goes_out_whole_and_is_owed_its_receipt() {
    for pause in [Duration::ZERO, Duration::from_millis(100)] {
        let (hooked, payment) =
            (Hooked::configured(seller_key(), small_limits).await, signed_by("buyer"));
        let chunks = move || {
            stream::iter(GOODS.as_bytes().chunks(5)).then(move |chunk| async move {
                tokio::time::sleep(pause).await;
                std::io::Result::Ok(chunk)
            })
        };
        hooked.claims(settled(), move || Body::from_stream(chunks()));
        let mut answer = hooked.spend(&payment).await;
        assert_eq!(
            (&answer.body[..], answer.settlement().bound_receipt()),
            (GOODS.as_bytes(), None)
        );

        hooked.seller.drain().await;
        assert_eq!(operator::reissue(&hooked.books.ledger, &seller_key().into()).await.unwrap(), 1);
        let reissued = hooked.books.evidence().await.remove(0).settlement.unwrap();
        answer.headers.insert("payment-response", reissued.to_header().parse().unwrap());
        answer.assert_sold_for(&payment);
    }
}

#[tokio::test]
async fn an_event_stream_is_not_held_back_and_a_broken_body_stays_broken() {
    let hooked = Hooked::new().await;
    let first = || stream::once(async { std::io::Result::Ok(Bytes::from("data: 1\n\n")) });
    hooked.claims(settled(), move || {
        (
            [("content-type", "Text/Event-Stream; charset=utf-8")],
            Body::from_stream(first().chain(stream::pending())),
        )
    });
    let mut body = hooked
        .app
        .clone()
        .oneshot(paying("/report", &signed_by("buyer")))
        .await
        .unwrap()
        .into_body();
    assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), "data: 1\n\n");
    drop(body);

    hooked.claims(settled(), move || {
        Body::from_stream(first().chain(stream::once(async { Err(std::io::Error::other("cut")) })))
    });
    let response =
        hooked.app.clone().oneshot(paying("/report", &signed_by("buyer"))).await.unwrap();
    assert!(response.into_body().collect().await.is_err());
    assert_eq!(hooked.recorded().await, [(State::Settled, false); 2]);
    assert_eq!(hooked.books.ledger.backlog().await.unwrap().unsigned, 0);
}

#[tokio::test]
async fn a_request_body_over_the_cap_is_hashed_as_it_streams() {
    let hooked = Hooked::configured(seller_key(), small_limits).await;
    hooked.claims(settled(), || "ok");
    let mut request = paying("/report?q=1", &signed_by("buyer"));
    (*request.method_mut(), *request.body_mut()) =
        (http::Method::POST, "a body of more than eight bytes".into());
    let (claims, _) =
        Envelope::peek(ask(&hooked.app, request).await.settlement().bound_receipt().unwrap())
            .unwrap();
    let url = format!("{ORIGIN}/report?q=1").parse().unwrap();
    assert_eq!(
        claims.bound().unwrap().request_hash,
        core::Request::hash_of("POST", &url, Digest::sha256("a body of more than eight bytes"))
    );
}

#[tokio::test]
async fn the_hash_is_of_the_decoded_body_and_in_canonical_form_only_where_it_has_one() {
    let hooked = Hooked::configured(seller_key(), |seller| seller.hashing(HashEncoding::Jcs)).await;
    for (body, encoding, hashed) in [
        ("{\"b\": 1, \"a\": 2}", HashEncoding::Jcs, "{\"a\":2,\"b\":1}"),
        ("[9007199254740993]", HashEncoding::Raw, "[9007199254740993]"),
    ] {
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(body.as_bytes(), Default::default())
            .read_to_end(&mut packed)
            .unwrap();
        let sent = packed.clone();
        hooked.claims(settled(), move || ([("content-encoding", "gzip")], sent.clone()));
        let answer = hooked.spend(&signed_by("buyer")).await;
        let (claims, _) = Envelope::peek(answer.settlement().bound_receipt().unwrap()).unwrap();
        assert_eq!(
            (answer.body, claims.response_hash().unwrap()),
            (packed.into(), core::ResponseHash { encoding, digest: Digest::sha256(hashed) })
        );
    }
}

#[tokio::test]
async fn a_receipt_that_would_pass_the_header_budget_stays_in_the_ledger() {
    let hooked = Hooked::new().await;
    let answer =
        ask(&hooked.app, paying(&format!("/{}", "a".repeat(3000)), &signed_by("buyer"))).await;
    assert_eq!((answer.status, answer.settlement().bound_receipt()), (200, None));
    assert_eq!(hooked.recorded().await, [(State::Settled, true)]);
}

#[tokio::test]
async fn a_forgery_under_a_public_nonce_changes_nothing_of_a_record_in_doubt() {
    let (hooked, payment) = (Hooked::new().await, signed_by("buyer"));
    let pending = json!({ "success": false, "errorReason": "settlement_pending", "transaction": Digest::sha256("tx") });
    hooked.claims(pending.clone(), || StatusCode::PAYMENT_REQUIRED);
    hooked.spend(&payment).await;
    for status in [StatusCode::PAYMENT_REQUIRED, StatusCode::OK] {
        hooked.inner.answers(move || status);
        hooked
            .spend(&edited(&payment, |json| json["payload"]["authorization"]["value"] = "1".into()))
            .await;
    }
    hooked.seller.drain().await;
    let kept = hooked.books.evidence().await.remove(0);
    assert_eq!(
        (kept.state, kept.payment, kept.settlement.unwrap().json()),
        (State::Unknown, payment, &pending)
    );
}
