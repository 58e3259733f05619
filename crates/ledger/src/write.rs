//! Changing records.

use crate::backend::Statement;
use crate::{Ledger, LedgerError, Record, RecordKey, StoredAnswer, row};

/// One record to write, within a [`Ledger::commit`].
#[derive(Debug)]
pub struct Change<'a> {
    /// The record as it should be.
    pub record: &'a mut Record,
    /// What becomes of its stored answer.
    pub answer: AnswerChange<'a>,
}

/// What a [`Change`] does to a record's stored answer.
#[derive(Debug, Clone, Copy)]
pub enum AnswerChange<'a> {
    /// Nothing.
    Keep,
    /// Stores this one.
    Store(&'a StoredAnswer),
    /// Deletes it.
    Delete,
}

impl AnswerChange<'_> {
    /// It has to follow the write of the record, which locks it.
    pub(crate) fn statement(self, key: RecordKey) -> Option<Statement> {
        const STORE: &str = "INSERT INTO answers (record, status, headers, body)
            VALUES ((SELECT id FROM records WHERE key = $1), $2, $3, $4)
            ON CONFLICT (record) DO UPDATE SET status = excluded.status, headers = excluded.headers, body = excluded.body";
        match self {
            Self::Keep => None,
            Self::Store(answer) => Some(Statement::new(
                STORE,
                [key.into()].into_iter().chain(answer.cells()).collect(),
            )),
            Self::Delete => Some(Statement::new(DELETE_ANSWER, vec![key.into()])),
        }
    }
}

const DELETE_ANSWER: &str =
    "DELETE FROM answers WHERE record = (SELECT id FROM records WHERE key = $1 FOR UPDATE)";

impl Ledger {
    /// Writes one record: see [`Self::commit`].
    pub async fn put(&self, record: &mut Record) -> Result<(), LedgerError> {
        self.commit(&mut [Change { record, answer: AnswerChange::Keep }]).await
    }

    /// Makes all of the changes, in order, or none, and returns once they are durable.
    ///
    /// It is a [conflict](LedgerError::Conflict) if a new record's payment is already there, if a
    /// stored record has changed since it was read, or if another record has the same hold. After
    /// a success the records can be changed and written again without being read.
    pub async fn commit(&self, changes: &mut [Change<'_>]) -> Result<(), LedgerError> {
        let revisions: Vec<_> =
            changes.iter().map(|change| change.record.revision.next()).collect();
        let mut statements = Vec::new();
        for (Change { record, answer }, next) in changes.iter().zip(&revisions) {
            statements.push(row::write(record, *next)?);
            statements.extend(answer.statement(record.key));
        }
        self.backend.commit(statements).await?;
        changes.iter_mut().zip(revisions).for_each(|(change, next)| change.record.revision = next);
        Ok(())
    }

    /// Takes back a record whose payment never left this process. Any other record is evidence, and stays.
    pub async fn withdraw(&self, record: Record) -> Result<(), LedgerError> {
        const SQL: &str = "DELETE FROM records WHERE key = $1 AND revision = $2 RETURNING id";
        let delete =
            Statement::new(SQL, vec![record.key.into(), record.revision.0.into()]).must_return();
        self.backend
            .commit(vec![Statement::new(DELETE_ANSWER, vec![record.key.into()]), delete])
            .await
            .map(drop)
    }
}
