//! The reports that go to files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use x402_receipt::Side;
use x402_receipt_audit::Audit;
use x402_receipt_audit::report::{self, Dialect};

use super::Meter;
use crate::files;
use crate::precious::{ensure_replaceable, start_of};

#[derive(Debug, clap::Args)]
pub struct ReportFiles {
    /// Write one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a row for each payment
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write a row for each day, in whole cents, carrying the remainder
    #[arg(long, value_name = "FILE")]
    daily: Option<PathBuf>,
    /// Write a journal for Beancount (.beancount, .bean) or hledger (.journal, .hledger, .ledger, .j)
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Whose books --daily and --journal are: seller or buyer [default: seller, if there is one]
    #[arg(long, value_name = "SIDE")]
    books: Option<Side>,
}

fn dialect(path: &Path) -> Result<Dialect> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("beancount" | "bean") => Ok(Dialect::Beancount),
        Some("journal" | "hledger" | "ledger" | "j") => Ok(Dialect::Hledger),
        _ => bail!("--journal: end the name in .beancount for Beancount, or .journal for hledger"),
    }
}

impl ReportFiles {
    /// Refuses, before the long work, a report that could not be written or would replace evidence.
    pub fn check(&self, inputs: impl Iterator<Item = PathBuf>) -> Result<()> {
        self.journal.as_deref().map(dialect).transpose()?;
        let mut in_use: Vec<_> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
        for path in [&self.html, &self.csv, &self.daily, &self.journal].into_iter().flatten() {
            let (shown, whole) =
                (path.display(), path.canonicalize().or_else(|_| std::path::absolute(path))?);
            ensure!(
                whole.parent().is_some_and(Path::is_dir),
                "the folder of {shown} does not exist"
            );
            ensure!(
                !in_use.contains(&whole),
                "{shown} is an input or another report; choose another name"
            );
            in_use.push(whole);
            ensure_replaceable(path).with_context(|| format!("cannot write {shown}"))?;
            // No report is JSON. With its own file forgotten, a flag takes the first ledger.
            ensure!(
                !matches!(start_of(path).trim_ascii_start(), [b'{' | b'[', ..]),
                "{shown} holds JSON, which may be evidence; choose another name"
            );
        }
        if let Some(path) = &self.journal {
            let start = start_of(path);
            ensure!(
                start.is_empty() || report::is_journal(&start),
                "{} is not a journal that an audit wrote; choose another name, and include that in yours",
                path.display()
            );
        }
        Ok(())
    }

    pub fn write(&self, audit: &Audit, meter: &Meter) -> Result<()> {
        let side = match self.books {
            Some(side) if !audit.has_side(side) => bail!("--books: no ledger here is a {side}'s"),
            Some(side) => side,
            None if audit.has_side(Side::Seller) => Side::Seller,
            None => Side::Buyer,
        };
        let write = |path: &Option<PathBuf>, report: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            let Some(path) = path else { return Ok(()) };
            meter.start(&format!("writing {}", path.display()), None);
            files::replace(path, |out| Ok(report(out)?))
        };
        write(&self.html, &|out| report::html(audit, out))?;
        write(&self.csv, &|out| report::csv(audit, out))?;
        write(&self.daily, &|out| report::daily(audit, side, out))?;
        if let Some(dialect) = self.journal.as_deref().map(dialect).transpose()? {
            write(&self.journal, &|out| report::journal(audit, side, dialect, out))?;
        }
        Ok(())
    }
}
