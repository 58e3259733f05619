//! Which buyers of this process have stopped waiting for a sale that is still under way.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio_util::sync::CancellationToken;
use x402_receipt::Digest;

/// For each request hash, the sales under way whose buyer has left.
#[derive(Debug, Default)]
pub(super) struct Departures(Mutex<HashMap<Digest, usize>>);

/// One buyer's wait for one sale.
#[derive(Debug)]
pub(super) struct Presence {
    departures: Arc<Departures>,
    request: Digest,
    /// Changed only under the lock of `departures`.
    stage: AtomicU8,
    left: CancellationToken,
}

const WAITING: u8 = 0;
const LEFT: u8 = 1;
const FINISHED: u8 = 2;

impl Departures {
    fn lock(&self) -> MutexGuard<'_, HashMap<Digest, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn includes(&self, request: Digest) -> bool {
        self.lock().contains_key(&request)
    }
}

impl Presence {
    pub fn new(departures: &Arc<Departures>, request: Digest) -> Arc<Self> {
        Arc::new(Self {
            departures: Arc::clone(departures),
            request,
            stage: AtomicU8::new(WAITING),
            left: CancellationToken::new(),
        })
    }

    pub fn is_waiting(&self) -> bool {
        self.stage.load(Ordering::SeqCst) == WAITING
    }

    /// Does `work`, unless the buyer leaves first.
    pub async fn while_waiting<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.left.run_until_cancelled(work).await
    }

    pub fn leave(&self) {
        let mut departures = self.departures.lock();
        if self.stage.compare_exchange(WAITING, LEFT, Ordering::SeqCst, Ordering::SeqCst).is_ok() {
            *departures.entry(self.request).or_default() += 1;
            self.left.cancel();
        }
    }

    /// The ledger now says all that there is to say about the sale.
    pub fn finish(&self) {
        let mut departures = self.departures.lock();
        if self.stage.swap(FINISHED, Ordering::SeqCst) == LEFT
            && let Entry::Occupied(mut count) = departures.entry(self.request)
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

/// Calls a method of a [`Presence`] when it is dropped, as a future is when its connection closes.
pub(super) struct OnDrop(pub Arc<Presence>, pub fn(&Presence));

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.1(&self.0);
    }
}
