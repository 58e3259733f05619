//! The trust file, and how keys come and go in it.

use serde_json::{Value, json};
use x402_receipt::testing::{self, THEN};
use x402_receipt::*;

use crate::support::*;

fn key(label: &str) -> KeyId {
    testing::key(Algorithm::EdDsa, label).id().clone()
}

/// Takes in a DID document that publishes these keys, and returns the new ones.
fn discover(file: &mut TrustFile, labels: &[&str]) -> Vec<KeyId> {
    let document = DidDocument::new(&origin(), labels.iter().map(|label| key(label)));
    let reading = Reading { source: KeySource::DidDocument, at: THEN, text: labels.join(" ") };
    file.add_discovered(&origin(), reading, document.into_keys())
}

fn standing(file: &TrustFile, key: &KeyId, origin: &str, at: Timestamp) -> Standing {
    Trust { file: file.clone(), ..Trust::default() }.standing(key, origin.parse().ok().as_ref(), at)
}

#[test]
fn refreshing_adds_keys_and_drops_none() {
    let mut file = TrustFile::default();
    assert_eq!(discover(&mut file, &["old"]), [key("old")]);
    assert_eq!(discover(&mut file, &["old"]), []);
    assert_eq!(discover(&mut file, &["new"]), [key("new")]);
    let standings = ["old", "new", "other"].map(|label| standing(&file, &key(label), ORIGIN, NOW));
    assert_eq!(standings, [Standing::Listed, Standing::Listed, Standing::NotListed]);
    let listed = file.origin(&origin()).unwrap();
    assert_eq!(listed.readings.iter().map(|it| &it.text).collect::<Vec<_>>(), ["old", "new"]);
    assert_eq!(listed.keys[0].kids, [DidDocument::kid(&origin(), &key("old"))]);
    assert!(listed.keys[0].kids[0].starts_with("did:web:api.example.com#"));
}

#[test]
fn a_document_without_keys_lists_no_origin() {
    let mut file = TrustFile::default();
    discover(&mut file, &[]);
    assert_eq!(standing(&file, &key("any"), ORIGIN, NOW), Standing::Unknown);
}

#[test]
fn nothing_brings_back_a_retired_or_revoked_key() {
    let mut file = TrustFile::default();
    discover(&mut file, &["retired", "revoked"]);
    assert_eq!(file.retire(&origin(), &key("retired"), THEN).unwrap(), THEN);
    file.revoke(&origin(), key("revoked"), THEN);

    assert_eq!(discover(&mut file, &["retired", "revoked"]), []);
    assert_eq!(file.retire(&origin(), &key("retired"), NOW).unwrap(), THEN);
    for label in ["retired", "revoked"] {
        for origin in [ORIGIN, "http://api.example.com"] {
            let added = file.add(&origin.parse().unwrap(), key(label), NOW);
            assert!(matches!(added, Err(TrustError::Ended(_))), "{label} at {origin}");
        }
    }
    assert_eq!(standing(&file, &key("retired"), ORIGIN, THEN), Standing::Listed);
    assert_eq!(standing(&file, &key("retired"), ORIGIN, THEN.plus(1)), Standing::Retired(THEN));
    assert_eq!(standing(&file, &key("revoked"), ORIGIN, Timestamp(0)), Standing::Revoked(THEN));
    assert!(matches!(
        file.retire(&origin(), &key("other"), NOW),
        Err(TrustError::NotListed { .. })
    ));
}

#[test]
fn a_revocation_holds_for_every_origin_under_every_name() {
    let mut file = TrustFile::default();
    let as_did_key = testing::key(Algorithm::Es256k, "payee").id().clone();
    file.revoke(&"https://other.example".parse().unwrap(), as_did_key, THEN);
    let file = TrustFile::from_json(&file.to_json()).unwrap();
    let evidence = deal().evidence(&payee());
    let verify = |file| {
        Verifier::new(Trust { file, ..Trust::default() })
            .verify(Held::from(&evidence).vouched(), NOW)
    };
    assert_report(&verify(TrustFile::default()), "verified: signer pass ok");
    assert_report(&verify(file), "failed: signer fail wrong_signer");
}

#[test]
fn only_naming_a_key_to_trust_pins_an_origin() {
    let is_pinned = |file: &TrustFile| file.origin(&origin()).unwrap().is_pinned();
    let mut file = TrustFile::default();
    discover(&mut file, &["found"]);
    file.retire(&origin(), &key("found"), NOW).unwrap();
    file.revoke(&origin(), key("stolen"), NOW);
    assert!(!is_pinned(&file));
    file.add(&origin(), key("named"), NOW).unwrap();
    assert!(is_pinned(&file));
    file.revoke(&origin(), key("named"), NOW);
    assert!(is_pinned(&file));
}

