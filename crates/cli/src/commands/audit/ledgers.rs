//! Reading ledgers, as databases or as exports, into the books.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Result, bail};
use tokio::runtime::Runtime;
use x402_receipt::Evidence;
use x402_receipt_audit::Books;
use x402_receipt_capture::{Place, Record};
use x402_receipt_ledger::{Ledger, Line, Location};

use super::Meter;
use crate::files;
use crate::precious::is_sqlite;

const BATCH_BYTES: usize = 4 << 20;
const BATCH_RECORDS: usize = 4096;
const MOST_FAULTS_NAMED: usize = 20;

/// The records that could not be read.
#[derive(Default)]
struct Faults {
    named: Vec<String>,
    count: usize,
}

impl Faults {
    fn add(&mut self, ledger: &str, faults: Vec<String>) {
        self.count += faults.len();
        let room = MOST_FAULTS_NAMED - self.named.len();
        self.named.extend(faults.iter().take(room).map(|fault| format!("{ledger}: {fault}")));
    }
}

/// Fails if any record is unreadable, since findings made without it could be false.
pub fn read(paths: &[PathBuf], books: &mut Books, runtime: &Runtime, meter: &Meter) -> Result<()> {
    let mut faults = Faults::default();
    for path in paths {
        match database(path) {
            Some(location) => {
                meter.start(&format!("reading {location}"), None);
                runtime.block_on(read_database(location, books, &mut faults))?;
            }
            None => {
                let name = path.display().to_string();
                read_export(&name, meter.watch(path, files::open(path)?), books, &mut faults);
            }
        }
    }
    match faults {
        Faults { count: 0, .. } => Ok(()),
        Faults { count: 1, named } => bail!("{}", named.concat()),
        Faults { count, named } => bail!("{count} records cannot be read:\n{}", named.join("\n")),
    }
}

/// Whatever does not exist as a file is left to the ledger, whose errors hide a URL's password.
fn database(path: &Path) -> Option<Location> {
    let is_database = if path.is_file() { is_sqlite(path) } else { path != "-" && !path.exists() };
    is_database.then(|| path.to_str().map_or_else(|| path.into(), Location::from))
}

async fn read_database(location: Location, books: &mut Books, faults: &mut Faults) -> Result<()> {
    let name = location.to_string();
    let mut pages = Ledger::open_existing(location).await?.export();
    let ledger = books.open_ledger(&name);
    let parse = |Line { id, evidence }| match Evidence::from_slice(evidence.as_bytes()) {
        Ok(evidence) => Ok((id.unsigned_abs(), evidence)),
        Err(cause) => Err(format!("record {id}: {cause}")),
    };
    while let Some(page) = pages.next().await? {
        faults.add(&name, books.enter(ledger, page, parse));
    }
    Ok(())
}

/// One thread splits the text into records while the others verify the batch before.
fn read_export(name: &str, text: impl Read + Send, books: &mut Books, faults: &mut Faults) {
    let ledger = books.open_ledger(name);
    let parse = |record: Record| match record.evidence() {
        Ok((Place::Line(line) | Place::Entry(line), evidence)) => Ok((line, evidence)),
        Err(fault) => Err(fault.to_string()),
    };
    let (batches, received) = mpsc::sync_channel(1);
    std::thread::scope(|threads| {
        threads.spawn(move || {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            for record in x402_receipt_capture::read(text) {
                bytes += record.size();
                batch.push(record);
                if bytes >= BATCH_BYTES || batch.len() >= BATCH_RECORDS {
                    bytes = 0;
                    batches.send(std::mem::take(&mut batch))?;
                }
            }
            batches.send(batch)
        });
        for batch in received {
            faults.add(name, books.enter(ledger, batch, parse));
        }
    });
}
