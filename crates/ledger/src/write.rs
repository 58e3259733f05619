//! Changing records.

use crate::backend::Statement;
use crate::{Ledger, LedgerError, Record, StoredAnswer, row};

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

const STORE_ANSWER: &str = "INSERT INTO answers (record, status, headers, body)
    VALUES ((SELECT id FROM records WHERE key = $1), $2, $3, $4)
    ON CONFLICT (record) DO UPDATE SET status = excluded.status, headers = excluded.headers, body = excluded.body";
const DELETE_ANSWER: &str =
    "DELETE FROM answers WHERE record = (SELECT id FROM records WHERE key = $1)";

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
        let mut statements = Vec::new();
        for Change { record, answer } in changes.iter() {
            let cells = row::to_cells(record)?;
            statements.push(if record.is_new() {
                Statement::new(row::INSERT, cells)
            } else {
                Statement::new(row::UPDATE, cells).must_return()
            });
            let key = record.key.into();
            match answer {
                AnswerChange::Keep => {}
                AnswerChange::Store(answer) => statements.push(Statement::new(
                    STORE_ANSWER,
                    [key].into_iter().chain(answer.cells()).collect(),
                )),
                AnswerChange::Delete => statements.push(Statement::new(DELETE_ANSWER, vec![key])),
            }
        }
        self.backend.commit(statements).await?;
        changes.iter_mut().for_each(|change| change.record.revision += 1);
        Ok(())
    }

    /// Takes back a record whose payment never left this process. Any other record is evidence, and stays.
    pub async fn withdraw(&self, record: Record) -> Result<(), LedgerError> {
        const SQL: &str = "DELETE FROM records WHERE key = $1 AND revision = $2 RETURNING id";
        let delete =
            Statement::new(SQL, vec![record.key.into(), record.revision.into()]).must_return();
        self.backend
            .commit(vec![Statement::new(DELETE_ANSWER, vec![record.key.into()]), delete])
            .await
            .map(drop)
    }

    /// Deletes the stored answers whose [time](Record::purge_at) has come, and the allowances
    /// whose period is over. It returns how many answers that was.
    pub async fn purge(&self) -> Result<usize, LedgerError> {
        // In small steps, so that sales are never held up for long.
        const STEP: usize = 256;
        const DUE: &str = "SELECT id FROM records WHERE purge_at <= $1 ORDER BY purge_at LIMIT $2";
        const FORGET: &str = "UPDATE records SET purge_at = NULL WHERE id = $1 AND purge_at <= $2";
        const DELETE: &str = "DELETE FROM answers WHERE record = (SELECT id FROM records WHERE id = $1 AND purge_at <= $2)";
        let (now, mut purged) = (self.now(), 0);
        self.forget_allowances(now).await?;
        loop {
            let due = self.query(DUE, vec![now.into(), (STEP as i64).into()]).await?;
            let ids: Vec<_> = due.into_iter().filter_map(|mut cells| cells.integer()).collect();
            if ids.is_empty() {
                return Ok(purged);
            }
            let statements = ids.iter().flat_map(|id| {
                [DELETE, FORGET].map(|sql| Statement::new(sql, vec![(*id).into(), now.into()]))
            });
            self.backend.commit(statements.collect()).await?;
            purged += ids.len();
        }
    }
}
