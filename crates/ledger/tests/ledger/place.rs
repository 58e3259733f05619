//! Somewhere to keep a ledger, in either database.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use tempfile::TempDir;
use x402_receipt_ledger::testing::PostgresServer;
use x402_receipt_ledger::{Ledger, Location};

pub enum Place {
    Sqlite(TempDir),
    Postgres(Arc<PostgresServer>, String),
}

impl Place {
    pub fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    /// Tests that overlap share a server.
    pub fn postgres() -> Self {
        static RUNNING: Mutex<Weak<PostgresServer>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap();
        let server = running.upgrade().unwrap_or_else(|| Arc::new(PostgresServer::start()));
        *running = Arc::downgrade(&server);
        drop(running);
        let url = server.database();
        Self::Postgres(server, url)
    }

    /// Another, in the same kind of database.
    pub fn sibling(&self) -> Self {
        match self {
            Self::Sqlite(_) => Self::sqlite(),
            Self::Postgres(..) => Self::postgres(),
        }
    }

    pub fn file(&self) -> PathBuf {
        let Self::Sqlite(folder) = self else { panic!("PostgreSQL has no file") };
        folder.path().join("ledger.db")
    }

    pub fn location(&self) -> Location {
        match self {
            Self::Sqlite(_) => self.file().into(),
            Self::Postgres(_, url) => url.as_str().into(),
        }
    }

    /// Each call has its own connections, as a replica would.
    pub async fn open(&self) -> Ledger {
        Ledger::open(self.location()).await.unwrap()
    }

    /// Runs SQL behind the ledger's back.
    pub fn sql(&self, sql: &str) {
        match self {
            Self::Sqlite(_) => {
                rusqlite::Connection::open(self.file()).unwrap().execute_batch(sql).unwrap()
            }
            Self::Postgres(server, url) => drop(server.sql(url, sql)),
        }
    }
}
