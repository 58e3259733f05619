//! Finding records, and reading all of them in order.

use x402_receipt::{Amount, Digest, Nonce, OperationId, Settlement, Timestamp, TransactionId};

use crate::backend::{Cell, Cells, Statement};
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

/// Which records to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Filter {
    /// All of them.
    All,
    /// Those whose state is `unknown`.
    Unknown,
    /// Those that are [owed a receipt](Record::unsigned_receipt).
    Unsigned,
    /// Those with a [hold](Record::hold).
    Holding,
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

/// A record's evidence as it is stored, unparsed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The record's number in the ledger.
    pub id: i64,
    /// One line of JSON, with no line end and no secret.
    pub evidence: String,
}

/// Reads a ledger a page at a time, oldest first, so that memory stays flat and writers go on.
#[derive(Debug)]
pub struct Pages<T> {
    ledger: Ledger,
    sql: &'static str,
    read: fn(Cells) -> Result<(i64, T), LedgerError>,
    after: i64,
}

impl<T> Pages<T> {
    /// The next page, which is never empty.
    pub async fn next(&mut self) -> Result<Option<Vec<T>>, LedgerError> {
        const ROWS: i64 = 1024;
        const ENOUGH_BYTES: usize = 4 << 20;
        let rows = self
            .ledger
            .backend
            .query(Statement::new(self.sql, vec![self.after.into(), ROWS.into()]), ENOUGH_BYTES)
            .await?;
        let (ids, page): (Vec<_>, Vec<_>) =
            rows.into_iter().map(self.read).collect::<Result<_, _>>()?;
        Ok(ids.last().map(|last| {
            self.after = *last;
            page
        }))
    }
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
            "WHERE id IN (SELECT id FROM records WHERE key = $1 UNION ALL SELECT id FROM records WHERE hold = $2 UNION ALL ",
            "SELECT id FROM (SELECT id FROM records WHERE intent = $3 AND (watcher IS NULL OR watcher <> $4 OR due <= $5) ",
            "ORDER BY id LIMIT 64) AS oldest) ORDER BY id"
        );
        let Related { key, hold, intent } = related;
        let (intent, watcher) = intent.map(|(intent, watcher)| (intent, watcher.0)).unzip();
        self.records(
            SQL,
            vec![key.into(), hold.into(), intent.into(), watcher.into(), self.now().into()],
        )
        .await
    }

    /// The keys of up to `most` records with this [intent](Record::intent), newest first.
    pub async fn newest(&self, intent: Digest, most: u32) -> Result<Vec<RecordKey>, LedgerError> {
        const SQL: &str = "SELECT key FROM records WHERE intent = $1 ORDER BY id DESC LIMIT $2";
        let rows = self.query(SQL, vec![intent.into(), i64::from(most).into()]).await?;
        let key = |mut cells: Cells| Some(RecordKey::from_bytes(cells.digest()?.0));
        let keys: Option<_> = rows.into_iter().map(key).collect();
        keys.ok_or_else(|| LedgerError::damaged("a key is unreadable"))
    }

    /// Up to `most` records that are [due](Record::due) by `time`, the longest due first.
    pub async fn due(&self, time: Millis, most: u32) -> Result<Vec<Record>, LedgerError> {
        self.records(
            select!("WHERE due <= $1 ORDER BY due LIMIT $2"),
            vec![time.into(), i64::from(most).into()],
        )
        .await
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

    /// The records that pass `filter`.
    pub fn scan(&self, filter: Filter) -> Pages<Record> {
        let sql = match filter {
            Filter::All => select!("WHERE id > $1 ORDER BY id LIMIT $2"),
            Filter::Unknown => select!("WHERE id > $1 AND state = 'unknown' ORDER BY id LIMIT $2"),
            Filter::Unsigned => {
                select!("WHERE id > $1 AND unsigned_receipt IS NOT NULL ORDER BY id LIMIT $2")
            }
            Filter::Holding => select!("WHERE id > $1 AND hold IS NOT NULL ORDER BY id LIMIT $2"),
        };
        Pages { ledger: self.clone(), sql, read: row::from_cells, after: 0 }
    }

    /// The evidence of every record: the lines of an export.
    pub fn export(&self) -> Pages<Line> {
        let read = |mut cells: Cells| {
            let id = cells.integer().unwrap_or_default();
            let evidence = cells.text().ok_or_else(|| {
                LedgerError::damaged(format!("record {id}: its evidence is not text"))
            })?;
            Ok((id, Line { id, evidence }))
        };
        Pages {
            ledger: self.clone(),
            sql: "SELECT id, evidence FROM records WHERE id > $1 ORDER BY id LIMIT $2",
            read,
            after: 0,
        }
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
        self.query(sql, parameters)
            .await?
            .into_iter()
            .map(|cells| Ok(row::from_cells(cells)?.1))
            .collect()
    }
}
