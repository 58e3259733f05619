//! The simulated buyers, a thief and an operator, and the promises that are checked at the end.

use futures_util::future::join;
use x402_receipt_ledger::{Millis, RecordKey};

use super::super::sale::{Phase, Secrets};
use super::super::world::advance;
use super::books::SimBooks;
use super::state::{CALM, Payment, Purchase, Sim, State, digest};
use super::visit::{Outcome, send};
use crate::refusal::{NoReplay, Refusal};

const VALIDITY_MILLIS: i64 = 45_000;

/// How a buyer behaves when an attempt fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Habit {
    /// Resends one payment, also twice at once, until it is refused and has expired.
    Resends,
    /// Signs a new payment each time, also two at once, under one idempotency key.
    SignsAgainWithKey,
    /// Signs a new payment each time, with no key, as stock clients do.
    SignsAgain,
    /// Has no secrets, as in x402 v1, and signs again when it is told to.
    Obeys,
}

pub(super) fn start(sim: &Sim) {
    let count = sim.lock().rng.usize(1..=3);
    for purchase in 0..count {
        let mut state = sim.lock();
        let habit = [Habit::Resends, Habit::SignsAgainWithKey, Habit::SignsAgain, Habit::Obeys]
            [state.rng.usize(..4)];
        state.trace(format_args!("purchase {purchase}: {habit:?}"));
        state.purchases.push(Purchase {
            signs_again_blindly: matches!(habit, Habit::SignsAgain | Habit::Obeys),
            ..Purchase::default()
        });
        drop(state);
        sim.spawn(None, buy(sim.clone(), purchase, habit));
    }
    sim.spawn(None, steal(sim.clone()));
}

fn sign(sim: &Sim, purchase: usize, habit: Habit) -> (RecordKey, Secrets) {
    let mut state = sim.lock();
    let (number, expires_at) = (state.next_number(), Millis(state.now.0 + VALIDITY_MILLIS));
    let payment = RecordKey::from_bytes(digest(number).0);
    state.payments.insert(payment, Payment { purchase, expires_at, ..Payment::default() });
    let key = (habit == Habit::SignsAgainWithKey).then(|| digest(purchase as u64));
    (payment, Secrets { key, token: (habit != Habit::Obeys).then(|| digest(number)) })
}

async fn buy(sim: Sim, purchase: usize, habit: Habit) {
    let (mut payment, mut secrets) = sign(&sim, purchase, habit);
    loop {
        let (patience, sends_two, pause) = {
            let mut state = sim.lock();
            let patience = if state.fault(8) { state.rng.i64(1..400) } else { 60_000 };
            let longest_pause = if state.rng.bool() { 10 } else { 4000 };
            (
                patience,
                !state.purchases[purchase].signs_again_blindly && state.rng.bool(),
                state.rng.i64(0..longest_pause),
            )
        };
        let second = async {
            let (payment, secrets) = if habit == Habit::SignsAgainWithKey {
                sign(&sim, purchase, habit)
            } else {
                (payment, secrets)
            };
            if sends_two { send(&sim, payment, secrets, patience).await } else { Outcome::Nothing }
        };
        let (outcome, other) = join(send(&sim, payment, secrets, patience), second).await;
        let answers = [&outcome, &other].map(|outcome| {
            if let Outcome::Answer(answer) = outcome { Some(answer.for_payment) } else { None }
        });
        if answers.iter().any(Option::is_some) {
            return sim.lock().purchases[purchase].received.extend(answers.into_iter().flatten());
        }

        let refusal = if let Outcome::Refused(refusal) = &outcome { Some(refusal) } else { None };
        if let Some(Refusal::AlreadyUsed(_, NoReplay::Withheld)) = refusal {
            release_withheld(&sim).await;
        }
        let is_billed = refusal.is_some_and(Refusal::is_bill);
        let signs_again = match habit {
            Habit::Resends => {
                let mut state = sim.lock();
                let is_dead = state.payment(payment).lands_at.is_none();
                is_billed && is_dead && state.payment(payment).expires_at.0 <= state.now.0
            }
            Habit::SignsAgainWithKey | Habit::SignsAgain => true,
            Habit::Obeys => {
                is_billed || matches!(refusal, Some(Refusal::AlreadyUsed(_, NoReplay::NoSecret)))
            }
        };
        sim.pause(pause).await;
        if signs_again {
            (payment, secrets) = sign(&sim, purchase, habit);
        }
    }
}

async fn release_withheld(sim: &Sim) {
    let withheld: Vec<_> = sim.lock().ledger.values().map(|stored| stored.row.clone()).collect();
    let books = SimBooks::new(sim, x402_receipt_ledger::Watcher(0));
    for mut row in withheld {
        // The operator's command is no gate process, so it waits for the calm and does not crash.
        let wait = CALM.0 - sim.lock().now.0;
        sim.pause(wait).await;
        let _ = advance(&books, &mut row, None, |sale| sale.vouched_for(None)).await;
    }
}

/// Sends payments that it read on the chain, where keys and tokens are not.
async fn steal(sim: Sim) {
    for _ in 0..3 {
        let pause = sim.lock().rng.i64(0..8000);
        sim.pause(pause).await;
        let public = sim
            .lock()
            .payments
            .iter()
            .find(|(_, payment)| payment.lands_at.is_some())
            .map(|(key, _)| *key);
        if let Some(payment) = public {
            let outcome = send(&sim, payment, Secrets::default(), 60_000).await;
            sim.lock().promise(
                !matches!(outcome, Outcome::Answer(_)),
                "an answer for a signature read on the chain",
            );
        }
    }
}

pub(super) fn check_the_end(state: &mut State) {
    state.promise(state.is_at_rest(), "a sale is still in doubt long after the faults have ended");
    for number in 0..state.purchases.len() {
        let purchase = &state.purchases[number];
        let charges: Vec<_> = state
            .payments
            .iter()
            .filter(|(_, payment)| payment.purchase == number && payment.lands_at.is_some())
            .collect();
        // With no key, a new payment after an answer that was lost on the way is a new purchase.
        let releases: usize = charges.iter().map(|(_, payment)| payment.releases).sum();
        let lost = releases.saturating_sub(purchase.received.len());
        let is_charged_once =
            charges.len() <= 1 + if purchase.signs_again_blindly { lost } else { 0 };
        let is_answered = !purchase.received.is_empty();
        let is_recoverable = charges.iter().all(|(key, _)| {
            let stored = &state.ledger[key];
            matches!(stored.row.sale.phase, Phase::Settled { .. } | Phase::Withheld { .. })
                && stored.answer.is_some()
        });
        let has_one_receipt =
            charges.iter().all(|(key, payment)| match &state.ledger[key].row.papers {
                // A withheld sale gets its answer and its receipt from the operator's release.
                papers if papers.receipt.is_none() => {
                    papers.is_receipt_owed
                        || matches!(state.ledger[key].row.sale.phase, Phase::Withheld { .. })
                }
                papers => payment.receipt.is_none() || payment.receipt == papers.receipt,
            });
        state.promise(is_charged_once, "two charges for one purchase");
        state.promise(is_recoverable, "a charge whose answer cannot be recovered");
        state.promise(has_one_receipt, "a charge with no receipt, or with two");
        state.promise(is_answered, "a buyer who kept trying never got its answer");
    }
}
