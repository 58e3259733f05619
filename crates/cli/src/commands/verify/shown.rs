//! A report as people read it: the verdict, the sale, and then the checks.

use std::fmt::{self, Display, Formatter};
use std::io;

use anstyle::Style;
use x402_receipt::{Check, CheckName, Code, Consistency, Kind, Report, Status, Verdict};

use super::sale::Sale;
use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, STRONG};

/// The columns before a check's message: its status and its name.
const MESSAGE_COLUMN: usize = 27;

/// Displays a [`Report`] with styles, ending in a newline. Print it through `anstream`.
#[derive(Clone, Copy)]
pub(crate) struct Shown<'a> {
    report: &'a Report,
    source: Option<&'a str>,
    notes: &'a [String],
    layout: Layout,
    width: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Full,
    Brief,
    Listed,
}

impl<'a> Shown<'a> {
    /// The report with every check.
    pub(crate) fn new(report: &'a Report) -> Self {
        Self { report, source: None, notes: &[], layout: Layout::Full, width: None }
    }

    /// Keeps only the checks that kept the purchase from being verified.
    pub(crate) fn brief(self) -> Self {
        Self { layout: Layout::Brief, ..self }
    }

    /// As [`Self::brief`], with the sale on the verdict's line.
    pub(super) fn in_a_list(self) -> Self {
        Self { layout: Layout::Listed, ..self }
    }

    pub(super) fn found_at(self, source: Option<&'a str>, notes: &'a [String]) -> Self {
        Self { source, notes, ..self }
    }

    /// Wraps messages to this many columns.
    pub(super) fn within(self, width: Option<usize>) -> Self {
        Self { width, ..self }
    }

    fn checks(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let report = self.report;
        if self.layout != Layout::Full {
            let unconfirmed = is_unconfirmed(report)
                .then(|| (CheckName::Settlement, report.check(CheckName::Settlement)));
            let mut shown = deciding(report).chain(unconfirmed);
            return shown.try_for_each(|(name, check)| self.check(f, name, check));
        }
        let matters = |(name, check): &(CheckName, &Check)| {
            check.status != Status::Unproven
                || report.required().contains(*name)
                || (*name == CheckName::Settlement && is_unconfirmed(report))
        };
        let (idle, run): (Vec<_>, Vec<_>) =
            report.checks().partition(|(_, check)| check.code == Code::NotChecked);
        let (main, rest): (Vec<_>, Vec<_>) = run.into_iter().partition(matters);
        writeln!(f)?;
        main.into_iter().try_for_each(|(name, check)| self.check(f, name, check))?;
        if let Some((_, check)) = idle.first() {
            let names = in_a_sentence(idle.iter().map(|(name, _)| name.as_str()));
            writeln!(f, "  {DOUBTFUL}unproven{DOUBTFUL:#}  {names}: {}", check.message)?;
        }
        if !rest.is_empty() {
            writeln!(f, "\n  {FAINT}Not required for the verdict:{FAINT:#}")?;
        }
        for (name, check) in rest {
            write!(f, "{FAINT}")?;
            self.row(f, Style::new(), "unproven", name.as_str(), &check.message)?;
            write!(f, "{FAINT:#}")?;
        }
        Ok(())
    }

    /// The recovery draft's unsigned bundle. It is no check, so it never shows as a pass.
    fn evidence_bundle(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(bundle) = self.report.evidence_bundle() else { return Ok(()) };
        let is_amiss = bundle.status == Consistency::Inconsistent;
        if self.layout == Layout::Full {
            writeln!(f)?;
        } else if !is_amiss && self.report.verdict() == Verdict::Verified {
            return Ok(());
        }
        let style = if is_amiss { DOUBTFUL } else { Style::new() };
        self.row(f, style, "bundle", bundle.status.as_str(), &bundle.message)
    }

    fn check(&self, f: &mut Formatter<'_>, name: CheckName, check: &Check) -> fmt::Result {
        let (style, status) = match check.status {
            Status::Pass => (GOOD, "pass"),
            Status::Fail => (BAD, "FAIL"),
            Status::Unproven => (DOUBTFUL, "unproven"),
        };
        self.row(f, style, status, name.as_str(), &check.message)
    }

