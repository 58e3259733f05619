use serde_json::{Value, json};
use x402_receipt::testing::{Deal, THEN, address, usdc};
use x402_receipt_sandbox::{Endpoint, Fault, Revert, Sandbox};

use crate::{rpc, sandbox, settle};

const USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
const CANCELED: &str = "0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81";
const TRANSFER: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";

async fn logs(sandbox: &Sandbox, topics: Value) -> Vec<Value> {
    let filter =
        json!({ "address": usdc().address.to_string(), "fromBlock": "0x0", "topics": topics });
    rpc(sandbox, "eth_getLogs", json!([filter])).await.as_array().unwrap().clone()
}

async fn is_used(sandbox: &Sandbox, deal: &Deal, block: &str) -> bool {
    let data = format!("0xe94a0102{:x}{}", deal.payer().into_word(), &deal.nonce.to_string()[2..]);
    let call = json!({ "to": usdc().address.to_string(), "data": data });
    let word = rpc(sandbox, "eth_call", json!([call, block])).await;
    assert_eq!(word.as_str().unwrap().len(), 66);
    word.as_str().unwrap().ends_with('1')
}

#[tokio::test]
async fn a_settlement_is_a_pair_of_logs_that_filters_find() {
    let (sandbox, deal) = (sandbox(), Deal::new("logged"));
    let transaction = settle(&sandbox, &deal).await["transaction"].take();
    sandbox.transfer(deal.payer(), address("friend"), 1.into()).unwrap();
    let (payer, payee) =
        (deal.payer().into_word().to_string(), address("payee").into_word().to_string());

    let receipt = rpc(&sandbox, "eth_getTransactionReceipt", json!([transaction])).await;
    let [used, moved] = &receipt["logs"].as_array().unwrap()[..] else { panic!("{receipt}") };
    assert_eq!(used["topics"], json!([USED, payer, deal.nonce]));
    assert_eq!(moved["topics"], json!([TRANSFER, payer, payee]));
    assert_eq!([&moved["data"], &moved["logIndex"]], [&format!("{:#066x}", 1000), "0x1"]);

    assert_eq!(logs(&sandbox, json!([TRANSFER, null, payee])).await, std::slice::from_ref(moved));
    assert_eq!(logs(&sandbox, json!([[USED, CANCELED], payer])).await, std::slice::from_ref(used));
    assert_eq!(logs(&sandbox, json!([])).await.len(), 3);
    let block = rpc(&sandbox, "eth_getBlockByNumber", json!([used["blockNumber"], false])).await;
    assert_eq!([&block["hash"], &block["transactions"][0]], [&used["blockHash"], &transaction]);
}

#[tokio::test]
async fn a_cancellation_uses_the_nonce_and_becomes_final_later() {
    let (sandbox, deal) = (sandbox(), Deal::new("cancelled"));
    sandbox.set_finality(60);
    sandbox.cancel(deal.payer(), deal.nonce).unwrap();
    assert_eq!(sandbox.spend(&deal.payment()), Err(Revert::NonceUsed));
    assert_eq!(logs(&sandbox, json!([CANCELED])).await.len(), 1);

    sandbox.advance(59);
    assert!(
        is_used(&sandbox, &deal, "latest").await && !is_used(&sandbox, &deal, "finalized").await
    );
    sandbox.advance(11);
    assert!(is_used(&sandbox, &deal, "finalized").await);
    let block = rpc(&sandbox, "eth_getBlockByNumber", json!(["finalized", false])).await;
    assert_eq!(block["timestamp"], format!("{:#x}", THEN.0 + 10));
}

#[tokio::test]
async fn the_node_has_errors_and_outages() {
    let sandbox = sandbox();
    assert_eq!(rpc(&sandbox, "eth_mine", json!([])).await["error"]["code"], -32601);
    assert!(rpc(&sandbox, "eth_getBlockByNumber", json!(["0xffffffff", false])).await.is_null());
    sandbox.always(Endpoint::Rpc, Fault::Drop);
    assert_eq!(sandbox.call(Endpoint::Rpc, json!({})).await, None);
    sandbox.restore(Endpoint::Rpc);
    assert_eq!(rpc(&sandbox, "eth_chainId", json!([])).await, "0x2105");
}
