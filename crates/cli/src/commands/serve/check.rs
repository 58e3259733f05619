//! `receipt serve --check`: tries everything that the config names, and sells nothing.

use std::io::Write as _;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tower::ServiceExt as _;
use x402_receipt::Terms;
use x402_receipt::text::printable;
use x402_receipt_net::describe;
use x402_receipt_seller::{Facilitator as _, Node};

use super::config::{Config, GateConfig};
use super::{open_ledger, proxy};
use crate::terminal::{BAD, GOOD};

const PATIENCE: Duration = Duration::from_secs(15);

pub async fn run(config: &Config) -> Result<ExitCode> {
    let mut report = Report { all_well: true };
    let (mode, issuer) = (config.mode(), &config.issuer);
    report
        .line("config", Ok(format!("the {mode} of {}, at {}", config.public_url, config.listen)))?;
    report.line("key", Ok(format!("{} signs with {}", issuer.key(), issuer.algorithm())))?;
    report.attempt("ledger", ledger(config)).await?;
    report.attempt("upstream", upstream(config)).await?;
    if let Some(gate) = &config.gate {
        report.attempt("facilitator", facilitator(gate)).await?;
        for node in gate.nodes.values() {
            let named = async { chain(node).await.with_context(|| node.network().title()) };
            report.attempt("node", named).await?;
        }
    }
    Ok(if report.all_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

struct Report {
    all_well: bool,
}

impl Report {
    async fn attempt(
        &mut self,
        name: &str,
        work: impl Future<Output = Result<String>>,
    ) -> Result<()> {
        let outcome = tokio::time::timeout(PATIENCE, work).await;
        self.line(name, outcome.unwrap_or_else(|_| Err(anyhow!("no answer within {PATIENCE:?}"))))
    }

    fn line(&mut self, name: &str, outcome: Result<String>) -> Result<()> {
        self.all_well &= outcome.is_ok();
        let (style, word, text) = match outcome {
            Ok(text) => (GOOD, "ok", text),
            Err(error) => (BAD, "FAIL", format!("{error:#}")),
        };
        Ok(writeln!(
            anstream::stdout(),
            "{style}{word:4}{style:#}  {name:11}  {}",
            printable(&text)
        )?)
    }
}

async fn ledger(config: &Config) -> Result<String> {
    let backlog = open_ledger(config).await?.backlog().await?;
    let (unknown, owed) = (backlog.unknown, backlog.unsigned);
    Ok(format!("{}: {unknown} unknown settlements, {owed} receipts owed", config.ledger))
}

/// It sends no request, since any request might do something.
async fn upstream(config: &Config) -> Result<String> {
    let origin = &config.upstream.origin;
    let connected = proxy::connector().oneshot(proxy::uri(origin)?).await;
    connected.map_err(|error| anyhow!("{origin}: {}", describe(&*error)))?;
    Ok(format!("{origin} takes connections"))
}

async fn facilitator(gate: &GateConfig) -> Result<String> {
    let url = &gate.facilitator_url;
    let kinds = gate.facilitator.supported().await.with_context(|| url.to_string())?;
    for network in &gate.networks {
        let is_listed = kinds.iter().any(|it| it.scheme == Terms::EXACT && it.network == *network);
        ensure!(is_listed, "{url} does not list exact payments on {}", network.title());
    }
    let titles: Vec<_> = gate.networks.iter().map(|network| network.title()).collect();
    Ok(format!("{url} settles on {}", titles.join(", ")))
}

async fn chain(node: &Node) -> Result<String> {
    node.chain_id().await?;
    let latest = node.latest().await?;
    let finality = match node.finalized().await? {
        Some(block) => format!("final to {}", block.time),
        None => "with no finalized block, so an unpaid authorization stays unknown".into(),
    };
    Ok(format!("{} has {} to {}, {finality}", node.url(), node.network().title(), latest.time))
}
