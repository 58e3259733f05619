//! One connection, and transactions on it in two round trips.

use std::collections::HashMap;
use std::error::Error as StdError;

use bytes::BytesMut;
use futures_util::future::{join, join_all, maybe_done};
use futures_util::{FutureExt, TryStreamExt};
use tokio::task::AbortHandle;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Error, Row};

use super::settings::Settings;
use crate::LedgerError;
use crate::backend::{Cell, Cells, Outcome, Statement};

/// What our statements rely on, whatever the server's defaults are.
///
/// Each statement is planned once, perhaps while the tables are empty, so the planner is left only
/// the plans that stay fast when they are large. A process that freezes in a transaction loses its
/// locks, and nobody waits long for a lock before trying again.
const SESSION: &str = "SET search_path = x402_receipt, pg_catalog;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
    SET lock_timeout = '200ms'; SET idle_in_transaction_session_timeout = '5s'; SET statement_timeout = '30s'";

pub(super) struct Connection {
    pub client: Client,
    prepared: HashMap<&'static str, tokio_postgres::Statement>,
    task: AbortHandle,
}

/// Why some work was not done.
#[derive(Debug)]
pub(super) enum Fault {
    /// Another transaction has a lock. Nothing was written, and it can be tried again.
    Contended,
    /// The server refused a statement. Nothing was written.
    Refused(LedgerError),
    /// The connection is of no more use. Nobody knows whether the work was committed.
    Broken(LedgerError),
}

impl Connection {
    pub async fn open(settings: &Settings) -> Result<Self, Fault> {
        let connected = settings.config.connect(settings.tls.clone()).await;
        let (client, io) = connected.map_err(|error| Fault::Broken(unavailable(&error)))?;
        let this = Self { client, prepared: HashMap::new(), task: tokio::spawn(io).abort_handle() };
        this.client.batch_execute(SESSION).await?;
        Ok(this)
    }

    /// Runs the jobs in one transaction. A job of one statement can meet a conflict by itself;
    /// any other failure undoes them all.
    pub async fn run(&mut self, jobs: &[&[Statement]]) -> Result<Vec<Outcome>, Fault> {
        for statement in jobs.iter().copied().flatten() {
            if !self.prepared.contains_key(statement.sql) {
                self.prepared.insert(statement.sql, self.client.prepare(statement.sql).await?);
            }
        }
        if let [[only]] = jobs {
            return outcomes(jobs, vec![self.send(only).await]);
        }
        // A request goes out when its future is first polled. None waits for the one before it.
        let mut begin = Box::pin(maybe_done(self.client.batch_execute("BEGIN")));
        begin.as_mut().now_or_never();
        let start = |statement| {
            let mut reply = Box::pin(maybe_done(self.send(statement)));
            reply.as_mut().now_or_never();
            reply
        };
        let mut replies: Vec<_> = jobs.iter().copied().flatten().map(start).collect();
        join(&mut begin, join_all(&mut replies)).await;
        let begun = begin.as_mut().take_output().transpose();
        begun.map_err(|error| Fault::Broken(unavailable(&error)))?;
        let replies = replies.iter_mut().filter_map(|reply| reply.as_mut().take_output());
        let outcomes = outcomes(jobs, replies.collect());
        let end = match outcomes {
            Ok(_) => "COMMIT",
            Err(Fault::Broken(_)) => return outcomes,
            Err(_) => "ROLLBACK",
        };
        self.client.batch_execute(end).await.map_err(|error| Fault::Broken(unavailable(&error)))?;
        outcomes
    }

    async fn send(&self, statement: &Statement) -> Result<Vec<Row>, Error> {
        let prepared = &self.prepared[statement.sql];
        self.client.query_raw(prepared, &statement.parameters).await?.try_collect().await
    }
}

/// The driver would wait for the replies that are owed, which a hung server never sends.
impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn outcomes(
    jobs: &[&[Statement]],
    replies: Vec<Result<Vec<Row>, Error>>,
) -> Result<Vec<Outcome>, Fault> {
    let mut replies = replies.into_iter();
    let outcome = |statements: &&[Statement]| {
        let mut returned = Vec::new();
        for (statement, reply) in statements.iter().zip(&mut replies) {
            let rows = reply?;
            match (statement.must_return && rows.is_empty(), statements.len()) {
                (true, 1) => return Ok(Err(LedgerError::Conflict)),
                (true, _) => return Err(Fault::Refused(LedgerError::Conflict)),
                (false, _) => {}
            }
            for row in rows {
                let cells = (0..row.len()).map(|column| row.try_get(column));
                let cells = cells.collect::<Result<Vec<_>, _>>()?;
                returned.push(Cells(cells.into_iter()));
            }
        }
        Ok(Ok(returned))
    };
    jobs.iter().map(outcome).collect()
}

impl Fault {
    pub fn silence() -> Self {
        Self::Broken(LedgerError::unavailable("PostgreSQL did not answer in time"))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let refusal =
            error.as_db_error().filter(|it| it.parsed_severity() == Some(Severity::Error));
        match refusal.map(|refusal| refusal.code().clone()) {
            Some(SqlState::UNIQUE_VIOLATION) => Self::Refused(LedgerError::Conflict),
            Some(SqlState::LOCK_NOT_AVAILABLE | SqlState::T_R_DEADLOCK_DETECTED) => Self::Contended,
            // After a failover this server is a standby, and a new connection finds the primary.
            Some(SqlState::READ_ONLY_SQL_TRANSACTION) | None => Self::Broken(unavailable(&error)),
            Some(_) => Self::Refused(unavailable(&error)),
        }
    }
}

impl From<Fault> for LedgerError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Contended => Self::unavailable("PostgreSQL kept a record locked for too long"),
            Fault::Refused(error) | Fault::Broken(error) => error,
        }
    }
}

/// Leaves out the server's detail, which may quote a whole row.
pub(super) fn unavailable(error: &Error) -> LedgerError {
    let cause = match error.as_db_error() {
        Some(refusal) => refusal.message().to_owned(),
        None => x402_receipt_net::describe(error),
    };
    let advice = if cause.contains("TLS") {
        " (sslrootcert=FILE trusts a private authority; sslmode=disable does without TLS)"
    } else {
        ""
    };
    LedgerError::Unavailable(format!("PostgreSQL: {cause}{advice}"))
}

type Converted<T> = Result<T, Box<dyn StdError + Sync + Send>>;

impl ToSql for Cell {
    fn to_sql(&self, column: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(value) => value.to_sql_checked(column, out),
            Self::Text(text) => text.to_sql_checked(column, out),
            Self::Blob(bytes) => (&bytes[..]).to_sql_checked(column, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Cell {
    fn from_sql(column: &Type, raw: &[u8]) -> Converted<Self> {
        Ok(match *column {
            Type::INT8 => i64::from_sql(column, raw)?.into(),
            Type::INT4 => i64::from(i32::from_sql(column, raw)?).into(),
            Type::TEXT => String::from_sql(column, raw)?.into(),
            _ => raw.into(),
        })
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self::Null)
    }

    fn accepts(column: &Type) -> bool {
        matches!(*column, Type::INT8 | Type::INT4 | Type::TEXT | Type::BYTEA)
    }
}
