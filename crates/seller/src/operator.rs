//! What an operator does to a seller's ledger. All of it is safe while the seller runs, and none
//! of it can start a charge.

use std::collections::HashMap;

use x402_receipt::{Evidence, Issuer, Side, SignError, State, TransactionId};
use x402_receipt_chain::Node;
use x402_receipt_ledger::{Filter, Ledger, LedgerError, Record, StoredAnswer};

use crate::gate::books::{LedgerBooks, ask_node, to_row};
use crate::gate::machine::sale::{ChainShows, Sale};
use crate::gate::machine::world::{Books as _, advance};
use crate::signing;

/// Why an operator's command stopped. What it had done by then stays done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OperatorError {
    /// The ledger failed.
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    /// The signer failed.
    #[error(transparent)]
    Signing(#[from] SignError),
    /// The record is not one that can be released.
    #[error(
        "only a gate's withheld sale can be released, or one in doubt if its transaction is named"
    )]
    NotReleasable,
    /// The record is not of an answer that went out and is still kept.
    #[error("only a gate's answer that went out can be released again, while its window is open")]
    NotReplayable,
}

/// Signs the receipts that are owed, each as it should have gone out, and returns how many.
pub async fn reissue(ledger: &Ledger, issuer: &Issuer) -> Result<u64, OperatorError> {
    let (mut pages, mut signed) = (ledger.scan(Filter::Unsigned), 0);
    while let Some(page) = pages.next().await? {
        for record in page {
            let mut latest = Some(record);
            while let Some(mut record) = latest.take() {
                let (Some(receipt), Some(settlement)) =
                    (record.unsigned_receipt.take(), &mut record.evidence.settlement)
                else {
                    break;
                };
                signing::add_receipts(issuer, &receipt, settlement).await?;
                // A gate's reason is about its answer, and the hook's about this receipt.
                record
                    .evidence
                    .reason
                    .take_if(|_| record.private.is_none() && record.evidence.response.is_some());
                match ledger.put(&mut record).await {
                    Err(LedgerError::Conflict) => latest = ledger.get(record.key()).await?,
                    written => signed += written.map(|()| 1)?,
                }
            }
        }
    }
    Ok(signed)
}

/// What became of one record in [`resolve`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Resolution {
    /// The record as it is now: still `unknown` if the chain proves neither way yet.
    pub evidence: Evidence,
    /// Why the chain could not be asked, if it could not.
    pub failure: Option<String>,
}

/// Asks the chain about each of a seller's records whose state is `unknown`, and records what it
/// proves. A gate does this by itself; the hook does not. A sale that turns out to be paid is
/// owed its receipt, which the gate signs when the buyer comes back, or [`reissue`] at once.
pub async fn resolve(
    ledger: &Ledger,
    nodes: impl IntoIterator<Item = Node>,
    mut report: impl FnMut(Resolution),
) -> Result<(), OperatorError> {
    let nodes = nodes.into_iter().map(|node| (node.network().clone(), node)).collect();
    let books = LedgerBooks { ledger: ledger.clone(), issuer: None, nodes };
    let mut pages = ledger.scan(Filter::Unknown);
    while let Some(page) = pages.next().await? {
        for record in page.into_iter().filter(|record| record.evidence.recorded_by == Side::Seller)
        {
            report(match ask_node(&books.nodes, &record.evidence).await {
                Ok(shown) => {
                    Resolution { evidence: note(&books, record, &shown).await?, failure: None }
                }
                Err(failure) => Resolution { evidence: record.evidence, failure: Some(failure) },
            });
        }
    }
    Ok(())
}

async fn note(
    books: &LedgerBooks,
    record: Record,
    shown: &ChainShows,
) -> Result<Evidence, OperatorError> {
    let mut record = match to_row(record) {
        Ok(row) => {
            return Ok(step(books, row.papers, None, |sale| sale.after_chain(shown, books.now()))
                .await?
                .0);
        }
        Err(record) => *record,
    };
    let evidence = &mut record.evidence;
    (evidence.state, evidence.reason) = match shown {
        ChainShows::Paid(transaction) => {
            (State::Settled, Some(format!("the chain shows it settled in {transaction}")))
        }
        ChainShows::Void(reason) => (State::Unpaid, Some((*reason).to_owned())),
        ChainShows::Nothing => return Ok(record.evidence),
    };
    match books.ledger.put(&mut record).await {
        // The hook has just heard more about it.
        Err(LedgerError::Conflict) => {
            Ok(books.ledger.get(record.key()).await?.unwrap_or(record).evidence)
        }
        written => Ok(written.map(|()| record.evidence)?),
    }
}

/// Lets the buyer of a gate's sale have its answer, on the operator's word that the payment was
/// for this sale and no other server's. A sale that is still in doubt needs its `transaction`.
pub async fn release(
    ledger: &Ledger,
    record: Record,
    transaction: Option<&TransactionId>,
) -> Result<Evidence, OperatorError> {
    let books = LedgerBooks { ledger: ledger.clone(), issuer: None, nodes: HashMap::new() };
    match step(&books, record, None, |sale| sale.vouched_for(transaction)).await? {
        (evidence, true) => Ok(evidence),
        (_, false) => Err(OperatorError::NotReleasable),
    }
}

/// Makes an answer that a gate has released owed again, on the operator's word that it never
/// reached the buyer. It is then kept until the buyer comes back, and gets a new window.
pub async fn release_again(ledger: &Ledger, record: Record) -> Result<Evidence, OperatorError> {
    let books = LedgerBooks { ledger: ledger.clone(), issuer: None, nodes: HashMap::new() };
    // Stored again in the same write, in case the window closes and it is purged meanwhile.
    let answer = ledger.answer(record.key()).await?.ok_or(OperatorError::NotReplayable)?;
    match step(&books, record, Some(&answer), |sale| sale.reopened(books.now())).await? {
        (evidence, true) => Ok(evidence),
        (_, false) => Err(OperatorError::NotReplayable),
    }
}

/// Takes a step of a gate's sale, and returns its evidence and whether the step applied. None
/// applies to a record that no gate wrote.
async fn step(
    books: &LedgerBooks,
    record: Record,
    answer: Option<&StoredAnswer>,
    step: impl Fn(&Sale) -> Option<Sale> + Sync,
) -> Result<(Evidence, bool), OperatorError> {
    let mut row = match to_row(record) {
        Ok(row) => row,
        Err(foreign) => return Ok((foreign.evidence, false)),
    };
    let applied = advance(books, &mut row, answer, step).await;
    Ok((
        row.papers.evidence,
        applied.map_err(|_| LedgerError::Unavailable("the sale could not be written".into()))?,
    ))
}
