//! Each decision and each step at its edges. The simulation shows that the promises hold, but not
//! which of two safe answers a buyer gets.

use std::time::Duration;

use x402_receipt::{Account, Digest, HashEncoding, Timestamp, TransactionId, testing};
use x402_receipt_ledger::{Millis, RecordKey, Watcher};

use super::decide::{Arrival, Proof, Situation, Step};
use super::sale::*;
use crate::refusal::{Charged, NoReplay, Refusal};

const NOW: Millis = Millis(1_000_000);
const EARLIER: Millis = Millis(NOW.0 - 1);
const LATER: Millis = Millis(NOW.0 + 1);
const US: Holder = Holder { process: Watcher(1), visit: 1 };
const THEM: Holder = Holder { process: Watcher(2), visit: 1 };
const FIRST: RecordKey = RecordKey::from_bytes([1; 32]);
const SECOND: RecordKey = RecordKey::from_bytes([2; 32]);
const REQUEST: Digest = Digest([3; 32]);
const OTHER: Digest = Digest([4; 32]);
const KEYED: Secrets = Secrets { key: Some(Digest([5; 32])), token: None };
const TOKENED: Secrets = Secrets { key: None, token: Some(Digest([6; 32])) };
const BARE: Secrets = Secrets { key: None, token: None };
const TRANSACTION: TransactionId = TransactionId::Evm(Digest([7; 32]));
const WITHHELD: Phase = Phase::Withheld { transaction: TRANSACTION };
const OWED: Phase = Phase::Settled { transaction: TRANSACTION, window: None };
const DOUBT: Doubt = Doubt {
    since: EARLIER,
    attempts: 1,
    lease: None,
    maybe_spent_elsewhere: false,
    ask_chain_at: EARLIER,
};
const IN_FLIGHT: Step = Step::Refuse(Refusal::InFlight);

fn payer() -> Account {
    testing::address("buyer").into()
}

fn sale(phase: Phase, secrets: Secrets) -> Sale {
    Sale {
        payment: FIRST,
        payer: payer(),
        request: REQUEST,
        secrets,
        holds_key: secrets.key.is_some(),
        operation: "operation-000001".parse().unwrap(),
        remeasures: None,
        answer: None,
        pending: None,
        phase,
    }
}

fn running(holder: Holder, until: Millis) -> Phase {
    Phase::Running(Lease { holder, until })
}

fn settling(attempts: u32, holder: Holder, until: Millis) -> Phase {
    Phase::Settling(Doubt { attempts, lease: Some(Lease { holder, until }), ..DOUBT })
}

fn released(closes_at: Millis, replays: u32) -> Phase {
    Phase::Settled { transaction: TRANSACTION, window: Some(Window { closes_at, replays }) }
}

fn unpaid(reason: &str) -> Phase {
    Phase::Unpaid { reason: reason.into() }
}

fn arrival(payment: RecordKey, request: Digest, secrets: Secrets) -> Arrival {
    Arrival { at: NOW, payment, request, secrets, is_on_terms: true, is_expired: false }
}

fn situation<'a>(sales: &'a [Sale], arrival: &'a Arrival, proof: &'a Proof) -> Situation<'a> {
    let (sales, recovery) = (sales.iter().collect(), Recovery::default());
    Situation { arrival, proof, sales, attended_in: Some(US.process), recovery, now: NOW }
}

fn decide(sales: &[Sale], arrival: Arrival) -> Step {
    situation(sales, &arrival, &Proof::Verified(payer())).decide()
}

fn used(charged: Charged, why: NoReplay) -> Step {
    Step::Refuse(Refusal::AlreadyUsed(charged, why))
}

/// The phase after `step`, if it applies.
fn after(phase: Phase, step: impl Fn(&Sale) -> Option<Sale>) -> Option<Phase> {
    step(&sale(phase, KEYED)).map(|sale| sale.phase)
}

