//! Everything that the gate's flow needs from outside.

use std::time::Duration;

use x402_receipt::{Account, Digest, OperationId};
use x402_receipt_ledger::{Millis, RecordKey, Watcher};

use super::decide::{Arrival, Proof};
use super::sale::{AnswerFacts, ChainShows, Holder, Sale, Settled};
use crate::refusal::{Charged, Refusal};

/// A sale as it was read, with the rest of its record.
#[derive(Debug, Clone)]
pub(crate) struct Row<Papers> {
    pub sale: Sale,
    pub papers: Papers,
}

/// The ledger could not be read or written. A write may have been made all the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Down;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    Yes,
    /// Somebody else changed a row first, or has the key.
    Conflict,
}

/// Which sales to read.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub payment: RecordKey,
    pub key: Option<Digest>,
    /// The outstanding sales of this payer for this request.
    pub outstanding: Option<(&'a Account, Digest)>,
    /// Of those, the first attempts under way in this process may be left out.
    pub attended_in: Option<Watcher>,
}

/// What the ledger has for a [`Wanted`].
#[derive(Debug)]
pub(crate) struct Found<Papers> {
    pub rows: Vec<Row<Papers>>,
    /// The payment's record, if the hook wrote it or it came from an export, and what it says of the money.
    pub foreign: Option<(Papers, Charged)>,
}

/// The ledger, the clock, the signer and the chain.
pub(crate) trait Books: Sync {
    /// The payment, its terms and its receipts.
    type Papers: Clone + Send + Sync;
    type Answer: Send + Sync;

    fn now(&self) -> Millis;
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + Send;
    fn find(
        &self,
        wanted: Wanted<'_>,
    ) -> impl Future<Output = Result<Found<Self::Papers>, Down>> + Send;
    fn answer(
        &self,
        payment: RecordKey,
    ) -> impl Future<Output = Result<Option<Self::Answer>, Down>> + Send;

    /// Writes all of the rows or none, each unless it changed since it was read. `answer` is
    /// stored with the last, and an unpaid sale's answer is deleted.
    fn commit(
        &self,
        rows: &mut [&mut Row<Self::Papers>],
        answer: Option<&Self::Answer>,
    ) -> impl Future<Output = Result<Written, Down>> + Send;

    /// Gives a settled sale its receipt if it has none. If signing fails, that is noted as owed.
    fn attest(&self, row: &mut Row<Self::Papers>) -> impl Future<Output = ()> + Send;

    fn ask_chain(&self, papers: &Self::Papers) -> impl Future<Output = ChainShows> + Send;
}

/// One request: its payment, its buyer, its handler and the facilitator.
pub(crate) trait Visit<B: Books>: Sync {
    /// What the buyer gets when the handler gives nothing to sell.
    type Failure: Send;

    fn arrival(&self) -> &Arrival;
    fn holder(&self) -> Holder;
    /// A name for the call, in case it is a new one.
    fn fresh_operation(&self) -> OperationId;
    /// The payment's papers, to be written in the place of `earlier`.
    fn papers(&self, earlier: Option<&B::Papers>) -> B::Papers;

    fn buyer_is_waiting(&self) -> bool;
    /// This process, unless it has this same request under way for a buyer who is no longer waiting.
    fn attended_in(&self) -> Option<Watcher>;

    /// The payer, if the signature alone shows it.
    fn signer(&self) -> Option<Account>;
    fn verify(&self) -> impl Future<Output = Proof> + Send;
    /// Runs the handler. It is called once at most.
    fn run(
        &self,
        sale: &Sale,
    ) -> impl Future<Output = Result<(B::Answer, AnswerFacts), Self::Failure>> + Send;
    fn settle(&self, row: &Row<B::Papers>) -> impl Future<Output = Settled> + Send;
}

/// How a request ends.
pub(crate) enum Reply<B: Books, Failure> {
    Refuse(Refusal),
    Fail(Failure),
    Deliver { row: Box<Row<B::Papers>>, answer: B::Answer, is_replay: bool },
}

/// Conflicts in a row after which a step is given up. Each means that somebody else got on.
pub(super) const MOST_RACES: usize = 32;

pub(super) async fn get<B: Books>(
    books: &B,
    payment: RecordKey,
) -> Result<Option<Row<B::Papers>>, Down> {
    Ok(books
        .find(Wanted { payment, key: None, outstanding: None, attended_in: None })
        .await?
        .rows
        .pop())
}

/// Takes `step` from the sale's latest state, and returns whether it applied. After an error,
/// `row` is what should have been written.
pub(crate) async fn advance<B: Books>(
    books: &B,
    row: &mut Row<B::Papers>,
    answer: Option<&B::Answer>,
    step: impl Fn(&Sale) -> Option<Sale> + Sync,
) -> Result<bool, Down> {
    for _ in 0..MOST_RACES {
        let Some(next) = step(&row.sale) else { return Ok(false) };
        row.sale = next;
        books.attest(row).await;
        if books.commit(&mut [row], answer).await? == Written::Yes {
            return Ok(true);
        }
        *row = get(books, row.sale.payment).await?.ok_or(Down)?;
    }
    Err(Down)
}
