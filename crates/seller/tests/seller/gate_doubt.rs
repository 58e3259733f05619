//! Settlements whose outcome is not known, ledgers that fail, and buyers who leave.

use axum::body::Body;
use serde_json::json;
use x402_receipt::{State, Verdict, testing};
use x402_receipt_ledger::Filter;
use x402_receipt_sandbox::Endpoint::{Rpc, Settle, Verify};
use x402_receipt_sandbox::{Fault, Hold};
use x402_receipt_seller::{Price, operator};

use crate::shop::*;

const UNKNOWN: &str = "502 settlement_unknown unknown same_payment";

impl Shop {
    async fn first_record_becomes(&self, state: State) {
        eventually(state.as_str(), async || self.books.evidence().await[0].state == state).await;
    }
}

#[tokio::test]
async fn every_unclear_settlement_is_unknown_and_the_same_payment_finishes_it() {
    let with_transaction =
        json!({ "success": false, "errorReason": "insufficient_funds", "transaction": "0x01" });
    let success = |member: &str, value: &str| json!({ "success": true, "transaction": "0x01", member: value });
    for fault in [
        Fault::Drop,
        Fault::Status(500),
        Fault::refuse("unexpected_settle_error"),
        Fault::refuse(""),
        Fault::NoTransaction,
        Fault::reply(200, with_transaction),
        Fault::reply(500, success("network", "base")),
        Fault::reply(200, success("network", "polygon")),
        Fault::reply(200, success("amount", "1")),
    ] {
        let shop = Shop::open().await;
        let payment = shop.payment().await;
        shop.bank.script(Settle, [fault]);
        shop.spend(&payment).await.assert_refusal(UNKNOWN);
        assert_eq!(shop.books.evidence().await[0].state, State::Unknown);
        shop.spend(&payment).await.assert_sold_for(&payment);
        assert_eq!((shop.trail(), shop.charges_and_runs()), (vec![Verify, Settle, Settle], (1, 1)));
    }
}

#[tokio::test]
async fn no_later_refusal_or_price_makes_a_bill_of_a_payment_in_doubt() {
    let shop = Shop::open().await;
    let payment = shop.payment().await;
    shop.bank.script(Settle, [Fault::Drop.after_landing(), Fault::refuse("insufficient_funds")]);
    let dearer = shop.another_gate("$5", |gate| gate).await;
    for app in [&shop.app, &shop.app, &dearer] {
        ask(app, paying("/report", &payment)).await.assert_refusal(UNKNOWN);
    }
    shop.bank.restore(Rpc);
    shop.first_record_becomes(State::Settled).await;
    assert_eq!(shop.books.evidence().await[0].response, None);
    ask(&dearer, paying("/report", &payment)).await.assert_sold_for(&payment);
    assert_eq!(
        (shop.trail(), shop.charges_and_runs()),
        (vec![Verify, Settle, Settle, Settle], (1, 1))
    );
}

#[tokio::test]
async fn a_stock_client_that_signs_again_gets_the_first_sale_and_is_never_charged_for_the_second() {
    let shop = Shop::open().await;
    let (first, second) = (shop.payment().await, shop.payment().await);
    shop.bank.script(Settle, [Fault::Drop]);
    shop.spend(&first).await.assert_refusal(UNKNOWN);
    for _ in 0..2 {
        let answer = shop.spend(&second).await;
        answer.assert_sold_for(&first);
        assert_eq!(answer.verdict(&second), Verdict::Unproven);
    }
    assert_eq!(
        (shop.trail(), shop.charges_and_runs()),
        (vec![Verify, Settle, Verify, Settle], (1, 1))
    );
    assert_eq!(
        shop.books.evidence().await.iter().map(|evidence| evidence.state).collect::<Vec<_>>(),
        [State::Settled, State::Unpaid]
    );
}

#[tokio::test]
async fn a_v1_payment_is_told_to_retry_with_a_new_one_which_is_not_charged() {
    let shop = Shop::open().await;
    let first = shop.v1_payment().await;
    shop.bank.script(Settle, [Fault::Drop]);
    shop.spend(&first).await.assert_refusal(UNKNOWN);
    shop.spend(&first).await.assert_refusal("409 payment_already_used yes new_payment");
    shop.spend(&shop.v1_payment().await).await.assert_sold_for(&first);
    assert_eq!(shop.charges_and_runs(), (1, 1));
}

#[tokio::test]
async fn a_cancelled_or_expired_payment_is_void_and_its_answer_is_never_given() {
    for is_cancelled in [true, false] {
        let shop = Shop::open().await;
        let payment = shop.payment().await;
        shop.bank.script(Settle, [Fault::Drop]);
        shop.spend(&payment).await.assert_refusal(UNKNOWN);
        if is_cancelled {
            shop.bank
                .cancel(testing::address("buyer"), payment.authorization().nonce().unwrap())
                .unwrap();
        } else {
            shop.bank.advance(7200);
        }
        shop.spend(&payment).await.assert_refusal(UNKNOWN);
        shop.bank.restore(Rpc);
        shop.first_record_becomes(State::Unpaid).await;
        assert_eq!(shop.spend(&payment).await.status, 402);
        assert_eq!(
            (shop.trail(), shop.charges_and_runs()),
            (vec![Verify, Settle, Settle, Verify], (0, 1))
        );
    }
}

