//! The controls on replay: who may have a stored answer, and who may not.

use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;
use x402_receipt::testing::{self, Deal};
use x402_receipt::{Digest, Evidence, Side, State};
use x402_receipt_ledger::Record;
use x402_receipt_sandbox::Endpoint::{Settle, Verify};
use x402_receipt_sandbox::{Fault, Hold};
use x402_receipt_seller::Recovery;

use crate::shop::*;

const UNKNOWN: &str = "502 settlement_unknown unknown same_payment";

#[tokio::test]
async fn identical_output_does_not_cross_promote() {
    let shop = Shop::open().await;
    let (staged, settled) = (shop.keyed_payment("stranger").await, shop.payment().await);
    shop.bank.script(Settle, [Fault::Drop, Fault::Honest, Fault::Drop]);
    shop.spend(&staged).await.assert_refusal(UNKNOWN);
    shop.spend(&settled).await.assert_sold_for(&settled);
    shop.spend(&staged).await.assert_refusal(UNKNOWN);
}

#[tokio::test]
async fn no_settlement_reference_no_replay() {
    let shop = Shop::open().await;
    let payment = shop.keyed_payment("buyer").await;
    shop.bank.always(Settle, Fault::NoTransaction);
    for retry in [&payment, &payment, &shop.keyed_payment("buyer").await] {
        shop.spend(retry).await.assert_refusal(UNKNOWN);
    }
    assert_eq!((shop.trail(), shop.handler.runs()), (vec![Verify, Settle, Settle, Settle], 1));
}

#[tokio::test]
async fn no_operation_no_replay() {
    let shop = Shop::open().await;
    let payment = shop.keyed_payment("buyer").await;
    // The ledger knows the payment as settled, from the hook or an import, but has no sale for it.
    let mut evidence = Evidence::new(Side::Seller, now(), payment.clone());
    (evidence.state, evidence.purchase_id) = (State::Settled, Some(Digest::sha256(KEY)));
    shop.books.ledger.put(&mut Record::new(evidence)).await.unwrap();
    shop.spend(&payment).await.assert_refusal("409 payment_already_used yes never");
    assert_eq!((shop.trail(), shop.handler.runs()), (vec![], 0));
}

#[tokio::test]
async fn changed_request_conflicts() {
    let shop = Shop::open().await;
    let first = shop.keyed_payment("buyer").await;
    shop.spend(&first).await.assert_sold_for(&first);
    for payment in [first, shop.keyed_payment("buyer").await] {
        for request in [
            paying("/report?other", &payment),
            paying("/report", &payment).map(|_| "a body".into()),
        ] {
            let answer = ask(&shop.app, request).await;
            answer.assert_refusal("409 recovery_conflict no never");
            assert_eq!(answer.json()["conflict"], "request_mismatch");
        }
    }
    assert_eq!(shop.trail(), [Verify, Settle]);
}

#[tokio::test]
async fn changed_payer_conflicts() {
    let shop = Shop::open().await;
    shop.spend(&shop.keyed_payment("buyer").await).await;
    let answer = shop.spend(&shop.keyed_payment("stranger").await).await;
    answer.assert_refusal("409 recovery_conflict no never");
    assert_eq!(
        (&answer.json()["conflict"], shop.trail()),
        (&"scope_mismatch".into(), vec![Verify, Settle])
    );
}

#[tokio::test]
async fn another_payers_settlement_does_not_promote() {
    let shop = Shop::open().await;
    let payment = shop.payment().await;
    shop.bank.always(Settle, Fault::OtherPayer(testing::address("stranger")));
    for _ in 0..2 {
        shop.spend(&payment).await.assert_refusal(UNKNOWN);
    }
    assert_eq!(shop.books.evidence().await[0].state, State::Unknown);
}

#[tokio::test]
async fn equal_content_unlocks_nothing() {
    let shop = Shop::open().await;
    let payment = shop.keyed_payment("buyer").await;
    shop.spend(&payment).await.assert_sold_for(&payment);
    // Not the same request with the key alone, nor the public signature, nor that with another token.
    ask(&shop.app, with_header(get("/report"), "idempotency-key", KEY))
        .await
        .assert_refusal("402 payment_required no new_payment");
    let other_token = shop.payment().await.json()["extensions"].clone();
    for public in [
        payment.clone().without_secrets(),
        edited(&payment, |json| json["extensions"] = other_token),
    ] {
        shop.spend(&public).await.assert_refusal("409 payment_already_used yes never");
    }
    let strangers = shop.payment_by("stranger").await;
    shop.spend(&strangers).await.assert_sold_for(&strangers);
    assert_eq!(shop.charges_and_runs(), (2, 2));
}

