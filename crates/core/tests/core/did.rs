//! The keys that an origin publishes.

use serde_json::{Value, json};
use x402_receipt::testing;
use x402_receipt::*;

use crate::support::*;

const DID: &str = "did:web:api.example.com";

fn keys_of(document: &Value) -> Result<Vec<KeyId>, DidError> {
    let document = DidDocument::read(&origin(), document.to_string().as_bytes())?;
    Ok(document.into_keys().into_iter().map(|published| published.key).collect())
}

#[test]
fn our_document_reads_back() {
    let keys = Algorithm::ALL.iter().map(|&it| testing::key(it, it.as_str()).id().clone());
    let document = DidDocument::new(&origin(), keys.clone().chain(keys));
    let text = document.to_json().to_string();
    assert_eq!(DidDocument::read(&origin(), text.as_bytes()).as_ref(), Ok(&document));
    assert_eq!(document.into_keys().len(), Algorithm::ALL.len());
}

#[test]
fn only_keys_that_may_assert_are_kept() {
    let [jwk, multikey, account] = [Algorithm::EdDsa, Algorithm::Es256, Algorithm::Eip712]
        .map(|it| testing::key(it, "seller").id().clone());
    let methods = json!([
        { "id": "#jwk", "publicKeyJwk": jwk.to_jwk() },
        { "id": format!("{DID}#multikey"), "publicKeyMultibase": multikey.as_str().strip_prefix("did:key:") },
        { "id": "#account", "blockchainAccountId": format!("eip155:8453:{account}") },
        { "id": "#rsa", "publicKeyJwk": { "kty": "RSA", "n": "AQAB", "e": "AQAB" } },
        { "id": "#leaked", "publicKeyJwk": testing::key(Algorithm::EdDsa, "leaked").to_file_text().parse::<Value>().unwrap() },
        7,
    ]);
    let with = |purpose: &str, listed: Value| {
        keys_of(&json!({ "id": DID, "verificationMethod": methods, purpose: listed })).unwrap()
    };
    let [jwk, multikey, account] = [&jwk, &multikey, &account];
    let is = |found: Vec<KeyId>, expected: &[&KeyId]| {
        assert_eq!(found.iter().collect::<Vec<_>>(), expected)
    };
    is(with("authentication", json!(["#jwk"])), &[jwk, multikey, account]);
    is(with("keyAgreement", json!(["#multikey"])), &[jwk, account]);
    is(with("assertionMethod", json!([format!("{DID}#jwk"), "#multikey"])), &[jwk, multikey]);
    is(with("assertionMethod", json!([methods[2]])), &[account]);
    is(with("assertionMethod", json!([])), &[]);
}

#[test]
fn a_document_of_somebody_else_or_of_great_size_is_refused() {
    for id in
        ["did:web:other.example", "did:web:api.example.com:user", "did:web:api.example.com%3A1"]
    {
        assert!(matches!(keys_of(&json!({ "id": id })), Err(DidError::OtherId { .. })), "{id}");
    }
    let large = json!({ "id": DID, "note": " ".repeat(DidDocument::MOST_BYTES) });
    assert!(matches!(keys_of(&large), Err(DidError::Unreadable(ReadError::TooLarge { .. }))));
}

#[test]
fn a_did_web_names_one_https_origin() {
    for text in [ORIGIN, "https://localhost:8443", "https://[::1]:8443"] {
        let origin: Origin = text.parse().unwrap();
        assert_eq!(did_web_origin(&format!("{}#key-1", did_web(&origin))), Some(origin));
    }
    assert_eq!(did_web(&"http://localhost:8402".parse().unwrap()), "did:web:localhost%3A8402");
    assert_eq!(did_web_origin("did:web:api.example.com:user:alice"), None);
}

#[test]
fn a_dns_record_gives_the_keys_that_it_spells_out() {
    let [address, jws] = [seller(), jws_seller()].map(|key| key.id().clone());
    let controllers =
        format!("controller=did:pkh:eip155:1:{address}; controller={DID};controller={jws}");
    let keys = |version| {
        let found = PublishedKey::from_dns_record(&format!("{version};{controllers}"));
        found.into_iter().map(|published| published.key).collect::<Vec<_>>()
    };
    assert_eq!(keys("v=1"), [address, jws]);
    assert_eq!(keys("v=2"), []);
    assert_eq!(keys("v=spf1"), []);
}
