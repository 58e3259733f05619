//! What became of one payment.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use x402_receipt::{
    Address, Amount, AuthorizationMethod, ChainQuery, Digest, Nonce, OnChain, Permit2,
    TransactionId, U256,
};

use super::blocks::finality_of;
use super::logs::Filter;
use super::{Block, Node, NodeError};
use crate::log::{CANCELED, Log, Quantity, USED, word};
use crate::{Collector, Event};

const LOOKUP_TIME: Duration = Duration::from_secs(60);
/// How long after the date on its receipt a payment is first looked for.
const RECEIPT_SLACK_SECONDS: u64 = 600;
/// Ranges of logs tried before, and then instead of, the search through past states.
const RANGES_TRIED: [usize; 2] = [4, 200];
/// The selector of `authorizationState(address,bytes32)`.
const AUTHORIZATION_STATE: &str = "0xe94a0102";
/// The selector of Permit2's `nonceBitmap(address,uint256)`.
const NONCE_BITMAP: &str = "0x4fe02b44";

/// What a node shows about a payment, with the event that shows it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lookup {
    /// What it means.
    pub outcome: OnChain,
    /// The use, cancellation or transfer, if there is one. It has a time.
    pub event: Option<Event>,
    /// Whether the nonce is used or cancelled although the node shows no event for it.
    pub is_hidden: bool,
}

impl From<OnChain> for Lookup {
    fn from(outcome: OnChain) -> Self {
        Self { outcome, event: None, is_hidden: false }
    }
}

fn unknown(reason: impl Into<String>) -> Result<Lookup, NodeError> {
    Ok(OnChain::Unknown(reason.into()).into())
}

fn hidden(reason: &str) -> Result<Lookup, NodeError> {
    Ok(Lookup { is_hidden: true, ..OnChain::Unknown(reason.into()).into() })
}

impl Node {
    /// What became of a payment. It ends within a minute.
    ///
    /// A payment that is still open costs two requests, so this can be polled.
    /// [`OnChain::NeverSpent`] is said only when the nonce is unused on top of a finalized block
    /// at or after `valid_before`.
    pub async fn find(&self, query: &ChainQuery) -> Result<OnChain, NodeError> {
        Ok(self.look_up(query).await?.outcome)
    }

    /// [`Self::find`], with the event behind the answer.
    pub async fn look_up(&self, query: &ChainQuery) -> Result<Lookup, NodeError> {
        let id = &query.id;
        if id.network != *self.network() {
            return unknown(format!("no node was given for {}", id.network));
        }
        let (Some(token), Some(payer)) = (id.asset, id.payer) else {
            return unknown("the payment does not show an EVM token and payer to look for");
        };
        let search = Search { node: self, query, token, payer };
        tokio::time::timeout(LOOKUP_TIME, search.run()).await.unwrap_or(Err(NodeError::TimedOut))
    }
}

struct Search<'a> {
    node: &'a Node,
    query: &'a ChainQuery,
    token: Address,
    payer: Address,
}

