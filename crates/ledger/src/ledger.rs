//! Opening a ledger.

use std::sync::Arc;

use crate::backend::{Backend, Cell, Cells, IfMissing, Statement, sqlite};
use crate::{LedgerError, Location, Millis};

/// A connection to a ledger. Clones share it.
#[derive(Debug, Clone)]
pub struct Ledger {
    pub(crate) backend: Arc<dyn Backend>,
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
        let backend = match location {
            Location::File(path) => Arc::new(sqlite::Sqlite::open(path, if_missing).await?),
            Location::Postgres(_) => {
                return Err(LedgerError::unavailable("this build has no `postgres` feature"));
            }
        };
        Ok(Self { backend })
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
        self.backend.query(Statement::new(sql, parameters), usize::MAX).await
    }
}
