//! What a request gets, given what the ledger holds.

use super::*;

const IN_FLIGHT: Step = Step::Refuse(Refusal::InFlight);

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
fn a_new_payment_under_a_key_must_prove_the_payer_of_its_sale() {
    let (sales, fresh) = ([sale(OWED, KEYED)], arrival(SECOND, REQUEST, KEYED));
    let stranger = Proof::Signed(testing::address("stranger").into());
    for (proof, expected) in [
        (Proof::None, Step::Prove),
        (Proof::Signed(payer()), Step::StandIn(FIRST)),
        (stranger, Step::Refuse(Refusal::OtherPayer)),
        (
            Proof::Refused(Refusal::FacilitatorUnavailable),
            Step::Refuse(Refusal::FacilitatorUnavailable),
        ),
    ] {
        assert_eq!(situation(&sales, &fresh, &proof).decide(), expected);
    }
    let expired = decide(&sales, Arrival { is_expired: true, ..fresh });
    assert!(matches!(expired, Step::Refuse(Refusal::Invalid(_))), "{expired:?}");
}
