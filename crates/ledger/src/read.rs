//! Finding records.

use x402_receipt::{Amount, Digest, Nonce, OperationId, Settlement, Timestamp, TransactionId};

use crate::backend::{Cell, Cells};
use crate::record::tag;
use crate::row::{self, select};
use crate::{Ledger, LedgerError, Millis, Record, RecordKey, Watcher};

/// A name by which a person looks for records.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Name {
    /// The seller's name for a call.
    Operation(OperationId),
    /// An authorization's nonce, or an opaque payment's hash.
    Nonce(Nonce),
    /// A settlement, which may hold many payments.
    Transaction(TransactionId),
}

impl Name {
    /// Every name that `text` can be: a nonce and a transaction hash look alike.
    pub fn readings(text: &str) -> Vec<Self> {
        // Permit2 writes its nonce in decimal.
        let decimal = || text.parse::<Amount>().ok().map(|number| Nonce(number.0.to_be_bytes()));
        let readings = [
            text.parse().ok().map(Self::Operation),
            text.parse().ok().or_else(decimal).map(Self::Nonce),
            text.parse().ok().map(Self::Transaction),
        ];
        readings.into_iter().flatten().collect()
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Operation(operation) => operation.fmt(f),
            Self::Nonce(nonce) => nonce.fmt(f),
            Self::Transaction(transaction) => transaction.fmt(f),
        }
    }
}

/// The records that bear on a request: see [`Ledger::related`].
#[derive(Debug, Clone, Copy)]
pub struct Related {
    /// The record of this payment.
    pub key: RecordKey,
    /// The record with this hold.
    pub hold: Option<Digest>,
    /// The oldest records with this intent, but for those that this watcher has and that are not due.
    pub intent: Option<(Digest, Watcher)>,
}

/// What is waiting for an operator or for the chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Backlog {
    /// Records whose state is `unknown`.
    pub unknown: u64,
    /// When the oldest of them was recorded.
    pub oldest_unknown: Option<Timestamp>,
    /// Records that are owed a receipt.
    pub unsigned: u64,
}

impl Ledger {
    /// The record with this key.
    pub async fn get(&self, key: RecordKey) -> Result<Option<Record>, LedgerError> {
        Ok(self.records(select!("WHERE key = $1"), vec![key.into()]).await?.pop())
    }

    /// The record with this hold.
    pub async fn holder(&self, hold: Digest) -> Result<Option<Record>, LedgerError> {
        Ok(self.records(select!("WHERE hold = $1"), vec![hold.into()]).await?.pop())
    }

    /// The records that `related` describes, oldest first, as they all were at one moment.
    pub async fn related(&self, related: Related) -> Result<Vec<Record>, LedgerError> {
        const SQL: &str = select!(
            "WHERE key = $1 UNION ALL ",
            select!("WHERE hold = $2 UNION ALL SELECT * FROM ("),
            select!("WHERE intent = $3 AND (watcher IS NULL OR watcher <> $4 OR due <= $5) "),
            "ORDER BY id LIMIT 64) AS oldest"
        );
        let Related { key, hold, intent } = related;
        let (intent, watcher) = intent.map(|(intent, watcher)| (intent, watcher.0)).unzip();
        let parameters =
            vec![key.into(), hold.into(), intent.into(), watcher.into(), self.now().into()];
        // To sort and merge the few rows itself, the database would make a table for every sale.
        let mut rows = self.query(SQL, parameters).await?;
        let id = |cells: &Cells| cells.0.as_slice().first().cloned();
        rows.sort_by_key(id);
        rows.dedup_by_key(|cells| id(cells));
        rows.iter_mut().map(row::from_cells).collect()
    }

    /// The keys of up to `most` records with this [intent](Record::intent), newest first.
    pub async fn newest(&self, intent: Digest, most: u32) -> Result<Vec<RecordKey>, LedgerError> {
        const SQL: &str = "SELECT key FROM records WHERE intent = $1 ORDER BY id DESC LIMIT $2";
        let rows = self.query(SQL, vec![intent.into(), i64::from(most).into()]).await?;
        let key = |mut cells: Cells| Some(RecordKey::from_bytes(cells.digest()?.0));
        let keys: Option<_> = rows.into_iter().map(key).collect();
        keys.ok_or_else(|| LedgerError::damaged("a key is unreadable"))
    }

    /// Up to `most` records that are [due](Record::due) by `time`, the longest due first. A
    /// damaged one is an error only when there are no others, so that it does not hold them up.
    pub async fn due(&self, time: Millis, most: u32) -> Result<Vec<Record>, LedgerError> {
        const SQL: &str = select!("WHERE due <= $1 ORDER BY due LIMIT $2");
        let mut rows = self.query(SQL, vec![time.into(), i64::from(most).into()]).await?;
        let mut records: Vec<_> = rows.iter_mut().map(row::from_cells).collect();
        if records.iter().any(Result::is_ok) {
            records.retain(Result::is_ok);
        }
        records.into_iter().collect()
    }

    /// The records with this name, oldest first.
    pub async fn find(&self, name: &Name) -> Result<Vec<Record>, LedgerError> {
        let tagged = |name: &dyn ToString| vec![tag(name.to_string().as_bytes()).into()];
        let (sql, parameters) = match name {
            Name::Operation(operation) => {
                (select!("WHERE operation_tag = $1 ORDER BY id"), tagged(operation))
            }
            Name::Transaction(transaction) => {
                (select!("WHERE transaction_tag = $1 ORDER BY id"), tagged(transaction))
            }
            Name::Nonce(nonce) => {
                let bounds = [0, 0xff].map(|filler| {
                    let mut bound = [filler; 32];
                    bound[..RecordKey::TAG_BYTES].copy_from_slice(&RecordKey::nonce_tag(*nonce));
                    RecordKey::from_bytes(bound).into()
                });
                (select!("WHERE key BETWEEN $1 AND $2 ORDER BY id"), bounds.into())
            }
        };
        // Tags only narrow the search.
        let mut records = self.records(sql, parameters).await?;
        records.retain(|record @ Record { evidence, .. }| match name {
            Name::Operation(operation) => record.operation_id().as_ref() == Some(operation),
            Name::Transaction(transaction) => {
                evidence.settlement.as_ref().and_then(Settlement::transaction).as_ref()
                    == Some(transaction)
            }
            Name::Nonce(nonce) => evidence.authorized().id().nonce == *nonce,
        });
        Ok(records)
    }

    /// What is waiting. The cost depends on how much that is, and not on the ledger's size.
    pub async fn backlog(&self) -> Result<Backlog, LedgerError> {
        const SQL: &str = "SELECT count(*), min(recorded_at), (SELECT count(*) FROM records WHERE unsigned_receipt IS NOT NULL)
            FROM records WHERE state = 'unknown'";
        let mut cells = self.query(SQL, Vec::new()).await?.pop();
        let mut next = || cells.as_mut().and_then(Cells::integer).map(i64::unsigned_abs);
        Ok(Backlog {
            unknown: next().unwrap_or_default(),
            oldest_unknown: next().map(Timestamp),
            unsigned: next().unwrap_or_default(),
        })
    }

    async fn records(
        &self,
        sql: &'static str,
        parameters: Vec<Cell>,
    ) -> Result<Vec<Record>, LedgerError> {
        self.query(sql, parameters).await?.iter_mut().map(row::from_cells).collect()
    }
}