#[tokio::test]
async fn a_payment_that_another_server_may_have_sold_against_waits_for_the_operator() {
    let shop = Shop::open().await;
    let payment = shop.payment().await;
    shop.bank
        .script(Settle, [Fault::refuse("invalid_exact_evm_nonce_already_used").after_landing()]);
    shop.spend(&payment).await.assert_refusal(UNKNOWN);
    shop.bank.restore(Rpc);
    operator::resolve(&shop.books.ledger, [shop.node()], |resolution| {
        assert_eq!(resolution.failure, None)
    })
    .await
    .unwrap();
    assert_eq!(shop.books.evidence().await[0].state, State::Settled);
    shop.spend(&payment).await.assert_refusal("409 payment_already_used yes never");

    let record =
        || async { shop.books.ledger.scan(Filter::All).next().await.unwrap().unwrap().remove(0) };
    operator::release(&shop.books.ledger, record().await, None).await.unwrap();
    shop.spend(&payment).await.assert_sold_for(&payment);
    assert!(operator::release(&shop.books.ledger, record().await, None).await.is_err());
    assert_eq!(shop.trail(), [Verify, Settle]);
}

#[tokio::test]
async fn a_ledger_that_fails_before_the_settlement_charges_nothing() {
    let shop = Shop::open().await;
    let payment = shop.payment().await;
    shop.books.fail_writes(true);
    shop.spend(&payment).await.assert_refusal("503 ledger_unavailable no same_payment");
    assert_eq!((shop.trail(), shop.handler.runs()), (vec![Verify], 0));
    shop.books.fail_writes(false);
    shop.spend(&payment).await.assert_sold_for(&payment);
}

#[tokio::test]
async fn a_ledger_that_fails_after_the_settlement_still_delivers_and_then_catches_up() {
    let (shop, hold) = (Shop::open().await, Hold::new());
    let payment = shop.payment().await;
    shop.bank.script(Settle, [Fault::Honest.held_by(&hold)]);
    let (answer, ()) = tokio::join!(shop.spend(&payment), async {
        hold.reached().await;
        shop.books.fail_writes(true);
        hold.release();
    });
    answer.assert_sold_for(&payment);
    shop.books.fail_writes(false);
    shop.seller.drain().await;
    assert_eq!(shop.books.evidence().await[0].settlement, Some(answer.settlement()));
}

#[tokio::test]
async fn no_settlement_begins_for_a_buyer_who_has_left() {
    let shop = Shop::open().await;
    let (payment, (finish, finished)) = (shop.payment().await, tokio::sync::watch::channel(false));
    shop.handler.answers(move || {
        let mut finished = finished.clone();
        Body::from_stream(futures_util::stream::once(async move {
            finished.wait_for(|is| *is).await.map(|_| GOODS)
        }))
    });
    tokio::select! {
        _ = shop.spend(&payment) => panic!("the handler has not finished"),
        () = eventually("the handler", async || shop.handler.runs() == 1) => {}
    }
    finish.send(true).unwrap();
    shop.seller.drain().await;
    assert_eq!((shop.trail(), shop.books.evidence().await[0].state), (vec![Verify], State::Unpaid));
}

#[tokio::test]
async fn a_buyer_who_leaves_during_verify_leaves_nothing_behind() {
    let (shop, hold) = (Shop::open().await, Hold::new());
    let payment = shop.payment().await;
    shop.bank.script(Verify, [Fault::Honest.held_by(&hold)]);
    tokio::select! { _ = shop.spend(&payment) => panic!("it is held"), () = hold.reached() => {} }
    shop.seller.drain().await;
    assert_eq!((shop.handler.runs(), shop.books.evidence().await), (0, vec![]));
}

#[tokio::test]
async fn a_pending_transaction_is_kept_until_the_chain_shows_it() {
    let shop = Shop::open().await;
    let payment = shop.payment().await;
    shop.bank.script(Settle, [Fault::Pending { lands_after_seconds: None }]);
    shop.spend(&payment).await.assert_refusal(UNKNOWN);
    let named = shop.books.evidence().await.remove(0).settlement.unwrap().transaction().unwrap();
    shop.bank.land_pending();
    shop.bank.restore(Rpc);
    shop.first_record_becomes(State::Settled).await;
    assert_eq!(shop.spend(&payment).await.settlement().transaction(), Some(named));
}

#[tokio::test]
async fn a_v1_payment_in_another_token_is_not_billed_again_after_a_price_change() {
    let shop = Shop::open().await;
    let mut deal = testing::Deal { at: now(), ..testing::Deal::new("v1") };
    deal.terms.asset = testing::address("another token").into();
    let payment = edited(
        &deal.payment(),
        |json| *json = json!({ "x402Version": 1, "scheme": "exact", "network": "base", "payload": json["payload"] }),
    );
    shop.bank.always(Verify, Fault::reply(200, json!({ "isValid": true })));
    shop.bank.always(Settle, Fault::Drop);
    for amount in [1000, 5000] {
        deal.terms.amount = amount.into();
        let price = Price::any_of(vec![deal.terms.clone()]).unwrap();
        let app = shop.handler.router().layer(shop.builder().start().await.price(price).unwrap());
        ask(&app, paying("/report", &payment)).await.assert_refusal(UNKNOWN);
    }
}

#[tokio::test]
async fn a_settlement_outlives_its_buyer_whose_next_payment_gets_the_answer_on_any_replica() {
    for is_same_process in [true, false] {
        let (shop, hold) = (Shop::open().await, Hold::new());
        let (first, second) = (shop.payment().await, shop.payment().await);
        shop.bank.script(Settle, [Fault::Honest.held_by(&hold)]);
        tokio::select! { _ = shop.spend(&first) => panic!("it is held"), () = hold.reached() => {} }
        let app = if is_same_process {
            shop.app.clone()
        } else {
            shop.another_gate("$0.001", |gate| gate).await
        };
        let (answer, ()) = tokio::join!(ask(&app, paying("/report", &second)), async {
            eventually("the second verify", async || shop.trail().len() == 3).await;
            hold.release();
        });
        answer.assert_sold_for(&first);
        assert_eq!(shop.charges_and_runs(), (1, 1));
    }
}
