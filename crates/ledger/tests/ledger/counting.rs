//! Allowances and spending.

use x402_receipt::{Amount, U256};

use super::*;

on_both!(
    replicas_together_grant_exactly_the_allowance,
    an_allowance_is_of_one_client_and_period_and_can_be_given_back,
    spending_counts_what_may_have_moved,
);

const FAR: Millis = Millis(i64::MAX);

async fn replicas_together_grant_exactly_the_allowance(place: &Place) {
    let replicas = [place.open().await, place.open().await, place.open().await];
    let asked =
        replicas.iter().cycle().take(90).map(|it| it.take_allowance(Digest::sha256("a"), FAR, 20));
    let granted = join_all(asked).await.into_iter().filter_map(Result::unwrap);
    let mut remaining: Vec<_> = granted.map(|allowed| allowed.remaining).collect();
    remaining.sort_unstable();
    assert_eq!(remaining, Vec::from_iter(0..20));
}

async fn an_allowance_is_of_one_client_and_period_and_can_be_given_back(place: &Place) {
    let ledger = place.open().await;
    let take = async |client, ends_at, limit| {
        ledger.take_allowance(Digest::sha256(client), ends_at, limit).await.unwrap()
    };
    assert!(take("a", FAR, 0).await.is_none());
    let only = take("a", FAR, 1).await.unwrap();
    assert!(take("a", FAR, 1).await.is_none());
    assert!(take("b", FAR, 1).await.is_some() && take("a", Millis(1), 1).await.is_some());
    ledger.return_allowance(only).await.unwrap();
    assert!(take("a", FAR, 1).await.is_some());

    ledger.purge().await.unwrap();
    assert!(take("a", Millis(1), 1).await.is_some() && take("a", FAR, 1).await.is_none());
}

async fn spending_counts_what_may_have_moved(place: &Place) {
    let (ledger, payer) = (place.open().await, Deal::new("").payer());
    let buy = async |units: u64, change: fn(&mut Record)| {
        let mut deal = Deal::new(&units.to_string());
        deal.terms.amount = units.into();
        put(&ledger, with(Record::new(deal.unreceipted()), change)).await;
    };
    assert_eq!(ledger.spent_since(payer, testing::THEN).await, Ok(Amount::ZERO));
    buy(1, |_| {}).await;
    buy(20, |it| it.evidence.state = State::Unknown).await;
    buy(300, |it| (it.evidence.state, it.hold) = (State::Unpaid, name("open"))).await;
    buy(4000, |it| it.evidence.state = State::Unpaid).await;
    buy(50_000, |it| it.evidence.recorded_at = testing::THEN.minus(1)).await;
    put(&ledger, sale("sold")).await;
    assert_eq!(ledger.spent_since(payer, testing::THEN).await, Ok(321.into()));
    assert_eq!(
        ledger.spent_since(testing::address("other"), testing::THEN).await,
        Ok(Amount::ZERO)
    );

    for less in 0..3 {
        buy(i64::MAX.unsigned_abs() - less, |_| {}).await;
    }
    let past_64_bits = U256::from(3 * u128::from(i64::MAX.unsigned_abs()) - 3 + 321);
    assert_eq!(ledger.spent_since(payer, testing::THEN).await, Ok(Amount(past_64_bits)));
}
