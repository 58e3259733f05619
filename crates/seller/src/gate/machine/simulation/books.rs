//! A ledger, signer and chain that fail in every way that the real ones can.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use x402_receipt_ledger::{Millis, RecordKey, Watcher};

use super::super::resolve::resolve_due;
use super::super::sale::{ChainShows, Phase, Sale};
use super::super::world::{Books, Down, Found, Row, Wanted, Written};
use super::state::{Answer, Bug, Papers, Receipt, Sim, State, Stored, transaction};

const FINALITY_MILLIS: i64 = 5000;

pub(super) struct SimBooks {
    pub sim: Sim,
    pub process: Watcher,
    /// The payment of the request that this serves.
    pub serving: Option<RecordKey>,
    /// Whether that had moved, or was going to, when the ledger was last asked or `/settle` returned.
    pub had_moved: AtomicBool,
}

impl SimBooks {
    pub fn new(sim: &Sim, process: Watcher) -> Self {
        Self { sim: sim.clone(), process, serving: None, had_moved: AtomicBool::new(false) }
    }

    pub async fn read_chain_forever(self) {
        loop {
            self.sim.pause(2000).await;
            let due: Vec<_> = {
                let state = self.sim.lock();
                let rows = state.ledger.values().map(|stored| &stored.row);
                rows.filter(|row| row.sale.due().is_some_and(|due| due <= state.now))
                    .cloned()
                    .collect()
            };
            for row in due {
                let _ = resolve_due(&self, row).await;
            }
        }
    }

    pub fn note_movement(&self, state: &State) {
        self.had_moved.store(
            self.serving.is_some_and(|payment| state.payments[&payment].lands_at.is_some()),
            Ordering::Relaxed,
        );
    }

    /// Reads at some moment between the question and its answer.
    async fn read<T>(&self, read: impl FnOnce(&State) -> T + Send) -> Result<T, Down> {
        self.sim.latency().await;
        let outcome = {
            let mut state = self.sim.lock();
            if state.fault(1) { Err(Down) } else { Ok(read(&state)) }
        };
        self.sim.latency().await;
        outcome
    }
}

fn name_of_write(before: Option<&Sale>, after: &Sale) -> &'static str {
    match (before.map(|sale| &sale.phase), &after.phase) {
        (Some(Phase::Running(old)), Phase::Running(new)) if old.holder == new.holder => "renewal",
        (_, Phase::Running(_)) => "claim",
        (Some(Phase::Settling(old)), Phase::Settling(new)) => {
            if old.attempts == new.attempts {
                "doubt"
            } else {
                "resettling"
            }
        }
        (_, Phase::Settling(_)) => "answer",
        (Some(Phase::Settled { window, .. }), Phase::Settled { .. }) => {
            if window.is_some() {
                "replay"
            } else {
                "release"
            }
        }
        (_, Phase::Settled { .. }) => "settled",
        (_, Phase::Withheld { .. }) => "withheld",
        (_, Phase::Unpaid { .. }) => "unpaid",
        (_, Phase::StandIn { .. }) => "stand-in",
    }
}

fn conflicts(state: &State, rows: &[&mut Row<Papers>]) -> bool {
    let is_stale = |row: &Row<Papers>| {
        state.ledger.get(&row.sale.payment).map_or(0, |stored| stored.row.papers.revision)
            != row.papers.revision
    };
    let untouched = state
        .ledger
        .values()
        .map(|stored| &stored.row)
        .filter(|stored| rows.iter().all(|row| row.sale.payment != stored.sale.payment));
    let held = |row: &Row<Papers>| row.sale.secrets.key.filter(|_| row.sale.holds_key);
    let keys: Vec<_> = untouched.filter_map(held).collect();
    rows.iter().any(|row| is_stale(row) || held(row).is_some_and(|key| keys.contains(&key)))
}

