//! Everything that some parties did in a period.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::Value;
use x402_receipt::testing::{self, THEN};
use x402_receipt::{Nonce, Timestamp};
use x402_receipt_chain::{Action, Collector, NodeError, Scan};
use x402_receipt_sandbox::Sandbox;

use crate::provider::{Provider, chain, deal, limit_range, number, refuse};

/// A chain with a sale every `gap` seconds, and the time and nonce of each.
fn sales(count: usize, gap: u64) -> (Sandbox, Vec<(Timestamp, Nonce)>) {
    let chain = chain();
    let sell = |_| {
        chain.advance(gap);
        let deal = deal(&chain);
        chain.spend(&deal.payment()).unwrap();
        (chain.now(), deal.nonce)
    };
    let sales = (0..count).map(sell).collect();
    chain.advance(gap);
    (chain, sales)
}

async fn sold(
    provider: &Provider,
    [from, to]: [Timestamp; 2],
    cache: Option<&Path>,
) -> Result<BTreeSet<Nonce>, NodeError> {
    let (tokens, payees) = (&[testing::usdc().address].into(), &[testing::address("payee")].into());
    let scan = Scan { tokens, payees, payers: &BTreeSet::new(), from, to, cache };
    let mut collector = Collector::default();
    provider.node.scan(scan, &mut collector, |_, _| {}).await?;
    let history = collector.finish();
    assert!(history.events().iter().all(|event| matches!(event.action, Action::Paid(..))));
    Ok(history.events().iter().filter_map(|event| event.nonce()).collect())
}

fn nonces(sales: &[(Timestamp, Nonce)]) -> Result<BTreeSet<Nonce>, NodeError> {
    Ok(sales.iter().map(|(_, nonce)| *nonce).collect())
}

#[tokio::test]
async fn a_scan_has_exactly_its_period_under_every_kind_of_limit() {
    let (chain, sales) = sales(12, 40);
    let calls = AtomicUsize::new(0);
    let provider = Provider::start(&chain, move |request, reply| {
        match calls.fetch_add(1, Ordering::Relaxed) {
            20 => refuse(reply, 429, -32005, "slow down"),
            30 => refuse(reply, 503, -32000, "restarting"),
            _ => limit_range(request, reply, 10),
        }
    });
    let by_results = Provider::start(&chain, |_, reply| match reply["result"].as_array() {
        Some(logs) if logs.len() > 2 => refuse(reply, 200, -32005, "more than 2 results"),
        _ => 200,
    });
    for provider in [provider.await, by_results.await] {
        assert_eq!(sold(&provider, [sales[2].0, sales[9].0], None).await, nonces(&sales[2..=9]));
        let within = [sales[2].0.plus(1), sales[9].0.minus(1)];
        assert_eq!(sold(&provider, within, None).await, nonces(&sales[3..9]));
    }
}

#[tokio::test]
async fn a_second_scan_asks_only_for_what_was_not_finalized() {
    let (chain, sales) = sales(5, 9000);
    chain.set_finality(15_000);
    chain.advance(14_000);
    let (provider, cache) = (Provider::honest(&chain).await, tempfile::tempdir().unwrap());
    let mut asked = Vec::new();
    for finality in [15_000, 15_000, 0, 0] {
        chain.set_finality(finality);
        assert_eq!(sold(&provider, [THEN, chain.now()], Some(cache.path())).await, nonces(&sales));
        asked.push(provider.take_calls().iter().filter(|method| *method == "eth_getLogs").count());
    }
    assert!(asked[0] > asked[1] && asked[1] > 0 && asked[3] == 0, "{asked:?}");
}

#[tokio::test]
async fn a_pruned_node_serves_only_the_times_that_it_has() {
    let (chain, sales) = sales(4, 1000);
    let oldest = Provider::honest(&chain).await.node.latest().await.unwrap().number - 2500;
    let provider = Provider::start(&chain, move |request, reply| {
        if request["method"] == "eth_getBlockByNumber"
            && number(&reply["result"]["number"]) < oldest
        {
            reply["result"] = Value::Null;
        }
        200
    });
    let provider = provider.await;
    assert_eq!(sold(&provider, [sales[2].0, chain.now()], None).await, nonces(&sales[2..]));
    let whole = sold(&provider, [THEN, chain.now()], None).await;
    assert_eq!(whole, Err(NodeError::MissingBlock(oldest - 1)));
}

#[tokio::test]
async fn a_dropped_cache_forgets_an_empty_answer() {
    let (chain, sales) = sales(2, 1000);
    chain.set_finality(0);
    let is_pruned = Arc::new(AtomicBool::new(true));
    let pruned = Arc::clone(&is_pruned);
    let provider = Provider::start(&chain, move |request, reply| {
        if request["method"] == "eth_getLogs" && pruned.load(Ordering::Relaxed) {
            reply["result"] = Value::Array(Vec::new());
        }
        200
    });
    let (provider, folder) = (provider.await, tempfile::tempdir().unwrap());
    let (tokens, payees) = (&[testing::usdc().address].into(), &[testing::address("payee")].into());
    let (from, to, cache) = (THEN, chain.now(), Some(folder.path()));
    let scan = Scan { tokens, payees, payers: &BTreeSet::new(), from, to, cache };
    let scanned = provider.node.scan(scan, &mut Collector::default(), |_, _| {}).await.unwrap();
    is_pruned.store(false, Ordering::Relaxed);
    assert_eq!(sold(&provider, [from, to], cache).await, nonces(&[]));
    scanned.drop_cache();
    assert_eq!(sold(&provider, [from, to], cache).await, nonces(&sales));
}