#[test]
fn an_http_entry_does_not_speak_for_https() {
    let mut file = TrustFile::default();
    file.add(&"http://api.example.com".parse().unwrap(), key("plain"), THEN).unwrap();
    assert_eq!(standing(&file, &key("plain"), ORIGIN, NOW), Standing::Unknown);
    file.add(&origin(), key("secure"), THEN).unwrap();
    for label in ["plain", "secure"] {
        assert_eq!(standing(&file, &key(label), "http://api.example.com", NOW), Standing::Listed);
    }
}

#[test]
fn a_label_that_moved_to_a_new_key_keeps_both_keys_receipts() {
    let kid = "did:web:api.example.com#key-1";
    let header = json!({ "alg": "EdDSA", "kid": kid, "typ": BoundReceipt::JWS_TYPE });
    let verify = |file: &TrustFile, label| {
        let payload = honest_receipt().to_payload().to_string();
        let envelope = signed_jws(&testing::key(Algorithm::EdDsa, label), &header, &payload);
        let purchase = Purchase { envelope: Some(envelope), ..deal().unreceipted().into() };
        Verifier::new(Trust { file: file.clone(), ..Trust::default() }).verify(&purchase, NOW)
    };
    let mut file = TrustFile::default();
    for label in ["old", "new"] {
        let reading = Reading { source: KeySource::DidDocument, at: THEN, text: label.into() };
        let published = PublishedKey { key: key(label), kid: Some(kid.into()) };
        file.add_discovered(&origin(), reading, vec![published]);
    }
    for label in ["old", "new"] {
        assert_eq!(verify(&file, label).verified().unwrap().signer(), &key(label));
    }
    assert_report(&verify(&file, "stranger"), "failed: signature fail bad_signature");
}

#[test]
fn the_file_reads_back_and_refuses_what_could_hide_a_revocation() {
    let mut file = TrustFile::default();
    discover(&mut file, &["old", "new"]);
    file.retire(&origin(), &key("old"), THEN).unwrap();
    file.revoke(&origin(), key("new"), NOW);
    let text = file.to_json();
    assert_eq!(TrustFile::from_json(&text).unwrap(), file);

    let error = |text: &str| TrustFile::from_json(text).unwrap_err();
    for text in [
        text.replace("revokedAt", "revoked_at"),
        text.replace(r#""revokedAt""#, r#""revokedAt": "2030-01-01", "revokedAt""#),
        String::new(),
    ] {
        assert!(matches!(error(&text), TrustError::Unreadable(_)), "{text}");
    }
    assert!(matches!(error(r#"{"trust":2,"keys":{}}"#), TrustError::UnsupportedVersion(2)));

    let json: Value = text.parse().unwrap();
    let listed = &json["origins"][0];
    let respelt = edited(listed, [("/origin", "HTTPS://api.example.com:443/".into())]);
    let twice = edited(listed, [("/keys", json!([listed["keys"][0], listed["keys"][0]]))]);
    for origins in [json!([listed, respelt]), json!([twice])] {
        let text = edited(&json, [("/origins", origins)]).to_string();
        assert!(matches!(error(&text), TrustError::Repeated(_)), "{text}");
    }
}

#[test]
fn an_https_origin_speaks_for_itself_once_and_for_plain_http() {
    let mut file = TrustFile::default();
    discover(&mut file, &["only"]);
    assert_eq!(file.origins().len(), 1);
    for asked in [ORIGIN, "http://api.example.com"] {
        let speaking: Vec<_> = file.speaking_for(&asked.parse().unwrap()).collect();
        assert_eq!(speaking, [&file.origins()[0]], "{asked}");
    }
}

#[test]
fn a_verifier_shows_what_it_trusts_and_requires() {
    let required = Required::these([CheckName::Offer]);
    assert!(Required::these([CheckName::Signer; 3]).contains(CheckName::Signer));
    assert!(Required::these([CheckName::Offer; 2]).contains(CheckName::Offer));
    let verifier = pinning(&seller()).requiring(required);
    assert_eq!(
        (&verifier.trust().pinned[..], verifier.required()),
        (&[seller().id().clone()][..], required)
    );
    let report = verifier.verify(&deal().evidence(&seller()), NOW);
    assert_eq!((report.signer(), report.required()), (Some(seller().id()), required));
}

#[test]
fn a_wrong_signer_is_shown_beside_the_pinned_key() {
    let report = pinning(&payee()).verify(&deal().evidence(&seller()), NOW);
    let message = &report.check(CheckName::Signer).message;
    assert!([seller(), payee()].iter().all(|key| message.contains(key.id().as_str())), "{message}");
}
