//! Statements, and the values that go in and come out.

use bytes::Bytes;
use x402_receipt::Digest;

use crate::{Millis, RecordKey};

/// SQL with `$1`, `$2`, … and the values for them.
#[derive(Debug, Clone)]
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
    /// Whether that row is among the results depends on the backend.
    pub fn must_return(self) -> Self {
        Self { must_return: true, ..self }
    }
}

/// A value in a column. Every integer has 64 bits.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cell {
    Null,
    Integer(i64),
    Text(String),
    Blob(Bytes),
}

/// Shows nothing: a driver may log its parameters, and some are secrets.
impl std::fmt::Debug for Cell {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("…")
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
