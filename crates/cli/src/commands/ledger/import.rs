//! `receipt ledger import`.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use x402_receipt::text::printable;
use x402_receipt_ledger::{Imported, Ledger, LedgerError, Location};

use super::{counted, exit_code};
use crate::files;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
LEDGER is created if need be. From a ledger, everything comes: owed answers, retry keys, open
purchases and allowances too. An export holds only evidence. Importing again is safe, and catches
up: a record is replaced only by one that is further along.

Example:
  receipt ledger import postgres://seller@db.internal/sales --from ledger.db

Exit codes: 0 everything is in LEDGER; 1 some records differ from LEDGER's, and are named;
2 bad usage, or something was unreadable (the rest is still imported).")]
pub struct Args {
    /// The SQLite file or postgres:// URL to import into
    #[arg(value_name = "LEDGER")]
    target: Location,
    /// Another ledger or an export; - is standard input
    #[arg(long = "from", value_name = "SOURCE")]
    source: Location,
}

pub async fn run(Args { target, source }: Args) -> Result<ExitCode> {
    let mut tally = Tally::default();
    let outcome = match (&source, open_database(&source).await.context("--from")?) {
        (_, Some(database)) => {
            let target = Ledger::open(target).await?;
            let imported = target.import(&database, |outcome| tally.count(&source, outcome)).await;
            imported.context("the import stopped; run it again to finish")
        }
        (Location::File(path), None) => import_export(target, path, &mut tally).await,
        (Location::Postgres(_), None) => bail!("--from: {source} is not a ledger"),
    };
    if outcome.is_ok() || tally != Tally::default() {
        writeln!(io::stdout(), "{tally}")?;
    }
    outcome?;
    Ok(if tally.unreadable > 0 {
        crate::UNREADABLE.into()
    } else {
        exit_code(tally.differing == 0)
    })
}

/// The ledger at `source`, unless that is a pipe or some other file.
async fn open_database(source: &Location) -> Result<Option<Ledger>, LedgerError> {
    if matches!(source, Location::File(path) if path == "-" || path.exists() && !path.is_file()) {
        return Ok(None);
    }
    match Ledger::open_existing(source.clone()).await {
        Err(LedgerError::NotALedger(_)) => Ok(None),
        opened => opened.map(Some),
    }
}

async fn import_export(target: Location, path: &Path, tally: &mut Tally) -> Result<()> {
    const BYTES_AT_ONCE: usize = 1 << 20;
    let file = if path == "-" { "standard input".into() } else { path.to_string_lossy() };
    let mut records = x402_receipt_capture::read(files::open(path)?).peekable();
    // Opened at the first evidence, so that naming the wrong file creates nothing.
    let mut opened = None;
    while records.peek().is_some() {
        let (mut places, mut lines, mut bytes) = (Vec::new(), Vec::new(), 0);
        while let Some(record) = records.next_if(|_| bytes < BYTES_AT_ONCE) {
            bytes += record.size();
            match record.evidence() {
                Ok((place, evidence)) => {
                    places.push(place);
                    lines.push(evidence);
                }
                Err(fault) => tally.unreadable(&file, &fault),
            }
        }
        let ledger = match &opened {
            _ if lines.is_empty() => continue,
            Some(ledger) => ledger,
            None => opened.insert(Ledger::open(target.clone()).await?),
        };
        let outcomes = ledger.import_evidence(lines).await;
        let outcomes = outcomes.context("the import stopped; run it again to finish")?;
        for (place, outcome) in places.into_iter().zip(outcomes) {
            tally.count(&format_args!("{file}, {place}"), outcome);
        }
    }
    opened
        .map(drop)
        .with_context(|| format!("{file} is neither a ledger nor an export with evidence in it"))
}

#[derive(Debug, Default, PartialEq)]
struct Tally {
    added: u64,
    updated: u64,
    same: u64,
    behind: u64,
    differing: u64,
    unreadable: u64,
}

impl Tally {
    fn count(&mut self, origin: &dyn Display, outcome: Imported) {
        match outcome {
            Imported::Added => self.added += 1,
            Imported::Updated => self.updated += 1,
            Imported::Same => self.same += 1,
            Imported::Behind => self.behind += 1,
            Imported::Differs(name, difference) => {
                self.differing += 1;
                report(&format!("{origin}: {name}: {difference}"));
            }
            Imported::Unusable(error) => self.unreadable(origin, &error),
        }
    }

    fn unreadable(&mut self, origin: &dyn Display, fault: &dyn Display) {
        self.unreadable += 1;
        report(&format!("{origin}, {fault}"));
    }
}

/// The import goes on even if nobody reads this; the exit code still tells.
fn report(fault: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(fault));
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} added", counted(self.added, "record"))?;
        let others = [
            (self.updated, "brought up to date"),
            (self.same, "already there"),
            (self.behind, "already further along"),
            (self.differing, "differing"),
            (self.unreadable, "unreadable"),
        ];
        let mut others = others.into_iter().filter(|(count, _)| *count > 0);
        others.try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}
