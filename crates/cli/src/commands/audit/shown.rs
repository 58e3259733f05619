//! The report for a terminal.

use std::io::{self, Write};

use anstyle::Style;
use x402_receipt_audit::{Audit, Conclusion, Finding, Step, Tally, TieOut};

use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, STRONG};

const MOST_OF_A_KIND: usize = 10;

fn style_of(conclusion: Conclusion) -> Style {
    match conclusion {
        Conclusion::Clean => GOOD,
        Conclusion::Unproven => DOUBTFUL,
        Conclusion::Faults => BAD,
    }
}

/// Writes the tie-out, the coverage and the first findings of each kind.
pub(crate) fn write_report(out: &mut impl Write, audit: &Audit) -> io::Result<()> {
    let period = audit.period();
    writeln!(out, "{STRONG}Audit{STRONG:#} from {} to {}", period.from, period.to)?;
    for tie_out in audit.tie_outs() {
        write_tie_out(out, &tie_out)?;
    }
    writeln!(out, "\n{STRONG}Covered{STRONG:#}")?;
    for note in audit.ledgers().iter().map(ToString::to_string).chain(audit.coverage_notes()) {
        writeln!(out, "  {note}")?;
    }

    let counts = audit.counts();
    for (code, count) in &counts {
        let style = style_of(code.conclusion());
        writeln!(out, "\n{style}{code}{style:#} ({count}): {}", code.meaning())?;
        for finding in audit.findings_of(*code).take(MOST_OF_A_KIND) {
            write_finding(out, &finding)?;
        }
        if let more @ 1.. = count.saturating_sub(MOST_OF_A_KIND as u64) {
            writeln!(out, "  and {more} more; --json lists them all")?;
        }
    }
    let style = style_of(audit.conclusion());
    writeln!(out, "\n{style}{}.{style:#}", audit.summary())
}

fn write_tie_out(out: &mut impl Write, tie_out: &TieOut<'_>) -> io::Result<()> {
    let TieOut { asset, sides, .. } = tie_out;
    let cell = |tally: Option<&Tally>| {
        tally
            .map(|it| format!("{} ({})", asset.decimal(it.amount), it.payments))
            .unwrap_or_default()
    };
    let row = |sign: &str, caption: &str, step: Option<Step>, chain: Option<&Tally>| {
        let of_sides = sides.values().map(|steps| cell(step.and_then(|step| steps.get(&step))));
        (format!("{sign:1} {caption}"), of_sides.chain([cell(chain)]).collect::<Vec<_>>())
    };
    let headings = sides.keys().map(ToString::to_string).chain(["chain".into()]);
    let mut rows = vec![(format!("  {} (payments)", asset.unit()), headings.collect())];
    for step in tie_out.steps() {
        let chain = (step == Step::Confirmed).then_some(&tie_out.confirmed);
        rows.push(row(step.sign(), step.caption(), Some(step), chain));
    }
    if tie_out.unrecorded.payments > 0 {
        rows.push(row("+", "In no ledger", None, Some(&tie_out.unrecorded)));
        rows.push(row("", "All authorizations", None, Some(&tie_out.on_chain)));
    }
    if tie_out.plain.payments > 0 {
        rows.push(row("", "Plain transfers, apart", None, Some(&tie_out.plain)));
    }

    let width = rows.iter().flat_map(|(_, cells)| cells).map(String::len).max().unwrap_or(0);
    writeln!(out, "\n{STRONG}{asset}{STRONG:#}")?;
    for (nth, (caption, cells)) in rows.iter().enumerate() {
        let cells: String = cells.iter().map(|cell| format!("  {cell:>width$}")).collect();
        let style = if nth == 0 { FAINT } else { Style::new() };
        writeln!(out, "{style}{}{style:#}", format!("{caption:28}{cells}").trim_end())?;
    }
    Ok(())
}

fn write_finding(out: &mut impl Write, finding: &Finding<'_>) -> io::Result<()> {
    let at_stake = finding.at_stake().map(|money| format!("{money}: ")).unwrap_or_default();
    writeln!(out, "  {STRONG}{at_stake}{STRONG:#}{}", finding.message)?;
    for (name, value) in finding.evidence() {
        writeln!(out, "    {FAINT}{name:11}{FAINT:#} {value}")?;
    }
    Ok(())
}
