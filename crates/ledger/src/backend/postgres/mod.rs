//! PostgreSQL. Small writes that arrive while others are committing share the next transaction.

mod clock;
mod connection;
mod pool;
mod schema;
mod settings;

use std::time::Duration;

pub(super) use clock::ServerClock;
use connection::{Connection, Fault};
use futures_util::{Stream, StreamExt, stream};
use pool::Pool;
use settings::Settings;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, timeout};

use super::{Cell, Clock, IfMissing, Job, Jobs, Opened, Outcome};
use crate::{LedgerError, Location};

/// How long a job may take, queueing and connecting included. A large one gets longer.
const PATIENCE: Duration = Duration::from_secs(5);
const SLOWEST_BYTES_PER_SECOND: usize = 1 << 20;
/// How long the schema may take, which includes waiting for another replica's migration.
const SCHEMA_PATIENCE: Duration = Duration::from_secs(60);
const CLOCK_INTERVAL: Duration = Duration::from_secs(2);

const GROUPS_AT_ONCE: usize = 2;
const MOST_JOBS_IN_A_GROUP: usize = 64;
const MOST_BYTES_OF_A_GROUPED_JOB: usize = 64 << 10;
const MOST_STATEMENTS_OF_A_GROUPED_JOB: usize = 8;

/// Opens the database and does the jobs, until there can be no more.
pub(super) fn serve(url: &str, if_missing: IfMissing, opened: Opened, jobs: Jobs) {
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return drop(opened.send(Err(LedgerError::unavailable(error)))),
    };
    runtime.block_on(async {
        let (pool, clock) = match open(url, if_missing).await {
            Ok(parts) => parts,
            Err(error) => return drop(opened.send(Err(error))),
        };
        let _ = opened.send(Ok(Clock::Server(clock.clone())));
        tokio::select! {
            () = work(&pool, jobs) => {}
            () = keep_time(&pool, &clock) => {}
        }
    });
    // A name look-up that hangs is not waited for.
    runtime.shutdown_background();
}

async fn open(url: &str, if_missing: IfMissing) -> Result<(Pool, ServerClock), LedgerError> {
    let environment = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let settings = Settings::read(url, if_missing, environment)?;
    let connecting = timeout(PATIENCE, Connection::open(&settings));
    let mut connection = connecting.await.map_err(|_| Fault::silence())??;
    let prepare = async {
        let location = Location::Postgres(url.to_owned());
        let prepared = schema::prepare(&mut connection.client, &location, if_missing).await;
        prepared.map_err(|error| connection::unavailable(&error))??;
        ServerClock::start(&connection.client)
            .await
            .map_err(|error| connection::unavailable(&error))
    };
    let clock = timeout(SCHEMA_PATIENCE, prepare).await.map_err(|_| Fault::silence())??;
    Ok((Pool::new(settings, connection), clock))
}

/// While the server is away, the clock runs on from its last reading.
async fn keep_time(pool: &Pool, clock: &ServerClock) {
    loop {
        sleep(CLOCK_INTERVAL).await;
        let correct = |connection: Connection| async {
            let corrected = clock.correct(&connection.client).await.map_err(Fault::from);
            (connection, corrected)
        };
        let _ = pool.with(Instant::now() + PATIENCE, correct).await;
    }
}

struct Timed {
    job: Job,
    deadline: Instant,
}

async fn work(pool: &Pool, jobs: Jobs) {
    let (to_groups, for_groups) = unbounded_channel();
    let (to_singles, for_singles) = unbounded_channel();
    let undone = to_singles.clone();
    let sort = each(jobs).for_each(move |job| {
        let bytes: usize = job.statements.iter().flat_map(|it| &it.parameters).map(size).sum();
        let is_small = bytes <= MOST_BYTES_OF_A_GROUPED_JOB
            && job.statements.len() <= MOST_STATEMENTS_OF_A_GROUPED_JOB;
        let queue = if job.writes && is_small { &to_groups } else { &to_singles };
        let transfer = Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let _ = queue.send(Timed { job, deadline: Instant::now() + PATIENCE + transfer }).is_ok();
        std::future::ready(())
    });
    let groups = async move {
        let groups = each(for_groups).ready_chunks(MOST_JOBS_IN_A_GROUP);
        groups.for_each_concurrent(GROUPS_AT_ONCE, |group| together(pool, group, &undone)).await;
    };
    let singles = each(for_singles).for_each_concurrent(None, |timed| alone(pool, timed));
    tokio::join!(sort, groups, singles);
}

/// Tries the jobs once in one transaction. If that is undone, each is left to be tried alone, so
/// that one job's conflict or lock holds up no other.
async fn together(pool: &Pool, mut group: Vec<Timed>, undone: &UnboundedSender<Timed>) {
    let leave = |timed| drop(undone.send(timed));
    group.extract_if(.., |timed| timed.deadline <= Instant::now()).for_each(leave);
    let Some(deadline) = group.last().map(|timed| timed.deadline) else { return };
    // The first value names the row. Replicas that take their locks in one order do not deadlock.
    group.sort_by_cached_key(|timed| timed.job.statements.first()?.parameters.first().cloned());
    let outcomes = match attempt(pool, &group, deadline).await {
        Ok(outcomes) => outcomes,
        Err(Fault::Broken(error)) => group.iter().map(|_| Err(error.clone())).collect(),
        Err(Fault::Refused(error)) if group.len() == 1 => vec![Err(error)],
        Err(Fault::Refused(_) | Fault::Contended) => return group.into_iter().for_each(leave),
    };
    group
        .into_iter()
        .zip(outcomes)
        .for_each(|(timed, outcome)| drop(timed.job.reply.send(outcome)));
}

async fn alone(pool: &Pool, timed: Timed) {
    let outcomes = loop {
        match attempt(pool, std::slice::from_ref(&timed), timed.deadline).await {
            Err(Fault::Contended) => {}
            outcomes => break outcomes,
        }
    };
    let outcome = outcomes.map_err(LedgerError::from).and_then(|mut all| all.remove(0));
    let _ = timed.job.reply.send(outcome);
}

async fn attempt(pool: &Pool, jobs: &[Timed], deadline: Instant) -> Result<Vec<Outcome>, Fault> {
    let jobs: Vec<_> = jobs.iter().map(|timed| timed.job.statements.as_slice()).collect();
    let run = |mut connection: Connection| async {
        let outcomes = connection.run(&jobs).await;
        (connection, outcomes)
    };
    pool.with(deadline, run).await
}

fn each<T>(mut queue: UnboundedReceiver<T>) -> impl Stream<Item = T> {
    stream::poll_fn(move |context| queue.poll_recv(context))
}

fn size(cell: &Cell) -> usize {
    match cell {
        Cell::Null | Cell::Integer(_) => size_of::<i64>(),
        Cell::Text(text) => text.len(),
        Cell::Blob(blob) => blob.len(),
    }
}