fn write(state: &mut State, row: &Row<Papers>, answer: Option<Answer>) {
    let (key, mut row) = (row.sale.payment, row.clone());
    state.trace(format_args!("writes {}: {:?}", key.to_bytes()[0], row.sale.phase));
    row.papers.revision += 1;
    let promoted = |payment| Phase::Settled { transaction: transaction(payment), window: None };
    match (state.bug, &row.sale.phase) {
        (Some(Bug::PromotesBeforeSettlement), Phase::Settling(_)) => row.sale.phase = promoted(key),
        (Some(Bug::PromotesByResponseHash), Phase::Settled { .. }) => {
            let hash = |sale: &Sale| sale.answer.map(|answer| answer.signed_hash);
            let staged = state
                .ledger
                .values_mut()
                .map(|stored| &mut stored.row.sale)
                .filter(|sale| matches!(sale.phase, Phase::Settling(_)));
            staged
                .filter(|sale| hash(sale) == hash(&row.sale))
                .for_each(|sale| sale.phase = promoted(sale.payment));
        }
        _ => {}
    }
    let was_released =
        state.ledger.get(&key).is_some_and(|stored| stored.row.sale.window().is_some());
    state.payment(key).releases += usize::from(!was_released && row.sale.window().is_some());
    let kept = state
        .ledger
        .get(&key)
        .and_then(|stored| stored.answer)
        .filter(|_| !matches!(row.sale.phase, Phase::Unpaid { .. }));
    state.promise(answer.is_none() || kept.is_none(), "a stored answer was recomputed");
    state.ledger.insert(key, Stored { row, answer: answer.or(kept) });
}

impl Books for SimBooks {
    type Papers = Papers;
    type Answer = Answer;

    fn now(&self) -> Millis {
        self.sim.lock().now
    }

    async fn sleep(&self, duration: Duration) {
        // Polling as often as the gate does would only make the run longer.
        self.sim.pause(Millis(0).plus(duration).0.max(300)).await;
    }

    async fn find(&self, wanted: Wanted<'_>) -> Result<Found<Papers>, Down> {
        self.read(|state| {
            if self.serving == Some(wanted.payment) {
                self.note_movement(state);
            }
            let is_wanted = |Row { sale, .. }: &&Row<Papers>| {
                let is_attended = sale.is_first_attempt(state.now)
                    && sale.lease().map(|lease| lease.holder.process) == wanted.attended_in;
                sale.payment == wanted.payment
                    || (sale.holds_key && sale.secrets.key == wanted.key)
                    || (sale.is_outstanding()
                        && !is_attended
                        && wanted.outstanding == Some((&sale.payer, sale.request)))
            };
            Found {
                rows: state
                    .ledger
                    .values()
                    .map(|stored| &stored.row)
                    .filter(is_wanted)
                    .cloned()
                    .collect(),
                foreign: None,
            }
        })
        .await
    }

    async fn answer(&self, payment: RecordKey) -> Result<Option<Answer>, Down> {
        self.read(|state| state.ledger[&payment].answer).await
    }

    async fn commit(
        &self,
        rows: &mut [&mut Row<Papers>],
        answer: Option<&Answer>,
    ) -> Result<Written, Down> {
        self.sim.latency().await;
        let fault = {
            let mut state = self.sim.lock();
            if conflicts(&state, rows) {
                return Ok(Written::Conflict);
            }
            let last = &rows[rows.len() - 1].sale;
            let name =
                name_of_write(state.ledger.get(&last.payment).map(|stored| &stored.row.sale), last);
            let fault = state.fault(5).then(|| {
                ["crash-before", "crash-after", "lost", "unacknowledged"][state.rng.usize(..4)]
            });
            if let Some(fault) = fault {
                state.trace(format_args!("{fault} {name} in {:?}", self.process));
                state.seen.insert((fault, name));
            }
            if !matches!(fault, Some("crash-before" | "lost")) {
                let count = rows.len();
                rows.iter().enumerate().for_each(|(place, row)| {
                    write(&mut state, row, answer.copied().filter(|_| place + 1 == count))
                });
            }
            fault
        };
        match fault {
            Some("crash-before" | "crash-after") => return self.sim.crash(self.process).await,
            Some(_) => return Err(Down),
            None => rows.iter_mut().for_each(|row| row.papers.revision += 1),
        }
        self.sim.latency().await;
        Ok(Written::Yes)
    }

    async fn attest(&self, Row { sale, papers }: &mut Row<Papers>) {
        if let (Phase::Settled { transaction, .. }, Some(answer), None) =
            (&sale.phase, sale.answer, &papers.receipt)
        {
            papers.is_receipt_owed = self.sim.lock().fault(5);
            papers.receipt = (!papers.is_receipt_owed)
                .then(|| Receipt(sale.operation.clone(), answer, transaction.clone()));
        }
    }

    async fn ask_chain(&self, papers: &Papers) -> ChainShows {
        let shown = self.read(|state| match &state.payments[&papers.payment] {
            _ if state.has_landed(papers.payment) => ChainShows::Paid(transaction(papers.payment)),
            payment
                if payment.is_cancelled
                    || payment.expires_at.0 + FINALITY_MILLIS <= state.now.0 =>
            {
                ChainShows::Void("void")
            }
            _ => ChainShows::Nothing,
        });
        shown.await.unwrap_or(ChainShows::Nothing)
    }
}
