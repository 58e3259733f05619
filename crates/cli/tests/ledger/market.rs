//! Real `receipt serve` processes with everything around them, and a buyer who sends by hand.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::extract::State as Shared;
use http::HeaderMap;
use serde_json::{Value, json};
use x402_receipt::{Body, Digest, Payment, Request, Settlement, header};
use x402_receipt_sandbox::{Endpoint, Sandbox, Server};

use super::*;
use crate::process::{self, ORIGIN, Process};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Gate,
    Hook,
}

pub struct Market {
    pub sandbox: Sandbox,
    pub facilitator: Server,
    pub home: Home,
    pub ledger: String,
}

/// What came back for a payment.
#[derive(Debug, PartialEq)]
pub struct Answer {
    pub status: u16,
    pub body: Value,
    pub receipt: Option<Value>,
    pub has_retry_after: bool,
}

/// The gate's tables, for a route that costs what a [`Deal`] pays.
pub fn gate_tables(facilitator: &str) -> String {
    format!(
        "[facilitator]\nurl = \"{facilitator}\"\n[chain]\nbase = \"{facilitator}/rpc\"\n[[route]]\n\
         match = \"GET /report\"\nprice = \"$0.001\"\nnetwork = \"base\"\npay_to = \"{}\"\n",
        testing::address("payee")
    )
}

impl Market {
    pub async fn new(mode: Mode, ledger: &str) -> Self {
        let sandbox = Sandbox::new(testing::usdc());
        sandbox.fund_newcomers(1_000_000_000.into());
        let facilitator = sandbox.serve().await.unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let upstream = format!("http://{}", listener.local_addr().unwrap());
        let service =
            axum::Router::new().fallback(handle).with_state((sandbox.clone(), Arc::default()));
        tokio::spawn(axum::serve(listener, service).into_future());
        let tables = match mode {
            Mode::Gate => gate_tables(&facilitator.url()) + "[recovery]\nmax_replays = 100",
            Mode::Hook => String::new(),
        };
        let home = process::home(&upstream, &format!("ledger = \"{ledger}\"\n{tables}"));
        Self { sandbox, facilitator, home, ledger: ledger.to_owned() }
    }

    pub fn start(&self) -> Process {
        Process::serve(&self.home)
    }

    /// A purchase of its own URL.
    pub fn deal(&self, label: impl ToString) -> Deal {
        let label = label.to_string();
        let url = format!("{ORIGIN}/report?of={label}");
        let request = Request { method: "GET".into(), url, body: Body::Bytes(Vec::new()) };
        Deal { at: self.sandbox.now(), request, ..Deal::new(&label) }
    }

    /// `receipt ledger COMMAND LEDGER REST…`.
    pub fn ledger(&self, command: &str, rest: &[&str]) -> common::Outcome {
        self.home.run(["ledger", command, &self.ledger].iter().chain(rest))
    }

    pub fn rpc(&self) -> String {
        format!("--rpc=base={}", self.facilitator.rpc_url())
    }

    /// The ledger is intact, and the audit finds every charge in it, delivered and with its receipt.
    pub fn assert_books_agree(&self) {
        let checked = self.ledger("check", &[]);
        assert_eq!(checked.code, 0, "{checked:?}");
        let signer = seller().id().to_string();
        let audit =
            self.home.run(["audit", &self.ledger, &self.rpc(), "--signer", &signer, "--json"]);
        let report: Value =
            serde_json::from_str(&audit.stdout).unwrap_or_else(|_| panic!("{audit:?}"));
        assert_eq!((audit.code, &report["findings"]), (0, &json!([])));
        assert_eq!(report["totals"][0]["payments"], self.sandbox.charges().len());
    }
}

/// No two runs answer alike. Behind the hook, it also takes the payment, as an x402 seller does.
async fn handle(
    Shared((sandbox, runs)): Shared<(Sandbox, Arc<AtomicU64>)>,
    request: HeaderMap,
) -> (HeaderMap, String) {
    let mut headers = HeaderMap::new();
    if let Some(payment) = request.get(header::PAYMENT) {
        let payment = Payment::from_header(payment).unwrap();
        let terms = payment.accepted().unwrap().to_json();
        let question =
            json!({ "x402Version": 2, "paymentPayload": payment, "paymentRequirements": terms });
        let settlement = sandbox.call(Endpoint::Settle, question).await.unwrap().body;
        headers.insert(header::SETTLEMENT, header::encode(&settlement).parse().unwrap());
    }
    (headers, json!({ "run": runs.fetch_add(1, Ordering::Relaxed) }).to_string())
}

/// Sends the payment with its key. `None` is a connection that was refused or broke.
pub async fn pay(server: SocketAddr, deal: &Deal) -> Option<Answer> {
    let client = x402_receipt_net::client().no_proxy().build().unwrap();
    let request = client
        .get(deal.request.url.replace(ORIGIN, &format!("http://{server}")))
        .header(header::PAYMENT, deal.payment().to_header())
        .header(header::IDEMPOTENCY_KEYS[0], Digest::sha256(deal.nonce.0).to_string());
    let response = request.send().await.ok()?;
    let settlement =
        response.headers().get(header::SETTLEMENT).map(|it| Settlement::from_header(it).unwrap());
    Some(Answer {
        status: response.status().as_u16(),
        receipt: settlement.and_then(|settlement| settlement.bound_receipt().cloned()),
        has_retry_after: response.headers().contains_key("retry-after"),
        body: serde_json::from_slice(&response.bytes().await.ok()?).unwrap(),
    })
}

/// Tries until there is a result. Only a test that is failing runs out of tries.
pub async fn eventually<T, F: Future<Output = Option<T>>>(mut attempt: impl FnMut() -> F) -> T {
    for _ in 0..480 {
        if let Some(result) = attempt().await {
            return result;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    panic!("it never happened");
}

/// Sends the payment until its answer comes.
pub async fn buy(server: SocketAddr, deal: &Deal) -> Answer {
    eventually(|| async { pay(server, deal).await.filter(|answer| answer.status == 200) }).await
}
