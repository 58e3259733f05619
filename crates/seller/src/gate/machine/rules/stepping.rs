//! The steps of a sale.

use super::*;

/// The phase after `step`, if it applies.
fn after(phase: Phase, step: impl Fn(&Sale) -> Option<Sale>) -> Option<Phase> {
    step(&sale(phase, KEYED)).map(|sale| sale.phase)
}

#[test]
fn only_the_holder_of_a_lease_renews_it_answers_or_gives_up() {
    let until = NOW.plus(LEASE);
    let renewed = |phase| after(phase, |sale| sale.renewed(US, NOW));
    assert_eq!(renewed(running(US, LATER)), Some(running(US, until)));
    assert_eq!(renewed(settling(2, US, LATER)), Some(settling(2, US, until)));
    assert_eq!(renewed(running(THEM, LATER)), None);

    let answered = |phase| after(phase, |sale| sale.answered(US, FACTS, NOW)).is_some();
    let phases = [running(US, LATER), running(THEM, LATER), settling(1, US, LATER)];
    assert_eq!(phases.map(answered), [true, false, false]);

    let given_up = |phase| after(phase, |sale| sale.given_up(US, "left")).is_some();
    let phases = [settling(1, US, LATER), settling(2, US, LATER), running(THEM, LATER)];
    assert_eq!(phases.map(given_up), [true, false, false]);
}

#[test]
fn an_unpaid_sale_keeps_only_a_key_that_it_took_from_an_earlier_one() {
    let given_up = |remeasures, holds_key| {
        let claim = Sale {
            remeasures,
            holds_key,
            answer: Some(FACTS),
            pending: Some(TRANSACTION),
            ..sale(running(US, LATER), KEYED)
        };
        let sale = claim.given_up(US, "left").unwrap();
        assert_eq!((sale.pending, sale.answer), (None, None));
        sale.holds_key
    };
    assert_eq!(
        [given_up(Some(OTHER), true), given_up(None, true), given_up(Some(OTHER), false)],
        [true, false, false]
    );
    let displaced = sale(running(THEM, NOW), KEYED).displaced();
    assert_eq!((displaced.phase, displaced.holds_key), (unpaid("abandoned"), false));
    assert!(!sale(released(NOW, 0), KEYED).displaced().holds_key);
}

#[test]
fn only_the_first_attempt_can_refuse_a_payment_or_suspect_another_server() {
    let ended = |phase, attempt, outcome: Settled| {
        after(phase, |sale| sale.after_settle(US, attempt, &outcome))
    };
    let (refused, elsewhere) = (|| Settled::Refused("no".into()), || Settled::MaybeSpentElsewhere);
    let doubt = |attempts, maybe_spent_elsewhere| {
        Some(Phase::Settling(Doubt { attempts, maybe_spent_elsewhere, ..DOUBT }))
    };
    assert_eq!(ended(settling(1, US, LATER), 1, refused()), Some(unpaid("no")));
    assert_eq!(ended(settling(2, US, LATER), 2, refused()), doubt(2, false));
    assert_eq!(ended(settling(1, THEM, LATER), 1, refused()), Some(settling(1, THEM, LATER)));
    assert_eq!(ended(settling(1, US, LATER), 1, elsewhere()), doubt(1, true));
    assert_eq!(ended(settling(2, US, LATER), 2, elsewhere()), doubt(2, false));
    assert_eq!(ended(WITHHELD, 2, Settled::Yes(TRANSACTION)), Some(OWED));

    let pending =
        sale(settling(1, US, LATER), KEYED).after_settle(US, 1, &Settled::Pending(TRANSACTION));
    assert_eq!(pending.unwrap().pending, Some(TRANSACTION));
}

#[test]
fn the_chain_is_asked_after_the_first_attempt_and_then_ever_less_often() {
    let due = |phase| sale(phase, KEYED).due();
    assert_eq!(
        [due(settling(1, US, LATER)), due(settling(2, US, LATER)), due(OWED)],
        [Some(LATER), Some(EARLIER), None]
    );
    let shown = |phase, shown| after(phase, |sale| sale.after_chain(&shown, NOW));
    assert_eq!(shown(settling(1, US, LATER), ChainShows::Void("expired")), None);
    assert_eq!(shown(settling(1, US, NOW), ChainShows::Void("expired")), Some(unpaid("expired")));
    for (age, pause) in [(0, 1), (80, 10), (900, 60)] {
        let lapsed = Some(Lease { holder: US, until: NOW });
        let doubt = Doubt { since: Millis(NOW.0 - age * 1000), lease: lapsed, ..DOUBT };
        let ask_chain_at = NOW.plus(Duration::from_secs(pause));
        assert_eq!(
            shown(Phase::Settling(doubt), ChainShows::Nothing),
            Some(Phase::Settling(Doubt { ask_chain_at, lease: None, ..doubt }))
        );
    }
    let put_off = sale(settling(2, US, LATER), KEYED).put_off(LATER, NOW).unwrap();
    assert!(put_off.is_in_flight(NOW));
}

#[test]
fn a_release_is_taken_back_only_while_its_window_is_open() {
    let unreleased = |phase, closes_at, replays| {
        after(phase, |sale| sale.unreleased(Window { closes_at, replays }, NOW))
    };
    assert_eq!(unreleased(released(LATER, 0), LATER, 0), Some(OWED));
    assert_eq!(unreleased(released(LATER, 2), LATER, 2), Some(released(LATER, 1)));
    assert_eq!(unreleased(released(LATER, 1), LATER, 0), None);
    assert_eq!(unreleased(released(NOW, 0), NOW, 0), None);

    let reopened = |phase| after(phase, |sale| sale.reopened(NOW));
    assert_eq!(
        [released(LATER, 3), released(NOW, 0), OWED].map(reopened),
        [Some(OWED), None, None]
    );
}

#[test]
fn one_retry_at_a_time_may_settle() {
    let resettling = |phase| after(phase, |sale| sale.resettling(US, NOW));
    assert_eq!(resettling(settling(1, THEM, NOW)), Some(settling(2, US, NOW.plus(LEASE))));
    assert_eq!(resettling(settling(1, THEM, LATER)), None);
}

#[test]
fn a_payment_that_may_be_anothers_sale_needs_the_operators_word() {
    let paid = |maybe_spent_elsewhere| {
        let doubt = Phase::Settling(Doubt { maybe_spent_elsewhere, ..DOUBT });
        after(doubt, |sale| sale.after_chain(&ChainShows::Paid(TRANSACTION), NOW))
    };
    assert_eq!([false, true].map(paid), [Some(OWED), Some(WITHHELD)]);
    let vouched = |named| after(Phase::Settling(DOUBT), |sale| sale.vouched_for(named));
    assert_eq!([None, Some(&TRANSACTION)].map(vouched), [None, Some(OWED)]);
}

#[test]
fn each_replay_is_counted() {
    let replayed = after(released(LATER, 1), |sale| sale.released(Recovery::default(), NOW));
    assert_eq!(replayed, Some(released(LATER, 2)));
}
