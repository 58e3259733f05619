//! `--rpc` and `--chain`: where the chain's side of a payment comes from.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use x402_receipt::{Chain, ChainQuery, Network, OnChain};
use x402_receipt_chain::{Collector, FileOptions, History, NamedToken, Node, NodeError};
use x402_receipt_net::SecretUrl;

use crate::files;

#[derive(Debug, clap::Args)]
pub struct RpcFlags {
    /// Ask this JSON-RPC node about that network, as in base=https://… (repeatable)
    // Parsed later, because clap repeats a bad value, and the URL may hold an API key.
    #[arg(long = "rpc", value_name = "NETWORK=URL")]
    nodes: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct ChainFlags {
    /// Logs, transaction receipts or an explorer's CSV export; NETWORK=FILE says of which chain (repeatable)
    #[arg(long = "chain", value_name = "FILE")]
    pub files: Vec<OsString>,
    /// The token of an export that names none, or an unknown token's decimals: a network for its USDC, or ADDRESS:DECIMALS (repeatable)
    #[arg(long = "token", value_name = "TOKEN")]
    pub tokens: Vec<NamedToken>,
    #[command(flatten)]
    pub rpc: RpcFlags,
}

impl RpcFlags {
    pub fn nodes(&self) -> Result<Vec<(Network, SecretUrl)>> {
        let mut nodes = Vec::<(Network, SecretUrl)>::new();
        for text in &self.nodes {
            // Only a name that is known to be a network is ever repeated: the rest may be a key.
            let named =
                text.split_once('=').and_then(|(name, url)| Some((evm_network(name)?, url)));
            let (network, url) = named.context(
                "--rpc: expected NETWORK=URL for an EVM network, as in base=https://… or eip155:8453=https://…",
            )?;
            ensure!(
                nodes.iter().all(|(other, _)| *other != network),
                "--rpc names {network} twice"
            );
            nodes.push((network, url.parse().context("--rpc")?));
        }
        Ok(nodes)
    }

    pub fn connect(&self) -> Result<Vec<Node>> {
        Ok(self.nodes()?.into_iter().map(|(network, url)| Node::new(network, url)).collect())
    }
}

fn evm_network(name: &str) -> Option<Network> {
    name.parse().ok().filter(|network: &Network| network.chain_id().is_some())
}

/// Splits `NETWORK=FILE`. Anything else is all file name.
fn placed(argument: &OsString) -> (Option<u64>, PathBuf) {
    let on_network = || {
        let (network, path) = argument.to_str()?.split_once('=')?;
        Some((evm_network(network)?.chain_id(), path.into()))
    };
    on_network().unwrap_or_else(|| (None, argument.into()))
}

impl ChainFlags {
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|argument| placed(argument).1)
    }

    /// What the files and nodes know, if any were given. Its look-ups block.
    pub fn open(&self) -> Result<Option<Box<dyn Chain + Send + Sync>>> {
        let nodes: Vec<_> =
            self.rpc.connect()?.into_iter().map(|it| (it, OnceLock::new())).collect();
        if self.files.is_empty() && nodes.is_empty() {
            return Ok(None);
        }
        let (history, _) = self.read_files(|_, bytes| bytes)?;
        let files = (!self.files.is_empty()).then_some(history);
        Ok(Some(Box::new(Sources { files, nodes, runtime: crate::small_runtime()? })))
    }

    /// Reads every file, through `watch`, which may count its bytes. Also gives the chain that
    /// each is said to be of.
    pub fn read_files(
        &self,
        mut watch: impl FnMut(&Path, Box<dyn Read + Send>) -> Box<dyn Read + Send>,
    ) -> Result<(History, Vec<Option<u64>>)> {
        let (mut collector, mut chains) = (Collector::default(), Vec::new());
        for (chain_id, path) in self.files.iter().map(placed) {
            let text = files::as_text(watch(&path, files::open(&path)?));
            collector
                .add_file(text, FileOptions { chain_id, tokens: &self.tokens })
                .with_context(|| path.display().to_string())?;
            chains.push(chain_id);
        }
        Ok((collector.finish(), chains))
    }
}

struct Sources {
    files: Option<History>,
    /// Each with the fault after which it is not asked again.
    nodes: Vec<(Node, OnceLock<NodeError>)>,
    runtime: tokio::runtime::Runtime,
}

impl Sources {
    fn ask_node(&self, query: &ChainQuery) -> Option<OnChain> {
        let (node, fault) =
            self.nodes.iter().find(|(node, _)| *node.network() == query.id.network)?;
        let outcome =
            fault.get().cloned().map_or_else(|| self.runtime.block_on(node.find(query)), Err);
        Some(outcome.unwrap_or_else(|error| {
            if !matches!(error, NodeError::Refused { .. } | NodeError::MissingBlock(_)) {
                fault.get_or_init(|| error.clone());
            }
            OnChain::Unknown(format!("{}: {error}", node.url()))
        }))
    }
}

impl Chain for Sources {
    /// A node outranks a file, which may be older than a reorganisation.
    fn find(&self, query: &ChainQuery) -> OnChain {
        let from_files = || self.files.as_ref().map(|files| files.find(query));
        self.ask_node(query).or_else(from_files).unwrap_or_else(|| {
            let network = &query.id.network;
            OnChain::Unknown(format!("no node was given for {network}; use --rpc {network}=URL"))
        })
    }
}
