//! Placing events that have no time by the blocks of those that have one.

use std::collections::BTreeMap;

use x402_receipt::Timestamp;

use crate::Period;

/// What some blocks of known time show about a period's blocks, for each chain.
#[derive(Debug)]
pub(super) struct Landmarks(BTreeMap<u64, Blocks>);

#[derive(Debug, Default)]
struct Blocks {
    last_before: Option<u64>,
    within: Option<(u64, u64)>,
    first_after: Option<u64>,
}

impl Landmarks {
    /// `dated` gives chains, blocks and their times. Block zero stands for an unknown one.
    pub fn new(period: Period, dated: impl Iterator<Item = (u64, u64, Timestamp)>) -> Self {
        let mut chains = BTreeMap::<_, Blocks>::new();
        for (chain_id, block, time) in dated.filter(|(_, block, _)| *block != 0) {
            let Blocks { last_before, within, first_after } = chains.entry(chain_id).or_default();
            if time < period.from {
                *last_before = Some(block).max(*last_before);
            } else if time > period.to {
                *first_after = Some(first_after.map_or(block, |first| first.min(block)));
            } else {
                let (first, last) = within.unwrap_or((block, block));
                *within = Some((first.min(block), last.max(block)));
            }
        }
        Self(chains)
    }

    /// Whether `block` is in the period, if that can be told.
    pub fn contains(&self, chain_id: u64, block: u64) -> Option<bool> {
        let Blocks { last_before, within, first_after } =
            *self.0.get(&chain_id).filter(|_| block != 0)?;
        if within.is_some_and(|(first, last)| (first..=last).contains(&block)) {
            return Some(true);
        }
        // A record's time may be far from its block's, and one out of order bounds nothing.
        let is_before =
            last_before.is_some_and(|it| block <= it && within.is_none_or(|(first, _)| it < first));
        let is_after =
            first_after.is_some_and(|it| block >= it && within.is_none_or(|(_, last)| it > last));
        (is_before != is_after).then_some(false)
    }
}
