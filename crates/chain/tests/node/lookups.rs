//! What became of one payment.

use serde_json::{Value, json};
use x402_receipt::{Digest, Finality, Network, OnChain, TransactionId};
use x402_receipt_chain::NodeError;

use crate::provider::{KEY, Provider, chain, deal, limit_range, number, query, refuse};

#[tokio::test]
async fn a_payment_is_dead_only_once_its_expiry_is_finalized() {
    let chain = chain();
    chain.set_finality(100);
    let (provider, query) = (Provider::honest(&chain).await, query(&deal(&chain)));
    provider.node.chain_id().await.unwrap();
    provider.take_calls();
    assert!(matches!(provider.node.find(&query).await, Ok(OnChain::Unknown(_))));
    assert_eq!(provider.take_calls().len(), 2);

    chain.advance(399);
    assert!(matches!(provider.node.find(&query).await, Ok(OnChain::Unknown(_))));
    chain.advance(1);
    assert_eq!(provider.node.find(&query).await, Ok(OnChain::NeverSpent));

    let without_finality =
        Provider::start(&chain, |request, reply| match request["params"][0] == "finalized" {
            true => refuse(reply, 200, -32602, "unknown block"),
            false => 200,
        });
    assert!(matches!(without_finality.await.node.find(&query).await, Ok(OnChain::Unknown(_))));
}

#[tokio::test]
async fn a_payment_is_found_at_the_amount_that_its_nonce_moved() {
    let chain = chain();
    chain.set_finality(100);
    let (provider, mut deal) = (Provider::honest(&chain).await, deal(&chain));
    let query = query(&deal);
    deal.terms.amount = 1.into();
    let transaction = TransactionId::Evm(chain.spend(&deal.payment()).unwrap());
    for finality in [Finality::Sealed, Finality::Finalized] {
        let Ok(OnChain::Spent(spend)) = provider.node.find(&query).await else { panic!() };
        assert_eq!(
            (&spend.transaction, spend.amount, spend.finality),
            (&transaction, 1.into(), finality)
        );
        chain.advance(200);
    }
}

#[tokio::test]
async fn an_old_payment_is_found_in_few_requests_with_or_without_past_states() {
    let chain = chain();
    chain.advance(50_000);
    let deal = deal(&chain);
    chain.spend(&deal.payment()).unwrap();
    chain.advance(1_000_000);
    let head = Provider::honest(&chain).await.node.latest().await.unwrap().number;
    for oldest_state in [0, head - 128] {
        let provider = Provider::start(&chain, move |request, reply| {
            if request["method"] == "eth_call" && number(&request["params"][1]) < oldest_state {
                return refuse(reply, 200, -32000, "missing trie node");
            }
            limit_range(request, reply, 10)
        });
        let provider = provider.await;
        assert!(matches!(provider.node.find(&query(&deal)).await, Ok(OnChain::Spent(_))));
        assert!(provider.take_calls().len() < 200);
    }
}

#[tokio::test]
async fn a_cancellation_is_found_even_long_after_the_expiry() {
    let chain = chain();
    let deal = deal(&chain);
    chain.advance(5000);
    chain.cancel(deal.payer(), deal.nonce).unwrap();
    chain.advance(5000);
    let found = Provider::honest(&chain).await.node.find(&query(&deal)).await;
    assert!(matches!(found, Ok(OnChain::Cancelled { .. })), "{found:?}");
}

#[tokio::test]
async fn a_node_that_cannot_show_a_payment_proves_neither_way() {
    let chain = chain();
    let deal = deal(&chain);
    chain.spend(&deal.payment()).unwrap();
    chain.advance(1000);
    let faults: [(&str, &str, Value); 4] = [
        ("eth_getLogs", "/result", json!([])),
        ("eth_call", "/result", json!("0x")),
        ("eth_getTransactionReceipt", "/result/blockHash", json!(Digest([0; 32]))),
        ("eth_getTransactionReceipt", "/result/blockHash", json!(Digest::sha256("an orphan"))),
    ];
    for (method, part, value) in faults {
        let provider = Provider::start(&chain, move |request, reply| {
            if request["method"] == method {
                *reply.pointer_mut(part).unwrap() = value.clone();
            }
            200
        });
        let found = provider.await.node.find(&query(&deal)).await;
        assert!(matches!(found, Ok(OnChain::Unknown(_))), "{method}: {found:?}");
    }
}

#[tokio::test]
async fn another_chain_is_refused_and_no_error_repeats_the_key() {
    let chain = chain();
    let query = query(&deal(&chain));
    let elsewhere = Provider::start(&chain, |_, reply| {
        reply["result"] = "0x1".into();
        200
    });
    let expected = NodeError::OtherChain { expected: Network::BASE, found: Network::Evm(1) };
    assert_eq!(elsewhere.await.node.find(&query).await, Err(expected));

    let denying =
        Provider::start(&chain, |_, reply| refuse(reply, 401, -32000, &format!("bad key {KEY}")))
            .await;
    let error = denying.node.find(&query).await.unwrap_err();
    let shown = format!("{error} {error:?} {:?}", denying.node);
    assert!(shown.contains("bad key") && !shown.contains(KEY), "{shown}");
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused() {
    const LIMIT: usize = 64 << 20;
    let chain = chain();
    let wordy = Provider::start(&chain, |_, reply| {
        reply["padding"] = "a".repeat(LIMIT).into();
        200
    });
    let error = wordy.await.node.find(&query(&deal(&chain))).await.unwrap_err();
    assert!(error.to_string().contains(&LIMIT.to_string()), "{error}");
}

#[tokio::test]
#[ignore = "waits out the limits, which takes about a minute"]
async fn a_node_that_stays_busy_or_silent_is_given_up_on() {
    let chain = chain();
    let query = query(&deal(&chain));
    let busy = Provider::start(&chain, |_, reply| refuse(reply, 429, -32005, "slow down")).await;
    // The kernel accepts the connection, and nothing ever reads it.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let silent = x402_receipt_chain::Node::new(Network::BASE, url.parse().unwrap());

    let (refused, unanswered) = tokio::join!(busy.node.find(&query), silent.find(&query));
    // On a slow machine, the minute that a look-up has may end before its eight retries.
    assert!(
        matches!(refused, Err(NodeError::Busy(_) | NodeError::TimedOut) | Ok(OnChain::Unknown(_))),
        "{refused:?}"
    );
    assert!((2..=9).contains(&busy.take_calls().len()));
    assert_eq!(unanswered, Err(NodeError::TimedOut));
}
