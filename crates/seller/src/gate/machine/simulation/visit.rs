//! One simulated request, with its handler and its facilitator.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use x402_receipt::{Account, Address, HashEncoding, OperationId};
use x402_receipt_ledger::{Millis, RecordKey, Watcher};

use super::super::decide::{Arrival, Proof};
use super::super::flow;
use super::super::sale::{AnswerFacts, Holder, Recovery, Sale, Secrets, Settled};
use super::super::world::{Reply, Row, Visit};
use super::books::SimBooks;
use super::state::{Answer, Papers, Sim, State, digest, transaction};
use crate::gate::presence::{Departures, OnDrop, Presence};
use crate::refusal::Refusal;

/// Wide enough that every buyer who keeps trying is within it.
const RECOVERY: Recovery = Recovery { ttl: Duration::from_secs(3600), max_replays: 1000 };

/// What a buyer sees.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Outcome {
    Answer(Answer),
    Refused(Refusal),
    HandlerFailed,
    /// The line dropped, or the buyer stopped waiting.
    Nothing,
}

struct SimVisit {
    books: SimBooks,
    arrival: Arrival,
    holder: Holder,
    payer: Account,
    departures: Arc<Departures>,
    presence: Arc<Presence>,
}

/// Sends a payment to one of the processes, and waits for at most `patience` milliseconds.
pub(super) async fn send(
    sim: &Sim,
    payment: RecordKey,
    secrets: Secrets,
    patience: i64,
) -> Outcome {
    let visit = {
        let mut state = sim.lock();
        let slot = state.rng.usize(..2);
        let (process, purchase) = (state.processes[slot], state.payment(payment).purchase);
        let (at, request, departures) =
            (state.now, digest(0), Arc::clone(state.departures.entry(process.0).or_default()));
        state.trace(format_args!(
            "purchase {purchase} sends {} to {process:?}",
            payment.to_bytes()[0]
        ));
        SimVisit {
            books: SimBooks { serving: Some(payment), ..SimBooks::new(sim, process) },
            arrival: Arrival {
                at,
                payment,
                request,
                secrets,
                is_on_terms: true,
                is_expired: state.payment(payment).expires_at <= at,
            },
            holder: Holder { process, visit: state.next_number() },
            payer: Address::with_last_byte(purchase as u8).into(),
            presence: Presence::new(&departures, request),
            departures,
        }
    };
    let (_leaving, gives_up_at) =
        (OnDrop(Arc::clone(&visit.presence), Presence::leave), visit.arrival.at.0 + patience);
    let line = Arc::new(OnceLock::new());
    sim.spawn(Some(visit.holder.process), visit.serve(Arc::clone(&line)));
    let mut pause = 50;
    // The gate's end of the line goes away when it has replied or crashed.
    while Arc::strong_count(&line) > 1 && sim.lock().now.0 < gives_up_at {
        sim.pause(pause).await;
        pause = (pause * 2).min(1000);
    }
    line.get().cloned().unwrap_or(Outcome::Nothing)
}

impl SimVisit {
    async fn serve(self, line: Arc<OnceLock<Outcome>>) {
        let _finishing = OnDrop(Arc::clone(&self.presence), Presence::finish);
        let (reply, unrecorded) = flow::serve(&self.books, &self, RECOVERY).await;
        let outcome = self.check(reply, &mut self.books.sim.lock());
        line.set(outcome).unwrap();
        drop(line);
        if let Some(unrecorded) = unrecorded {
            self.presence.leave();
            unrecorded.record(&self.books).await;
        }
    }

    /// The promises about a single reply.
    fn check(&self, reply: Reply<SimBooks, ()>, state: &mut State) -> Outcome {
        let outcome = match reply {
            Reply::Fail(()) => Outcome::HandlerFailed,
            Reply::Refuse(refusal) => {
                state.promise(
                    !refusal.is_bill() || !self.books.had_moved.load(Ordering::Relaxed),
                    "a 402 for a payment that may have moved",
                );
                Outcome::Refused(refusal)
            }
            Reply::Deliver { row, answer, .. } => {
                state.promise(
                    state.has_landed(answer.for_payment),
                    "an answer without a settlement",
                );
                let asker = state.payment(self.arrival.payment).purchase;
                let paid = state.payment(answer.for_payment);
                paid.releases = paid.releases.max(1);
                let is_same_answer =
                    *paid.delivered.get_or_insert(answer) == answer && paid.purchase == asker;
                let is_same_receipt = row
                    .papers
                    .receipt
                    .is_none_or(|receipt| *paid.receipt.get_or_insert(receipt.clone()) == receipt);
                state.promise(is_same_answer, "a replay of another answer");
                state.promise(is_same_receipt, "two receipts for one payment");
                Outcome::Answer(answer)
            }
        };
        state.trace(format_args!("{} gets {outcome:?}", self.arrival.payment.to_bytes()[0]));
        outcome
    }

