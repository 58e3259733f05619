//! The handle through which a test sets the sandbox up, breaks it and looks into it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use http::HeaderMap;
use serde_json::Value;
use tokio::sync::broadcast;
use x402_receipt::{Address, Amount, Digest, Nonce, Payment, Timestamp, Token};

use crate::chain::Chain;
use crate::facilitator::{self, Question};
use crate::{Call, Charge, Endpoint, Fault, Reply, Revert, node};

/// One token on one chain, with its facilitator and its node. Clones share them.
#[derive(Debug, Clone)]
pub struct Sandbox(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    chain: Chain,
    /// The time that stands in for the system's, if the clock is stopped.
    stopped_at: Option<Timestamp>,
    ahead_seconds: u64,
    scripts: HashMap<Endpoint, VecDeque<Fault>>,
    standing: HashMap<Endpoint, Fault>,
    calls: VecDeque<Call>,
}

/// How a call ends.
enum Ending {
    Reply(Reply),
    Drop,
    Hang,
}

impl Sandbox {
    /// How many of the latest calls are remembered.
    pub const CALLS_KEPT: usize = 10_000;

    /// A sandbox on the system's clock, in which every wallet is empty and every block is final.
    pub fn new(token: &'static Token) -> Self {
        Self::with_clock(token, None)
    }

    /// A sandbox whose clock stands at `time`, and moves only by [`Self::advance`].
    pub fn stopped_at(token: &'static Token, time: Timestamp) -> Self {
        Self::with_clock(token, Some(time))
    }

    fn with_clock(token: &'static Token, stopped_at: Option<Timestamp>) -> Self {
        Self(Arc::new(Mutex::new(State {
            chain: Chain::new(token, clock(stopped_at)),
            stopped_at,
            ahead_seconds: 0,
            scripts: HashMap::new(),
            standing: HashMap::new(),
            calls: VecDeque::new(),
        })))
    }

