//! SQLite, on a thread of its own. Writes that arrive while the disk syncs share the next sync.

mod open;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::SystemTime;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, ffi, params_from_iter};
use tokio::sync::oneshot;

use super::{Backend, Cell, Cells, IfMissing, Statement};
use crate::{LedgerError, Millis};

const MOST_JOBS_IN_A_GROUP: usize = 256;

#[derive(Debug)]
pub(crate) struct Sqlite {
    jobs: Option<mpsc::Sender<(Job, Reply)>>,
    thread: Option<JoinHandle<()>>,
}

enum Job {
    Query(Statement, usize),
    Commit(Vec<Statement>),
}

type Outcome = Result<Vec<Cells>, LedgerError>;
type Reply = oneshot::Sender<Outcome>;

impl Sqlite {
    pub async fn open(path: PathBuf, if_missing: IfMissing) -> Result<Self, LedgerError> {
        let (jobs, queue) = mpsc::channel();
        let (report, opened) = oneshot::channel();
        let work = move || match open::open(&path, if_missing) {
            Ok(connection) => {
                let _ = report.send(Ok(()));
                Worker { connection, dialect: HashMap::new() }.work(&queue);
            }
            Err(error) => drop(report.send(Err(error))),
        };
        let thread = std::thread::Builder::new()
            .name("ledger".into())
            .spawn(work)
            .map_err(LedgerError::unavailable)?;
        opened.await.map_err(LedgerError::unavailable)??;
        Ok(Self { jobs: Some(jobs), thread: Some(thread) })
    }

    async fn ask(&self, job: Job) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        // If the thread is gone, `reply` is dropped here and the wait below says so.
        let _ = self.jobs.as_ref().map(|jobs| jobs.send((job, reply)).is_ok());
        outcome.await.map_err(|_| LedgerError::unavailable("its thread has stopped"))?
    }
}

/// Closing folds the write-ahead log into the file, which can then be copied alone.
impl Drop for Sqlite {
    fn drop(&mut self) {
        self.jobs = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[async_trait::async_trait]
impl Backend for Sqlite {
    /// Processes that share a file share a machine.
    fn now(&self) -> Millis {
        SystemTime::now().into()
    }

    async fn query(&self, statement: Statement, enough_bytes: usize) -> Outcome {
        self.ask(Job::Query(statement, enough_bytes)).await
    }

    async fn commit(&self, statements: Vec<Statement>) -> Outcome {
        self.ask(Job::Commit(statements)).await
    }
}

struct Worker {
    connection: Connection,
    /// Each statement with `$1` spelt `?1`.
    dialect: HashMap<*const str, String>,
}

impl Worker {
    fn work(mut self, queue: &mpsc::Receiver<(Job, Reply)>) {
        while let Ok(first) = queue.recv() {
            let (mut group, mut replies) = (Vec::new(), Vec::new());
            for (job, reply) in
                std::iter::once(first).chain(queue.try_iter()).take(MOST_JOBS_IN_A_GROUP)
            {
                match job {
                    // Reads go first, outside the transaction, so that none sees what may yet be rolled back.
                    Job::Query(statement, enough_bytes) => {
                        drop(reply.send(self.run(&statement, enough_bytes)))
                    }
                    Job::Commit(statements) => {
                        group.push(statements);
                        replies.push(reply);
                    }
                }
            }
            if group.is_empty() {
                continue;
            }
            match self.commit_group(&group) {
                Ok(outcomes) => replies
                    .into_iter()
                    .zip(outcomes)
                    .for_each(|(reply, outcome)| drop(reply.send(outcome))),
                Err(error) => {
                    // SQLite has already rolled back after some errors, and then refuses this.
                    let _ = self.execute("ROLLBACK");
                    replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone()))));
                }
            }
        }
    }

    /// A conflict undoes only its own job; any other error fails them all.
    fn commit_group(&mut self, group: &[Vec<Statement>]) -> Result<Vec<Outcome>, LedgerError> {
        self.execute("BEGIN IMMEDIATE")?;
        let mut outcomes = Vec::with_capacity(group.len());
        for statements in group {
            // One statement is atomic by itself.
            let outcome = if let [only] = statements.as_slice() {
                self.run(only, usize::MAX)
            } else {
                self.run_together(statements)
            };
            match outcome {
                Ok(_) | Err(LedgerError::Conflict) => outcomes.push(outcome),
                Err(error) => return Err(error),
            }
        }
        self.execute("COMMIT").map(|()| outcomes)
    }

    fn run_together(&mut self, statements: &[Statement]) -> Outcome {
        self.execute("SAVEPOINT job")?;
        let mut returned = Vec::new();
        let outcome = statements.iter().try_for_each(|statement| {
            self.run(statement, usize::MAX).map(|rows| returned.extend(rows))
        });
        match outcome {
            Ok(()) => {}
            Err(LedgerError::Conflict) => self.execute("ROLLBACK TO job")?,
            Err(error) => return Err(error),
        }
        self.execute("RELEASE job")?;
        outcome.map(|()| returned)
    }

    fn execute(&mut self, sql: &'static str) -> Result<(), LedgerError> {
        self.run(&Statement::new(sql, Vec::new()), usize::MAX).map(drop)
    }

    fn run(&mut self, statement: &Statement, enough_bytes: usize) -> Outcome {
        let sql =
            self.dialect.entry(statement.sql).or_insert_with(|| statement.sql.replace('$', "?"));
        let rows = read_rows(&self.connection, sql, &statement.parameters, enough_bytes).map_err(
            |error| match error.sqlite_error().map(|error| error.extended_code.get()) {
                Some(ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY) => {
                    LedgerError::Conflict
                }
                _ => LedgerError::unavailable(error),
            },
        )?;
        if statement.must_return && rows.is_empty() { Err(LedgerError::Conflict) } else { Ok(rows) }
    }
}

fn read_rows(
    connection: &Connection,
    sql: &str,
    parameters: &[Cell],
    enough_bytes: usize,
) -> rusqlite::Result<Vec<Cells>> {
    let mut prepared = connection.prepare_cached(sql)?;
    let columns = prepared.column_count();
    let mut cursor = prepared.query(params_from_iter(parameters))?;
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while bytes <= enough_bytes
        && let Some(row) = cursor.next()?
    {
        let cells = (0..columns)
            .map(|column| row.get_ref(column).map(to_cell))
            .collect::<Result<Vec<_>, _>>()?;
        bytes += cells.iter().map(Cell::bytes).sum::<usize>();
        rows.push(Cells(cells.into_iter()));
    }
    Ok(rows)
}

fn to_cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Integer(value) => value.into(),
        ValueRef::Text(text) => std::str::from_utf8(text).ok().into(),
        ValueRef::Blob(bytes) => bytes.into(),
        ValueRef::Null | ValueRef::Real(_) => Cell::Null,
    }
}

impl ToSql for Cell {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(value) => ValueRef::Integer(*value),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}
