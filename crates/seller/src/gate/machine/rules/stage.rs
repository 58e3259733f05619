//! A world for one request, in which a test interferes just before each thing that the flow does.

use std::sync::{Mutex, MutexGuard};

use futures_util::FutureExt as _;
use x402_receipt::OperationId;

use super::*;
use crate::gate::machine::flow::serve;
use crate::gate::machine::world::{Books, Down, Found, Reply, Row, Visit, Wanted, Written};

pub struct State {
    /// The ledger. A row's papers are its sale as it was read, so a write can see a change.
    pub sales: Vec<Sale>,
    pub now: Millis,
    pub is_down: bool,
    pub is_waiting: bool,
    pub settled: Settled,
    /// What the flow has done, the present thing last.
    pub trail: Vec<&'static str>,
}

pub struct Stage<F> {
    state: Mutex<State>,
    arrival: Arrival,
    interfere: F,
}

impl State {
    pub fn count(&self, event: &str) -> usize {
        self.trail.iter().filter(|it| **it == event).count()
    }

    /// Whether this is the `number`th time of `event`.
    pub fn is_at(&self, event: &str, number: usize) -> bool {
        self.trail.last() == Some(&event) && self.count(event) == number
    }
}

/// Serves `arrival`, and makes its last write once the ledger is back. `Ok` is a delivery, and
/// says whether it is a replay.
pub fn play(
    sales: &[Sale],
    arrival: Arrival,
    interfere: impl Fn(&mut State) + Sync,
) -> (Result<bool, Refusal>, State) {
    let (sales, settled) = (sales.to_vec(), Settled::Yes(TRANSACTION));
    let state = State { sales, now: NOW, is_down: false, is_waiting: true, settled, trail: vec![] };
    let stage = Stage { state: state.into(), arrival, interfere };
    let (reply, unrecorded) = serve(&stage, &stage, Recovery::default()).now_or_never().unwrap();
    if let Some(unrecorded) = unrecorded {
        stage.state().is_down = false;
        unrecorded.record(&stage).now_or_never().unwrap();
    }
    let outcome = match reply {
        Reply::Deliver { is_replay, .. } => Ok(is_replay),
        Reply::Refuse(refusal) => Err(refusal),
    };
    (outcome, stage.state.into_inner().unwrap())
}

impl<F: Fn(&mut State)> Stage<F> {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn at(&self, event: &'static str) -> MutexGuard<'_, State> {
        let mut state = self.state();
        state.trail.push(event);
        assert!(state.trail.len() < 10_000, "the flow does not end");
        (self.interfere)(&mut state);
        state
    }
}

impl<F: Fn(&mut State) + Sync> Books for Stage<F> {
    type Papers = Option<Sale>;
    type Answer = ();

    fn now(&self) -> Millis {
        self.state().now
    }

    async fn sleep(&self, duration: Duration) {
        let mut state = self.at("sleep");
        state.now = state.now.plus(duration);
    }

    async fn find(&self, wanted: Wanted<'_>) -> Result<Found<Self::Papers>, Down> {
        let is_wanted = |sale: &&Sale| {
            sale.payment == wanted.payment
                || (sale.holds_key && sale.secrets.key == wanted.key)
                || (sale.is_outstanding() && wanted.outstanding.is_some())
        };
        let row = |sale: &Sale| Row { sale: sale.clone(), papers: Some(sale.clone()) };
        let rows = self.at("find").sales.iter().filter(is_wanted).map(row).collect();
        Ok(Found { rows, foreign: None })
    }

    async fn answer(&self, _: RecordKey) -> Result<Option<()>, Down> {
        Ok(Some(()))
    }

    async fn commit(
        &self,
        rows: &mut [&mut Row<Self::Papers>],
        _: Option<&()>,
    ) -> Result<Written, Down> {
        let mut state = self.at("commit");
        let stored = |payment| state.sales.iter().find(|sale| sale.payment == payment);
        if state.is_down {
            return Err(Down);
        }
        if rows.iter().any(|row| stored(row.sale.payment) != row.papers.as_ref()) {
            return Ok(Written::Conflict);
        }
        for row in rows {
            row.papers = Some(row.sale.clone());
            match state.sales.iter_mut().find(|sale| sale.payment == row.sale.payment) {
                Some(stored) => *stored = row.sale.clone(),
                None => state.sales.push(row.sale.clone()),
            }
        }
        Ok(Written::Yes)
    }

    async fn attest(&self, _: &mut Row<Self::Papers>) {}

    async fn ask_chain(&self, _: &Self::Papers) -> ChainShows {
        ChainShows::Nothing
    }
}

impl<F: Fn(&mut State) + Sync> Visit<Self> for Stage<F> {
    type Failure = std::convert::Infallible;

    fn arrival(&self) -> &Arrival {
        &self.arrival
    }

    fn holder(&self) -> Holder {
        US
    }

    fn fresh_operation(&self) -> OperationId {
        "a-fresh-operation".parse().unwrap()
    }

    fn papers(&self, earlier: Option<&Option<Sale>>) -> Option<Sale> {
        earlier.cloned().flatten()
    }

    fn buyer_is_waiting(&self) -> bool {
        self.state().is_waiting
    }

    fn attended_in(&self) -> Option<Watcher> {
        Some(US.process)
    }

    fn signer(&self) -> Option<Account> {
        Some(payer())
    }

    async fn verify(&self) -> Proof {
        drop(self.at("verify"));
        Proof::Verified(payer())
    }

    async fn run(&self, _: &Sale) -> Result<((), AnswerFacts), Self::Failure> {
        drop(self.at("run"));
        Ok(((), FACTS))
    }

    async fn settle(&self, _: &Row<Option<Sale>>) -> Settled {
        self.at("settle").settled.clone()
    }
}
