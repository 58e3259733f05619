//! Checking on every core, in bounded memory, with the reports in the order of the input.
//!
//! This thread reads, workers check batches, and one more thread prints each batch in its turn.

use std::num::NonZero;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use anyhow::{Result, anyhow};

use super::checker::Checker;
use super::inputs::{Inputs, Item};
use super::tally::{Output, Printer};

/// A batch is a few milliseconds of work: enough to make handing it over cheap.
const BATCH_BYTES: usize = 256 << 10;
/// Reading waits while this much is read and not yet printed.
pub const IN_FLIGHT_BYTES: usize = 6 << 20;
/// What an item's report takes, however small the item.
const REPORT_BYTES: usize = 2 << 10;
/// Workers that wait for a node use no core, so there may be more of them.
const LEAST_CHAIN_WORKERS: usize = 4;

type Job = (Vec<Item>, SyncSender<Output>);

pub fn check_all(mut inputs: Inputs, checker: &Checker, printer: &mut Printer) -> Result<()> {
    // A look-up on a chain takes long enough to be a batch of its own.
    let batch_bytes = if checker.chain.is_some() { 0 } else { BATCH_BYTES };
    let Some(first) = next_batch(&mut inputs, batch_bytes) else { return Ok(()) };
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let workers = if checker.chain.is_some() { cores.max(LEAST_CHAIN_WORKERS) } else { cores };

    let (jobs, queue) = mpsc::channel::<Job>();
    let queue = Mutex::new(queue);
    let (turns, in_order) = mpsc::channel::<(Receiver<Output>, usize)>();
    let (printed, freed) = mpsc::channel();
    thread::scope(|scope| {
        let printing = scope.spawn(move || {
            for (output, size) in in_order {
                printer.print(output.recv()?)?;
                let _ = printed.send(size);
            }
            anyhow::Ok(())
        });
        let (mut in_flight, mut started) = (0, 0);
        let mut next = Some(first);
        'reading: while let Some((items, size)) = next {
            if started < workers {
                scope.spawn(|| work(&queue, checker));
                started += 1;
            }
            let (done, output) = mpsc::sync_channel(1);
            if turns.send((output, size)).is_err() || jobs.send((items, done)).is_err() {
                break;
            }
            in_flight += size;
            while in_flight > IN_FLIGHT_BYTES {
                let Ok(size) = freed.recv() else { break 'reading };
                in_flight -= size;
            }
            next = next_batch(&mut inputs, batch_bytes);
        }
        drop((jobs, turns));
        printing.join().map_err(|_| anyhow!("the printing thread stopped"))?
    })
}

fn work(queue: &Mutex<Receiver<Job>>, checker: &Checker) {
    let next_job = || queue.lock().ok()?.recv().ok();
    while let Some((items, done)) = next_job() {
        // Nobody listens once printing has failed, and that failure is the one reported.
        if done.send(checker.check(items)).is_err() {
            return;
        }
    }
}

/// The next items and their size. It ends early rather than wait for a slow pipe.
fn next_batch(inputs: &mut Inputs, batch_bytes: usize) -> Option<(Vec<Item>, usize)> {
    let (mut items, mut size) = (Vec::new(), 0);
    while let Some(item) = inputs.next() {
        size += item.size() + REPORT_BYTES;
        items.push(item);
        if size >= batch_bytes || inputs.is_drained() {
            break;
        }
    }
    (!items.is_empty()).then_some((items, size))
}
