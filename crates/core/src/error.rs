//! Why a text or a JSON object could not be read.

use crate::text::Quoted;

/// A text is not a value of the type asked for.
///
/// It never repeats the text, which may be a private key pasted in the wrong place.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}")]
pub struct InvalidValue {
    /// What the text should have been.
    pub expected: &'static str,
}

pub(crate) const fn expected(expected: &'static str) -> InvalidValue {
    InvalidValue { expected }
}

/// Why a message or record could not be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The input is past one of the [`limits`](crate::limits).
    #[error("over the limit of {limit} {unit}")]
    TooLarge {
        /// The most that is read.
        limit: usize,
        /// What the limit counts.
        unit: &'static str,
    },
    /// A header value is not base64.
    #[error("not base64")]
    NotBase64,
    /// The bytes are not JSON.
    #[error("not valid JSON: {cause} at column {column}")]
    NotJson {
        /// What the parser met.
        cause: String,
        /// The line within the bytes given, from 1.
        line: usize,
        /// The column within that line, from 1.
        column: usize,
    },
    /// An object has one key twice, so two programs may read it differently.
    #[error("the key {} appears twice in one object", Quoted(.0))]
    DuplicateKey(String),
    /// The input can be read in two ways.
    #[error("{0}")]
    Ambiguous(&'static str),
    /// A required member is absent.
    #[error("{object} has no `{member}`")]
    Missing {
        /// The object that lacks it.
        object: &'static str,
        /// The member's name.
        member: &'static str,
    },
    /// A member has the wrong type or form.
    #[error("`{member}` in {object}: {cause}")]
    Invalid {
        /// The object that holds it.
        object: &'static str,
        /// The member's name.
        member: &'static str,
        /// What it should have been.
        cause: InvalidValue,
    },
    /// The value is not a JSON object.
    #[error("{0} is not a JSON object")]
    NotAnObject(&'static str),
    /// The format's version is one that this release does not know.
    #[error("{format} version {version} is not supported by this release")]
    UnsupportedVersion {
        /// The format's name.
        format: &'static str,
        /// The version declared.
        version: u64,
    },
}

impl ReadError {
    /// Whether another program may have read the same bytes, but differently.
    pub fn is_ambiguous(&self) -> bool {
        matches!(self, Self::DuplicateKey(_) | Self::Ambiguous(_))
    }
}
