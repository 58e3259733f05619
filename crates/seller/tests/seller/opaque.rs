//! Selling on a chain whose payments the gate cannot read.

use futures_util::future::join_all;
use serde_json::json;
use x402_receipt::{Payment, Terms};
use x402_receipt_sandbox::Endpoint::{Settle, Verify};
use x402_receipt_sandbox::Fault;
use x402_receipt_seller::Price;

use crate::shop::*;

const SOLANA: &str = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp";

async fn shop() -> Shop {
    let mut shop = Shop::open().await;
    let terms = json!({ "scheme": "exact", "network": SOLANA, "amount": "1000", "asset": "Token", "payTo": "Payee" });
    let price = Price::any_of(vec![Terms::from_json(&terms).unwrap()]).unwrap();
    shop.app = shop.handler.router().layer(shop.builder().start().await.price(price).unwrap());
    shop.bank.always(Verify, Fault::reply(200, json!({ "isValid": true, "payer": "Buyer" })));
    shop
}

fn settle_in(shop: &Shop, transaction: &str) {
    let success =
        json!({ "success": true, "network": SOLANA, "payer": "Buyer", "transaction": transaction });
    shop.bank.always(Settle, Fault::reply(200, success));
}

/// Buys resource number `spelling` with a payload that differs only in what nobody reads.
async fn buy(shop: &Shop, spelling: usize) -> Answer {
    let target = format!("/report/{spelling}");
    let challenge = ask(&shop.app, get(&target)).await.challenge();
    let payload = json!({ "transaction": "AQIDBAUGBwg=", "spelling": spelling });
    let payment = Payment::answering(&challenge, &challenge.json()["accepts"][0], payload);
    ask(&shop.app, paying(&target, &payment.unwrap())).await
}

#[tokio::test]
async fn a_transaction_that_has_paid_for_a_sale_buys_no_other() {
    let shop = shop().await;
    settle_in(&shop, "First");
    assert!(buy(&shop, 1).await.settlement().bound_receipt().is_some());
    buy(&shop, 2).await.assert_refusal("402 duplicate_settlement no new_payment");
    settle_in(&shop, "Second");
    assert_eq!(buy(&shop, 3).await.status, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn spellings_of_one_transfer_that_race_get_one_answer_at_most() {
    let shop = shop().await;
    settle_in(&shop, "Only");
    let answers = join_all((0..8).map(|spelling| buy(&shop, spelling))).await;
    assert!(answers.iter().filter(|answer| answer.status == 200).count() <= 1);
    assert!(answers.iter().all(|answer| [200, 402, 502].contains(&answer.status)));
    assert_eq!(shop.trail().iter().filter(|call| **call == Settle).count(), 8);
}
