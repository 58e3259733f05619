//! Opening a ledger.

use std::sync::Arc;

use crate::backend::{Backend, Cell, Cells, IfMissing, Statement};
use crate::{LedgerError, Location, Millis};

/// A connection to a ledger. Clones share it, and can be used from any async runtime.
#[derive(Debug, Clone)]
pub struct Ledger {
    pub(crate) backend: Arc<Backend>,
}

impl Ledger {
    /// Opens a ledger, creating it or bringing its schema up to date if need be.
    pub async fn open(location: impl Into<Location>) -> Result<Self, LedgerError> {
        Self::connect(location.into(), IfMissing::Create).await
    }

    /// Opens a ledger that must exist, so that a mistyped name is not taken for an empty ledger.
    pub async fn open_existing(location: impl Into<Location>) -> Result<Self, LedgerError> {
        Self::connect(location.into(), IfMissing::Refuse).await
    }

    async fn connect(location: Location, if_missing: IfMissing) -> Result<Self, LedgerError> {
        Ok(Self { backend: Arc::new(Backend::open(location, if_missing).await?) })
    }

    /// The time on the database's clock, which every process that shares the ledger agrees on.
    pub fn now(&self) -> Millis {
        self.backend.now()
    }

    pub(crate) async fn query(
        &self,
        sql: &'static str,
        parameters: Vec<Cell>,
    ) -> Result<Vec<Cells>, LedgerError> {
        self.backend.query(Statement::new(sql, parameters)).await
    }
}