    fn row(
        &self,
        f: &mut Formatter<'_>,
        style: Style,
        status: &str,
        name: &str,
        message: &str,
    ) -> fmt::Result {
        write!(f, "  {style}{status:<8}{style:#}  {name:<13} ")?;
        let Some(width) = self.width else { return writeln!(f, " {message}") };
        // Hashes are never broken, so that they can be copied.
        let mut column = MESSAGE_COLUMN - 1;
        for word in message.split(' ') {
            let length = word.chars().count() + 1;
            if column >= MESSAGE_COLUMN && column + length > width {
                column = (MESSAGE_COLUMN - 1).min(width.saturating_sub(length));
                write!(f, "\n{:column$}", "")?;
            }
            write!(f, " {word}")?;
            column += length;
        }
        writeln!(f)
    }
}

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (verdict, sale) = (self.report.verdict(), Sale::of(self.report));
        let style = style_of(verdict);
        write!(f, "{style}{:<8}{style:#}  ", verdict.as_str().to_ascii_uppercase())?;
        let source = self.source.map(|source| format!("{FAINT}{source}{FAINT:#}"));
        if self.layout == Layout::Listed {
            let columns: Vec<_> = source.into_iter().chain(sale.in_columns()).collect();
            writeln!(f, "{}", columns.join("  "))?;
        } else {
            writeln!(f, "{}", conclusion(self.report))?;
            source.iter().try_for_each(|source| writeln!(f, "          {source}"))?;
            sale.write(f)?;
        }
        self.checks(f)?;
        self.evidence_bundle(f)?;
        let hint = (self.layout == Layout::Full).then(|| hint(self.report)).flatten();
        if self.layout == Layout::Full && (hint.is_some() || !self.notes.is_empty()) {
            writeln!(f)?;
        }
        let mut notes = self.notes.iter().map(String::as_str).chain(hint);
        notes.try_for_each(|note| writeln!(f, "  {STRONG}note{STRONG:#}      {note}"))
    }
}

pub fn style_of(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Verified => GOOD,
        Verdict::Unproven => DOUBTFUL,
        Verdict::Failed => BAD,
    }
}

/// The width of the terminal, if that is where standard output goes.
pub fn terminal_width() -> Option<usize> {
    terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into())
}

/// The checks that kept a purchase from being verified, without those that follow from another.
pub fn deciding(report: &Report) -> impl Iterator<Item = (CheckName, &Check)> {
    let verdict = report.verdict();
    report.checks().filter(move |(name, check)| match check.status {
        Status::Pass => false,
        Status::Fail => true,
        Status::Unproven => {
            verdict == Verdict::Unproven
                && report.required().contains(*name)
                && check.code != Code::NotChecked
        }
    })
}

/// Whether a purchase is verified although the chain was asked in vain, which must not go unseen.
fn is_unconfirmed(report: &Report) -> bool {
    report.verdict() == Verdict::Verified
        && matches!(report.check(CheckName::Settlement).code, Code::Unconfirmed | Code::Replayed)
}

/// The verdict in a sentence, which claims no more than the checks that passed.
fn conclusion(report: &Report) -> String {
    let kind = report.unverified_claims().map_or("receipt", |claims| claims.kind().title());
    let deciding = in_a_sentence(deciding(report).map(|(name, _)| name.as_str()));
    match report.verdict() {
        Verdict::Failed => format!("this {kind} fails on {deciding}"),
        Verdict::Unproven if report.check(CheckName::Signature).code == Code::NoReceipt => {
            "there is no receipt".into()
        }
        Verdict::Unproven => {
            format!("nothing contradicts this {kind}, but it lacks proof of {deciding}")
        }
        Verdict::Verified => {
            let parts = [CheckName::Payment, CheckName::Request, CheckName::Response].into_iter();
            let proven = parts.filter(|name| report.check(*name).passed());
            let doubt = if is_unconfirmed(report) {
                ", but the chain did not confirm the money"
            } else {
                ""
            };
            match in_a_sentence(proven.map(CheckName::as_str)).as_str() {
                "" => format!("a trusted key signed this {kind}{doubt}"),
                parts => format!("a trusted key signed this {kind} for this {parts}{doubt}"),
            }
        }
    }
}

/// What else to require: the chain, or less of a receipt that can never pass the default checks.
fn hint(report: &Report) -> Option<&'static str> {
    if is_unconfirmed(report) {
        return Some("to make the verdict depend on the chain, add settlement to --require");
    }
    if !deciding(report).any(|(_, check)| check.code == Code::NotBound) {
        return None;
    }
    match report.unverified_claims()?.kind() {
        Kind::Bound | Kind::Offer => None,
        Kind::Stock => Some(
            "a stock receipt fits any purchase of its URL by its payer; --require signer accepts that much",
        ),
        Kind::Draft3186 => {
            Some("this draft binds only the answer; --require response accepts that much")
        }
        Kind::Draft3827 => {
            Some("this draft binds only the payment; --require payment accepts that much")
        }
    }
}

fn in_a_sentence<'a>(names: impl Iterator<Item = &'a str>) -> String {
    match names.collect::<Vec<_>>().split_last() {
        Some((last, [])) => (*last).to_owned(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}
