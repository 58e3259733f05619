//! What a database must do. The SQL is written once, above this, in the dialect that SQLite and
//! PostgreSQL share; a backend supplies the schema, the connections and the clock.

pub(crate) mod sqlite;

use bytes::Bytes;
use x402_receipt::Digest;

use crate::{LedgerError, Millis, RecordKey};

#[async_trait::async_trait]
pub(crate) trait Backend: std::fmt::Debug + Send + Sync {
    fn now(&self) -> Millis;

    /// Reads what is committed. It may stop after the row that takes the result past `enough_bytes`.
    async fn query(
        &self,
        statement: Statement,
        enough_bytes: usize,
    ) -> Result<Vec<Cells>, LedgerError>;

    /// Runs all of the statements or none, and returns, once that is durable, the rows that they
    /// returned. It is a [`LedgerError::Conflict`] if one breaks a unique index, or if one that
    /// [must return](Statement::must_return) a row does not.
    async fn commit(&self, statements: Vec<Statement>) -> Result<Vec<Cells>, LedgerError>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Refuse,
}

/// SQL with `$1`, `$2`, … and the values for them.
pub(crate) struct Statement {
    pub sql: &'static str,
    pub parameters: Vec<Cell>,
    pub must_return: bool,
}

impl Statement {
    pub fn new(sql: &'static str, parameters: Vec<Cell>) -> Self {
        Self { sql, parameters, must_return: false }
    }

    /// The compare of a compare-and-set: a statement with `RETURNING` that has to match a row.
    pub fn must_return(self) -> Self {
        Self { must_return: true, ..self }
    }
}

/// A value in a column. Every integer has 64 bits.
#[derive(Clone)]
pub(crate) enum Cell {
    Null,
    Integer(i64),
    Text(String),
    Blob(Bytes),
}

impl Cell {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Null | Self::Integer(_) => size_of::<i64>(),
            Self::Text(text) => text.len(),
            Self::Blob(blob) => blob.len(),
        }
    }
}

/// A row, read from left to right. Each accessor takes one cell, and is `None` for another type.
pub(crate) struct Cells(pub std::vec::IntoIter<Cell>);

impl Cells {
    pub fn integer(&mut self) -> Option<i64> {
        if let Cell::Integer(value) = self.0.next()? { Some(value) } else { None }
    }

    pub fn text(&mut self) -> Option<String> {
        if let Cell::Text(value) = self.0.next()? { Some(value) } else { None }
    }

    pub fn blob(&mut self) -> Option<Bytes> {
        if let Cell::Blob(value) = self.0.next()? { Some(value) } else { None }
    }

    pub fn digest(&mut self) -> Option<Digest> {
        self.blob()?.as_ref().try_into().ok().map(Digest)
    }
}

macro_rules! cell_from {
    ($($type:ty: |$value:ident| $cell:expr;)+) => {$(
        impl From<$type> for Cell {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )+};
}

cell_from! {
    i64: |value| Self::Integer(value);
    Millis: |time| Self::Integer(time.0);
    String: |text| Self::Text(text);
    &str: |text| Self::Text(text.to_owned());
    Bytes: |bytes| Self::Blob(bytes);
    &[u8]: |bytes| Self::Blob(Bytes::copy_from_slice(bytes));
    Digest: |digest| digest.0.as_slice().into();
    RecordKey: |key| key.to_bytes().as_slice().into();
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
