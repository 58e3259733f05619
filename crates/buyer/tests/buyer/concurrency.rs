//! Fetches that overlap, in one process or in several.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use x402_receipt::{State, Verdict};
use x402_receipt_buyer::{Obstacle, Step};

use crate::*;

/// A buyer that adds a permit for each fetch that waits for another.
async fn watched(market: &Market, waiting: &Arc<Semaphore>) -> Buyer {
    let waiting = Arc::clone(waiting);
    let count = move |step: Step<'_>| waiting.add_permits(matches!(step, Step::Waiting).into());
    market.buyer().await.observed_by(count)
}

#[tokio::test]
async fn overlapping_fetches_share_one_authorization_and_its_answer() {
    for shares_connection in [true, false] {
        let (market, waiting) = (Market::open().await, Arc::new(Semaphore::new(0)));
        market.seller.shop().replays = false;
        let mut buyers = vec![watched(&market, &waiting).await];
        for _ in 1..6 {
            let another = watched(&market, &waiting).await;
            buyers.push(if shares_connection { buyers[0].clone() } else { another });
        }
        // All are told the price before any may sign.
        market.seller.hold(0..usize::MAX);
        let conduct = async {
            market.seller.has_handled(6).await;
            market.seller.hold(6..usize::MAX);
            drop(waiting.acquire_many(5).await);
            market.seller.hold(0..0);
        };
        let order = market.order();
        let (outcomes, ()) =
            tokio::join!(join_all(buyers.iter().map(|it| it.fetch(&order))), conduct);
        for Bought { answer, report, .. } in outcomes.into_iter().map(bought) {
            assert_eq!((&*answer.body, report.verdict()), (&b"sale 1"[..], Verdict::Verified));
        }
        assert_eq!((market.seller.signed_and_charged(), market.export().await.len()), ((1, 1), 1));
    }
}

/// Runs one fetch from start to end while `slow` waits for its 402.
async fn overtake(market: &Market, buyer: &Buyer, slow: Order) -> Bought {
    market.seller.hold(0..1);
    let quick = async {
        market.seller.has_handled(1).await;
        bought(buyer.fetch(&market.order()).await);
        market.seller.hold(0..0);
    };
    bought(tokio::join!(buyer.fetch(&slow), quick).0)
}

#[tokio::test]
async fn a_fetch_that_is_overtaken_does_not_pay_again() {
    for kept_body_bytes in [100, 0] {
        let market = Market::open().await;
        let buyer = market.buyer_with(|config| config.kept_body_bytes = kept_body_bytes).await;
        assert_eq!(overtake(&market, &buyer, market.order()).await.answer.body, "sale 1");
        assert_eq!((market.seller.signed_and_charged(), market.export().await.len()), ((1, 1), 1));
    }
}

#[tokio::test]
async fn an_answer_is_not_shared_with_a_fetch_that_has_other_headers() {
    let market = Market::open().await;
    let other_user = market.order().header(http::header::AUTHORIZATION, 2.into()).unwrap();
    assert_eq!(overtake(&market, &market.buyer().await, other_user).await.answer.body, "sale 2");
}

#[tokio::test]
async fn a_slow_answer_keeps_others_waiting_past_the_first_lease() {
    let market = Market::open().await;
    market.seller.hold(1..2);
    let impatient = async {
        market.seller.has_handled(2).await;
        let buyer = market.buyer_with(|config| config.timeout = Duration::from_secs(3)).await;
        let outcome = buyer.fetch(&market.order()).await;
        market.seller.hold(0..0);
        undelivered(outcome)
    };
    let (first, second) = tokio::join!(market.fetch(), impatient);
    assert_eq!((second.obstacle, second.evidence.state), (Obstacle::Busy, State::Unknown));
    assert_eq!((&*bought(first).answer.body, market.seller.payments().len()), (&b"sale 1"[..], 1));
}

#[tokio::test]
async fn purchases_at_once_fill_the_daily_limit_and_never_pass_it() {
    for connections in [1, 8] {
        let market = Market::open().await;
        let limited = || market.buyer_with(|config| config.max_per_day = Some(3000.into()));
        let buyers = join_all((0..connections).map(|_| limited())).await;
        let orders: Vec<_> = (0..8).map(|label| market.order().label(label.to_string())).collect();
        let fetches = orders.iter().zip(buyers.iter().cycle()).map(|(order, it)| it.fetch(order));
        let delivered = join_all(fetches).await.iter().filter(|it| it.is_ok()).count();
        assert!(delivered == 3 || (connections > 1 && delivered < 3), "{delivered}");
        assert_eq!(market.seller.signed_and_charged(), (delivered, delivered));
        assert_eq!(market.export().await.len(), delivered);
    }
}
