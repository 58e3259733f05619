//! SQLite. Writes that arrive while the disk syncs share the next sync.

mod open;

use std::collections::HashMap;
use std::path::PathBuf;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ToSql, ffi, params_from_iter};

use super::{Cell, Cells, Clock, IfMissing, Job, Jobs, Opened, Outcome, Statement};
use crate::LedgerError;

const MOST_JOBS_IN_A_GROUP: usize = 256;

/// Opens the file and does the jobs, until there can be no more.
pub(super) fn serve(path: PathBuf, if_missing: IfMissing, opened: Opened, jobs: Jobs) {
    match open::open(&path, if_missing) {
        Ok(connection) => {
            let _ = opened.send(Ok(Clock::Local));
            Worker { connection, dialect: HashMap::new() }.work(jobs);
        }
        Err(error) => drop(opened.send(Err(error))),
    }
}

struct Worker {
    connection: Connection,
    /// Each statement as [`translate`] gave it.
    dialect: HashMap<*const str, String>,
}

impl Worker {
    fn work(mut self, mut jobs: Jobs) {
        let mut waiting = Vec::new();
        while jobs.blocking_recv_many(&mut waiting, MOST_JOBS_IN_A_GROUP) > 0 {
            let (mut group, mut replies) = (Vec::new(), Vec::new());
            for Job { statements, writes, reply } in waiting.drain(..) {
                if writes {
                    group.push(statements);
                    replies.push(reply);
                } else {
                    // Reads go first, outside the transaction, so that none sees what may yet be rolled back.
                    let _ = reply.send(self.run_each(&statements));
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
                self.run(only)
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
        let outcome = self.run_each(statements);
        match outcome {
            Ok(_) => {}
            Err(LedgerError::Conflict) => self.execute("ROLLBACK TO job")?,
            Err(error) => return Err(error),
        }
        self.execute("RELEASE job")?;
        outcome
    }

    fn run_each(&mut self, statements: &[Statement]) -> Outcome {
        let mut returned = Vec::new();
        for statement in statements {
            returned.extend(self.run(statement)?);
        }
        Ok(returned)
    }

    fn execute(&mut self, sql: &'static str) -> Result<(), LedgerError> {
        self.run(&Statement::new(sql, Vec::new())).map(drop)
    }

    fn run(&mut self, statement: &Statement) -> Outcome {
        let sql = self.dialect.entry(statement.sql).or_insert_with(|| translate(statement));
        let rows = read_rows(&self.connection, sql, &statement.parameters).map_err(to_error)?;
        let has_lost = statement.must_return && self.connection.changes() == 0;
        if has_lost { Err(LedgerError::Conflict) } else { Ok(rows) }
    }
}

/// Spells `$1` as `?1`, and drops row locks: a writer has the whole file. A compare-and-set loses
/// its `RETURNING`, for which SQLite would make a table and journal each page; the count of changed
/// rows says the same.
fn translate(statement: &Statement) -> String {
    let returning = statement.sql.split_once(" RETURNING ").filter(|_| statement.must_return);
    let sql = returning.map_or(statement.sql, |(write, _)| write);
    sql.replace('$', "?").replace(" FOR UPDATE", "")
}

fn to_error(error: rusqlite::Error) -> LedgerError {
    match error.sqlite_error().map(|error| error.extended_code.get()) {
        Some(ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY) => {
            LedgerError::Conflict
        }
        Some(ffi::SQLITE_CORRUPT | ffi::SQLITE_CORRUPT_INDEX) => LedgerError::damaged(error),
        _ => LedgerError::unavailable(error),
    }
}

fn read_rows(
    connection: &Connection,
    sql: &str,
    parameters: &[Cell],
) -> rusqlite::Result<Vec<Cells>> {
    let mut prepared = connection.prepare_cached(sql)?;
    let columns = prepared.column_count();
    let rows = prepared.query_map(params_from_iter(parameters), |row| {
        let cells = (0..columns).map(|column| row.get_ref(column).map(to_cell));
        Ok(Cells(cells.collect::<Result<Vec<_>, _>>()?.into_iter()))
    })?;
    rows.collect()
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