    /// What the facilitator does with a `/settle`, and after how long it says so.
    fn facilitate(state: &mut State, key: RecordKey) -> (Settled, i64) {
        let (now, is_faulty, choice, delay) =
            (state.now, state.fault(20), state.rng.u8(..7), state.rng.i64(1..15_000));
        let payment = state.payment(key);
        let (how, lands_at, said, takes) = match choice {
            _ if payment.lands_at.is_some() || payment.is_cancelled => {
                return (Settled::MaybeSpentElsewhere, 0);
            }
            _ if payment.expires_at <= now => return (Settled::Refused("expired".into()), 0),
            _ if !is_faulty => (
                "success",
                Some(now),
                Settled::Yes(transaction(key)),
                if choice == 0 { delay } else { 0 },
            ),
            0 => ("refusal", None, Settled::Refused("insufficient_funds".into()), 0),
            1 => ("hang", None, Settled::Unknown, 30_000),
            2 => ("lost-reply", Some(now), Settled::Unknown, delay),
            3 => (
                "pending",
                Some(Millis(now.0 + delay)).filter(|at| *at < payment.expires_at),
                Settled::Pending(transaction(key)),
                0,
            ),
            4 => ("pending-forever", None, Settled::Unknown, 0),
            5 => ("elsewhere", Some(now), Settled::MaybeSpentElsewhere, 0),
            _ => ("cancelled", None, Settled::MaybeSpentElsewhere, 0),
        };
        (payment.lands_at, payment.is_cancelled) = (lands_at, how == "cancelled");
        state.trace(format_args!("settle of {}: {how}", key.to_bytes()[0]));
        state.seen.insert(("settle", how));
        (said, takes)
    }
}

impl Visit<SimBooks> for SimVisit {
    type Failure = ();

    fn arrival(&self) -> &Arrival {
        &self.arrival
    }

    fn holder(&self) -> Holder {
        self.holder
    }

    fn fresh_operation(&self) -> OperationId {
        format!("{:016}", self.holder.visit).parse().unwrap()
    }

    fn papers(&self, earlier: Option<&Papers>) -> Papers {
        let revision = earlier.map_or(0, |papers| papers.revision);
        Papers { payment: self.arrival.payment, revision, receipt: None, is_receipt_owed: false }
    }

    fn buyer_is_waiting(&self) -> bool {
        self.presence.is_waiting()
    }

    fn attended_in(&self) -> Option<Watcher> {
        (!self.departures.includes(self.arrival.request)).then_some(self.holder.process)
    }

    fn signer(&self) -> Option<Account> {
        Some(self.payer.clone())
    }

    async fn verify(&self) -> Proof {
        self.books.sim.latency().await;
        let mut state = self.books.sim.lock();
        let payment = &state.payments[&self.arrival.payment];
        if state.has_landed(self.arrival.payment)
            || payment.is_cancelled
            || payment.expires_at <= state.now
            || state.fault(2)
        {
            Proof::Refused(Refusal::Invalid("refused".into()))
        } else if state.fault(3) {
            Proof::Refused(Refusal::FacilitatorUnavailable)
        } else {
            Proof::Verified(self.payer.clone())
        }
    }

    async fn run(&self, sale: &Sale) -> Result<(Answer, AnswerFacts), ()> {
        let (fails, takes) = {
            let mut state = self.books.sim.lock();
            let longest = if state.fault(5) { 15_000 } else { 30 };
            (state.fault(4), state.rng.i64(1..longest))
        };
        self.books.sim.pause(takes).await;
        let mut state = self.books.sim.lock();
        let facts = AnswerFacts {
            given_at: state.now.into(),
            status: 200,
            body_hash: digest(0),
            signed_hash: digest(0),
            signed_encoding: HashEncoding::Raw,
        };
        if fails {
            Err(())
        } else {
            Ok((Answer { for_payment: sale.payment, run: state.next_number() }, facts))
        }
    }

    async fn settle(&self, row: &Row<Papers>) -> Settled {
        self.books.sim.latency().await;
        let (said, takes) = {
            let mut state = self.books.sim.lock();
            let is_stored = state.ledger[&row.sale.payment].answer.is_some();
            let outcome = Self::facilitate(&mut state, row.sale.payment);
            let is_harmless = is_stored || state.payment(row.sale.payment).lands_at.is_none();
            state.promise(is_harmless, "a charge with no answer stored");
            self.books.note_movement(&state);
            outcome
        };
        self.books.sim.pause(takes).await;
        self.books.sim.latency().await;
        said
    }
}