impl Search<'_> {
    async fn run(&self) -> Result<Lookup, NodeError> {
        let Self { node, query, .. } = self;
        if let Some(TransactionId::Evm(named)) = query.transaction
            && let Some(found) = self.in_transaction(named).await?
        {
            return Ok(found);
        }
        if self.is_permit2() && query.amount == Amount::ZERO {
            return unknown("a charge of zero leaves nothing on the chain");
        }

        // The state is read at the head, since most nodes keep no older one. The finalized block
        // is read first, so that whichever block has the head's number descends from it.
        let latest = node.latest().await?;
        let expired_by = |block: Block| query.valid_before.is_some_and(|end| block.time >= end);
        let finalized = if expired_by(latest) { node.finalized().await? } else { None };
        let head = finalized.filter(|block| block.number > latest.number).unwrap_or(latest);
        match self.is_used_at(head.number).await? {
            None => unknown(format!("{} keeps no record of nonces on this chain", self.keeper())),
            Some(false) if finalized.is_some_and(expired_by) => Ok(OnChain::NeverSpent.into()),
            Some(false) => unknown(format!(
                "the nonce is unused at block {}, but {}",
                head.number,
                match query.valid_before {
                    None => "without the payment's expiry that proves nothing".into(),
                    Some(_) if expired_by(head) => "its expiry is not finalized yet".into(),
                    Some(end) => format!("it can be spent until {end}"),
                }
            )),
            Some(true) if self.is_permit2() => hidden(
                "the Permit2 nonce is used or cancelled, but no transaction named holds its transfer",
            ),
            Some(true) => {
                let found = match self.locate(head).await? {
                    Some(transaction) => self.in_transaction(transaction).await?,
                    None => None,
                };
                found.map_or_else(
                    || hidden("the nonce is used or cancelled, but the node does not show where; try one that keeps more history"),
                    Ok,
                )
            }
        }
    }

    fn is_permit2(&self) -> bool {
        self.query.id.method == AuthorizationMethod::Permit2
    }

    /// The contract that knows which nonces are used.
    fn keeper(&self) -> Address {
        if self.is_permit2() { Permit2::CONTRACT } else { self.token }
    }

    /// What `transaction` did with the payment, if anything, and if its block is part of the chain.
    async fn in_transaction(&self, transaction: Digest) -> Result<Option<Lookup>, NodeError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Receipt {
            block_hash: Option<Digest>,
            block_number: Option<Quantity>,
            logs: Vec<Log>,
        }

        let node = self.node;
        let receipt = node.call("eth_getTransactionReceipt", json!([transaction])).await;
        let Some(Receipt { block_hash, block_number: Some(Quantity(number)), logs }) =
            (match receipt {
                // Nodes say so when they have not indexed that far; the name was only a hint.
                Err(NodeError::Refused { method: "eth_getTransactionReceipt", .. }) => None,
                receipt => receipt?,
            })
        else {
            return Ok(None);
        };
        // Read before the block, which is then final if it is no higher.
        let finality = finality_of(number, node.finalized().await?);
        let Some(block) = node.block(number).await?.filter(|it| Some(it.hash) == block_hash) else {
            return Ok(None);
        };
        let mut collector = Collector::default();
        for log in &logs {
            collector.add_log(log, node.network().chain_id(), finality);
        }
        let history = collector.finish();
        Ok(history.best_for(self.query).map(|event| Lookup {
            outcome: history.reading_of(event),
            event: Some(Event { time: Some(block.time), ..event.clone() }),
            is_hidden: false,
        }))
    }

    /// Whether the nonce is used or cancelled; `None` if there is no contract to ask.
    async fn is_used_at(&self, block: u64) -> Result<Option<bool>, NodeError> {
        let Nonce(nonce) = self.query.id.nonce;
        let nonce = U256::from_be_bytes(nonce);
        let (selector, argument, bit) = match self.is_permit2() {
            true => (NONCE_BITMAP, nonce >> 8, Some(nonce.byte(0))),
            false => (AUTHORIZATION_STATE, nonce, None),
        };
        let call = json!({
            "to": format!("{:#x}", self.keeper()),
            "data": format!("{selector}{:x}{argument:064x}", self.payer.into_word()),
        });
        let answer: String = self.node.call("eth_call", json!([call, Quantity(block)])).await?;
        let state = answer.parse().ok().map(|Digest(state)| U256::from_be_bytes(state));
        Ok(state.map(|state| bit.map_or(!state.is_zero(), |bit| state.bit(bit.into()))))
    }

    /// The transaction that used or cancelled the nonce. Clients sign no useful lower bound, so
    /// this works back from the last block that could hold the payment.
    async fn locate(&self, head: Block) -> Result<Option<Digest>, NodeError> {
        let ChainQuery { valid_before, issued_at, .. } = *self.query;
        let soon_after_receipt = issued_at.map(|time| time.plus(RECEIPT_SLACK_SECONDS));
        let last = match valid_before.into_iter().chain(soon_after_receipt).min() {
            Some(time) => match self.node.first_block_at(time, head).await {
                Err(NodeError::MissingBlock(_)) => head.number,
                number => number?.min(head.number),
            },
            None => head.number,
        };
        let mut unsearched = Some(last);
        if let Some(found) = self.search_back(&mut unsearched, RANGES_TRIED[0]).await? {
            return Ok(Some(found));
        }
        match self.first_block_used(head.number).await {
            Ok(number) => self.in_blocks(number, number).await,
            Err(NodeError::Refused { .. }) => {
                self.search_back(&mut unsearched, RANGES_TRIED[1]).await
            }
            Err(error) => Err(error),
        }
    }

    async fn search_back(
        &self,
        unsearched: &mut Option<u64>,
        ranges: usize,
    ) -> Result<Option<Digest>, NodeError> {
        for _ in 0..ranges {
            let Some(last) = *unsearched else { break };
            let first = last.saturating_sub(self.node.0.span.blocks() - 1);
            if let Some(found) = self.in_blocks(first, last).await? {
                return Ok(Some(found));
            }
            *unsearched = first.checked_sub(1);
        }
        Ok(None)
    }

    async fn in_blocks(&self, first: u64, last: u64) -> Result<Option<Digest>, NodeError> {
        let nonce = Digest(self.query.id.nonce.0);
        let topics = [vec![USED, CANCELED], vec![word(self.payer)], vec![nonce]];
        let logs = self.node.logs(&Filter { token: self.token, topics }, first..=last).await?;
        Ok(logs.iter().find_map(|log| log.transaction_hash))
    }

    /// Bisects past states. It is refused once it needs one that the node has dropped.
    async fn first_block_used(&self, head: u64) -> Result<u64, NodeError> {
        let (mut used, mut unused, mut step) = (head, None::<u64>, 1_u64);
        while used > unused.map_or(0, |unused| unused + 1) {
            let probe = unused.map_or(used.saturating_sub(step), |unused| unused.midpoint(used));
            step = step.saturating_mul(4);
            match self.is_used_at(probe).await? {
                Some(true) => used = probe,
                _ => unused = Some(probe),
            }
        }
        Ok(used)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_are_the_hashes_of_their_signatures() {
        let selector = |text: &str| alloy_primitives::keccak256(text).to_string()[..10].to_owned();
        assert_eq!(AUTHORIZATION_STATE, selector("authorizationState(address,bytes32)"));
        assert_eq!(NONCE_BITMAP, selector("nonceBitmap(address,uint256)"));
    }
}
