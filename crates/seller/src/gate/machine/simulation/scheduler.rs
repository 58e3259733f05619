//! Runs the simulation's tasks one at a time, in an order and on a clock that the seed decides.

use std::task::{Context, Poll, Waker};

use futures_util::future::{BoxFuture, poll_fn};
use x402_receipt_ledger::{Millis, Watcher};

use super::books::SimBooks;
use super::state::{END, Sim};

pub(super) struct Task {
    /// The gate process that it dies with. Buyers have none.
    pub process: Option<Watcher>,
    pub wakes_at: Millis,
    pub future: BoxFuture<'static, ()>,
}

impl Sim {
    pub fn spawn(
        &self,
        process: Option<Watcher>,
        future: impl Future<Output = ()> + Send + 'static,
    ) {
        let mut state = self.lock();
        let task = Task { process, wakes_at: state.now, future: Box::pin(future) };
        state.spawned.push(task);
    }

    pub async fn pause(&self, millis: i64) {
        let until = Millis(self.lock().now.0 + millis);
        poll_fn(|_| {
            let mut state = self.lock();
            if state.now >= until {
                return Poll::Ready(());
            }
            state.wake_at = state.wake_at.min(until);
            Poll::Pending
        })
        .await;
    }

    /// The time that a message takes: mostly little, and in the storm sometimes more than a lease.
    pub async fn latency(&self) {
        let millis = {
            let mut state = self.lock();
            if state.fault(1) { state.rng.i64(1000..14_000) } else { state.rng.i64(1..20) }
        };
        self.pause(millis).await;
    }

    /// Kills a process, from one of its own tasks.
    pub async fn crash<T>(&self, process: Watcher) -> T {
        self.lock().crashed = Some(process);
        std::future::pending().await
    }

    fn start_process(&self, slot: usize) {
        let process = {
            let mut state = self.lock();
            let process = Watcher(state.next_number().cast_signed());
            state.processes[slot] = process;
            process
        };
        self.spawn(Some(process), SimBooks::new(self, process).read_chain_forever());
    }
}

pub(super) fn run(sim: &Sim) {
    (0..2).for_each(|slot| sim.start_process(slot));
    let mut tasks: Vec<Task> = Vec::new();
    loop {
        let mut state = sim.lock();
        tasks.append(&mut state.spawned);
        let soonest = tasks.iter().map(|task| task.wakes_at).min().unwrap_or(END);
        let is_all_done = tasks.iter().all(|task| task.process.is_some()) && state.is_at_rest();
        if soonest >= END || is_all_done || state.broken.is_some() {
            break;
        }
        let ready = || {
            tasks
                .iter()
                .enumerate()
                .filter(|(_, task)| task.wakes_at == soonest)
                .map(|(place, _)| place)
        };
        let place = ready().nth(state.rng.usize(..ready().count())).unwrap();
        (state.now, state.wake_at) = (soonest, END);
        drop(state);

        if tasks[place].future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
            tasks.swap_remove(place);
        } else {
            tasks[place].wakes_at = sim.lock().wake_at;
        }
        let crashed = sim.lock().crashed.take();
        if let Some(process) = crashed {
            tasks.retain(|task| task.process != Some(process));
            let slot = sim.lock().processes.iter().position(|running| *running == process).unwrap();
            sim.start_process(slot);
        }
    }
}
