//! Random faults of the line and the seller, and restarts of the buyer, from a seed.

use std::time::Duration;

use fastrand::Rng;
use futures_util::future::join_all;
use serde_json::json;
use x402_receipt::{State, Verdict};

use crate::seller::{Raw, Twist, refusal};
use crate::*;

const PURCHASES: usize = 4;

fn fault(rng: &mut Rng) -> Twist {
    let gate = |status, error, charged| {
        Some(Raw::new(
            status,
            json!({ "error": error, "charged": charged, "retry": "same_payment" }),
        ))
    };
    let answers = [
        None,
        Some(Raw::new(502, "bad gateway")),
        Some(Raw::new(402, "{}")),
        Some(Raw::new(307, "").with("location", "/elsewhere")),
        Some(refusal("insufficient_funds")),
        Some(refusal("settlement_pending")),
        gate(409, "operation_in_flight", "unknown"),
        gate(502, "facilitator_unavailable", "no"),
    ];
    let (answer, charges_first, cuts) =
        (rng.choice(answers).unwrap(), rng.bool(), rng.u8(..8) == 0);
    Box::new(move |honest| match charges_first.then(honest) {
        Some(paid) if cuts => Some(Raw { cut: true, ..paid }),
        _ => answer.clone(),
    })
}

/// Each run has a connection of its own to the ledger, and half are killed at a random moment.
async fn keep_running(market: &Market, label: usize, mut rng: Rng) -> Bought {
    let order = market.order().body(label.to_string()).until_acknowledged();
    loop {
        let life = Duration::from_micros(if rng.bool() { 1 << rng.u32(7..18) } else { u64::MAX });
        let buyer = market.buyer().await;
        if let Ok(outcome @ Ok(_)) = tokio::time::timeout(life, buyer.fetch(&order)).await {
            let bought = bought(outcome);
            buyer.acknowledge(&bought).await.unwrap();
            return bought;
        }
    }
}

async fn trial(seed: u64) {
    let (market, mut rng) = (Market::open().await, Rng::with_seed(seed));
    market.seller.shop().twists.extend((0..2 * PURCHASES).map(|_| fault(&mut rng)));
    let purchases = (0..PURCHASES).map(|label| keep_running(&market, label, rng.fork()));
    for bought in join_all(purchases).await {
        assert_eq!(bought.report.verdict(), Verdict::Verified, "seed {seed}");
    }
    assert_eq!(market.seller.signed_and_charged(), (PURCHASES, PURCHASES), "seed {seed}");
    let records = market.export().await;
    let is_whole = |it: &Evidence| it.state == State::Settled && it.response.is_some();
    assert!(records.len() == PURCHASES && records.iter().all(is_whole), "seed {seed}");
}

/// `FAULT_SEEDS=1000` tries more. The faults follow from the seed; where a kill lands does not.
#[tokio::test]
async fn each_purchase_is_signed_once_and_charged_once() {
    const AT_ONCE: usize = 16;
    let seeds = std::env::var("FAULT_SEEDS").map_or(AT_ONCE as u64, |count| count.parse().unwrap());
    let trials = futures_util::stream::iter(0..seeds);
    futures_util::StreamExt::for_each_concurrent(trials, AT_ONCE, trial).await;
}
