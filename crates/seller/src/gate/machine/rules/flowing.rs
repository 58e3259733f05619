//! Races and outages in the course of one request.

use super::stage::{State, play};
use super::*;

fn first() -> Arrival {
    arrival(FIRST, REQUEST, KEYED)
}

fn keyless() -> Arrival {
    arrival(SECOND, REQUEST, BARE)
}

#[test]
fn a_stand_in_that_is_sent_again_leads_to_its_sale() {
    let stand_in = Sale { payment: SECOND, ..sale(Phase::StandIn { original: FIRST }, TOKENED) };
    let sales = [sale(released(LATER, 0), BARE), stand_in];
    let (outcome, state) = play(&sales, arrival(SECOND, REQUEST, TOKENED), |_| {});
    assert_eq!((outcome, state.count("settle")), (Ok(true), 0));
}

#[test]
fn a_request_that_loses_every_race_gives_up_without_running() {
    let (outcome, state) = play(&[sale(unpaid("0"), KEYED)], first(), |state| {
        state.sales[0].phase = unpaid(&state.trail.len().to_string());
    });
    assert_eq!((outcome, state.count("run")), (Err(Refusal::InFlight), 0));
}

#[test]
fn a_retry_waits_for_a_dead_process_but_not_for_ever_or_for_nobody() {
    let sales = [sale(settling(1, THEM, NOW.plus(LEASE)), BARE)];
    let (outcome, state) = play(&sales, keyless(), |_| {});
    assert_eq!((outcome, state.count("run")), (Ok(true), 0));

    let (outcome, state) = play(&sales, keyless(), |state| {
        state.sales[0].phase = settling(1, THEM, state.now.plus(LEASE));
    });
    assert_eq!((outcome, state.now.since(NOW).as_secs()), (Err(Refusal::InFlight), 12));

    let (outcome, state) =
        play(&sales, keyless(), |state| state.is_waiting = state.count("sleep") < 2);
    assert_eq!((outcome, state.count("sleep")), (Err(Refusal::InFlight), 2));
}

#[test]
fn nothing_is_begun_for_a_buyer_who_has_left() {
    for sales in [&[][..], &[sale(Phase::Settling(DOUBT), KEYED)], &[sale(OWED, KEYED)]] {
        let (outcome, state) = play(sales, first(), |state| state.is_waiting = false);
        assert_eq!((outcome.is_ok(), &state.trail[..]), (false, &["find"][..]));
    }
}

#[test]
fn a_payment_keeps_its_operation_only_for_the_same_call() {
    let lapsed = sale(running(THEM, NOW), KEYED);
    for (earlier, is_kept) in [
        (lapsed.clone(), true),
        (Sale { request: OTHER, ..lapsed.clone() }, false),
        (Sale { holds_key: false, ..sale(Phase::StandIn { original: SECOND }, KEYED) }, false),
    ] {
        let (outcome, state) = play(&[earlier], first(), |_| {});
        assert_eq!((outcome, state.sales[0].operation == lapsed.operation), (Ok(false), is_kept));
    }
}

#[test]
fn a_sale_after_the_window_names_the_answer_that_it_follows() {
    let closed = Sale { answer: Some(FACTS), ..sale(released(NOW, 0), KEYED) };
    let (outcome, state) = play(&[closed], arrival(SECOND, REQUEST, KEYED), |_| {});
    assert_eq!((outcome, state.sales[1].remeasures), (Ok(false), Some(FACTS.signed_hash)));
}

#[test]
fn a_request_settles_once_at_most() {
    let third = RecordKey::from_bytes([8; 32]);
    let sales =
        [FIRST, third].map(|payment| Sale { payment, ..sale(Phase::Settling(DOUBT), BARE) });
    let (outcome, state) = play(&sales, keyless(), |state| {
        if state.is_at("settle", 1) {
            (state.settled, state.sales[1].phase) = (Settled::Unknown, unpaid("cancelled"));
        }
    });
    assert_eq!((outcome, state.count("settle")), (Err(Refusal::SettlementUnknown), 1));
}

#[test]
fn a_retry_does_not_settle_a_later_sale_with_the_answer_of_an_earlier_one() {
    let (outcome, state) = play(&[sale(Phase::Settling(DOUBT), KEYED)], first(), |state| {
        if state.is_at("commit", 1) {
            state.sales[0].phase = Phase::Settling(Doubt { since: NOW, ..DOUBT });
        }
    });
    // It looks at the ledger afresh, and so reads the later answer.
    let expected = ["find", "commit", "find", "find", "commit", "settle", "commit"];
    assert_eq!((outcome, &state.trail[..]), (Ok(true), &expected[..]));
}

#[test]
fn a_refusal_is_a_bill_only_once_it_is_recorded() {
    let refused = Refusal::NotSettled("no".into());
    for (is_down, expected) in [(false, refused), (true, Refusal::SettlementUnknown)] {
        let (outcome, state) = play(&[], first(), |state| {
            state.settled = Settled::Refused("no".into());
            state.is_down |= is_down && state.is_at("settle", 1);
        });
        assert_eq!((outcome, &state.sales[0].phase), (Err(expected), &unpaid("no")));
    }
}

#[test]
fn a_doubt_is_answered_without_another_look_at_the_ledger() {
    let (outcome, state) = play(&[], first(), |state| state.settled = Settled::Unknown);
    assert_eq!((outcome, state.trail.last()), (Err(Refusal::SettlementUnknown), Some(&"commit")));
}

#[test]
fn a_success_gets_no_more_replays_than_others_have_left() {
    let (outcome, _) = play(&[], first(), |state| {
        if state.is_at("settle", 1) {
            state.sales[0].phase = released(LATER, 3);
        }
    });
    assert_eq!(outcome, Err(Refusal::AlreadyUsed(Charged::Yes, NoReplay::ReplaysSpent)));
}

#[test]
fn an_answer_stays_owed_if_its_buyer_leaves_during_the_last_write() {
    for is_down in [false, true] {
        let leave = |state: &mut State| {
            if state.is_at("commit", 3) {
                (state.is_waiting, state.is_down) = (false, is_down);
            }
        };
        let (outcome, state) = play(&[], first(), leave);
        assert_eq!((outcome, &state.sales[0].phase), (Err(Refusal::InFlight), &OWED));
    }
}
