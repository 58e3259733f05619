//! The sandbox's node, behind a provider that a test can make misbehave.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};
use x402_receipt::testing::{self, Deal, THEN};
use x402_receipt::{ChainQuery, Network, Verifier};
use x402_receipt_chain::Node;
use x402_receipt_sandbox::{Endpoint, Sandbox};

pub const KEY: &str = "hunter2hunter2";

/// A chain with a block every second.
pub fn chain() -> Sandbox {
    let chain = Sandbox::stopped_at(testing::usdc(), THEN);
    chain.set_balance(testing::address("buyer"), 1_000_000.into());
    chain
}

/// A purchase signed now.
pub fn deal(chain: &Sandbox) -> Deal {
    Deal { at: chain.now(), ..Deal::new(&chain.now().to_string()) }
}

/// The question of somebody who holds only the payment.
pub fn query(deal: &Deal) -> ChainQuery {
    ChainQuery { transaction: None, ..Verifier::chain_query(&deal.unreceipted()).unwrap() }
}

pub fn number(hex: &Value) -> u64 {
    u64::from_str_radix(&hex.as_str().unwrap()[2..], 16).unwrap()
}

pub fn refuse(reply: &mut Value, status: u16, code: i64, message: &str) -> u16 {
    *reply = json!({ "jsonrpc": "2.0", "id": 1, "error": { "code": code, "message": message } });
    status
}

/// Refuses `eth_getLogs` over more than `most` blocks.
pub fn limit_range(request: &Value, reply: &mut Value, most: u64) -> u16 {
    let filter = &request["params"][0];
    if request["method"] == "eth_getLogs"
        && number(&filter["toBlock"]) - number(&filter["fromBlock"]) >= most
    {
        return refuse(reply, 400, -32600, "range too wide");
    }
    200
}

pub struct Provider {
    pub node: Node,
    methods: Arc<Mutex<Vec<Value>>>,
}

impl Provider {
    /// `alter` gets each request and its honest reply, and gives the HTTP status.
    pub async fn start(
        chain: &Sandbox,
        alter: impl Fn(&Value, &mut Value) -> u16 + Send + Sync + 'static,
    ) -> Self {
        let methods = Arc::<Mutex<Vec<Value>>>::default();
        let shared = Arc::new((chain.clone(), Arc::clone(&methods), alter));
        let answer = move |Json(request): Json<Value>| async move {
            let (chain, methods, alter) = &*shared;
            methods.lock().unwrap().push(request["method"].clone());
            let mut reply = chain.call(Endpoint::Rpc, request.clone()).await.unwrap().body;
            (StatusCode::from_u16(alter(&request, &mut reply)).unwrap(), Json(reply))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v2/{KEY}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { node: Node::new(Network::BASE, url.parse().unwrap()), methods }
    }

    pub async fn honest(chain: &Sandbox) -> Self {
        Self::start(chain, |_, _| 200).await
    }

    /// The methods called since this was last asked.
    pub fn take_calls(&self) -> Vec<Value> {
        std::mem::take(&mut self.methods.lock().unwrap())
    }
}
