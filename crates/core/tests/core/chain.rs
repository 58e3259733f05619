//! What each answer of a chain proves.

use x402_receipt::testing::{Deal, THEN};
use x402_receipt::*;

use crate::support::*;

struct Answering(OnChain);

impl Chain for Answering {
    fn find(&self, _: &ChainQuery) -> OnChain {
        self.0.clone()
    }
}

fn spend() -> Spend {
    let Deal { transaction, terms: Terms { pay_to, amount, .. }, .. } = deal();
    Spend { transaction, pay_to, amount, payments_of_payer: 1, finality: Finality::Finalized }
}

fn verify_on<'a>(answer: OnChain, purchase: impl Into<Held<'a>>) -> Report {
    pinning(&seller()).verify_on(&Answering(answer), purchase, NOW)
}

#[test]
fn only_the_nonce_with_its_transfer_passes() {
    let elsewhere = TransactionId::Evm(Digest::sha256("elsewhere"));
    let cancelled =
        OnChain::Cancelled { transaction: elsewhere.clone(), finality: Finality::Sealed };
    let other_terms = "failed: settlement fail terms_mismatch";
    for (answer, expected) in [
        (OnChain::Spent(spend()), "verified: settlement pass ok"),
        (
            OnChain::Spent(Spend { transaction: elsewhere, ..spend() }),
            "verified: settlement pass ok",
        ),
        (OnChain::Spent(Spend { amount: 999.into(), ..spend() }), other_terms),
        (OnChain::Spent(Spend { pay_to: stranger(), ..spend() }), other_terms),
        (OnChain::TransferOnly(spend()), "verified: settlement unproven transfer_only"),
        (cancelled, "failed: settlement fail not_settled"),
        (OnChain::NeverSpent, "failed: settlement fail not_settled"),
        (
            OnChain::Unknown("the node is behind".into()),
            "verified: settlement unproven unconfirmed",
        ),
    ] {
        assert_report(&verify_on(answer, &deal().evidence(&seller())), expected);
    }
}

#[test]
fn a_required_settlement_needs_a_chain() {
    let verifier = pinning(&seller()).requiring(" Payment,settlement".parse().unwrap());
    let report = verifier.verify(&deal().evidence(&seller()), NOW);
    assert_report(&report, "unproven: settlement unproven not_supplied");
    assert!("".parse::<Required>().is_err() && "payment,chain".parse::<Required>().is_err());
}

#[test]
fn a_replay_or_a_charge_of_zero_rightly_spends_nothing() {
    let mut replay = replayed(deal().evidence(&seller()));
    replay.payment = testing::Deal::new("a retry").payment();
    assert_report(
        &verify_on(OnChain::NeverSpent, &replay),
        "unproven: settlement unproven replayed",
    );
    let free = sold(by_permit2(Some(0)));
    assert_report(
        &verify_on(OnChain::NeverSpent, &free),
        "verified: settlement unproven unconfirmed",
    );
}

#[test]
fn the_chain_proves_a_contract_wallets_authorization() {
    let evidence = by_contract_wallet(&deal().evidence(&seller()));
    assert_report(
        &verify_on(OnChain::Spent(spend()), &evidence),
        "verified: authorization pass ok",
    );
    let unproven = "unproven: authorization unproven not_recovered";
    assert_report(&verify_on(OnChain::TransferOnly(spend()), &evidence), unproven);
    for other in [Spend { amount: 999.into(), ..spend() }, Spend { pay_to: stranger(), ..spend() }]
    {
        let report = verify_on(OnChain::Spent(other), &evidence);
        assert_report(&report, "failed: authorization unproven not_recovered");
    }
}

#[test]
fn an_unknown_token_cannot_vouch_in_a_payers_name() {
    let verifier = Verifier::new(Trust { payers: vec![deal().payer()], ..Trust::default() });
    let verify = |evidence| verifier.verify_on(&Answering(OnChain::Spent(spend())), &evidence, NOW);
    let [usdc, other] = [deal(), deal_in_unknown_token()].map(|deal| deal.evidence(&payee()));
    assert_report(&verify(by_contract_wallet(&usdc)), "verified: signer pass ok");
    assert_report(&verify(by_contract_wallet(&other)), "unproven: signer unproven payee_only");
    assert_report(&verify(other), "verified: signer pass ok");
}

