//! A record as a row of the `records` table.

use x402_receipt::{BoundReceipt, Evidence, Settlement, Side, State, Timestamp, json, limits};

use crate::backend::{Cell, Cells, Statement};
use crate::record::{Revision, tag};
use crate::{LedgerError, Millis, Record, RecordKey, Watcher};

/// The columns that [`from_cells`] reads.
macro_rules! columns {
    () => {
        "id, key, revision, hold, intent, watcher, due, purge_at, unsigned_receipt, private, evidence"
    };
}
pub(crate) use columns;

/// `SELECT` of the [`columns!`], followed by the rest of a query.
macro_rules! select {
    ($($rest:expr),+) => {
        concat!("SELECT ", $crate::row::columns!(), " FROM records ", $($rest),+)
    };
}
pub(crate) use select;

// Losing a race is no error to the database, which would undo the writes grouped with it.
const INSERT: &str =
    "INSERT INTO records (key, revision, hold, intent, watcher, due, purge_at, unsigned_receipt,
        private, evidence, recorded_at, state, operation_tag, transaction_tag, spender, spent)
    VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
    ON CONFLICT DO NOTHING RETURNING id";

const UPDATE: &str = "UPDATE records SET revision = $2, hold = $3, intent = $4, watcher = $5, due = $6, purge_at = $7,
        unsigned_receipt = $8, private = $9, evidence = $10, recorded_at = $11, state = $12, operation_tag = $13,
        transaction_tag = $14, spender = $15, spent = $16
    WHERE key = $1 AND revision = $17 RETURNING id";

/// Writes the record as revision `next`, if what is stored is still the revision that it has.
pub(crate) fn write(record: &Record, next: Revision) -> Result<Statement, LedgerError> {
    let evidence = &record.evidence;
    let line = if evidence.has_secrets() {
        evidence.clone().without_secrets().to_line()
    } else {
        evidence.to_line()
    };
    if line.len() > limits::RECORD_BYTES {
        return Err(LedgerError::TooLarge);
    }
    let mut cells = vec![
        record.key.into(),
        next.0.into(),
        record.hold.into(),
        record.intent.into(),
        record.watcher.map(|watcher| watcher.0).into(),
        record.due.into(),
        record.purge_at.into(),
        record.unsigned_receipt.as_ref().map(|receipt| receipt.to_payload().to_string()).into(),
        record.private.clone().into(),
        line.into(),
    ];
    cells.extend(derived(record));
    if record.is_new() {
        return Ok(Statement::new(INSERT, cells).must_return());
    }
    cells.push(record.revision.0.into());
    Ok(Statement::new(UPDATE, cells).must_return())
}

pub(crate) const DERIVED_COLUMNS: usize = 6;

/// The columns that repeat parts of the evidence, for the indexes.
pub(crate) fn derived(record: &Record) -> [Cell; DERIVED_COLUMNS] {
    let evidence = &record.evidence;
    // An open authorization counts as spent: the seller can still settle it.
    let spending = (evidence.recorded_by == Side::Buyer
        && (evidence.state != State::Unpaid || record.hold.is_some()))
    .then(|| evidence.authorized())
    .and_then(|authorized| authorized.payer.zip(authorized.amount));
    let transaction = evidence.settlement.as_ref().and_then(Settlement::transaction);
    [
        seconds(evidence.recorded_at),
        evidence.state.as_str().into(),
        record.operation_id().map(|operation| tag(operation.as_str().as_bytes())).into(),
        transaction.map(|id| tag(id.to_string().as_bytes())).into(),
        spending.as_ref().map(|(payer, _)| payer.as_slice()).into(),
        spending.map(|(_, amount)| amount.0.saturating_to::<i64>()).into(),
    ]
}

/// Takes the [`columns!`] from a row.
pub(crate) fn from_cells(cells: &mut Cells) -> Result<Record, LedgerError> {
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
    let (key, revision) = (RecordKey::from_bytes(key.0), Revision(revision));
    Ok(Record {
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
    })
}

pub(crate) fn seconds(time: Timestamp) -> Cell {
    i64::try_from(time.0).unwrap_or(i64::MAX).into()
}
