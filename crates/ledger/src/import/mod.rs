//! Copying records in, from another ledger or from an export.

mod merge;

use futures_util::{StreamExt, TryStreamExt, stream};
use merge::Merge;
use x402_receipt::Evidence;

use crate::backend::{Cells, Statement};
use crate::{AnswerChange, Ledger, LedgerError, Name, Record, StoredAnswer, row};

/// What became of one imported record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Imported {
    /// The ledger did not have it.
    Added,
    /// It was further along than the ledger's, and replaced that.
    Updated,
    /// The ledger already had it.
    Same,
    /// The ledger's is further along, and stays.
    Behind,
    /// Somebody has to look at it.
    Differs(Name, Difference),
    /// It cannot be read, or is too large to store.
    Unusable(LedgerError),
}

/// Why a record was not imported as it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Difference {
    /// The two records of the payment state different facts. The ledger's stays.
    #[error("not imported: the ledger's record of this payment has another {0}")]
    Contradiction(&'static str),
    /// Neither record is a later form of the other. The ledger's stays.
    #[error(
        "not imported: the ledger's record of this payment differs, and neither is clearly the later"
    )]
    Diverged,
    /// It is further along, but the ledger's record has working state that it does not continue.
    #[error(
        "not imported: it is further along, but a seller or buyer is still working on the ledger's record"
    )]
    InUse,
    /// It was imported without its [hold](Record::hold), which another record has.
    #[error(
        "imported, but a retry will not find it: another record has its idempotency key or purchase"
    )]
    HoldTaken,
}

struct Incoming {
    record: Record,
    answer: Option<StoredAnswer>,
}

impl Ledger {
    /// Copies in everything that `source` holds: evidence, working state, stored answers and
    /// allowances. `report` hears of each record, in order. Doing it again changes nothing.
    pub async fn import(
        &self,
        source: &Ledger,
        mut report: impl FnMut(Imported),
    ) -> Result<(), LedgerError> {
        let mut pages = source.wholes();
        while let Some(page) = pages.next().await? {
            let mut readable = Vec::new();
            for whole in page {
                match whole {
                    Ok(whole) => {
                        readable.push(Incoming { record: whole.record, answer: whole.answer })
                    }
                    Err(error) => report(Imported::Unusable(error)),
                }
            }
            self.import_all(&readable).await?.into_iter().for_each(&mut report);
        }
        self.import_allowances(source).await
    }

    /// Copies in some lines of an export, and says what became of each. They have no working state.
    pub async fn import_evidence(
        &self,
        lines: Vec<Evidence>,
    ) -> Result<Vec<Imported>, LedgerError> {
        let incoming = |evidence: Evidence| Incoming {
            record: Record::new(evidence.without_secrets()),
            answer: None,
        };
        self.import_all(&lines.into_iter().map(incoming).collect::<Vec<_>>()).await
    }

    async fn import_all(&self, all: &[Incoming]) -> Result<Vec<Imported>, LedgerError> {
        const READS_AT_ONCE: usize = 16;
        let plans = stream::iter(all).map(|incoming| self.plan(incoming, true));
        let (outcomes, writes): (Vec<_>, Vec<_>) =
            plans.buffered(READS_AT_ONCE).try_collect().await?;
        match self.backend.commit(writes.into_iter().flatten().collect()).await {
            // A payment comes twice, a hold is taken, or a seller wrote meanwhile.
            Err(LedgerError::Conflict) => {
                stream::iter(all).then(|incoming| self.import_one(incoming)).try_collect().await
            }
            written => written.map(|_| outcomes),
        }
    }

    async fn import_one(&self, incoming: &Incoming) -> Result<Imported, LedgerError> {
        const MOST_TRIES: usize = 8;
        for _ in 0..MOST_TRIES {
            let holder = match incoming.record.hold {
                Some(hold) => self.holder(hold).await?,
                None => None,
            };
            let may_hold = holder.is_none_or(|holder| holder.key == incoming.record.key);
            let (outcome, writes) = self.plan(incoming, may_hold).await?;
            match self.backend.commit(writes).await {
                Err(LedgerError::Conflict) => {}
                written => return written.map(|_| outcome),
            }
        }
        Err(LedgerError::Conflict)
    }

    /// What should become of a record, and the statements that do it.
    async fn plan(
        &self,
        Incoming { record: theirs, answer }: &Incoming,
        may_hold: bool,
    ) -> Result<(Imported, Vec<Statement>), LedgerError> {
        let ours = match self.get(theirs.key).await {
            Err(error @ LedgerError::Damaged(_)) => {
                return Ok((Imported::Unusable(error), Vec::new()));
            }
            ours => ours?,
        };
        let (mut outcome, mut record, next, answer) = match merge::merge(ours, theirs) {
            Merge::Leave(outcome) => return Ok((outcome, Vec::new())),
            Merge::AddBodies(record) => {
                let next = record.revision.next();
                (Imported::Updated, record, next, AnswerChange::Keep)
            }
            Merge::Take { record, next, continues_ours } => {
                let lacking =
                    if continues_ours { AnswerChange::Delete } else { AnswerChange::Keep };
                let outcome = if record.is_new() { Imported::Added } else { Imported::Updated };
                (outcome, record, next, answer.as_ref().map_or(lacking, AnswerChange::Store))
            }
        };
        if !may_hold && record.hold == theirs.hold {
            record.hold = None;
            outcome = Imported::Differs(record.name(), Difference::HoldTaken);
        }
        Ok(match row::write(&record, next) {
            Ok(write) => {
                (outcome, [write].into_iter().chain(answer.statement(record.key)).collect())
            }
            Err(error) => (Imported::Unusable(error), Vec::new()),
        })
    }

    /// The greater count stands, so that copying twice does not count twice.
    async fn import_allowances(&self, source: &Ledger) -> Result<(), LedgerError> {
        const READ: &str = "SELECT ends_at, client, used FROM allowances
            WHERE (ends_at, client) > ($1, $2) ORDER BY ends_at, client LIMIT 512";
        const WRITE: &str = "INSERT INTO allowances (ends_at, client, used) VALUES ($1, $2, $3)
            ON CONFLICT (ends_at, client) DO UPDATE SET used = excluded.used WHERE allowances.used < excluded.used";
        let mut after = vec![source.now().into(), [].as_slice().into()];
        loop {
            let write = |cells: Cells| Statement::new(WRITE, cells.0.collect());
            let writes: Vec<_> = source.query(READ, after).await?.into_iter().map(write).collect();
            let Some(last) = writes.last() else { return Ok(()) };
            after = last.parameters.iter().take(2).cloned().collect();
            self.backend.commit(writes).await?;
        }
    }
}
