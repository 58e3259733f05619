//! The database, on a thread of its own. The SQL is written once, above this, in the dialect that
//! SQLite and PostgreSQL share; each of them supplies the schema, the connections and the clock.
//!
//! A job runs to its end even if nobody waits for it any more.

#[cfg(feature = "postgres")]
mod postgres;
mod sqlite;
mod statement;

use std::thread::JoinHandle;
use std::time::SystemTime;

pub(crate) use statement::{Cell, Cells, Statement};
use tokio::sync::{mpsc, oneshot};

use crate::{LedgerError, Location, Millis};

#[derive(Debug)]
pub(crate) struct Backend {
    // Dropped before the thread is awaited, which tells it to finish.
    jobs: mpsc::UnboundedSender<Job>,
    _thread: Joined,
    clock: Clock,
    pub is_sqlite: bool,
    #[cfg(test)]
    pub asked: std::sync::Mutex<Vec<Statement>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfMissing {
    Create,
    Refuse,
}

struct Job {
    statements: Vec<Statement>,
    writes: bool,
    reply: oneshot::Sender<Outcome>,
}

type Jobs = mpsc::UnboundedReceiver<Job>;
type Opened = oneshot::Sender<Result<Clock, LedgerError>>;
type Outcome = Result<Vec<Cells>, LedgerError>;

#[derive(Debug)]
enum Clock {
    /// Processes that share a file share a machine.
    Local,
    #[cfg(feature = "postgres")]
    Server(postgres::ServerClock),
}

impl Backend {
    pub async fn open(location: Location, if_missing: IfMissing) -> Result<Self, LedgerError> {
        if location.is_mistyped_url() {
            let expected = "expected the name of a file, or a URL that starts with postgres://";
            return Err(LedgerError::BadLocation(expected.into()));
        }
        let is_sqlite = matches!(location, Location::File(_));
        let (jobs, queue) = mpsc::unbounded_channel();
        let (opened, clock) = oneshot::channel();
        let serve = move || match location {
            Location::File(path) => sqlite::serve(path, if_missing, opened, queue),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => postgres::serve(&url, if_missing, opened, queue),
            #[cfg(not(feature = "postgres"))]
            Location::Postgres(_) => {
                let cause = "this program was built without the `postgres` feature";
                let _ = opened.send(Err(LedgerError::BadLocation(cause.into())));
            }
        };
        let thread = std::thread::Builder::new().name("ledger".into()).spawn(serve);
        let thread = thread.map_err(LedgerError::unavailable)?;
        let clock = clock.await.map_err(LedgerError::unavailable)??;
        Ok(Self {
            jobs,
            _thread: Joined(Some(thread)),
            clock,
            is_sqlite,
            #[cfg(test)]
            asked: Default::default(),
        })
    }

    pub fn now(&self) -> Millis {
        match &self.clock {
            Clock::Local => SystemTime::now().into(),
            #[cfg(feature = "postgres")]
            Clock::Server(clock) => clock.now(),
        }
    }

    /// Reads what is committed.
    pub async fn query(&self, statement: Statement) -> Outcome {
        self.ask(vec![statement], false).await
    }

    /// Runs all of the statements or none, and returns, once that is durable, the rows that they
    /// returned. It is a [`LedgerError::Conflict`] if one breaks a unique index, or if one that
    /// [must return](Statement::must_return) a row does not.
    pub async fn commit(&self, statements: Vec<Statement>) -> Outcome {
        if statements.is_empty() { Ok(Vec::new()) } else { self.ask(statements, true).await }
    }

    async fn ask(&self, statements: Vec<Statement>, writes: bool) -> Outcome {
        #[cfg(test)]
        self.asked.lock().unwrap().extend(statements.clone());
        let (reply, outcome) = oneshot::channel();
        // If the thread is gone, `reply` is dropped here and the wait below says so.
        let _ = self.jobs.send(Job { statements, writes, reply }).is_ok();
        outcome.await.map_err(|_| LedgerError::unavailable("its thread has stopped"))?
    }
}

/// Waits for the last writes. SQLite then folds its log into the file, which can be copied alone.
#[derive(Debug)]
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}