#[test]
fn the_same_payment_gets_what_its_secret_and_its_request_entitle_it_to() {
    let (doubt, not_the_same) = (Phase::Settling(DOUBT), used(Charged::Yes, NoReplay::NotTheSame));
    let resettle = |may_deliver| Step::Resettle { payment: FIRST, may_deliver };
    for (phase, held, request, shown, expected) in [
        (running(THEM, LATER), KEYED, OTHER, BARE, IN_FLIGHT),
        (running(THEM, NOW), KEYED, REQUEST, KEYED, Step::Sell { displacing: None }),
        (doubt.clone(), KEYED, REQUEST, KEYED, resettle(true)),
        (doubt.clone(), BARE, REQUEST, BARE, resettle(false)),
        (doubt, KEYED, REQUEST, BARE, used(Charged::Unknown, NoReplay::NotTheSame)),
        (WITHHELD, BARE, REQUEST, BARE, used(Charged::Yes, NoReplay::Withheld)),
        (OWED, BARE, REQUEST, BARE, used(Charged::Yes, NoReplay::NoSecret)),
        (OWED, TOKENED, REQUEST, TOKENED, Step::Release(FIRST)),
        (OWED, KEYED, OTHER, KEYED, Step::Refuse(Refusal::OtherRequest)),
        (OWED, KEYED, OTHER, BARE, not_the_same.clone()),
        (OWED, TOKENED, OTHER, TOKENED, not_the_same),
        (released(LATER, 2), KEYED, REQUEST, KEYED, Step::Release(FIRST)),
        (released(LATER, 3), KEYED, REQUEST, KEYED, used(Charged::Yes, NoReplay::ReplaysSpent)),
        (released(NOW, 0), KEYED, REQUEST, KEYED, used(Charged::Yes, NoReplay::WindowClosed)),
    ] {
        let sales = [sale(phase, held)];
        assert_eq!(decide(&sales, arrival(FIRST, request, shown)), expected, "{sales:?}");
    }
}

#[test]
fn a_key_makes_a_retry_only_while_its_sale_is_live() {
    for (phase, is_retry) in [(OWED, true), (unpaid("refused"), false), (released(NOW, 0), false)] {
        let (sales, arrival) = ([sale(phase, KEYED)], arrival(SECOND, REQUEST, KEYED));
        assert_eq!(situation(&sales, &arrival, &Proof::None).is_retry(), is_retry, "{sales:?}");
    }
}

#[test]
fn a_key_leads_only_to_the_sale_that_holds_it() {
    let another = Secrets { key: Some(OTHER), token: None };
    for held in [Sale { holds_key: false, ..sale(OWED, KEYED) }, sale(OWED, another)] {
        assert_eq!(
            decide(&[held], arrival(SECOND, REQUEST, KEYED)),
            Step::Sell { displacing: None }
        );
    }
    let spent = decide(&[sale(released(LATER, 3), KEYED)], arrival(SECOND, REQUEST, KEYED));
    assert_eq!(spent, used(Charged::Yes, NoReplay::ReplaysSpent));
}

#[test]
fn a_new_payment_without_a_key_retries_only_what_its_payer_may_have_paid_for_in_vain() {
    let (anew, stand_in) = (Step::Sell { displacing: None }, Step::StandIn(FIRST));
    let begun_since =
        Doubt { since: LATER, lease: Some(Lease { holder: THEM, until: LATER }), ..DOUBT };
    for (held, expected) in [
        (sale(OWED, BARE), stand_in.clone()),
        (sale(Phase::Settling(DOUBT), BARE), stand_in.clone()),
        (sale(settling(1, THEM, NOW), BARE), stand_in.clone()),
        (sale(settling(2, THEM, LATER), BARE), stand_in),
        (sale(settling(1, THEM, LATER), BARE), Step::Wait),
        (sale(settling(1, US, LATER), BARE), anew.clone()),
        (sale(Phase::Settling(begun_since), BARE), anew.clone()),
        (sale(released(LATER, 0), BARE), anew.clone()),
        (Sale { request: OTHER, ..sale(OWED, BARE) }, anew.clone()),
        (Sale { payer: testing::address("stranger").into(), ..sale(OWED, BARE) }, anew),
    ] {
        let sales = [held];
        assert_eq!(decide(&sales, arrival(SECOND, REQUEST, BARE)), expected, "{sales:?}");
    }
}

#[test]
fn only_the_holder_of_a_lease_renews_it_answers_or_gives_up() {
    let facts = AnswerFacts {
        given_at: Timestamp(0),
        status: 200,
        body_hash: OTHER,
        signed_hash: OTHER,
        signed_encoding: HashEncoding::Raw,
    };
    let until = NOW.plus(LEASE);
    let renewed = |phase| after(phase, |sale| sale.renewed(US, NOW));
    assert_eq!(renewed(running(US, LATER)), Some(running(US, until)));
    assert_eq!(renewed(settling(2, US, LATER)), Some(settling(2, US, until)));
    assert_eq!(renewed(running(THEM, LATER)), None);

    let answered = |phase| after(phase, |sale| sale.answered(US, facts, NOW)).is_some();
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
            pending: Some(TRANSACTION),
            ..sale(running(US, LATER), KEYED)
        };
        let sale = claim.given_up(US, "left").unwrap();
        assert_eq!(sale.pending, None);
        sale.holds_key
    };
    assert_eq!(
        [given_up(Some(OTHER), true), given_up(None, true), given_up(Some(OTHER), false)],
        [true, false, false]
    );
    let displaced = sale(running(THEM, NOW), KEYED).displaced();
    assert_eq!((displaced.phase, displaced.holds_key), (unpaid("abandoned"), false));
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
