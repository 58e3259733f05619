//! A small seller on the sandbox's token, whose every answer a test can spoil.

#![allow(dead_code, reason = "the tests of the command use it too, and another part of it")]

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use x402_receipt::testing::{address, key, usdc};
use x402_receipt::*;
use x402_receipt_sandbox::Sandbox;

/// An HTTP response. With `cut`, the line drops halfway through the body.
#[derive(Clone, Default)]
pub struct Raw {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub cut: bool,
}

#[derive(Clone)]
pub struct Asked {
    pub method: String,
    pub target: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

/// Answers a request, given a way to do so honestly. `None` drops the line.
pub type Twist = Box<dyn FnMut(&mut dyn FnMut() -> Raw) -> Option<Raw> + Send>;

pub struct Shop {
    pub key: SigningKey,
    pub version: Version,
    pub terms: Terms,
    /// Whether a settled payment brings its answer again, as at a gate, or is refused.
    pub replays: bool,
    pub answer: Option<Vec<u8>>,
    /// Changes each challenge after its offer is signed.
    pub edit_challenge: Box<dyn Fn(&mut Value) + Send>,
    /// Stands in for the challenge.
    pub unpaid: Option<Raw>,
    pub did_document: Option<Value>,
    pub twists: VecDeque<Twist>,
    pub requests: Vec<Asked>,
    sold: HashMap<Nonce, (Settlement, Vec<u8>)>,
}

/// Keeps answers back. Each takes a ticket as it is made, and those in the range wait.
#[derive(Default)]
struct Turnstile {
    issued: usize,
    held: std::ops::Range<usize>,
}

#[derive(Clone)]
struct Shared {
    origin: Origin,
    sandbox: Sandbox,
    shop: Arc<Mutex<Shop>>,
    turnstile: Arc<watch::Sender<Turnstile>>,
}

pub struct Seller(Shared, AbortHandle);

impl Raw {
    pub fn new(status: u16, body: impl ToString) -> Self {
        Self { status, body: body.to_string().into(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.retain(|(held, _)| held != name);
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

impl Asked {
    pub fn payment_header(&self) -> Option<&String> {
        self.headers.get(header::PAYMENT).or(self.headers.get(header::PAYMENT_V1))
    }
}

/// A 402 with a failed settlement response.
pub fn refusal(reason: &str) -> Raw {
    let failed = Settlement::failure(&Network::BASE, &address("buyer").into(), reason);
    Raw::new(402, "{}").with(header::SETTLEMENT, failed.to_header())
}

impl Seller {
    /// Sells every path for 0.001 USDC, and signs with the payee's key.
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let sandbox = Sandbox::new(usdc());
        sandbox.fund_newcomers(1_000_000_000.into());
        let shop = Shop {
            key: key(Algorithm::Eip712, "payee"),
            version: Version::V2,
            terms: Terms::exact(usdc(), 1000.into(), address("payee")),
            replays: true,
            answer: None,
            edit_challenge: Box::new(|_| {}),
            unpaid: None,
            did_document: None,
            twists: VecDeque::new(),
            requests: Vec::new(),
            sold: HashMap::new(),
        };
        let origin = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let shared =
            Shared { origin, sandbox, shop: Arc::new(shop.into()), turnstile: Arc::default() };
        let serving = shared.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serving.clone().serve(stream));
            }
        });
        Self(shared, task.abort_handle())
    }

    pub fn origin(&self) -> &Origin {
        &self.0.origin
    }

    pub fn url(&self) -> String {
        format!("{}/report", self.0.origin)
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.0.sandbox
    }

    pub fn shop(&self) -> MutexGuard<'_, Shop> {
        self.0.shop.lock().unwrap()
    }

    /// Sets how the next payment that has no twist yet is answered.
    pub fn twist(
        &self,
        twist: impl FnMut(&mut dyn FnMut() -> Raw) -> Option<Raw> + Send + 'static,
    ) {
        self.shop().twists.push_back(Box::new(twist));
    }

    /// Answers the next payment thus, and charges nothing.
    pub fn instead(&self, raw: Raw) {
        self.twist(move |_| Some(raw.clone()));
    }

    /// Charges the next payment, and then answers thus.
    pub fn after_charging(&self, raw: Option<Raw>) {
        self.twist(move |honest| (honest(), raw.clone()).1);
    }

    /// Keeps back the answers to these requests, counted from zero, and lets all others go.
    pub fn hold(&self, held: std::ops::Range<usize>) {
        self.0.turnstile.send_modify(|turnstile| turnstile.held = held);
    }

    pub async fn has_handled(&self, requests: usize) {
        self.0.turnstile.subscribe().wait_for(|it| it.issued >= requests).await.unwrap();
    }

    /// The header of each payment that came.
    pub fn payments(&self) -> Vec<String> {
        self.shop().requests.iter().filter_map(Asked::payment_header).cloned().collect()
    }

    /// How many distinct payments came, and how many were charged.
    pub fn signed_and_charged(&self) -> (usize, usize) {
        let distinct: std::collections::HashSet<_> = self.payments().into_iter().collect();
        (distinct.len(), self.0.sandbox.charges().len())
    }
}

