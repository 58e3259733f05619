//! A gate with a handler, a sandbox and a ledger, and a buyer's means of talking to it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderMap, Request, request::Parts};
use http_body_util::BodyExt as _;
use serde_json::Value;
use tower::ServiceExt as _;
use x402_receipt::testing::{self, Deal};
use x402_receipt::{
    self as core, Algorithm, Challenge, Evidence, Issuer, Network, Nonce, Payment, Purchase,
    Settlement, Trust, Verdict, Verifier,
};
use x402_receipt_ledger::{Filter, Ledger};
use x402_receipt_sandbox::{Endpoint, Sandbox, Server};
use x402_receipt_seller::{Gate, GateBuilder, HttpFacilitator, Node, Price, Routes, Seller};

pub const ORIGIN: &str = "https://api.example.com";
pub const KEY: &str = "a-key-of-sixteen-or-more";
pub const GOODS: &str = r#"{"forecast":"snow"}"#;

pub fn seller_key() -> core::SigningKey {
    testing::key(Algorithm::Eip712, "seller")
}

pub fn price(amount: &str) -> Price {
    Price::usdc(amount, &Network::BASE, &testing::address("payee").to_string()).unwrap()
}

/// A ledger in a folder of its own.
pub struct Books {
    pub ledger: Ledger,
    folder: tempfile::TempDir,
}

impl Books {
    pub async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { ledger: Ledger::open(folder.path().join("ledger.db")).await.unwrap(), folder }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("ledger.db")
    }

    pub fn seller(&self, issuer: impl Into<Issuer>) -> Seller {
        Seller::new(ORIGIN.parse().unwrap(), issuer, self.ledger.clone())
    }

    pub async fn evidence(&self) -> Vec<Evidence> {
        let records = self.ledger.scan(Filter::All).next().await.unwrap().unwrap_or_default();
        records.into_iter().map(|record| record.evidence).collect()
    }

    /// Makes every write fail at once, as a full disk does, or lets writes through again.
    pub fn fail_writes(&self, failing: bool) {
        let connection = rusqlite::Connection::open(self.path()).unwrap();
        for event in ["INSERT", "UPDATE"] {
            let create = format!(
                "CREATE TRIGGER no_{event} BEFORE {event} ON records BEGIN SELECT RAISE(ABORT, 'disk full'); END"
            );
            connection
                .execute_batch(&if failing { create } else { format!("DROP TRIGGER no_{event}") })
                .unwrap();
        }
    }
}

type Answering = Box<dyn Fn() -> Response + Send>;

/// A handler that remembers what it was asked.
#[derive(Clone)]
pub struct Handler {
    pub requests: Arc<Mutex<Vec<Parts>>>,
    answer: Arc<Mutex<Answering>>,
}

impl Handler {
    pub fn new() -> Self {
        Self {
            requests: Arc::default(),
            answer: Arc::new(Mutex::new(Box::new(|| GOODS.into_response()))),
        }
    }

    pub fn answers<R: IntoResponse>(&self, answer: impl Fn() -> R + Send + 'static) {
        *self.answer.lock().unwrap_or_else(|poisoned| poisoned.into_inner()) =
            Box::new(move || answer().into_response());
    }

    pub fn runs(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    pub fn router(&self) -> Router {
        let this = self.clone();
        Router::new().fallback(async move |request: Request<Body>| {
            let (parts, body) = request.into_parts();
            let _ = body.collect().await;
            this.requests.lock().unwrap().push(parts);
            this.answer.lock().unwrap_or_else(|poisoned| poisoned.into_inner())()
        })
    }
}

pub struct Shop {
    pub app: Router,
    pub books: Books,
    pub bank: Sandbox,
    pub server: Server,
    pub handler: Handler,
    pub seller: Seller,
}

impl Shop {
    /// Sells GET and POST /report for 0.001 USDC. Its node is down until a test brings it back.
    pub async fn open() -> Self {
        Self::with(seller_key(), |gate| gate).await
    }

    pub async fn with(
        issuer: impl Into<Issuer>,
        configure: impl FnOnce(GateBuilder) -> GateBuilder,
    ) -> Self {
        let (books, bank, handler) =
            (Books::new().await, Sandbox::new(testing::usdc()), Handler::new());
        bank.fund_newcomers(1_000_000.into());
        bank.always(Endpoint::Rpc, x402_receipt_sandbox::Fault::refuse("down"));
        let (server, seller) = (bank.serve().await.unwrap(), books.seller(issuer));
        let mut shop = Self { app: Router::new(), books, bank, server, handler, seller };
        shop.app = shop.another_gate("$0.001", configure).await;
        shop
    }

    pub fn node(&self) -> Node {
        Node::new(Network::BASE, self.server.rpc_url().parse().unwrap())
    }

    pub fn builder(&self) -> GateBuilder {
        let facilitator = HttpFacilitator::new(self.server.url().parse().unwrap()).unwrap();
        Gate::builder(self.seller.clone(), facilitator).node(self.node())
    }

    /// A replica, or the same gate after a restart.
    pub async fn another_gate(
        &self,
        amount: &str,
        configure: impl FnOnce(GateBuilder) -> GateBuilder,
    ) -> Router {
        let mut routes = Routes::new();
        ["GET /report", "POST /report"]
            .into_iter()
            .for_each(|pattern| routes.add(pattern, price(amount)).unwrap());
        self.handler.router().layer(configure(self.builder()).start().await.routes(routes).unwrap())
    }

