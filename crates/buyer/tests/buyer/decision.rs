//! The decision, with no I/O.

use serde_json::{Value, json};
use x402_receipt::testing::{Deal, THEN, address, key};
use x402_receipt::*;
use x402_receipt_buyer::decision::*;

const ID: &str = "our-own-idempotency-key";

fn sent(label: &str) -> Attempt {
    let mut attempt = Attempt::new(Deal::new(label).payment().authorized(None));
    attempt.purchase_id = Some(Digest::sha256(ID));
    attempt.history.dispatch();
    attempt
}

fn receipted(label: &str) -> Settlement {
    Deal::new(label).evidence(&key(Algorithm::EdDsa, "seller")).settlement.unwrap()
}

fn failed(reason: &str) -> Settlement {
    Settlement::failure(&Network::BASE, &address("buyer").into(), reason)
}

fn reply(status: u16, settlement: Option<&Settlement>, challenge_error: Option<&str>) -> Reply {
    let challenge =
        challenge_error.map(|it| header::encode(&json!({ "x402Version": 2, "error": it })));
    let headers = [
        ("PAYMENT-RESPONSE", settlement.map(Settlement::to_header)),
        ("Payment-Required", challenge),
    ];
    Reply::read(
        status,
        headers.iter().filter_map(|(name, it)| Some((*name, it.as_ref()?.as_bytes()))),
        b"{}",
    )
}

fn notice(status: u16, body: Value) -> Reply {
    Reply::read(status, [], body.to_string().as_bytes())
}

fn after(held: &[Attempt], reply: &Reply) -> (Case, State, Next) {
    let Decision { case, history, next, .. } = decide(held, Event::Paid(reply), THEN);
    (case, history.money(), next)
}

fn with(mut attempt: Attempt, event: Event<'_>) -> Attempt {
    attempt.history = decide(std::slice::from_ref(&attempt), event, THEN).history;
    attempt
}

#[test]
fn a_402_before_paying_is_a_bill_unless_an_authorization_is_open() {
    let bill = reply(402, None, Some("Payment required"));
    let asked = |held: &[Attempt], seconds| {
        let decision = decide(held, Event::Asked(&bill), THEN.plus(seconds));
        (decision.case, decision.next)
    };
    let delivered = with(sent("a"), Event::Paid(&reply(200, Some(&receipted("a")), None)));
    let refused = [with(sent("a"), Event::Paid(&reply(402, None, Some("insufficient_funds"))))];
    assert_eq!(asked(&[], 0), (Case::FirstContact, Next::Sign));
    assert_eq!(asked(&[delivered], 0), (Case::RepeatPurchase, Next::Sign));
    assert_eq!(asked(&refused, 299), (Case::StillOpen, Next::Resend));
    assert_eq!(asked(&refused, 300), (Case::FirstContact, Next::Sign));
    assert_eq!(asked(&[sent("a")], 1_000_000), (Case::StillOpen, Next::Resend));
}

#[test]
fn a_402_after_paying_is_a_refusal_only_with_a_known_reason() {
    let unknown = |doubt| (Case::Unknown(doubt), State::Unknown, Next::Hold);
    for reason in ["insufficient_funds", "No matching payment requirements"] {
        let refused = (Case::Refused { reason: reason.into() }, State::Unpaid, Next::Hold);
        assert_eq!(after(&[sent("a")], &reply(402, None, Some(reason))), refused);
    }
    for reason in [None, Some(""), Some("Payment required"), Some("payment_required")] {
        assert_eq!(after(&[sent("a")], &reply(402, None, reason)), unknown(Doubt::NoReason));
    }
    for reason in ["fetch failed", "invalid_exact_evm_nonce_already_used", "settlement_pending"] {
        for reply in [reply(402, None, Some(reason)), reply(402, Some(&failed(reason)), None)] {
            assert_eq!(after(&[sent("a")], &reply), unknown(Doubt::Reason(reason.into())));
        }
    }
}

#[test]
fn the_settlement_is_read_before_the_challenge_and_both_are_kept() {
    let both = reply(402, Some(&receipted("a")), Some("insufficient_funds"));
    assert_eq!(after(&[sent("a")], &both), (Case::Settled, State::Settled, Next::Hold));
    assert!(matches!((both.settlement, both.challenge), (Some(Ok(_)), Some(Ok(_)))));
    let pending = reply(402, Some(&failed("settlement_pending")), Some("insufficient_funds"));
    assert_eq!(after(&[sent("a")], &pending).1, State::Unknown);
}

#[test]
fn a_receipt_settles_only_the_authorization_that_it_names() {
    let mut replay = receipted("a");
    replay.mark_replay();
    let (paid, replayed) =
        (reply(200, Some(&receipted("a")), None), reply(200, Some(&replay), None));
    let done = |case, money| (case, money, Next::Done);
    assert_eq!(after(&[sent("a")], &paid), done(Case::Settled, State::Settled));
    assert_eq!(after(&[sent("a")], &replayed), done(Case::PresentedAgain, State::Settled));
    let settled = with(sent("a"), Event::Paid(&paid));
    assert_eq!(after(&[settled], &paid), done(Case::PresentedAgain, State::Settled));

    let other = |attempt| done(Case::OtherDispatch { attempt }, State::Unknown);
    assert_eq!(after(&[sent("b")], &paid), other(None));
    assert_eq!(after(&[sent("a"), sent("b")], &replayed), other(Some(0)));
    let stranger =
        Settlement::from_json(json!({ "success": true, "payer": address("x").to_string() }));
    assert_eq!(after(&[sent("a")], &reply(200, Some(&stranger.unwrap()), None)), other(None));
}