#[tokio::test]
async fn an_unproven_payer_does_not_replay() {
    let shop = Shop::open().await;
    let spent = shop.payment().await;
    shop.spend(&spent).await;
    shop.spend(&shop.keyed_payment("buyer").await).await;
    let forged = edited(&shop.keyed_payment("stranger").await, |json| {
        json["payload"]["authorization"]["from"] = testing::address("buyer").to_string().into()
    });
    let expired = Deal { at: now().minus(400), ..Deal::new("expired") }.payment();
    let cheaper = Deal {
        at: now(),
        terms: x402_receipt::Terms::exact(testing::usdc(), 1.into(), testing::address("payee")),
        ..Deal::new("cheap")
    }
    .payment();
    for (payment, status) in
        [(forged, 402), (expired, 402), (cheaper, 402), (spent.without_secrets(), 409)]
    {
        let answer =
            ask(&shop.app, with_header(paying("/report", &payment), "idempotency-key", KEY)).await;
        assert!(answer.status == status && !answer.body.ends_with(GOODS.as_bytes()), "{answer:?}");
    }
    assert_eq!(shop.charges_and_runs(), (2, 2));
}

#[tokio::test]
async fn concurrent_copies_run_once() {
    let (shop, hold) = (Shop::open().await, Hold::new());
    let (payment, resigned) =
        (shop.keyed_payment("buyer").await, shop.keyed_payment("buyer").await);
    let apps = [shop.app.clone(), shop.another_gate("$0.001", |gate| gate).await];
    shop.bank.script(Settle, [Fault::Honest.held_by(&hold)]);
    let copies = join_all((0..20).map(|copy| ask(&apps[copy % 2], paying("/report", &payment))));
    let (answers, ()) = tokio::join!(copies, async {
        hold.reached().await;
        for retry in [&payment, &resigned] {
            shop.spend(retry).await.assert_refusal("409 operation_in_flight unknown same_payment");
        }
        hold.release();
    });
    assert!(
        answers.iter().any(|answer| answer.status == 200)
            && answers.iter().all(|answer| [200, 409].contains(&answer.status))
    );
    assert_eq!(shop.charges_and_runs(), (1, 1));
}

#[tokio::test]
async fn a_replay_is_the_first_answer_and_receipt_until_the_replays_are_spent() {
    let shop = Shop::with(seller_key(), |gate| {
        gate.recovery(Recovery { max_replays: 2, ..Recovery::default() })
    })
    .await;
    shop.handler.answers(|| {
        (
            StatusCode::CREATED,
            axum::response::AppendHeaders([("link", "<a>"), ("link", "<b>")]),
            vec![0, 255, 1],
        )
    });
    let payment = shop.keyed_payment("buyer").await;
    let mut first = shop.spend(&payment).await;
    let receipt = first.settlement().bound_receipt().cloned();
    first.headers.remove("payment-response");

    // The second retry is a new signature from a wallet that the first payment emptied.
    shop.bank.set_balance(testing::address("buyer"), 0.into());
    for retry in [&payment, &shop.keyed_payment("buyer").await] {
        let mut again = shop.spend(retry).await;
        assert_eq!(
            (again.settlement().is_replay(), again.settlement().bound_receipt()),
            (true, receipt.as_ref())
        );
        again.headers.remove("payment-response");
        assert_eq!((again.status, &again.headers, &again.body), (201, &first.headers, &first.body));
    }
    shop.spend(&payment).await.assert_refusal("409 payment_already_used yes never");
    assert_eq!(shop.trail(), [Verify, Settle]);
}

#[tokio::test]
async fn after_the_window_the_answer_is_purged_and_a_new_payment_is_a_marked_new_sale() {
    let shop = Shop::with(seller_key(), |gate| {
        gate.recovery(Recovery { ttl: Duration::ZERO, max_replays: 3 })
    })
    .await;
    let (first, owed) = (shop.keyed_payment("buyer").await, shop.payment_by("stranger").await);
    shop.bank.script(Settle, [Fault::Honest, Fault::Drop]);
    shop.spend(&first).await.assert_sold_for(&first);
    shop.spend(&owed).await.assert_refusal(UNKNOWN);
    let key = Record::new(shop.books.evidence().await.remove(0)).key();
    eventually("the purge", async || shop.books.ledger.answer(key).await.unwrap().is_none()).await;
    shop.spend(&first).await.assert_refusal("409 payment_already_used yes new_payment");
    shop.spend(&owed).await.assert_sold_for(&owed);

    // A try that fails in between does not lose the mark.
    shop.bank.script(Settle, [Fault::refuse("insufficient_funds")]);
    assert_eq!(shop.spend(&shop.keyed_payment("buyer").await).await.status, 402);
    let second = shop.keyed_payment("buyer").await;
    let answer = shop.spend(&second).await;
    answer.assert_sold_for(&second);
    assert!(answer.settlement().is_remeasured());
    assert_eq!(
        answer.settlement().extension("recovery", "previousResponseHash").unwrap(),
        &Digest::sha256(GOODS).to_string()
    );
}

#[tokio::test]
async fn a_bad_key_does_not_call_a_settled_payment_uncharged() {
    let shop = Shop::open().await;
    let mut payment = shop.payment().await;
    shop.spend(&payment).await.assert_sold_for(&payment);
    payment.set_identifier("éééééééé");
    shop.spend(&payment).await.assert_refusal("400 bad_key unknown same_payment");
}
