//! `eth_getLogs` over any range, within whatever limits the provider has.

use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::json;
use x402_receipt::{Address, Digest};

use super::{Node, NodeError};
use crate::log::{Log, Quantity};

const RANGES_AT_ONCE: usize = 4;

/// Logs of one token. Each topic is any of a list; an empty list is any at all.
#[derive(Debug)]
pub(super) struct Filter {
    pub token: Address,
    pub topics: [Vec<Digest>; 3],
}

/// How many blocks to ask for at once, learnt from what the provider refuses.
#[derive(Debug)]
pub(super) struct Span(Mutex<Learnt>);

#[derive(Debug)]
struct Learnt {
    blocks: u64,
    ever_refused: bool,
    accepted_in_a_row: u32,
}

impl Default for Span {
    fn default() -> Self {
        Self(Mutex::new(Learnt { blocks: 500, ever_refused: false, accepted_in_a_row: 0 }))
    }
}

impl Span {
    const MOST_BLOCKS: u64 = 10_000;
    /// A limit on results, unlike one on blocks, eases when the chain gets quieter.
    const ACCEPTED_BEFORE_TRYING_MORE: u32 = 16;

    pub fn blocks(&self) -> u64 {
        self.lock().blocks
    }

    fn accepted(&self, blocks: u64) {
        let mut learnt = self.lock();
        if blocks >= learnt.blocks {
            learnt.accepted_in_a_row += 1;
            let more = match learnt.ever_refused {
                false => blocks,
                true if learnt.accepted_in_a_row >= Self::ACCEPTED_BEFORE_TRYING_MORE => {
                    blocks.div_ceil(4)
                }
                true => return,
            };
            (learnt.blocks, learnt.accepted_in_a_row) = ((blocks + more).min(Self::MOST_BLOCKS), 0);
        }
    }

    fn refused(&self, blocks: u64) {
        let mut learnt = self.lock();
        let blocks = learnt.blocks.min(blocks / 2);
        *learnt = Learnt { blocks, ever_refused: true, accepted_in_a_row: 0 };
    }

    fn lock(&self) -> MutexGuard<'_, Learnt> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Node {
    /// The logs of `blocks` that stand in a sealed block, in no order.
    pub(super) async fn logs(
        &self,
        filter: &Filter,
        blocks: RangeInclusive<u64>,
    ) -> Result<Vec<Log>, NodeError> {
        let (mut logs, mut waiting) = (Vec::new(), vec![blocks.into_inner()]);
        let mut running = FuturesUnordered::new();
        loop {
            while running.len() < RANGES_AT_ONCE
                && let Some((first, end)) = waiting.pop()
            {
                let last = end.min(first.saturating_add(self.0.span.blocks() - 1));
                waiting.extend((last < end).then(|| (last + 1, end)));
                running
                    .push(async move { (first, last, self.try_logs(filter, first, last).await) });
            }
            let Some((first, last, outcome)) = running.next().await else { return Ok(logs) };
            match outcome? {
                Some(found) => logs.extend(found),
                None => waiting.push((first, last)),
            }
        }
    }

    /// `None` if a narrower range may succeed. Providers word their limits in too many ways to
    /// list, so every refusal is taken for one until a single block is refused.
    async fn try_logs(
        &self,
        filter: &Filter,
        first: u64,
        last: u64,
    ) -> Result<Option<Vec<Log>>, NodeError> {
        let topics = filter.topics.each_ref().map(|any| Some(any).filter(|any| !any.is_empty()));
        let params = json!([{
            "address": format!("{:#x}", filter.token),
            "topics": topics,
            "fromBlock": Quantity(first),
            "toBlock": Quantity(last),
        }]);
        match self.call::<Vec<Log>>("eth_getLogs", params).await {
            Ok(mut logs) => {
                self.0.span.accepted(last - first + 1);
                logs.retain(|log| !log.is_removed() && log.sealed_in().is_some());
                Ok(Some(logs))
            }
            Err(NodeError::Refused { .. } | NodeError::TimedOut) if first < last => {
                self.0.span.refused(last - first + 1);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