    /// A payment by `wallet` that echoes a fresh challenge, as a stock client's does.
    pub async fn payment_by(&self, wallet: &str) -> Payment {
        let challenge = ask(&self.app, get("/report")).await.challenge();
        let payload = signed_by(wallet).payload().clone();
        Payment::answering(&challenge, &challenge.json()["accepts"][0], payload).unwrap()
    }

    pub async fn payment(&self) -> Payment {
        self.payment_by("buyer").await
    }

    pub async fn keyed_payment(&self, wallet: &str) -> Payment {
        let mut payment = self.payment_by(wallet).await;
        payment.set_identifier(KEY);
        payment
    }

    pub async fn v1_payment(&self) -> Payment {
        let challenge = Challenge::from_json(ask(&self.app, get("/report")).await.json()).unwrap();
        Payment::answering(
            &challenge,
            &challenge.json()["accepts"][0],
            signed_by("buyer").payload().clone(),
        )
        .unwrap()
    }

    pub async fn spend(&self, payment: &Payment) -> Answer {
        ask(&self.app, paying("/report", payment)).await
    }

    /// The calls that could cost money, in order.
    pub fn trail(&self) -> Vec<Endpoint> {
        self.bank
            .trail()
            .into_iter()
            .filter(|call| matches!(call, Endpoint::Verify | Endpoint::Settle))
            .collect()
    }

    /// How often the buyer was charged, and how often the handler ran.
    pub fn charges_and_runs(&self) -> (usize, usize) {
        (self.bank.charges().len(), self.handler.runs())
    }
}

pub fn now() -> core::Timestamp {
    SystemTime::now().into()
}

pub fn signed_by(wallet: &str) -> Payment {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let nonce = Nonce(core::Digest::sha256(COUNT.fetch_add(1, Ordering::Relaxed).to_be_bytes()).0);
    Deal {
        buyer: testing::key(Algorithm::Eip712, wallet).into(),
        at: now(),
        nonce,
        ..Deal::new("")
    }
    .payment()
}

pub fn edited(payment: &Payment, edit: impl FnOnce(&mut Value)) -> Payment {
    let mut json = payment.json().clone();
    edit(&mut json);
    Payment::from_json(json).unwrap()
}

pub fn get(target: &str) -> Request<Body> {
    Request::get(target).body(Body::empty()).unwrap()
}

pub fn with_header(mut request: Request<Body>, name: &'static str, value: &str) -> Request<Body> {
    request.headers_mut().append(name, value.parse().unwrap());
    request
}

pub fn paying(target: &str, payment: &Payment) -> Request<Body> {
    with_header(get(target), payment.version().payment_header(), &payment.to_header())
}

pub async fn ask(app: &Router, request: Request<Body>) -> Answer {
    let (parts, body) = app.clone().oneshot(request).await.unwrap().into_parts();
    Answer {
        status: parts.status.as_u16(),
        headers: parts.headers,
        body: body.collect().await.unwrap().to_bytes(),
    }
}

/// Waits for something that a background task does.
pub async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    for _ in 0..1200 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("never saw {what}");
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    pub fn challenge(&self) -> Challenge {
        Challenge::from_header(&self.headers["payment-required"]).unwrap()
    }

    pub fn settlement(&self) -> Settlement {
        Settlement::from_header(
            self.headers
                .get("payment-response")
                .or(self.headers.get("x-payment-response"))
                .unwrap(),
        )
        .unwrap()
    }

    /// Asserts the status, `error`, `charged` and `retry`, and that the goods are not in it.
    #[track_caller]
    pub fn assert_refusal(&self, expected: &str) {
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let words =
            ["error", "charged", "retry"].map(|member| json[member].as_str().unwrap_or("-"));
        assert_eq!(format!("{} {}", self.status, words.join(" ")), expected, "{self:?}");
        assert!(!String::from_utf8_lossy(&self.body).contains("snow"));
        assert_eq!(self.headers.contains_key("payment-required"), self.status == 402);
    }

    /// What the verifier makes of this as the answer to `payment` for a GET of /report.
    pub fn verdict(&self, payment: &Payment) -> Verdict {
        let purchase = Purchase {
            request: Some(core::Request {
                method: "GET".into(),
                url: format!("{ORIGIN}/report"),
                body: core::Body::Bytes(Vec::new()),
            }),
            payment: Some(payment.clone()),
            settlement: Some(self.settlement()),
            response: Some(core::Response {
                status: Some(self.status),
                body: core::Body::Bytes(self.body.to_vec()),
            }),
            ..Purchase::default()
        };
        let verifier = Verifier::new(Trust::pinning([seller_key().id().clone()]))
            .requiring("authorization,payment,request,response".parse().unwrap());
        verifier.verify(&purchase, now()).verdict()
    }

    #[track_caller]
    pub fn assert_sold_for(&self, payment: &Payment) {
        assert_eq!((self.status, &self.body[..]), (200, GOODS.as_bytes()), "{self:?}");
        assert_eq!(self.verdict(payment), Verdict::Verified);
    }
}
