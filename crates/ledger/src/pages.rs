//! Reading a whole ledger in order.

use crate::backend::{Cell, Cells};
use crate::{Ledger, LedgerError, Record, StoredAnswer, row};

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

/// A record's evidence as it is stored, unparsed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// The record's number in the ledger.
    pub id: i64,
    /// One line of JSON, with no line end and no secret.
    pub evidence: String,
}

/// Reads a ledger a page at a time, oldest first, so that memory stays flat and writers go on.
///
/// Each record that was there at the start comes once, as it is when its page is read.
#[derive(Debug)]
pub struct Pages<T> {
    ledger: Ledger,
    sql: Paging,
    read: fn(&mut Cells) -> Result<T, LedgerError>,
    after: i64,
}

/// Everything that is stored of one record, as it was at one moment.
pub(crate) struct Whole {
    pub record: Record,
    pub answer: Option<StoredAnswer>,
    pub derived: Vec<Cell>,
}

/// A page takes two queries. The first finds where it must end to stay small, and reads no text.
#[derive(Debug)]
struct Paging {
    sizes: &'static str,
    rows: &'static str,
}

macro_rules! paging {
    ($columns:expr, where $filter:literal) => {
        paging!($columns, from "records", plus "", where $filter)
    };
    ($columns:expr, from $tables:literal, plus $size:literal, where $filter:literal) => {
        Paging {
            sizes: concat!(
                "SELECT id, octet_length(evidence) + coalesce(octet_length(private), 0)", $size,
                " FROM ", $tables, " WHERE id > $1", $filter, " ORDER BY id LIMIT 1024"
            ),
            rows: concat!(
                "SELECT ", $columns, " FROM ", $tables, " WHERE id > $1 AND id <= $2", $filter, " ORDER BY id"
            ),
        }
    };
}

impl<T> Pages<T> {
    /// The next page, which is never empty.
    pub async fn next(&mut self) -> Result<Option<Vec<T>>, LedgerError> {
        while let Some(last) = self.end_of_page().await? {
            let bounds = vec![self.after.into(), last.into()];
            let mut rows = self.ledger.query(self.sql.rows, bounds).await?;
            let page: Vec<_> = rows.iter_mut().map(self.read).collect::<Result<_, _>>()?;
            self.after = last;
            if !page.is_empty() {
                return Ok(Some(page));
            }
        }
        Ok(None)
    }

    async fn end_of_page(&self) -> Result<Option<i64>, LedgerError> {
        const ENOUGH_BYTES: i64 = 2 << 20;
        let (mut last, mut bytes) = (None, 0);
        for mut cells in self.ledger.query(self.sql.sizes, vec![self.after.into()]).await? {
            last = cells.integer();
            bytes += cells.integer().unwrap_or_default();
            if bytes >= ENOUGH_BYTES {
                break;
            }
        }
        Ok(last)
    }
}

impl Ledger {
    /// The records that pass `filter`.
    pub fn scan(&self, filter: Filter) -> Pages<Record> {
        let sql = match filter {
            Filter::All => paging!(row::columns!(), where ""),
            Filter::Unknown => paging!(row::columns!(), where " AND state = 'unknown'"),
            Filter::Unsigned => paging!(row::columns!(), where " AND unsigned_receipt IS NOT NULL"),
            Filter::Holding => paging!(row::columns!(), where " AND hold IS NOT NULL"),
        };
        Pages { ledger: self.clone(), sql, read: row::from_cells, after: 0 }
    }

    /// The evidence of every record: the lines of an export.
    pub fn export(&self) -> Pages<Line> {
        let read = |cells: &mut Cells| {
            let id = cells.integer().unwrap_or_default();
            let evidence = cells.text().ok_or_else(|| {
                LedgerError::damaged(format!("record {id}: its evidence is not text"))
            })?;
            Ok(Line { id, evidence })
        };
        Pages { ledger: self.clone(), sql: paging!("id, evidence", where ""), read, after: 0 }
    }

    /// Every record with its stored answer, or else what is wrong with it.
    pub(crate) fn wholes(&self) -> Pages<Result<Whole, LedgerError>> {
        let sql = paging!(
            concat!(
                row::columns!(),
                ", recorded_at, state, operation_tag, transaction_tag, spender, spent, record, status, headers, body"
            ),
            from "records LEFT JOIN answers ON record = id",
            plus " + coalesce(octet_length(body), 0)",
            where ""
        );
        Pages { ledger: self.clone(), sql, read: |cells| Ok(Whole::from_cells(cells)), after: 0 }
    }
}

impl Whole {
    fn from_cells(cells: &mut Cells) -> Result<Self, LedgerError> {
        let record = row::from_cells(cells)?;
        let derived = cells.0.by_ref().take(row::DERIVED_COLUMNS).collect();
        let answer = cells.integer().map(|id| {
            StoredAnswer::from_cells(cells).ok_or_else(|| {
                LedgerError::damaged(format!("record {id}: its stored answer is unreadable"))
            })
        });
        Ok(Self { record, answer: answer.transpose()?, derived })
    }
}
