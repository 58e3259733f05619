//! The sandbox, as a seller and a chain reader see it.

#![allow(clippy::unwrap_used, reason = "a test stops on a fault")]

mod facilitator;
mod faults;
mod node;

use serde_json::{Value, json};
use x402_receipt::testing::{Deal, THEN, usdc};
use x402_receipt_sandbox::{Endpoint, Sandbox};

/// A sandbox at the time of a default [`Deal`], in which a buyer can afford two.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::stopped_at(usdc(), THEN);
    sandbox.fund_newcomers(2500.into());
    sandbox
}

fn question(deal: &Deal) -> Value {
    json!({ "x402Version": 2, "paymentPayload": deal.payment(), "paymentRequirements": deal.terms.to_json() })
}

async fn settle(sandbox: &Sandbox, deal: &Deal) -> Value {
    sandbox.call(Endpoint::Settle, question(deal)).await.unwrap().body
}

async fn rpc(sandbox: &Sandbox, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params });
    let mut reply = sandbox.call(Endpoint::Rpc, request).await.unwrap().body;
    assert_eq!(reply["id"], 7);
    reply.get_mut("result").map(Value::take).unwrap_or(reply)
}
