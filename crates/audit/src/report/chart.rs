//! The bars of the page's chart, in whole units of the SVG's coordinates.

use alloy_primitives::aliases::U512;
use x402_receipt::Timestamp;

use crate::{Asset, Payment, Tally};

const WIDTH: u64 = 900;
const HEIGHT: u64 = 140;
const MOST_BARS: u64 = 75;
const WIDEST_BAR: u64 = 60;
const DAY: u64 = 86_400;
const STEPS: [(u64, &str); 8] = [
    (1, "second"),
    (60, "minute"),
    (600, "10 minutes"),
    (3600, "hour"),
    (6 * 3600, "6 hours"),
    (DAY, "day"),
    (7 * DAY, "7 days"),
    (30 * DAY, "30 days"),
];

pub(super) struct Chart {
    pub step: String,
    pub first: Timestamp,
    pub last: Timestamp,
    pub highest: String,
    pub bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub x: u64,
    pub width: u64,
    pub height: u64,
    /// The part of `height` that is payments with findings.
    pub flagged: u64,
    pub title: String,
}

impl Chart {
    /// `paid` must be in order of time.
    pub fn of<'a>(asset: &Asset, paid: impl Iterator<Item = Payment<'a>> + Clone) -> Option<Self> {
        let (first, last) = (paid.clone().next()?.time(), paid.clone().last()?.time());
        let fits = |(seconds, _): &&(u64, &str)| last.0 / seconds - first.0 / seconds < MOST_BARS;
        let (seconds, step) = STEPS.iter().find(fits).map_or_else(
            || {
                let days = (last.0 - first.0) / DAY / (MOST_BARS - 1) + 1;
                (days * DAY, format!("{days} days"))
            },
            |(seconds, name)| (*seconds, (*name).to_owned()),
        );
        let nth = |time: Timestamp| time.0 / seconds - first.0 / seconds;
        let mut sums = vec![[Tally::default(); 2]; nth(last) as usize + 1];
        for payment in paid {
            let [all, flagged] = &mut sums[nth(payment.time()) as usize];
            *all += payment.paid_amount()?;
            if payment.codes().next().is_some() {
                *flagged += payment.paid_amount()?;
            }
        }
        let highest = sums.iter().map(|[all, _]| all.amount).max()?;
        // Anything at all stays visible.
        let height = |tally: &Tally| {
            let exact = (tally.amount.0 * U512::from(HEIGHT)).checked_div(highest.0);
            exact.unwrap_or_default().saturating_to::<u64>().max(tally.payments.min(1) * 2)
        };
        let count = sums.len() as u64;
        let width = (WIDTH / count).min(WIDEST_BAR);
        let bars = (0..).zip(&sums).filter(|(_, [all, _])| all.payments > 0).map(
            |(nth, [all, flagged])| Bar {
                x: nth * WIDTH / count + (WIDTH / count - width) / 2 + 1,
                width: width - 2,
                height: height(all),
                flagged: height(flagged),
                title: format!(
                    "From {}: {}. Payments: {}. With findings: {}.",
                    Timestamp((first.0 / seconds + nth) * seconds),
                    asset.money(all.amount),
                    all.payments,
                    flagged.payments
                ),
            },
        );
        Some(Self { step, first, last, highest: asset.money(highest), bars: bars.collect() })
    }
}
