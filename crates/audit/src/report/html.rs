//! The page that an auditor hands over. Its size is bounded, however many payments there are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::io::{self, Write};

use askama::Template;
use x402_receipt::Amount;
use x402_receipt::text::printable;

use super::chart::Chart;
use crate::{Audit, Code, Conclusion, Finding, Payment, PlainTransfer, Step, Tally, TieOut};

const MOST_FINDINGS_OF_A_KIND: usize = 250;
const MOST_TRANSFERS: usize = 100;
const MOST_RANKED: usize = 15;
const MOST_TOKENS: usize = 50;
const MOST_CHARACTERS: usize = 1000;

#[derive(Template)]
#[template(path = "audit.html")]
struct Page<'a> {
    audit: &'a Audit,
    conclusion: Conclusion,
    counts: BTreeMap<Code, u64>,
    total: u64,
    tokens: Vec<TokenSection<'a>>,
    tokens_left_out: usize,
    findings: Vec<Finding<'a>>,
    transfers: Vec<PlainTransfer<'a>>,
    transfer_count: usize,
}

struct TokenSection<'a> {
    tie_out: TieOut<'a>,
    chart: Option<Chart>,
    rankings: [(&'static str, Vec<(String, Tally)>); 2],
}

/// Writes one self-contained page, which loads nothing.
pub fn html(audit: &Audit, out: &mut dyn Write) -> io::Result<()> {
    let counts = audit.counts();
    let mut tie_outs = audit.tie_outs();
    tie_outs.sort_by_key(|it| Reverse(it.on_chain.payments));
    let findings =
        counts.keys().flat_map(|code| audit.findings_of(*code).take(MOST_FINDINGS_OF_A_KIND));
    let page = Page {
        audit,
        conclusion: audit.conclusion(),
        total: counts.values().sum(),
        tokens_left_out: tie_outs.len().saturating_sub(MOST_TOKENS),
        tokens: tie_outs
            .into_iter()
            .take(MOST_TOKENS)
            .map(|it| TokenSection::of(audit, it))
            .collect(),
        findings: findings.collect(),
        transfers: audit.plain_transfers().take(MOST_TRANSFERS).collect(),
        transfer_count: audit.plain_transfers().count(),
        counts,
    };
    page.write_into(out)
}

impl<'a> TokenSection<'a> {
    fn of(audit: &'a Audit, tie_out: TieOut<'a>) -> Self {
        let asset = tie_out.asset;
        let paid = audit.payments().filter(move |it| it.asset() == asset && it.outcome().is_paid());
        let rankings = [
            ("resource", ranking(paid.clone(), Payment::resource)),
            ("payer", ranking(paid.clone(), Payment::payer)),
        ];
        Self { chart: Chart::of(asset, paid), rankings, tie_out }
    }

    fn cells(&self, step: &Step) -> impl Iterator<Item = Option<&Tally>> {
        self.tie_out.sides.values().map(move |steps| steps.get(step))
    }
}

/// The largest totals by `key`, and then all the others as one.
fn ranking<'a, K: Hash + Ord + ToString>(
    paid: impl Iterator<Item = Payment<'a>>,
    key: fn(Payment<'a>) -> Option<K>,
) -> Vec<(String, Tally)> {
    let mut totals = HashMap::<_, Tally>::new();
    for payment in paid {
        *totals.entry(key(payment)).or_default() += payment.paid_amount().unwrap_or(Amount::ZERO);
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_unstable_by(|(a, of_a), (b, of_b)| (of_b.amount, a).cmp(&(of_a.amount, b)));
    let others = totals.split_off(totals.len().min(MOST_RANKED));
    let name = |key: Option<K>| key.map_or("Not recorded".into(), |key| shown(&key.to_string()));
    let mut ranked: Vec<_> = totals.into_iter().map(|(key, tally)| (name(key), tally)).collect();
    if !others.is_empty() {
        let mut rest = Tally::default();
        for (_, tally) in &others {
            rest.payments += tally.payments;
            rest.amount.0 += tally.amount.0;
        }
        ranked.push((format!("{} more", others.len()), rest));
    }
    ranked
}

/// Somebody else's text, with nothing hidden and at a bounded length. The template escapes it.
fn shown(text: &str) -> String {
    let (start, rest) = text.split_at(text.floor_char_boundary(MOST_CHARACTERS));
    format!("{}{}", printable(start), if rest.is_empty() { "" } else { "…" })
}

fn tone(conclusion: Conclusion) -> &'static str {
    match conclusion {
        Conclusion::Clean => "clean",
        Conclusion::Unproven => "unproven",
        Conclusion::Faults => "faults",
    }
}
