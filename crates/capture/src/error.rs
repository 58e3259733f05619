//! Why a part of the input gave no purchase.

use std::io;

use x402_receipt::ReadError;

use crate::Place;

/// A part of the input that could not be read. Reading goes on after it where it can.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Unreadable {
    /// Where it is.
    pub place: Place,
    /// What is wrong with it.
    pub cause: Cause,
}

/// What is wrong with a part of the input. It never quotes the input, which may hold secrets.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The reader failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A record is malformed, or past a limit.
    #[error(transparent)]
    Record(#[from] ReadError),
    /// The value of an x402 header is malformed.
    #[error("the {0} header: {1}")]
    Header(&'static str, ReadError),
    /// It is text in none of the [forms](crate::FORMS), up to and including this line.
    #[error("neither JSON, an x402 header nor a JWS")]
    UnknownText {
        /// The last line of the text.
        last_line: u64,
    },
    /// It is JSON, but none of the records of x402.
    #[error("this JSON is not evidence, a receipt, an offer or an x402 message")]
    UnknownJson,
    /// It is JSON of somebody's own design, with a JWS somewhere in it.
    #[error(
        "this JSON is no x402 record, though it has a JWS in it; take out each JWS, one to a line"
    )]
    NestedJws,
    /// Evidence was asked for, and it is traffic or a bare receipt.
    #[error("this is captured traffic or a receipt, not a record of evidence")]
    NotEvidence,
    /// It is not text, but what this says.
    #[error("{0}")]
    Binary(&'static str),
    /// The structure around the records is damaged in this way.
    #[error("{0}")]
    Damaged(&'static str),
    /// An entry of a HAR is not shaped as one.
    #[error("not a HAR entry: {0}")]
    HarEntry(String),
    /// The head of an HTTP message is malformed.
    #[error("not an HTTP message: {0}")]
    Http(String),
}

impl Cause {
    /// Whether the input is in no known form at all, rather than a damaged one.
    pub fn is_unknown_form(&self) -> bool {
        matches!(
            self,
            Self::UnknownText { .. } | Self::UnknownJson | Self::NestedJws | Self::Binary(_)
        )
    }

    pub(crate) fn at(self, place: Place) -> Unreadable {
        Unreadable { place, cause: self }
    }

    pub(crate) fn too_large(limit: usize, unit: &'static str) -> Self {
        ReadError::TooLarge { limit, unit }.into()
    }
}
