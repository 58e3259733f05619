//! A ledger that can be read but not written.

use x402_receipt::{State, Verdict};
use x402_receipt_buyer::Obstacle;
use x402_receipt_ledger::LedgerError;

use crate::seller::Raw;
use crate::*;

/// Makes every later `INSERT` or `UPDATE` fail, as a full disk would.
pub async fn refuse(market: &Market, statement: &str) {
    market.ledger().await;
    let trigger = format!(
        "CREATE TRIGGER full BEFORE {statement} ON records BEGIN SELECT RAISE(ABORT, 'full'); END"
    );
    let file = rusqlite::Connection::open(market.folder.path().join("bought.db")).unwrap();
    file.execute_batch(&trigger).unwrap();
}

#[tokio::test]
async fn a_payment_that_cannot_be_recorded_is_not_sent() {
    let market = Market::open().await;
    refuse(&market, "INSERT").await;
    let refused = declined(market.fetch().await);
    assert!(matches!(refused, Declined::Ledger(LedgerError::Unavailable(_))), "{refused}");
    assert_eq!(market.seller.payments().len(), 0);
}

#[tokio::test]
async fn nor_is_it_sent_again() {
    let market = Market::open().await;
    refuse(&market, "UPDATE").await;
    market.seller.instead(Raw::new(502, ""));
    for _ in ["the first run", "the next"] {
        let Undelivered { obstacle, evidence, .. } = undelivered(market.fetch().await);
        assert!(matches!((obstacle, evidence.state), (Obstacle::Ledger(_), State::Unknown)));
    }
    assert_eq!(market.seller.payments().len(), 1);
}

#[tokio::test]
async fn an_answer_that_cannot_be_recorded_is_still_handed_over() {
    let market = Market::open().await;
    refuse(&market, "UPDATE").await;
    let bought = bought(market.fetch().await);
    assert_eq!((bought.report.verdict(), bought.unrecorded.is_some()), (Verdict::Verified, true));
    assert_eq!(market.export().await[0].state, State::Unknown);
}
