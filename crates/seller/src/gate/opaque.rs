//! One answer for one transfer, where a payment has no nonce.
//!
//! An opaque payment is known by the hash of its payload, and a buyer can write one transfer in
//! many ways. A facilitator may report each as a success, so the transaction has to tell them apart.

use x402_receipt::{Side, State, TransactionId};
use x402_receipt_ledger::{Name, Record};

use super::books::{LedgerBooks, down};
use super::machine::sale::{Phase, Sale, Settled};
use super::machine::world::{Down, Row, advance};

/// What a successful `/settle` that names `transaction` means for the sale in `row`.
pub(super) async fn outcome(
    books: &LedgerBooks,
    row: &Row<Record>,
    transaction: TransactionId,
) -> Settled {
    // Money has moved, so a ledger that fails does not hold the answer back.
    let rivals = rivals(books, row, &transaction).await.unwrap_or_default();
    if rivals.contains(&State::Settled) {
        Settled::Refused("duplicate_settlement".into())
    } else if rivals.is_empty() {
        Settled::Yes(transaction)
    } else {
        Settled::Pending(transaction)
    }
}

/// The states of the other sales that name the transaction. Each sale writes it down before it
/// looks, so of two that race, at least one sees the other.
async fn rivals(
    books: &LedgerBooks,
    row: &Row<Record>,
    transaction: &TransactionId,
) -> Result<Vec<State>, Down> {
    let named = |sale: &Sale| {
        matches!(sale.phase, Phase::Settling(_))
            .then(|| Sale { pending: Some(transaction.clone()), ..sale.clone() })
    };
    advance(books, &mut row.clone(), None, named).await?;
    let records = books.ledger.find(&Name::Transaction(transaction.clone())).await.map_err(down)?;
    let is_rival = |other: &&Record| {
        other.key() != row.sale.payment && other.evidence.recorded_by == Side::Seller
    };
    Ok(records.iter().filter(is_rival).map(|other| other.evidence.state).collect())
}
