//! Printing reports in order, counting them, and the summary and exit code at the end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use x402_receipt::{CheckName, Code, Report, Verdict};

use super::inputs::{Fault, FileName, forms};
use super::shown::deciding;
use super::style_of;
use crate::terminal::{BAD, FAINT, STRONG, error_line};

const FAILED: u8 = 1;
const UNPROVEN: u8 = 3;

/// What checking some items gave.
#[derive(Default)]
pub struct Output {
    pub text: Vec<u8>,
    pub tally: Tally,
    /// What goes to standard error, each after so many bytes of `text`.
    remarks: Vec<(usize, Remark)>,
}

pub enum Remark {
    Fault(Fault),
    Skipped(FileName),
}

impl Output {
    pub fn remark(&mut self, remark: Remark) {
        self.remarks.push((self.text.len(), remark));
    }
}

#[derive(Default)]
pub struct Tally {
    verdicts: [usize; Verdict::ALL.len()],
    /// How often each check and code kept a purchase from being verified.
    reasons: BTreeMap<(Verdict, CheckName, Code), usize>,
}

impl Tally {
    pub fn count(&mut self, report: &Report) {
        let verdict = report.verdict();
        self.verdicts[verdict as usize] += 1;
        for (name, check) in deciding(report) {
            *self.reasons.entry((verdict, name, check.code)).or_default() += 1;
        }
    }

    fn add(&mut self, other: Self) {
        self.verdicts.iter_mut().zip(other.verdicts).for_each(|(sum, count)| *sum += count);
        for (reason, count) in other.reasons {
            *self.reasons.entry(reason).or_default() += count;
        }
    }

    fn of(&self, verdict: Verdict) -> usize {
        self.verdicts[verdict as usize]
    }
}

pub struct Printer {
    out: Box<dyn Write + Send>,
    is_json: bool,
    tally: Tally,
    faults: usize,
    skipped: usize,
    last_remark: String,
    met_unknown_form: bool,
}

impl Printer {
    pub fn new(is_json: bool) -> Self {
        let out: Box<dyn Write + Send> =
            if is_json { Box::new(io::stdout()) } else { Box::new(Unstyled::stdout()) };
        Self {
            out,
            is_json,
            tally: Tally::default(),
            faults: 0,
            skipped: 0,
            last_remark: String::new(),
            met_unknown_form: false,
        }
    }

    pub fn print(&mut self, Output { text, tally, remarks }: Output) -> Result<()> {
        self.tally.add(tally);
        let mut printed = 0;
        for (at, remark) in remarks {
            self.out.write_all(&text[printed..at])?;
            printed = at;
            let line = match remark {
                Remark::Fault(Fault { error, is_unknown_form }) => {
                    self.faults += 1;
                    self.met_unknown_form |= is_unknown_form;
                    error_line(&error)
                }
                Remark::Skipped(file) => {
                    self.skipped += 1;
                    format!("{FAINT}skipped {file}: it holds nothing of x402{FAINT:#}")
                }
            };
            // The elements of an array on one line would each say the same.
            if line != self.last_remark {
                writeln!(anstream::stderr(), "{line}")?;
                self.last_remark = line;
            }
        }
        self.out.write_all(&text[printed..])?;
        Ok(self.out.flush()?)
    }

    pub fn finish(mut self) -> Result<ExitCode> {
        let total: usize = self.tally.verdicts.iter().sum();
        if !self.is_json && total > 0 && total + self.faults > 1 {
            let summary = self.summary(total);
            self.out.write_all(summary.as_bytes())?;
        }
        if self.met_unknown_form {
            writeln!(anstream::stderr(), "{}", forms())?;
        }
        ensure!(total + self.faults > 0, "no purchase was found\n{}", forms());
        Ok(ExitCode::from(match () {
            () if self.faults > 0 => crate::UNREADABLE,
            () if self.tally.of(Verdict::Failed) > 0 => FAILED,
            () if self.tally.of(Verdict::Unproven) > 0 => UNPROVEN,
            () => 0,
        }))
    }

    fn summary(&self, total: usize) -> String {
        let counts =
            Verdict::ALL.iter().filter(|verdict| self.tally.of(**verdict) > 0).map(|verdict| {
                let style = style_of(*verdict);
                format!("{style}{} {verdict}{style:#}", self.tally.of(*verdict))
            });
        let mut text = format!(
            "\n{STRONG}{total} checked:{STRONG:#} {}",
            counts.collect::<Vec<_>>().join(", ")
        );
        if self.faults > 0 {
            text += &format!("; {BAD}{} more could not be read{BAD:#}", self.faults);
        }
        if self.skipped > 0 {
            text += &format!(
                "; {} other file{} skipped",
                self.skipped,
                if self.skipped == 1 { "" } else { "s" }
            );
        }
        let width = total.to_string().len();
        let mut reasons: Vec<_> = self.tally.reasons.iter().collect();
        reasons.sort_by_key(|((verdict, ..), count)| Reverse((*verdict, **count)));
        for ((verdict, name, code), count) in reasons {
            text += &format!("\n  {count:>width$} {:<8}  {name}: {code}", verdict.as_str());
        }
        text + "\n"
    }
}

/// Standard output, which gets each batch in one write even when its styles must be removed.
struct Unstyled {
    has_colour: bool,
}

impl Unstyled {
    fn stdout() -> Self {
        Self {
            has_colour: anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
        }
    }
}

impl Write for Unstyled {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        if self.has_colour {
            anstream::stdout().write_all(text)?;
        } else {
            io::stdout().write_all(&anstream::adapter::strip_bytes(text).into_vec())?;
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
