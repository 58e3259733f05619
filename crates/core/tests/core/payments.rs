//! Reading payments, telling them apart, and matching a receipt to one.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use x402_receipt::testing::{self, Deal};
use x402_receipt::*;

use crate::support::*;

#[test]
fn a_header_is_read_in_either_alphabet() {
    let json = edited(&deal().payment(), [("/resource", "???>>>".into())]);
    for header in [STANDARD.encode(json.to_string()), URL_SAFE_NO_PAD.encode(json.to_string())] {
        assert_eq!(Payment::from_header(format!(" {header}\r\n")).unwrap().json(), &json);
    }
    assert_eq!(Payment::from_header("not base64!"), Err(ReadError::NotBase64));
    let long = Payment::from_header("A".repeat(limits::HEADER_BYTES + 1));
    assert!(matches!(long, Err(ReadError::TooLarge { .. })));
}

#[test]
fn a_payment_that_can_be_read_two_ways_is_refused() {
    let payment = deal().payment();
    let with = |pointer, value| edited(&payment, [(pointer, value)]).to_string();
    for text in [
        payment.json().to_string().replace(r#""value":"#, r#""value":"1","value":"#),
        with("/payload/permit2Authorization", json!({})),
        with("/Accepted", json!({})),
        with("/accepted/payto", json!("")),
        with("/accepted/aſſet", json!("")),
        with("/payload/authorization/VALUE", json!("1")),
    ] {
        assert!(Payment::from_header(STANDARD.encode(&text)).unwrap_err().is_ambiguous(), "{text}");
    }
    let echoed = with("/extensions", json!({ "bazaar": { "id": 1, "ID": 2 } }));
    assert!(Payment::from_header(STANDARD.encode(echoed)).is_ok());
}

#[test]
fn an_amount_is_read_only_in_forms_on_which_clients_agree() {
    let read = |value: Value| {
        let json = edited(&deal().payment(), [("/payload/authorization/value", value)]);
        Payment::from_json(json).map(|payment| payment.authorized(None).is_signed_by_payer())
    };
    for value in [json!("1000"), json!("0x3e8"), json!(1000)] {
        assert_eq!(read(value), Ok(true));
    }
    for value in [json!(""), json!("0x"), json!("1e3"), json!(" 1000"), json!(-1), json!(u64::MAX)]
    {
        assert!(read(value.clone()).is_err(), "{value}");
    }
}

#[test]
fn identity_is_the_nonce_of_one_payer_in_one_token() {
    let id = |evidence: &Evidence| evidence.authorized().id().digest();
    let first = deal().unreceipted();
    let dearer = Deal { terms: Terms { amount: 2000.into(), ..deal().terms }, ..deal() };
    for same in [in_v1(&first), by_contract_wallet(&first), dearer.unreceipted()] {
        assert_eq!(id(&same), id(&first));
    }
    for other in [
        Deal::new("second").unreceipted(),
        Deal { buyer: seller().into(), ..deal() }.unreceipted(),
        deal_in_unknown_token().unreceipted(),
        changed(&first, [("/payment/accepted/network", "eip155:137".into())]),
        by_permit2(None),
    ] {
        assert_ne!(id(&other), id(&first));
    }
}

#[test]
fn a_receipt_is_matched_to_the_attempt_that_it_names() {
    let dearer = Deal { terms: Terms { amount: 2000.into(), ..deal().terms }, ..deal() };
    let [named, same_nonce, other] = [deal(), dearer, Deal::new("second")].map(|it| it.payment());
    let with = |last: &Payment, earlier: &[&Payment]| Purchase {
        payment: Some(last.clone()),
        other_attempts: earlier.iter().copied().cloned().collect(),
        ..deal().evidence(&seller()).into()
    };
    for purchase in [
        with(&named, &[&other, &same_nonce]),
        with(&other, &[&named, &same_nonce]),
        with(&same_nonce, &[&named]),
    ] {
        assert_report(&verify(&purchase), "verified: payment pass ok");
    }
    assert_report(&verify(&with(&other, &[&same_nonce])), "failed: payment fail terms_mismatch");
    let report = verify(&with(&other, &[&Deal::new("third").payment()]));
    assert_report(&report, "failed: payment fail other_payment");
    assert_eq!(report.authorized().unwrap().nonce, other.authorization().nonce());
}

#[test]
fn the_challenge_shows_a_token_that_the_payment_does_not() {
    let deal = deal_in_unknown_token();
    let honest = deal.evidence(&seller());
    let without_domain = changed(&honest, [("/payment/accepted/extra", Value::Null)]);
    for mut evidence in [in_v1(&honest), without_domain] {
        assert_report(&verify(&evidence), "unproven: payment unproven unknown_token");
        evidence.challenge = Some(challenge(&deal.terms, &[]));
        assert_report(&verify(&evidence), "verified: authorization pass ok, payment pass ok");
    }
}

#[test]
fn a_v1_network_name_that_is_not_known_fails_nothing() {
    let v1 = in_v1(&deal().evidence(&seller()));
    let on = |network: &str| verify(&changed(&v1, [("/payment/network", network.into())]));
    assert_report(&on("newchain"), "unproven: payment unproven unsupported");
    assert_report(&on("polygon"), "failed: payment fail terms_mismatch");
}

#[test]
fn each_contract_has_its_own_forms_of_signature() {
    type Form = fn(&[u8]) -> Vec<u8>;
    let recovers = |evidence: &Evidence, form: Form| {
        let signature = to_hex(&form(&from_hex(&evidence.payment.payload()["signature"])));
        changed(evidence, [("/payment/payload/signature", signature)])
            .authorized()
            .is_signed_by_payer()
    };
    let small_v = |it: &[u8]| [&it[..64], &[it[64] - 27]].concat();
    let eip2098 = |it: &[u8]| [&it[..32], &[it[32] | (it[64] - 27) << 7], &it[33..64]].concat();
    let forms: [Form; 4] = [<[u8]>::to_vec, with_other_s, eip2098, small_v];
    assert_eq!(
        forms.map(|form| recovers(&deal().unreceipted(), form)),
        [true, false, false, false]
    );
    assert_eq!(forms.map(|form| recovers(&by_permit2(None), form)), [true, true, true, false]);
}

#[test]
fn an_opaque_payment_makes_no_payee_a_signer() {
    // On an EVM chain, under a scheme that this crate cannot read.
    let opaque = changed(&deal().unreceipted(), [("/payment/accepted/scheme", "deferred".into())]);
    let receipt = bind(&opaque, Checked::Accepted).unwrap();
    assert_eq!(receipt.pay_to, testing::address("payee").into());
    let evidence = receipted(opaque, &payee(), receipt);
    let report = Verifier::new(Trust::default()).verify(Held::from(&evidence).vouched(), NOW);
    assert_report(&report, "unproven: signer unproven unknown_signer, payment pass ok");
}

#[test]
fn an_answer_echoes_the_challenge_in_v2_and_the_names_in_v1() {
    let (terms, payload) = (deal().terms, deal().payment().payload().clone());
    let v2 = challenge(&terms, &[]);
    let mut payment = Payment::answering(&v2, &terms.to_json(), payload.clone()).unwrap();
    assert_eq!(payment.json()["extensions"], v2.json()["extensions"]);
    payment.set_identifier("0123456789abcdef");
    assert_eq!(payment.identifier(), Some(&json!("0123456789abcdef")));
    assert!(!format!("{payment:?}").contains("0123456789abcdef"));

    let v1 = Challenge::from_json(json!({ "x402Version": 1 })).unwrap();
    let entry = json!({ "scheme": "exact", "network": "base", "maxAmountRequired": "1000" });
    let payment = Payment::answering(&v1, &entry, payload).unwrap();
    assert_eq!(payment, in_v1(&deal().unreceipted()).payment);
}

#[test]
fn a_draft_commitment_is_matched_to_the_attempt_that_it_opens_to() {
    let (salt, token, payer) = (Digest::sha256("salt"), testing::usdc().address, deal().payer());
    let tag = b"x402-receipt-authorization/0\0eip3009\0";
    let parts = [tag, token.as_slice(), payer.as_slice(), &deal().nonce.0, &salt.0];
    let draft = Claims::Draft3827(honest_receipt().to_stock(), Digest::sha256(parts.concat()));
    let place = "/settlement/extensions/offer-receipt/info/authorizationSalt";
    let evidence =
        changed(&receipted(deal().unreceipted(), &seller(), draft), [(place, to_json(&salt))]);
    let purchase = Purchase {
        payment: Some(Deal::new("second").payment()),
        other_attempts: vec![deal().payment()],
        ..evidence.into()
    };
    assert_report(&verify(&purchase), "unproven: payment pass ok");
}
