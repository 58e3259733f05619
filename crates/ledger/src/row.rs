//! A record as a row of the `records` table.

use x402_receipt::{BoundReceipt, Evidence, Settlement, Side, State, Timestamp, json, limits};

use crate::backend::{Cell, Cells};
use crate::record::tag;
use crate::{LedgerError, Millis, Record, RecordKey, Watcher};

/// `SELECT` of the columns that [`from_cells`] reads, followed by the rest of a query.
macro_rules! select {
    ($($rest:expr),+) => {
        concat!(
            "SELECT id, key, revision, hold, intent, watcher, due, purge_at, unsigned_receipt, private, evidence FROM records ",
            $($rest),+
        )
    };
}
pub(crate) use select;

pub(crate) const INSERT: &str =
    "INSERT INTO records (key, revision, recorded_at, state, operation_tag, transaction_tag,
        hold, intent, watcher, due, purge_at, spender, spent, unsigned_receipt, private, evidence)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)";

pub(crate) const UPDATE: &str = "UPDATE records SET revision = $2, recorded_at = $3, state = $4, operation_tag = $5,
        transaction_tag = $6, hold = $7, intent = $8, watcher = $9, due = $10, purge_at = $11, spender = $12, spent = $13,
        unsigned_receipt = $14, private = $15, evidence = $16
    WHERE key = $1 AND revision + 1 = $2 RETURNING id";

/// The parameters of [`INSERT`] and [`UPDATE`] for the record's next revision.
pub(crate) fn to_cells(record: &Record) -> Result<Vec<Cell>, LedgerError> {
    let evidence = &record.evidence;
    let line = evidence.clone().without_secrets().to_line();
    if line.len() > limits::RECORD_BYTES {
        return Err(LedgerError::TooLarge);
    }
    // An open authorization counts as spent: the seller can still settle it.
    let spending = (evidence.recorded_by == Side::Buyer
        && (evidence.state != State::Unpaid || record.hold.is_some()))
    .then(|| evidence.authorized())
    .and_then(|authorized| authorized.payer.zip(authorized.amount));
    Ok(vec![
        record.key.into(),
        (record.revision + 1).into(),
        seconds(evidence.recorded_at),
        evidence.state.as_str().into(),
        record.operation_id().map(|operation| tag(operation.as_str().as_bytes())).into(),
        evidence
            .settlement
            .as_ref()
            .and_then(Settlement::transaction)
            .map(|id| tag(id.to_string().as_bytes()))
            .into(),
        record.hold.into(),
        record.intent.into(),
        record.watcher.map(|watcher| watcher.0).into(),
        record.due.into(),
        record.purge_at.into(),
        spending.as_ref().map(|(payer, _)| payer.as_slice()).into(),
        spending.map(|(_, amount)| amount.0.saturating_to::<i64>()).into(),
        record.unsigned_receipt.as_ref().map(|receipt| receipt.to_payload().to_string()).into(),
        record.private.clone().into(),
        line.into(),
    ])
}

/// A row of [`select!`], and its place in the ledger.
pub(crate) fn from_cells(mut cells: Cells) -> Result<(i64, Record), LedgerError> {
    let id = cells.integer().unwrap_or_default();
    let damaged =
        |cause: &dyn std::fmt::Display| LedgerError::damaged(format!("record {id}: {cause}"));
    let (key, revision) =
        cells.digest().zip(cells.integer()).ok_or_else(|| damaged(&"its key is unreadable"))?;
    let (hold, intent, watcher) = (cells.digest(), cells.digest(), cells.integer().map(Watcher));
    let (due, purge_at) = (cells.integer().map(Millis), cells.integer().map(Millis));
    let unsigned_receipt =
        cells.text().map(|text| BoundReceipt::from_payload(&json::parse(text.as_bytes())?));
    let unsigned_receipt = unsigned_receipt.transpose().map_err(|error| damaged(&error))?;
    let private = cells.text();
    let evidence = Evidence::from_slice(cells.text().unwrap_or_default().as_bytes())
        .map_err(|error| damaged(&error))?;
    let key = RecordKey::from_bytes(key.0);
    Ok((
        id,
        Record {
            key,
            revision,
            evidence,
            hold,
            intent,
            watcher,
            due,
            purge_at,
            unsigned_receipt,
            private,
        },
    ))
}

pub(crate) fn seconds(time: Timestamp) -> Cell {
    i64::try_from(time.0).unwrap_or(i64::MAX).into()
}
