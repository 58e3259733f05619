//! A JSON-RPC node, trusted to tell the truth but not to be up, fast, complete or on the right chain.

mod blocks;
mod cache;
mod logs;
mod lookup;
mod scan;
mod transport;

use std::sync::Arc;

use serde_json::json;
use tokio::sync::OnceCell;
use x402_receipt::Network;
use x402_receipt_net::SecretUrl;

pub use blocks::Block;
pub use lookup::Lookup;
pub use scan::{Scan, Scanned};

use crate::log::Quantity;

/// A JSON-RPC node of one EVM network. Clones share their connections and what they have learnt
/// about the provider's limits.
#[derive(Debug, Clone)]
pub struct Node(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    network: Network,
    transport: transport::Transport,
    chain_id: OnceCell<u64>,
    span: logs::Span,
}

/// Why a node gave no answer. No variant holds the secret parts of its URL.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NodeError {
    /// The network is not an EVM chain.
    #[error("{0} is not an EVM network; name one as eip155:CHAIN_ID")]
    NotEvm(Network),
    /// The node serves another chain.
    #[error("the node given for {expected} is on {found}")]
    OtherChain {
        /// The network that it was given for.
        expected: Network,
        /// The one that it serves.
        found: Network,
    },
    /// No connection was made, or it broke.
    #[error("the node cannot be reached: {0}")]
    Unreachable(String),
    /// It took too long.
    #[error("the node took too long to answer")]
    TimedOut,
    /// It kept asking us to wait.
    #[error("the node stayed busy or over its rate limit: {0}")]
    Busy(String),
    /// It does not accept the credentials in its URL.
    #[error("the node denied access: {0}")]
    Denied(String),
    /// It answered with an error.
    #[error("the node refused {method}: {cause}")]
    Refused {
        /// The JSON-RPC method.
        method: &'static str,
        /// What it said.
        cause: String,
    },
    /// Its answer is not what the method returns.
    #[error("the node's answer to {method} cannot be read: {cause}")]
    Garbled {
        /// The JSON-RPC method.
        method: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// It no longer has, or does not yet have, a block that is needed.
    #[error("the node does not have block {0}; use one that keeps this part of the chain")]
    MissingBlock(u64),
}

impl Node {
    /// The node at `url`. Nothing is sent yet; the first use checks that it serves `network`.
    pub fn new(network: Network, url: SecretUrl) -> Self {
        Self(Arc::new(Shared {
            network,
            transport: transport::Transport::new(url),
            chain_id: OnceCell::new(),
            span: logs::Span::default(),
        }))
    }

    /// The network that it was given for.
    pub fn network(&self) -> &Network {
        &self.0.network
    }

    /// Where it is. This displays without its secret parts.
    pub fn url(&self) -> &SecretUrl {
        self.0.transport.url()
    }

    /// Its chain id, once the node has confirmed it.
    pub async fn chain_id(&self) -> Result<u64, NodeError> {
        let confirm = || async {
            let expected = self.network().clone();
            if expected.chain_id().is_none() {
                return Err(NodeError::NotEvm(expected));
            }
            let Quantity(chain_id) = self.0.transport.call("eth_chainId", json!([])).await?;
            match Network::Evm(chain_id) {
                found if found == expected => Ok(chain_id),
                found => Err(NodeError::OtherChain { expected, found }),
            }
        };
        self.0.chain_id.get_or_try_init(confirm).await.copied()
    }

    async fn call<T: serde::de::DeserializeOwned>(
        &self,
        method: &'static str,
        params: serde_json::Value,
    ) -> Result<T, NodeError> {
        self.chain_id().await?;
        self.0.transport.call(method, params).await
    }
}