#[test]
fn a_stock_receipt_is_tied_by_a_transaction_with_one_payment_of_the_payer() {
    let naming = Purchase::from(receipted(deal().unreceipted(), &seller(), honest_receipt().stock));
    let elsewhere =
        Spend { transaction: TransactionId::Evm(Digest::sha256("elsewhere")), ..spend() };
    let not_bound = "unproven: payment unproven not_bound";
    for (answer, expected) in [
        (OnChain::Spent(spend()), "unproven: payment pass ok, response unproven not_bound"),
        (OnChain::Spent(Spend { payments_of_payer: 2, ..spend() }), not_bound),
        (OnChain::TransferOnly(spend()), not_bound),
        (
            OnChain::Spent(Spend { amount: 1.into(), ..spend() }),
            "failed: payment unproven not_bound",
        ),
        (OnChain::Spent(elsewhere.clone()), "failed: payment fail other_payment"),
    ] {
        assert_report(&verify_on(answer, &naming), expected);
    }
    let retried = Purchase { other_attempts: vec![Deal::new("earlier").payment()], ..naming };
    assert_report(&verify_on(OnChain::Spent(elsewhere), &retried), not_bound);

    // The settlement's own `transaction` is not signed.
    let silent = receipted(deal().unreceipted(), &seller(), honest_receipt().to_stock());
    assert_report(&verify_on(OnChain::Spent(spend()), &silent), not_bound);
}

#[test]
fn the_query_is_for_the_payment_held_or_else_the_one_named() {
    let evidence = deal().evidence(&seller());
    let expected = ChainQuery {
        id: evidence.authorized().id(),
        pay_to: deal().terms.pay_to,
        amount: 1000.into(),
        transaction: Some(deal().transaction),
        valid_after: Some(Timestamp(0)),
        valid_before: Some(THEN.plus(300)),
        issued_at: Some(THEN.plus(2)),
    };
    assert_eq!(Verifier::chain_query(&evidence).as_ref(), Some(&expected));
    let bare = Purchase::from(evidence.settlement.unwrap());
    let unbounded = ChainQuery { valid_after: None, valid_before: None, ..expected };
    assert_eq!(Verifier::chain_query(&bare), Some(unbounded));

    let stock = Purchase::from(seller().issue(honest_receipt().stock).unwrap());
    assert_eq!(Verifier::chain_query(&stock), None);
    let report = verify_on(OnChain::Spent(spend()), &stock);
    assert_report(&report, "unproven: settlement unproven not_supplied");
}

#[test]
fn upto_looks_for_the_charge_through_the_second_of_its_deadline() {
    for evidence in [by_permit2(Some(400)), sold(by_permit2(Some(400)))] {
        let query = Verifier::chain_query(&evidence).unwrap();
        assert_eq!((query.amount, query.valid_before), (400.into(), Some(THEN.plus(301))));
    }
}

#[test]
fn absence_from_a_guessed_token_is_never_asked_for() {
    let valid_before = |evidence| Verifier::chain_query(&evidence).unwrap().valid_before;
    let guessed = |evidence| by_contract_wallet(&in_v1(&evidence));
    assert_eq!(valid_before(guessed(deal().unreceipted())), None);
    assert_eq!(valid_before(guessed(deal_in_unknown_token().evidence(&seller()))), None);
    assert_eq!(valid_before(guessed(deal().evidence(&seller()))), Some(THEN.plus(300)));
}

#[test]
fn the_mark_of_a_replay_does_not_excuse_the_payment_that_the_receipt_names() {
    let marked = replayed(deal().evidence(&seller()));
    let mut bare =
        Purchase::from_json(json::Parsed { value: to_json(&marked), duplicate_key: None })
            .unwrap()
            .unwrap();
    bare.payment = None;
    let Spend { transaction, finality, .. } = spend();
    let cancelled = OnChain::Cancelled { transaction, finality };
    for report in [
        verify_on(OnChain::NeverSpent, &marked),
        verify_on(cancelled.clone(), &marked),
        verify_on(cancelled, &bare),
    ] {
        assert_report(&report, "failed: settlement fail not_settled");
    }
}