#[test]
fn an_echo_of_our_id_proves_nothing() {
    let echoing = |mut settlement: Settlement| {
        settlement.set_extension("payment-identifier", "id", ID.into());
        reply(200, Some(&settlement), None)
    };
    let bare = echoing(Settlement::from_json(json!({ "success": true })).unwrap());
    let with_transaction = echoing(Deal::new("a").unreceipted().settlement.unwrap());
    let echo = (Case::EchoedId, State::Unknown, Next::Done);
    assert_eq!(after(&[sent("a")], &bare), echo);
    assert_eq!(after(&[sent("a"), sent("b")], &with_transaction), echo);
    assert_eq!(after(&[sent("a")], &with_transaction), (Case::Claimed, State::Settled, Next::Done));
}

#[test]
fn a_gates_refusals_are_read_and_none_licenses_a_signature() {
    use {Next::*, State::*};
    for (status, error, charged, retry, money, next) in [
        (402, "terms_mismatch", "no", "new_payment", Unpaid, Hold),
        (402, "insufficient_funds", "no", "new_payment", Unpaid, Hold),
        (402, "something_odd", "no", "new_payment", Unknown, Hold),
        (402, "payment_required", "no", "new_payment", Unknown, Hold),
        (402, "invalid_exact_evm_nonce_already_used", "no", "new_payment", Unknown, Hold),
        (402, "insufficient_funds", "unknown", "same_payment", Unknown, Hold),
        (502, "facilitator_unavailable", "no", "same_payment", Unpaid, Resend),
        (502, "response_too_large", "no", "never", Unpaid, Hold),
        (502, "settlement_unknown", "unknown", "same_payment", Unknown, Resend),
        (409, "operation_in_flight", "unknown", "same_payment", Unknown, Resend),
        (409, "payment_already_used", "yes", "new_payment", Settled, Hold),
        (500, "insufficient_funds", "", "", Unknown, Resend),
        (404, "no such city", "", "", Unknown, Hold),
    ] {
        let reply = notice(status, json!({ "error": error, "charged": charged, "retry": retry }));
        let (_, seen_money, seen_next) = after(&[sent("a")], &reply);
        assert_eq!((seen_money, seen_next), (money, next), "{error}");
    }
}

#[test]
fn a_gates_mark_on_a_handlers_error_says_that_it_was_not_charged() {
    for (status, mark, body, money) in [
        (404, "no", "no such city", State::Unpaid),
        (500, "no", r#"{"error":"boom"}"#, State::Unpaid),
        (404, "perhaps", "", State::Unknown),
        (404, "no", r#"{"charged":"unknown"}"#, State::Unknown),
        (402, "no", "", State::Unknown),
        (302, "no", "", State::Unknown),
        (200, "no", "", State::Unknown),
    ] {
        let reply = Reply::read(status, [(header::CHARGED, mark.as_bytes())], body.as_bytes());
        assert_eq!(after(&[sent("a")], &reply).1, money, "{status} {body}");
    }
}

#[test]
fn a_reply_that_contradicts_itself_is_no_refusal() {
    let refusal = failed("insufficient_funds");
    assert_eq!(after(&[sent("a")], &reply(200, Some(&refusal), None)).1, State::Unknown);
    let [first, second] = [refusal, receipted("a")].map(|it| it.to_header());
    let twice = [first.as_bytes(), second.as_bytes()].map(|it| (header::SETTLEMENT, it));
    assert_eq!(after(&[sent("a")], &Reply::read(402, twice, b"")).1, State::Unknown);
}

#[test]
fn over_every_sequence_of_events_unpaid_means_that_each_dispatch_was_refused() {
    let refused = reply(402, Some(&failed("insufficient_funds")), None);
    let (bare, charged) = (reply(402, None, None), reply(500, Some(&receipted("a")), None));
    // `None` is a crash between counting a dispatch and reading its outcome.
    let events = [
        (Some(Event::NotSent), State::Unpaid),
        (Some(Event::Paid(&refused)), State::Unpaid),
        (Some(Event::Paid(&bare)), State::Unknown),
        (Some(Event::Lost), State::Unknown),
        (None, State::Unknown),
        (Some(Event::Paid(&charged)), State::Settled),
    ];
    let unsent = Attempt::new(sent("a").authorized);
    for sequence in 0..events.len().pow(4) {
        let (mut attempt, mut seen) = (unsent.clone(), Vec::new());
        for (event, money) in
            (0..4).map(|at| events[sequence / events.len().pow(at) % events.len()])
        {
            attempt.history.dispatch();
            attempt = event.into_iter().fold(attempt, with);
            seen.push(money);
            let worst = [State::Settled, State::Unknown].into_iter().find(|it| seen.contains(it));
            assert_eq!(attempt.history.money(), worst.unwrap_or(State::Unpaid), "{seen:?}");
            assert!(attempt.is_open(THEN) && attempt.is_open(THEN.plus(300)) == worst.is_some());
        }
    }
}

#[test]
fn only_the_finalized_chain_ends_a_doubt() {
    let cancelled = |finality| OnChain::Cancelled { transaction: "x".parse().unwrap(), finality };
    for (found, is_open) in [
        (OnChain::Unknown("not yet".into()), true),
        (cancelled(Finality::Sealed), true),
        (cancelled(Finality::Finalized), false),
        (OnChain::NeverSpent, false),
    ] {
        let mut attempt = sent("a");
        attempt.learn_from_chain(&found);
        assert_eq!(attempt.is_open(THEN), is_open, "{found:?}");
    }
}
