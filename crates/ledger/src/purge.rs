//! Deleting the stored bodies that nobody can ask for any more.

use x402_receipt::{Body, Evidence, Side, State, Timestamp};

use crate::backend::Statement;
use crate::{Filter, Ledger, LedgerError, Millis, Record, row};

/// Whether [`Ledger::prune`] changes anything.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pruning {
    /// It does.
    ForReal,
    /// It only counts.
    DryRun,
}

/// What [`Ledger::prune`] removed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pruned {
    /// Bodies in evidence that became hashes.
    pub bodies: u64,
    /// The bytes in those bodies.
    pub body_bytes: u64,
    /// Stored answers whose replay window had closed.
    pub answers: u64,
    /// Records that are old enough and keep their bodies, because they are still open or were
    /// being written.
    pub still_open: u64,
}

impl Ledger {
    /// Deletes the stored answers whose [time](Record::purge_at) has come, and the allowances
    /// whose period is over. It returns how many answers that was.
    pub async fn purge(&self) -> Result<usize, LedgerError> {
        self.forget_allowances(self.now()).await?;
        self.purge_answers(self.now(), Timestamp(u64::MAX)).await
    }

    /// Removes the bodies of the records made before `time`: those in evidence become their
    /// hashes, and stored answers go if their [time](Record::purge_at) has come. Records, receipts,
    /// owed answers and the bodies of open purchases all stay.
    pub async fn prune(&self, time: Timestamp, pruning: Pruning) -> Result<Pruned, LedgerError> {
        const LAPSED: &str = "SELECT count(*) FROM records JOIN answers ON record = id WHERE purge_at <= $1 AND recorded_at < $2";
        let mut pruned = Pruned::default();
        let mut pages = self.scan(Filter::All);
        while let Some(page) = pages.next().await? {
            let old = page.into_iter().filter(|record| record.evidence.recorded_at < time);
            let each = old.map(|record| self.hash_bodies(record, pruning));
            for removed in futures_util::future::try_join_all(each).await? {
                pruned.still_open += u64::from(removed.is_none());
                for bytes in removed.into_iter().flatten() {
                    pruned.bodies += 1;
                    pruned.body_bytes += bytes as u64;
                }
            }
        }
        pruned.answers = match pruning {
            Pruning::ForReal => self.purge_answers(self.now(), time).await? as u64,
            Pruning::DryRun => {
                let count =
                    self.query(LAPSED, vec![self.now().into(), row::seconds(time)]).await?.pop();
                count.and_then(|mut cells| cells.integer()).unwrap_or_default().unsigned_abs()
            }
        };
        Ok(pruned)
    }

    /// The sizes of the bodies that were replaced, or `None` if the record needs them.
    async fn hash_bodies(
        &self,
        mut record: Record,
        pruning: Pruning,
    ) -> Result<Option<Vec<usize>>, LedgerError> {
        let mut removed = Vec::new();
        for body in bodies(&mut record.evidence).into_iter().flatten() {
            if let Body::Bytes(bytes) = body
                && !bytes.is_empty()
            {
                removed.push(bytes.len());
                *body = body.to_hashed();
            }
        }
        if removed.is_empty() {
            return Ok(Some(removed));
        }
        // A seller's hold outlives its sale; a buyer's marks a purchase that it may send again.
        let resendable = record.evidence.recorded_by == Side::Buyer && record.hold.is_some();
        if resendable || record.evidence.state == State::Unknown {
            return Ok(None);
        }
        let written = if pruning == Pruning::DryRun { Ok(()) } else { self.put(&mut record).await };
        match written {
            Ok(()) => Ok(Some(removed)),
            Err(LedgerError::Conflict) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn purge_answers(&self, now: Millis, before: Timestamp) -> Result<usize, LedgerError> {
        // In small steps, so that sales are never held up for long.
        const DUE: &str = "SELECT id FROM records WHERE purge_at <= $1 AND recorded_at < $2 ORDER BY purge_at LIMIT 128";
        // The lock makes it see a write that has just made the answer owed again.
        const DELETE: &str = "DELETE FROM answers
            WHERE record = (SELECT id FROM records WHERE id = $1 AND purge_at <= $2 FOR UPDATE) RETURNING record";
        const FORGET: &str = "UPDATE records SET purge_at = NULL WHERE id = $1 AND purge_at <= $2";
        let mut purged = 0;
        loop {
            let due = self.query(DUE, vec![now.into(), row::seconds(before)]).await?;
            let mut ids: Vec<_> = due.into_iter().filter_map(|mut cells| cells.integer()).collect();
            if ids.is_empty() {
                return Ok(purged);
            }
            // Replicas that purge together take their locks in one order.
            ids.sort_unstable();
            let statements = ids.iter().flat_map(|id| {
                [DELETE, FORGET].map(|sql| Statement::new(sql, vec![(*id).into(), now.into()]))
            });
            purged += self.backend.commit(statements.collect()).await?.len();
        }
    }
}

/// The bodies of the request and of the response.
pub(crate) fn bodies(evidence: &mut Evidence) -> [Option<&mut Body>; 2] {
    [
        evidence.request.as_mut().map(|request| &mut request.body),
        evidence.response.as_mut().map(|response| &mut response.body),
    ]
}