    /// The token.
    pub fn token(&self) -> &'static Token {
        self.state().chain.token
    }

    /// The time of the latest block.
    pub fn now(&self) -> Timestamp {
        self.state().chain.blocks.now()
    }

    /// Moves the clock forward, sealing a block for every second.
    pub fn advance(&self, seconds: u64) {
        let mut state = self.state();
        state.ahead_seconds = state.ahead_seconds.saturating_add(seconds);
    }

    /// From now on a block is `safe` and `finalized` only once it is `seconds` old.
    pub fn set_finality(&self, seconds: u64) {
        self.state().chain.blocks.set_finality(seconds);
    }

    /// Gives `amount` to each wallet that has had no balance, when it first tries to pay.
    pub fn fund_newcomers(&self, amount: Amount) {
        self.state().chain.newcomer_balance = amount;
    }

    /// Sets a balance, with no transaction.
    pub fn set_balance(&self, wallet: Address, amount: Amount) {
        self.state().chain.set_balance(wallet, amount);
    }

    /// What `wallet` holds.
    pub fn balance(&self, wallet: Address) -> Amount {
        self.state().chain.balance(wallet)
    }

    /// Spends a payment on the token itself, as anyone who holds it can. Returns the transaction.
    pub fn spend(&self, payment: &Payment) -> Result<Digest, Revert> {
        let chain = &mut self.state().chain;
        chain.settle(&facilitator::signed_transfer(payment, chain.token).ok_or(Revert::Signature)?)
    }

    /// Cancels an authorization in the name of its payer. Returns the transaction.
    pub fn cancel(&self, payer: Address, nonce: Nonce) -> Result<Digest, Revert> {
        self.state().chain.cancel(payer, nonce)
    }

    /// Makes a plain transfer, with no authorization. Returns the transaction.
    pub fn transfer(&self, from: Address, to: Address, amount: Amount) -> Result<Digest, Revert> {
        self.state().chain.transfer(from, to, amount)
    }

    /// Mines every [`Fault::Pending`] transaction. One that the token no longer takes reverts.
    pub fn land_pending(&self) {
        self.state().chain.land_pending();
    }

    /// Makes the next calls to `endpoint` go as `faults` say, one each.
    pub fn script(&self, endpoint: Endpoint, faults: impl IntoIterator<Item = Fault>) {
        self.state().scripts.entry(endpoint).or_default().extend(faults);
    }

    /// Makes every unscripted call to `endpoint` go as `fault` says. [`Fault::Drop`] takes it down.
    pub fn always(&self, endpoint: Endpoint, fault: Fault) {
        self.state().standing.insert(endpoint, fault);
    }

    /// Forgets the faults of `endpoint`.
    pub fn restore(&self, endpoint: Endpoint) {
        let mut state = self.state();
        state.scripts.remove(&endpoint);
        state.standing.remove(&endpoint);
    }

    /// The latest calls to any endpoint, in the order in which they came.
    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.iter().cloned().collect()
    }

    /// The order of the calls to `/verify` and `/settle` among [`Self::calls`].
    pub fn trail(&self) -> Vec<Endpoint> {
        let state = self.state();
        let endpoints = state.calls.iter().map(|call| call.endpoint);
        endpoints.filter(|it| matches!(it, Endpoint::Verify | Endpoint::Settle)).collect()
    }

    /// Every authorization that has moved money, in order.
    pub fn charges(&self) -> Vec<Charge> {
        self.state().chain.charges.clone()
    }

    /// The charges from now on, as they happen.
    pub fn watch_charges(&self) -> broadcast::Receiver<Charge> {
        self.state().chain.charged.subscribe()
    }

    /// Makes a call without HTTP, faults included. `None` is a dropped line.
    pub async fn call(&self, endpoint: Endpoint, body: Value) -> Option<Reply> {
        self.receive(Call { endpoint, headers: HeaderMap::new(), body }).await
    }

    pub(crate) async fn receive(&self, call: Call) -> Option<Reply> {
        let fault = self.record(call.clone());
        let this = self.clone();
        let work = async move { this.play(&call, fault).await };
        // A real facilitator finishes its work whether or not the caller stays.
        match tokio::spawn(work).await.ok()? {
            Ending::Reply(reply) => Some(reply),
            Ending::Drop => None,
            Ending::Hang => std::future::pending().await,
        }
    }

    /// Notes a call, and returns how it is to go.
    fn record(&self, call: Call) -> Fault {
        let mut state = self.state();
        let scripted = state.scripts.get_mut(&call.endpoint).and_then(VecDeque::pop_front);
        let fault = scripted.or_else(|| state.standing.get(&call.endpoint).cloned());
        if state.calls.len() == Self::CALLS_KEPT {
            state.calls.pop_front();
        }
        state.calls.push_back(call);
        fault.unwrap_or(Fault::Honest)
    }

    async fn play(&self, call: &Call, mut fault: Fault) -> Ending {
        let question = Question(&call.body);
        let mut landed = None;
        let reply = loop {
            fault = match fault {
                Fault::Held(hold, then) => {
                    hold.wait().await;
                    *then
                }
                Fault::AfterLanding(then) => {
                    landed = Some(self.answer_honestly(call));
                    *then
                }
                Fault::Drop => return Ending::Drop,
                Fault::Hang => return Ending::Hang,
                Fault::Honest => break landed.unwrap_or_else(|| self.answer_honestly(call)),
                Fault::Reply(reply) => break reply,
                Fault::Status(status) => break Reply { status, body: "scripted fault".into() },
                Fault::Refuse(message) if call.endpoint == Endpoint::Rpc => {
                    break Reply::ok(node::refusal(&call.body, &message));
                }
                Fault::Refuse(reason) => break question.refusal(call.endpoint, &reason),
                Fault::NoTransaction => break question.settlement(None, None),
                Fault::OtherPayer(payer) => {
                    let mut reply = question.settlement(None, Some(Digest::sha256(payer)));
                    reply.body["payer"] = payer.to_string().into();
                    break reply;
                }
                Fault::Pending { lands_after_seconds } => {
                    let chain = &mut self.state().chain;
                    let sent =
                        question.check(chain).map(|it| chain.broadcast(it, lands_after_seconds));
                    let reason = sent.err().unwrap_or("settlement_pending");
                    break question.settlement(Some(reason), sent.ok());
                }
            };
        };
        Ending::Reply(reply)
    }

    fn answer_honestly(&self, Call { endpoint, body, .. }: &Call) -> Reply {
        let chain = &mut self.state().chain;
        match endpoint {
            Endpoint::Verify => Question(body).verify(chain),
            Endpoint::Settle => Question(body).settle(chain),
            Endpoint::Supported => facilitator::supported(chain.token),
            Endpoint::Rpc => Reply::ok(node::answer(chain, body)),
        }
    }

    /// The state, brought up to the present.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = clock(state.stopped_at).plus(state.ahead_seconds);
        state.chain.run_until(now);
        state
    }
}

fn clock(stopped_at: Option<Timestamp>) -> Timestamp {
    stopped_at.unwrap_or_else(|| SystemTime::now().into())
}
