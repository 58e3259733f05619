use serde_json::json;
use x402_receipt::testing::Deal;
use x402_receipt_sandbox::{Endpoint, Fault, Hold};

use crate::{question, rpc, sandbox, settle};

#[tokio::test]
async fn a_script_plays_in_order_over_http() {
    let (sandbox, deal) = (sandbox(), Deal::new("scripted"));
    let server = sandbox.serve().await.unwrap();
    let client = x402_receipt_net::client().no_proxy().build().unwrap();
    let post = || client.post(server.url() + "/settle").body(question(&deal).to_string()).send();
    sandbox
        .script(Endpoint::Settle, [Fault::Status(503), Fault::Drop, Fault::Drop.after_landing()]);

    assert_eq!(post().await.unwrap().status(), 503);
    assert!(post().await.is_err() && sandbox.charges().is_empty());
    assert!(post().await.is_err() && sandbox.charges().len() == 1);
    assert!(post().await.unwrap().text().await.unwrap().contains("nonce_already_used"));
    assert_eq!(sandbox.trail(), [Endpoint::Settle; 4]);
    assert_eq!(sandbox.calls()[0].body, question(&deal));
}

#[tokio::test]
async fn false_claims_move_nothing() {
    let (sandbox, deal) = (sandbox(), Deal::new("claims"));
    let other = x402_receipt::testing::address("other");
    let faults = [Fault::NoTransaction, Fault::OtherPayer(other), Fault::refuse("no")];
    sandbox.script(Endpoint::Settle, faults);
    assert_eq!(settle(&sandbox, &deal).await["transaction"], "");
    assert_eq!(settle(&sandbox, &deal).await["payer"], other.to_string());
    assert_eq!(settle(&sandbox, &deal).await["errorReason"], "no");
    assert_eq!(sandbox.charges(), []);
}

#[tokio::test]
async fn a_pending_transaction_lands_at_its_time_or_reverts() {
    let sandbox = sandbox();
    let pending = |lands_after_seconds| Fault::Pending { lands_after_seconds };
    sandbox.script(Endpoint::Settle, [pending(Some(10)), pending(None)]);
    let (start, soon) = (sandbox.now(), settle(&sandbox, &Deal::new("soon")).await);
    let never = settle(&sandbox, &Deal::new("never")).await;
    assert_eq!(soon["errorReason"], "settlement_pending");
    let receipt = async |reply: &serde_json::Value| {
        rpc(&sandbox, "eth_getTransactionReceipt", json!([reply["transaction"]])).await
    };
    assert!(receipt(&soon).await.is_null());

    sandbox.advance(1000);
    assert_eq!(receipt(&soon).await["status"], "0x1");
    assert!(receipt(&never).await.is_null());
    sandbox.land_pending();
    assert_eq!(receipt(&never).await["status"], "0x0");
    assert_eq!(sandbox.charges().iter().map(|it| it.at).collect::<Vec<_>>(), [start.plus(10)]);
}

#[tokio::test]
async fn a_held_call_finishes_after_its_caller_has_left() {
    let (sandbox, hold, deal) = (sandbox(), Hold::new(), Deal::new("held"));
    let mut charges = sandbox.watch_charges();
    sandbox.always(Endpoint::Settle, Fault::Honest.held_by(&hold));
    tokio::select! {
        _ = settle(&sandbox, &deal) => panic!("the call was not held"),
        () = hold.reached() => assert_eq!(sandbox.charges(), []),
    }
    hold.release();
    assert_eq!(charges.recv().await.unwrap().nonce, deal.nonce);
}
