//! Turning items into printed reports. Any thread may do it.

use std::io::Write as _;

use anyhow::anyhow;
use serde::Serialize;
use x402_receipt::{Chain, Report, Timestamp, Verifier};
use x402_receipt_capture::{Found, Note, Place};

use super::inputs::{Fault, FileName, Item};
use super::tally::{Output, Remark};
use super::{Shown, write_json_line};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    /// Every check.
    Full,
    /// A line for each purchase, and the checks that kept it from being verified.
    Brief,
}

pub struct Checker {
    pub verifier: Verifier,
    pub chain: Option<Box<dyn Chain + Send + Sync>>,
    /// Without it each purchase is checked at its own moment, since a pipe may stay open for days.
    pub at: Option<Timestamp>,
    pub format: Format,
    pub has_many_files: bool,
    pub has_many_purchases: bool,
    pub width: Option<usize>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

impl Checker {
    pub fn check(&self, items: Vec<Item>) -> Output {
        let mut output = Output::default();
        for item in items {
            if let Item::Skipped(file) = &item {
                output.remark(Remark::Skipped(file.clone()));
            }
            match item.parse() {
                Ok(Some((file, found))) => self.add(&file, found, &mut output),
                Ok(None) => {}
                Err(fault) => output.remark(Remark::Fault(fault)),
            }
        }
        output
    }

    pub fn check_found(&self, file: &FileName, found: Found) -> Output {
        let mut output = Output::default();
        self.add(file, found, &mut output);
        output
    }

    fn add(&self, file: &FileName, found: Found, output: &mut Output) {
        match found.offers() {
            None => self.report(file, &found, output),
            Some(offers) if offers.is_empty() => {
                let error = anyhow!(
                    "{file}, {}: this 402 was not paid and has no signed offer, so there is nothing \
                     to verify; `receipt inspect` shows its terms",
                    found.place
                );
                output.remark(Remark::Fault(Fault::from(error)));
            }
            Some(offers) => offers.iter().for_each(|offer| self.report(file, offer, output)),
        }
    }

    fn report(&self, file: &FileName, found: &Found, output: &mut Output) {
        let now = self.at.unwrap_or_else(crate::now);
        let report = match &self.chain {
            Some(chain) => self.verifier.verify_on(chain.as_ref(), &found.purchase, now),
            None => self.verifier.verify(&found.purchase, now),
        };
        output.tally.count(&report);
        let still_holds =
            |note: &&Note| note.concerns().is_none_or(|name| !report.check(name).passed());
        let notes: Vec<_> = found.notes.iter().filter(still_holds).map(Note::to_string).collect();
        let needs_source = self.has_many_files
            || self.has_many_purchases
            || matches!(found.place, Place::Entry(_));
        let source = needs_source.then(|| file.at(found.place));

        let text = &mut output.text;
        if self.format == Format::Json {
            return write_json_line(text, &Line { report: &report, source, notes });
        }
        let shown = Shown::new(&report).found_at(source.as_deref(), &notes).within(self.width);
        // Memory takes any write.
        let _ = match self.format {
            Format::Brief => write!(text, "{}", shown.in_a_list()),
            _ if self.has_many_purchases => writeln!(text, "{shown}"),
            _ => write!(text, "{shown}"),
        };
    }
}
