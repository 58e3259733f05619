//! Who may sign for an origin.

use serde_json::json;
use x402_receipt::testing::{self, THEN};
use x402_receipt::*;

use super::Vectors;
use crate::support::*;

const PASS: &str = "verified: signer pass ok";
const WRONG: &str = "failed: signature pass ok, signer fail wrong_signer";
const UNKNOWN: &str = "unproven: signer unproven unknown_signer";
const PAYEE_ONLY: &str = "unproven: signer unproven payee_only";

pub(super) fn add(vectors: &mut Vectors) {
    by_trust_file(vectors);
    by_label(vectors);
    by_payee(vectors);
}

fn listing(key: &SigningKey) -> TrustFile {
    let mut file = TrustFile::default();
    file.add(&origin(), key.id().clone(), THEN.plus(30)).unwrap();
    file
}

fn by_trust_file(v: &mut Vectors) {
    let (honest, key) = (deal().evidence(&seller()), seller().id().clone());
    v.add("signer-unknown", "Nothing says whose the key is.", &honest, UNKNOWN).unpinned();
    v.add("signer-not-pinned", "Another key is pinned.", &honest, WRONG).pinning(&jws_seller());

    let listed = listing(&seller());
    v.add("signer-listed", "The trust file lists the key.", &honest, PASS).trusting(&listed);
    v.add("signer-not-listed", "It lists the origin with another key.", &honest, WRONG)
        .trusting(&listing(&jws_seller()));
    for (name, description, url, expected) in [
        ("http", "An `https` entry speaks for `http` too.", "http://api.example.com/", PASS),
        ("other-port", "Another port is another origin.", "https://api.example.com:8443/", UNKNOWN),
        ("other-host", "The host only starts alike.", "https://api.example.com.example/", UNKNOWN),
    ] {
        let mut deal = deal();
        deal.request.url = url.into();
        v.add(&format!("signer-listed-{name}"), description, deal.evidence(&seller()), expected)
            .trusting(&listed);
    }

    for (name, description, at, expected) in [
        ("since", "The key was retired in the second of the receipt.", THEN.plus(2), PASS),
        ("before", "The key was retired a second before the receipt.", THEN.plus(1), WRONG),
    ] {
        let mut file = listed.clone();
        file.retire(&origin(), &key, at).unwrap();
        v.add(&format!("signer-retired-{name}"), description, &honest, expected).trusting(&file);
    }

    let mut revoked = listed;
    revoked.revoke(&origin(), key, NOW);
    v.add("signer-revoked", "A revoked key proves no earlier receipt.", &honest, WRONG)
        .trusting(&revoked);
    v.add("signer-revoked-pinned", "Pinning does not undo a revocation.", &honest, WRONG)
        .trusting(&revoked)
        .pinning(&seller());
}

fn by_label(v: &mut Vectors) {
    let kid = "did:web:api.example.com#key-1";
    let header = json!({ "alg": "EdDSA", "kid": kid, "typ": BoundReceipt::JWS_TYPE });
    let envelope = signed_jws(&jws_seller(), &header, &canonical(&honest_receipt().to_payload()));
    let place = "/settlement/extensions/bound-receipt/info/receipt";
    let labelled = edited(&deal().evidence(&seller()), [(place, envelope)]);
    let unknown = "unproven: signature unproven unknown_key, signer unproven unknown_signer";
    v.add("signer-did-web-unknown", "A `did:web` is never fetched.", &labelled, unknown).unpinned();
    v.add("signer-did-web-listed", "The origin's keys are tried.", &labelled, PASS)
        .trusting(&listing(&jws_seller()));
    let bad = "failed: signature fail bad_signature";
    v.add("signer-did-web-not-pinned", "It does not hold under the pinned key.", &labelled, bad)
        .pinning(&testing::key(Algorithm::EdDsa, "stranger"));
}

fn by_payee(v: &mut Vectors) {
    let honest = deal().evidence(&payee());
    let payers = vec![Account::from(deal().payer())];
    v.add(
        "signer-payee",
        "The payee signed, and nobody vouches for the payer.",
        &honest,
        PAYEE_ONLY,
    )
    .unpinned();
    v.add("signer-payee-vouched", "The payee signed, and the payer is known.", &honest, PASS)
        .unpinned()
        .payers = payers.clone();
    v.add(
        "signer-payee-unsigned-payment",
        "The payment names a known payer, but its signature does not recover.",
        by_contract_wallet(&honest),
        PAYEE_ONLY,
    )
    .unpinned()
    .payers = payers.clone();
    v.add(
        "signer-payee-only-accepted",
        "The signer is the payee only in `accepted`, which the buyer does not sign.",
        edited(&deal().evidence(&seller()), [("/payment/accepted/payTo", to_json(seller().id()))]),
        UNKNOWN,
    )
    .unpinned()
    .payers = payers.clone();
    v.add("signer-payee-not-listed", "The trust file comes before the payee.", &honest, WRONG)
        .trusting(&listing(&seller()))
        .payers = payers;
}
