//! `--rpc` and `--chain`: where the chain's side of a payment comes from.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use x402_receipt::{Chain, Network};
use x402_receipt_net::SecretUrl;

#[derive(Debug, clap::Args)]
pub struct RpcFlags {
    /// Ask this JSON-RPC node about that network, as in base=https://… (repeatable)
    // Parsed later, because clap repeats a bad value, and the URL may hold an API key.
    #[arg(long = "rpc", value_name = "NETWORK=URL")]
    nodes: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct ChainFlags {
    /// Logs, transaction receipts or an explorer's CSV export (repeatable)
    #[arg(long = "chain", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub rpc: RpcFlags,
}

impl RpcFlags {
    pub fn nodes(&self) -> Result<Vec<(Network, SecretUrl)>> {
        let node = |text: &String| {
            let (network, url) =
                text.split_once('=').context("expected NETWORK=URL, as in base=https://…")?;
            anyhow::Ok((network.parse()?, url.parse()?))
        };
        self.nodes.iter().map(node).collect::<Result<_>>().context("--rpc")
    }
}

impl ChainFlags {
    /// What the files and nodes know, if any were given. Its look-ups block.
    pub fn open(&self) -> Result<Option<Box<dyn Chain + Send + Sync>>> {
        ensure!(
            self.files.is_empty() && self.rpc.nodes()?.is_empty(),
            "this build cannot read a chain"
        );
        Ok(None)
    }
}