impl Drop for Seller {
    fn drop(&mut self) {
        self.1.abort();
    }
}

impl Shared {
    async fn serve(self, stream: TcpStream) -> Option<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let raw = self.answer(read_request(&mut stream).await?);
            let mut ticket = 0;
            self.turnstile.send_modify(|it| (ticket, it.issued) = (it.issued, it.issued + 1));
            self.turnstile.subscribe().wait_for(|it| !it.held.contains(&ticket)).await.ok()?;

            let Raw { status, headers, body, cut } = raw?;
            let lines: String =
                headers.iter().map(|(name, it)| format!("{name}: {it}\r\n")).collect();
            let head =
                format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n{lines}\r\n", body.len());
            let sent = if cut { body.len() / 2 } else { body.len() };
            stream
                .write_all(&[head.as_bytes(), &body[..sent]].concat())
                .await
                .ok()
                .filter(|()| !cut)?;
        }
    }

    fn answer(&self, asked: Asked) -> Option<Raw> {
        let shop = &mut *self.shop.lock().unwrap();
        if asked.target == "/.well-known/did.json" {
            return Some(
                shop.did_document.as_ref().map_or(Raw::new(404, ""), |it| Raw::new(200, it)),
            );
        }
        shop.requests.push(asked.clone());
        let Some(payment) = asked.payment_header() else {
            return Some(shop.unpaid.clone().unwrap_or_else(|| self.challenge(shop, &asked, "")));
        };
        let payment = Payment::from_header(payment).unwrap();
        let mut twist = shop.twists.pop_front().unwrap_or(Box::new(|honest| Some(honest())));
        twist(&mut || self.sell(shop, &asked, &payment))
    }

    fn challenge(&self, shop: &Shop, asked: &Asked, error: &str) -> Raw {
        let (url, mut terms) = (self.origin.join(&asked.target), shop.terms.to_json());
        let mut challenge = if shop.version == Version::V1 {
            terms["maxAmountRequired"] = terms.as_object_mut().unwrap().remove("amount").unwrap();
            terms["network"] = "base".into();
            json!({ "x402Version": 1, "error": error, "accepts": [terms] })
        } else {
            let offer = shop.key.issue(Offer::new(url.resource(), &shop.terms, None)).unwrap();
            json!({
                "x402Version": 2, "error": error, "resource": { "url": url.resource() }, "accepts": [terms],
                "extensions": {
                    "offer-receipt": { "info": { "offers": [offer.json()] } },
                    "recovery": { "info": { "token": "the-recovery-token" } },
                },
            })
        };
        (shop.edit_challenge)(&mut challenge);
        match shop.version {
            Version::V1 => Raw::new(402, challenge),
            Version::V2 => Raw::new(402, "{}").with(header::CHALLENGE, header::encode(&challenge)),
        }
    }

    fn sell(&self, shop: &mut Shop, asked: &Asked, payment: &Payment) -> Raw {
        let nonce = payment.authorization().nonce().unwrap();
        let (settlement, body) = match shop.sold.get(&nonce).cloned() {
            Some((mut settlement, body)) if shop.replays => {
                settlement.mark_replay();
                (settlement, body)
            }
            Some(_) => return self.challenge(shop, asked, "invalid_exact_evm_nonce_already_used"),
            None => {
                let Ok(transaction) = self.sandbox.spend(payment) else {
                    return self.challenge(
                        shop,
                        asked,
                        "invalid_exact_evm_payload_authorization_valid_before",
                    );
                };
                let sale = self.receipted(shop, asked, payment, TransactionId::Evm(transaction));
                shop.sold.entry(nonce).or_insert(sale).clone()
            }
        };
        let raw = Raw { status: 200, body, ..Raw::default() }.with("content-type", "text/plain");
        raw.with(shop.version.settlement_header(), settlement.to_header())
    }

    fn receipted(
        &self,
        shop: &Shop,
        asked: &Asked,
        payment: &Payment,
        transaction: TransactionId,
    ) -> (Settlement, Vec<u8>) {
        let body = shop.answer.clone().unwrap_or(format!("sale {}", shop.sold.len() + 1).into());
        let (payer, url) =
            (payment.authorization().payer().unwrap(), self.origin.join(&asked.target));
        let mut settlement = Settlement::success(&Network::BASE, &payer.into(), &transaction);
        let receipt = BoundReceipt::for_sale(Sale {
            payment,
            checked: Checked::Terms(&shop.terms),
            settlement: &settlement,
            url: &url,
            request_hash: Request::hash_of(&asked.method, &url, Digest::sha256(&asked.body)),
            status: 200,
            response_hash: ResponseHash::raw(&body),
            operation_id: OperationId::random().unwrap(),
            issued_at: std::time::SystemTime::now().into(),
        });
        settlement.set_bound_receipt(shop.key.issue(receipt.unwrap()).unwrap());
        (settlement, body)
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> Option<Asked> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|bytes| *bytes > 0)?;
    }
    let mut words = head.split(' ').map(str::to_owned);
    let lines = head.lines().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = lines.map(|(name, it)| (name.to_owned(), it.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
    stream.read_exact(&mut body).await.ok()?;
    Some(Asked { method: words.next()?, target: words.next()?, headers, body })
}
