//! Signed offers, before paying and after.

use serde_json::{Value, json};
use x402_receipt::testing::THEN;
use x402_receipt::*;

use crate::support::*;

fn signed(key: &SigningKey, offer: Offer) -> Value {
    key.issue(offer).unwrap().into()
}

fn standing(offers: &[Value], now: Timestamp) -> OfferStanding {
    let (terms, url) = (deal().terms, deal().request.url.parse().unwrap());
    pinning(&seller()).offer_standing(&challenge(&terms, offers), &terms, &url, now)
}

fn offers_of_something_else() -> [Value; 6] {
    [
        Offer { amount: 999.into(), ..offer() },
        Offer { pay_to: stranger(), ..offer() },
        Offer { asset: stranger(), ..offer() },
        Offer { network: Network::BASE_SEPOLIA, ..offer() },
        Offer { scheme: Terms::UPTO.into(), ..offer() },
        Offer { resource_url: format!("{ORIGIN}/other"), ..offer() },
    ]
    .map(|offer| signed(&seller(), offer))
}

#[test]
fn a_buyer_learns_who_signed_the_terms() {
    let by = |key: SigningKey, standing| OfferStanding::Signed(key.id().clone(), standing);
    let mut offers = offers_of_something_else().to_vec();
    assert_eq!(standing(&offers, NOW), OfferStanding::Contradicted);
    offers.push(signed(&jws_seller(), offer()));
    assert_eq!(standing(&offers, NOW), by(jws_seller(), Standing::NotPinned));
    offers.push(signed(&seller(), offer()));
    assert_eq!(standing(&offers, NOW), by(seller(), Standing::Pinned));
}

#[test]
fn an_offer_ends_five_minutes_after_its_time_or_never() {
    let ending = [signed(&seller(), offer())];
    assert!(matches!(standing(&ending, THEN.plus(600)), OfferStanding::Signed(..)));
    assert_eq!(standing(&ending, THEN.plus(601)), OfferStanding::Contradicted);

    let lasting = signed(&seller(), Offer { valid_until: None, ..offer() });
    assert_eq!(lasting["payload"]["validUntil"], 0);
    let silent = [edited(&lasting, [("/payload/validUntil", Value::Null)])];
    let expected = OfferStanding::Signed(seller().id().clone(), Standing::Pinned);
    assert_eq!(standing(&silent, Timestamp(u64::MAX)), expected);
}

#[test]
fn offers_that_cannot_be_checked_contradict_nothing() {
    let header = json!({ "alg": "EdDSA", "kid": "did:web:api.example.com#key-1" });
    let payload = signed(&seller(), offer())["payload"].to_string();
    assert_eq!(standing(&[], NOW), OfferStanding::Absent);
    for offer in [json!({ "format": "cose" }), signed_jws(&jws_seller(), &header, &payload)] {
        assert_eq!(standing(&[offer], NOW), OfferStanding::Absent);
    }
}

#[test]
fn the_check_finds_the_offer_among_others_within_a_limit() {
    let check = |offers: &[Value]| {
        let mut evidence = deal().evidence(&seller());
        evidence.challenge = Some(challenge(&deal().terms, offers));
        verify(&evidence).check(CheckName::Offer).code
    };
    let honest = [signed(&seller(), offer())];
    assert_eq!(check(&offers_of_something_else()), Code::NoOffer);
    assert_eq!(check(&[&offers_of_something_else()[..], &honest].concat()), Code::Ok);

    let forged = |count| [vec![signed(&jws_seller(), offer()); count], honest.to_vec()].concat();
    assert_eq!(check(&forged(limits::OFFERS_CHECKED - 1)), Code::Ok);
    assert_eq!(check(&forged(limits::OFFERS_CHECKED)), Code::NoOffer);
}

#[test]
fn a_retired_key_still_proves_an_offer_that_ended_before_it() {
    let signer_check = |valid_until| {
        let mut file = TrustFile::default();
        file.add(&origin(), seller().id().clone(), THEN).unwrap();
        file.retire(&origin(), seller().id(), THEN.plus(10)).unwrap();
        let bare = signed(&seller(), Offer { valid_until: Some(valid_until), ..offer() });
        let purchase = read(&bare.to_string()).unwrap().unwrap();
        let report = Verifier::new(Trust { file, ..Trust::default() }).verify(&purchase, NOW);
        report.check(CheckName::Signer).code
    };
    assert_eq!([10, 11].map(|end| signer_check(THEN.plus(end))), [Code::Ok, Code::WrongSigner]);
}

#[test]
fn an_offer_whose_signature_does_not_hold_contradicts_the_terms() {
    let header = json!({ "alg": "EdDSA", "kid": jws_seller().id().self_describing_kid() });
    let payload = signed(&seller(), offer())["payload"].to_string();
    let forged = signed_jws(&testing::key(Algorithm::EdDsa, "forger"), &header, &payload);
    assert_eq!(standing(&[forged], NOW), OfferStanding::Contradicted);
}
