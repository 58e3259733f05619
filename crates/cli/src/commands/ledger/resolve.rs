//! `receipt ledger resolve`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use x402_receipt::text::printable;
use x402_receipt::{OnChain, State};
use x402_receipt_chain::Node;
use x402_receipt_ledger::Record;
use x402_receipt_seller::operator;

use super::{LedgerArg, counted, exit_code};
use crate::flags::chain::RpcFlags;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
It asks about a seller's `unknown` records and a buyer's open authorizations, and records what the
chain proves. It never starts a charge.

Example:
  receipt ledger resolve ledger.db --rpc base=https://mainnet.base.org

Exit codes: 0 nothing is left open; 1 something is, and its line says why; 2 bad usage or an
unreadable ledger.")]
pub struct Args {
    #[command(flatten)]
    ledger: LedgerArg,
    #[command(flatten)]
    rpc: RpcFlags,
}

/// What became of one payment.
struct Finding {
    name: String,
    state: State,
    remark: String,
    is_open: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let nodes = args.rpc.nodes()?.into_iter().map(|(network, url)| Node::new(network, url));
    let nodes: Vec<_> = nodes.collect();
    ensure!(!nodes.is_empty(), "name a node to ask, as in --rpc base=https://…");
    let ledger = args.ledger.open().await?;

    let (mut asked, mut open) = (0, 0);
    let mut report = |Finding { name, state, remark, is_open }| {
        (asked, open) = (asked + 1, open + u64::from(is_open));
        // A failure to print shows at the last line.
        let _ = writeln!(io::stdout(), "{state:7}  {name}  {}", printable(&remark));
    };
    operator::resolve(&ledger, nodes.clone(), |resolution| report(of_sale(resolution))).await?;
    x402_receipt_buyer::resolve(&ledger, &nodes)
        .await?
        .into_iter()
        .map(of_purchase)
        .for_each(report);

    let mut out = io::stdout();
    writeln!(out, "Asked about {}; {open} still open.", counted(asked, "payment"))?;
    super::reissue::remind(&ledger, &mut out).await?;
    Ok(exit_code(open == 0))
}

fn of_sale(operator::Resolution { evidence, failure, .. }: operator::Resolution) -> Finding {
    let state = evidence.state;
    let remark = match (failure, state) {
        (Some(failure), _) => failure,
        (None, State::Unknown) => "the chain proves neither way yet".into(),
        (None, _) => evidence.reason.clone().unwrap_or_default(),
    };
    let name = Record::new(evidence).name().to_string();
    Finding { name, state, remark, is_open: state == State::Unknown }
}

fn of_purchase(resolution: x402_receipt_buyer::Resolution) -> Finding {
    let x402_receipt_buyer::Resolution { authorized, found, state, open, .. } = resolution;
    let is_unproven = matches!(found, OnChain::Unknown(_));
    let mut remark = match found {
        OnChain::Spent(spend) => format!("its nonce was spent in {}", spend.transaction),
        OnChain::TransferOnly(spend) => format!("a transfer like it is in {}", spend.transaction),
        OnChain::Cancelled { transaction, finality } => {
            format!("cancelled in {transaction}, {finality}")
        }
        OnChain::NeverSpent => "it expired unspent".into(),
        OnChain::Unknown(reason) => reason,
    };
    if open && state == State::Settled {
        remark += "; the same `receipt fetch` asks for its answer, and one with --new closes it";
    }
    let is_open = open || is_unproven || state == State::Unknown;
    Finding { name: authorized.id().nonce.to_string(), state, remark, is_open }
}
