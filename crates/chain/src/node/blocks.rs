//! Block headers, and finding a block by its time.

use serde::Deserialize;
use serde_json::{Value, json};
use x402_receipt::{Digest, Finality, Timestamp};

use super::{Node, NodeError};
use crate::log::Quantity;

const METHOD: &str = "eth_getBlockByNumber";

/// A sealed block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    /// Its height.
    pub number: u64,
    /// Its hash.
    pub hash: Digest,
    /// Its time.
    pub time: Timestamp,
}

/// How sure an event in block `number` is, given the `finalized` block.
pub(super) fn finality_of(number: u64, finalized: Option<Block>) -> Finality {
    match finalized {
        Some(finalized) if number <= finalized.number => Finality::Finalized,
        _ => Finality::Sealed,
    }
}

impl Node {
    /// The newest sealed block.
    pub async fn latest(&self) -> Result<Block, NodeError> {
        let missing = || NodeError::Garbled { method: METHOD, cause: "no latest block".into() };
        self.header("latest".into()).await?.ok_or_else(missing)
    }

    /// The newest finalized block, unless the chain or the node has no such notion.
    pub async fn finalized(&self) -> Result<Option<Block>, NodeError> {
        match self.header("finalized".into()).await {
            Err(NodeError::Refused { method: METHOD, .. }) => Ok(None),
            outcome => outcome,
        }
    }

    pub(super) async fn block(&self, number: u64) -> Result<Option<Block>, NodeError> {
        let block = self.header(json!(Quantity(number))).await?;
        Ok(block.filter(|block| block.number == number))
    }

    async fn header(&self, which: Value) -> Result<Option<Block>, NodeError> {
        #[derive(Deserialize)]
        struct Header {
            number: Quantity,
            hash: Digest,
            timestamp: Quantity,
        }

        let header: Option<Header> = self.call(METHOD, json!([which, false])).await?;
        Ok(header.map(|Header { number, hash, timestamp }| Block {
            number: number.0,
            hash,
            time: Timestamp(timestamp.0),
        }))
    }

    /// The number of the first block at or after `time`; one past `head` if there is none yet.
    ///
    /// It assumes no block time, only that times never decrease. It searches from the head, and
    /// steps over blocks that the node lacks, so a pruned node serves the times that it still has.
    pub(super) async fn first_block_at(
        &self,
        time: Timestamp,
        head: Block,
    ) -> Result<u64, NodeError> {
        if head.time < time {
            return Ok(head.number.saturating_add(1));
        }
        let (mut after, mut step) = (head, 16_u64);
        // The highest block known to be too early, with its time unless the node lacks it.
        let mut before: Option<(u64, Option<Timestamp>)> = None;
        let mut interpolate = false;
        loop {
            let probe = match before {
                None if after.number == 0 => return Ok(0),
                None => after.number.saturating_sub(step),
                Some((number, None)) if number + 1 == after.number => {
                    return Err(NodeError::MissingBlock(number));
                }
                Some((number, _)) if number + 1 == after.number => return Ok(after.number),
                Some((number, Some(then))) if interpolate => {
                    let blocks = u128::from(after.number - number) * u128::from(time.0 - then.0)
                        / u128::from(after.time.0 - then.0);
                    let guess = number.saturating_add(blocks.try_into().unwrap_or(u64::MAX));
                    guess.clamp(number + 1, after.number - 1)
                }
                Some((number, _)) => number.midpoint(after.number),
            };
            // Halving every other time bounds the search when blocks are uneven.
            (step, interpolate) = (step.saturating_mul(8), !interpolate);
            match self.block(probe).await {
                Ok(Some(block)) if block.time >= time => after = block,
                Ok(block) => before = Some((probe, block.map(|block| block.time))),
                Err(NodeError::Refused { .. }) => before = Some((probe, None)),
                Err(error) => return Err(error),
            }
        }
    }
}
