//! A few connections, made when they are needed and forgotten when they break.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::connection::{Connection, Fault};
use super::settings::Settings;

const MOST_CONNECTIONS: usize = 8;

pub(super) struct Pool {
    settings: Settings,
    turns: Semaphore,
    idle: Mutex<Vec<Connection>>,
}

impl Pool {
    pub fn new(settings: Settings, first: Connection) -> Self {
        Self { settings, turns: Semaphore::new(MOST_CONNECTIONS), idle: Mutex::new(vec![first]) }
    }

    /// Does `work` on a connection, which it takes and returns. One that runs out of time is closed.
    pub async fn with<T, Work: Future<Output = (Connection, Result<T, Fault>)>>(
        &self,
        deadline: Instant,
        work: impl FnOnce(Connection) -> Work,
    ) -> Result<T, Fault> {
        let turn = timeout_at(deadline, self.turns.acquire()).await;
        let _turn = turn.ok().filter(|_| Instant::now() < deadline).ok_or_else(Fault::silence)?;
        let attempt = async {
            let idle = std::iter::from_fn(|| self.idle().pop()).find(|it| !it.client.is_closed());
            let connection = match idle {
                Some(connection) => connection,
                None => Connection::open(&self.settings).await?,
            };
            let (connection, outcome) = work(connection).await;
            self.idle().push(connection);
            outcome
        };
        let outcome = timeout_at(deadline, attempt).await.unwrap_or_else(|_| Err(Fault::silence()));
        // What broke one connection has likely broken the rest, and each would take a job to find out.
        if let Err(Fault::Broken(_)) = outcome {
            self.idle().clear();
        }
        outcome
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
