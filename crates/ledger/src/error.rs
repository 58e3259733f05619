//! Why a ledger could not do what was asked.

/// Why a ledger could not do what was asked. No variant holds a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LedgerError {
    /// Somebody else changed a record first, or has its hold. Nothing was written.
    #[error("the record was changed by somebody else")]
    Conflict,
    /// The database failed or did not answer. A write may or may not have been made.
    #[error("the ledger is unavailable: {0}")]
    Unavailable(String),
    /// The location cannot be used as it is written.
    #[error("the ledger's location is unusable: {0}")]
    BadLocation(String),
    /// There is nothing at the location.
    #[error("there is no ledger at {0}")]
    Missing(String),
    /// The location holds something else, which was left as it is.
    #[error("{0} is not a ledger")]
    NotALedger(String),
    /// A later release wrote the ledger, which was left as it is.
    #[error(
        "the ledger has schema version {found}, and this release knows up to {known}; upgrade `receipt`"
    )]
    TooNew {
        /// The ledger's version.
        found: u32,
        /// The latest that this release can open.
        known: u32,
    },
    /// Something stored cannot be read.
    #[error("the ledger is damaged: {0}")]
    Damaged(String),
    /// The record could not be read back, and so was not written.
    #[error("the record is over the limit of {} bytes", x402_receipt::limits::RECORD_BYTES)]
    TooLarge,
}

impl LedgerError {
    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }

    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}
