//! Everything that a token did for some parties in a period.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use x402_receipt::{Address, Digest, Timestamp};

use super::blocks::finality_of;
use super::logs::Filter;
use super::{Block, Node, NodeError, cache};
use crate::Collector;
use crate::log::{CANCELED, Log, TRANSFER, USED, word};

/// Stretches start at multiples of this, so that scans of overlapping periods share them.
const STRETCH_BLOCKS: u64 = 10_000;
const STRETCHES_AT_ONCE: usize = 4;
/// Nodes cap the alternatives for one topic; geth allows 1,000.
const ADDRESSES_IN_A_FILTER: usize = 200;

/// What to scan for.
#[derive(Debug, Clone, Copy)]
pub struct Scan<'a> {
    /// The tokens.
    pub tokens: &'a BTreeSet<Address>,
    /// Whatever these addresses received.
    pub payees: &'a BTreeSet<Address>,
    /// Whatever these addresses sent or cancelled.
    pub payers: &'a BTreeSet<Address>,
    /// The first second.
    pub from: Timestamp,
    /// The last second.
    pub to: Timestamp,
    /// A folder in which finalized stretches are kept.
    pub cache: Option<&'a Path>,
}

/// What a scan covered.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scanned {
    /// The blocks of the period; empty if there are none yet.
    pub blocks: RangeInclusive<u64>,
    /// The newest block when the scan began.
    pub latest: Block,
    /// The newest finalized block then, if the node has one.
    pub finalized: Option<Block>,
    cached: Vec<cache::Entry>,
}

impl Scanned {
    /// Takes this scan's stretches out of the cache, for when the node proves to have left logs out.
    pub fn drop_cache(&self) {
        for entry in &self.cached {
            let _ = entry.remove();
        }
    }
}

impl Node {
    /// Adds the events of `scan` to `collector`. `progress` gets the blocks done and their total.
    pub async fn scan(
        &self,
        scan: Scan<'_>,
        collector: &mut Collector,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Scanned, NodeError> {
        let (finalized, latest) = (self.finalized().await?, self.latest().await?);
        let first = self.first_block_at(scan.from, latest).await?;
        let end = self.first_block_at(scan.to.plus(1), latest).await?;
        let stretches = (first / STRETCH_BLOCKS..end.div_ceil(STRETCH_BLOCKS))
            .map(|nth| (first.max(nth * STRETCH_BLOCKS), end.min((nth + 1) * STRETCH_BLOCKS)))
            .filter(|(first, end)| first < end);
        let mut stretches = stream::iter(stretches)
            .map(|(first, end)| async move {
                let is_final = finalized.is_some_and(|block| end - 1 <= block.number);
                let (logs, entry) = self.stretch(&scan, first..=end - 1, is_final).await?;
                Ok::<_, NodeError>((end, logs, entry))
            })
            .buffered(STRETCHES_AT_ONCE);
        let mut cached = Vec::new();
        while let Some((reached, logs, entry)) = stretches.try_next().await? {
            cached.extend(entry);
            for log in &logs {
                let number = log.block_number.map_or(u64::MAX, |number| number.0);
                collector.add_log(log, self.network().chain_id(), finality_of(number, finalized));
            }
            progress(reached - first, end - first);
        }
        let blocks = if first < end { first..=end - 1 } else { RangeInclusive::new(1, 0) };
        Ok(Scanned { blocks, latest, finalized, cached })
    }

    async fn stretch(
        &self,
        scan: &Scan<'_>,
        blocks: RangeInclusive<u64>,
        is_final: bool,
    ) -> Result<(Vec<Log>, Option<cache::Entry>), NodeError> {
        let mut entry = None;
        // The last block's hash stands for the chain: a test chain restarts under the same id.
        // The URL is there so that one node's gaps are not taken for another's answer.
        if let Some(folder) = scan.cache.filter(|_| is_final)
            && let Some(last) = self.block(*blocks.end()).await?
        {
            let Scan { tokens, payees, payers, .. } = scan;
            let (url, hash) = (self.url().expose(), last.hash);
            let question = format!("{url} {hash} {blocks:?} {tokens:?} {payees:?} {payers:?}");
            entry = Some(cache::Entry::new(folder, &question));
        }
        if let Some(logs) = entry.as_ref().and_then(cache::Entry::read) {
            return Ok((logs, entry));
        }
        let mut logs = Vec::new();
        for token in scan.tokens {
            logs.extend(self.logs_of_parties(scan, *token, &blocks).await?);
        }
        logs.sort_by_key(|log| [log.block_number, log.log_index].map(|it| it.map(|it| it.0)));
        if let Some(entry) = &entry {
            let _ = entry.write(&logs);
        }
        Ok((logs, entry))
    }

    /// `AuthorizationUsed` does not index the payee. So a seller's transfers come first, and then
    /// the uses by whoever sent them.
    async fn logs_of_parties(
        &self,
        scan: &Scan<'_>,
        token: Address,
        blocks: &RangeInclusive<u64>,
    ) -> Result<Vec<Log>, NodeError> {
        let words = |addresses: &BTreeSet<Address>| -> Vec<Digest> {
            addresses.iter().copied().map(word).collect()
        };
        let (payers, mut logs) = (words(scan.payers), Vec::new());
        for payees in words(scan.payees).chunks(ADDRESSES_IN_A_FILTER) {
            let topics = [vec![TRANSFER], vec![], payees.into()];
            logs.extend(self.logs(&Filter { token, topics }, blocks.clone()).await?);
        }
        let others: Vec<_> = (logs.iter())
            .filter_map(|log| Some((*log.topics.get(1)?, log.block_number?.0)))
            .filter(|(sender, _)| payers.binary_search(sender).is_err())
            .collect();
        let numbers = others.iter().map(|(_, number)| *number);
        if let Some((first, last)) = numbers.clone().min().zip(numbers.max()) {
            let senders: BTreeSet<_> = others.iter().map(|(sender, _)| *sender).collect();
            // For a crowd, one pass over every use is cheaper than a pass for each part of it.
            let named = Some(&senders).filter(|senders| senders.len() <= ADDRESSES_IN_A_FILTER);
            let topics = [vec![USED], named.into_iter().flatten().copied().collect(), vec![]];
            let uses = self.logs(&Filter { token, topics }, first..=last).await?;
            let by_sender = |log: &Log| log.topics.get(1).is_some_and(|it| senders.contains(it));
            logs.extend(uses.into_iter().filter(by_sender));
        }
        for payers in payers.chunks(ADDRESSES_IN_A_FILTER) {
            let topics = [vec![USED, CANCELED, TRANSFER], payers.into(), vec![]];
            logs.extend(self.logs(&Filter { token, topics }, blocks.clone()).await?);
        }
        Ok(logs)
    }
}
