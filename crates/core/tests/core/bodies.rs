//! Why a body does not match its receipt, and whether it matches its own evidence bundle.

use std::io::Read as _;

use serde_json::{Value, json};
use x402_receipt::testing::Deal;
use x402_receipt::*;

use crate::support::*;

fn holding(body: impl Into<Vec<u8>>, mut evidence: Evidence) -> Evidence {
    evidence.response = Some(Response { status: Some(200), body: Body::Bytes(body.into()) });
    evidence
}

#[test]
fn a_cause_is_named_only_when_undoing_it_gives_the_hash() {
    let (compact, lines) = (r#"{"b":[1],"a":"ø"}"#, "one\ntwo\n");
    let mut gzipped = Vec::new();
    let mut encoder = flate2::read::GzEncoder::new(compact.as_bytes(), Default::default());
    encoder.read_to_end(&mut gzipped).unwrap();
    for (signed, held, cause) in [
        (compact, format!("{compact}\n").into_bytes(), "newline was added"),
        (compact, format!("{compact}\r\n").into(), "newline was added"),
        (compact, format!("\u{feff}{compact}").into(), "byte-order mark"),
        (compact, gzipped, "still compressed"),
        (compact, "{\n  \"b\": [1],\n  \"a\": \"\\u00f8\"\n}\n".into(), "re-serialised"),
        (r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#.into(), "re-serialised"),
        (lines, "one\ntwo".into(), "lost its trailing newline"),
        (lines, "one\r\ntwo\r\n".into(), "changed to CRLF"),
        ("one\r\ntwo", "one\ntwo".into(), "changed to LF"),
        (lines, "one\nthree\n\n".into(), "not the answer that the seller signed"),
        (compact, "[".repeat(100_000).into(), "not the answer that the seller signed"),
    ] {
        let evidence = Deal { answer: signed.into(), ..deal() }.evidence(&seller());
        let report = verify(&holding(held, evidence));
        assert_report(&report, "failed: response fail other_response");
        let message = &report.check(CheckName::Response).message;
        assert!(message.contains(cause), "{cause}: {message}");
    }
}

#[test]
fn a_body_with_no_canonical_form_is_signed_raw() {
    let encoding =
        |body: &str| ResponseHash::preferring(HashEncoding::Jcs, body.as_bytes()).encoding;
    assert_eq!(encoding("[-0, 1e21]"), HashEncoding::Jcs);
    let deep = ["[".repeat(65), "]".repeat(65)].concat();
    for body in ["", "text", r#"{"n":1,"n":1}"#, "9007199254740993", r#""\ud800""#, "1e999", &deep]
    {
        assert_eq!(encoding(body), HashEncoding::Raw, "{body}");
    }
}

#[test]
fn a_raw_hash_or_a_limit_of_ours_does_not_contradict_a_jcs_receipt() {
    let hash = ResponseHash::under(HashEncoding::Jcs, &deal().answer).unwrap();
    let mut evidence = deal().evidence_claiming(&seller(), |receipt| receipt.response_hash = hash);
    let deep = holding(["[".repeat(65), "]".repeat(65)].concat(), evidence.clone());
    assert_report(&verify(&deep), "unproven: response unproven unsupported");
    evidence.response.as_mut().unwrap().body = Body::Hash(Digest::sha256(deal().answer));
    assert_report(&verify(&evidence), "unproven: response unproven not_supplied");
}

fn declaration() -> Value {
    json!({ "recovery": { "info": { "excludedKeys": ["evidence_bundle", "elapsedMs"] } } })
}

fn declaring(evidence: &Evidence) -> Evidence {
    changed(evidence, [("/challenge", json!({ "extensions": declaration() }))])
}

/// A body whose bundle is right for `{"a":{"elapsedMs":1,"z":0},"verdict":"no_edge"}`.
fn bundled(members: &str) -> String {
    let hash = hex::encode(Digest::sha256(r#"{"a":{"elapsedMs":1,"z":0},"verdict":"no_edge"}"#).0);
    format!(r#" {{ {members}, "evidence_bundle": {{ "responseHash": "{hash}" }} }}"#)
}

const HONEST: &str = r#""verdict": "no_edge", "elapsedMs": 12, "a": { "z": 0, "elapsedMs": 1 }"#;

#[test]
fn a_bundle_is_recomputed_under_the_declared_projection() {
    let evidence = declaring(&deal().unreceipted());
    for (body, expected) in [
        (bundled(HONEST), Consistency::Consistent),
        (bundled(&HONEST.replace("12", "99")), Consistency::Consistent),
        (bundled(HONEST).replace(r#"Hash": ""#, r#"Hash": "0x"#), Consistency::Consistent),
        (bundled(&HONEST.replace("no_edge", "edge")), Consistency::Inconsistent),
        (bundled(&HONEST.replace(": 1 ", ": 2 ")), Consistency::Inconsistent),
        (r#"{"evidence_bundle":{}}"#.into(), Consistency::Inconsistent),
        (bundled(&format!(r#"{HONEST}, "verdict": "edge""#)), Consistency::Unchecked),
        (bundled(r#""n": 9007199254740993"#), Consistency::Unchecked),
    ] {
        let report = verify(&holding(body.clone(), evidence.clone()));
        assert_eq!(report.evidence_bundle().unwrap().status, expected, "{body}");
        assert_eq!(to_json(&report)["evidenceBundle"]["status"], expected.as_str());
    }
}

#[test]
fn the_projection_comes_from_the_challenge_or_its_echo_and_is_never_guessed() {
    let bare = holding(bundled(HONEST), deal().unreceipted());
    let status = |evidence| verify(evidence).evidence_bundle().unwrap().status;
    assert_eq!(status(&bare), Consistency::Unchecked);
    let echoed = changed(&bare, [("/payment/extensions", declaration())]);
    assert_eq!(status(&echoed), Consistency::Consistent);
}

#[test]
fn a_bundle_has_no_part_in_the_verdict() {
    let unsigned = declaring(&holding(bundled(HONEST), deal().unreceipted()));
    assert_report(&verify(&unsigned), "unproven: response unproven not_checked");
    let answer = bundled(r#""verdict": "edge""#).into();
    let report = verify(&declaring(&Deal { answer, ..deal() }.evidence(&seller())));
    assert_eq!(report.evidence_bundle().unwrap().status, Consistency::Inconsistent);
    assert_report(&report, "verified");
}

#[test]
fn a_body_that_only_mentions_a_bundle_has_none() {
    let nested = r#"{"a":{"evidence_bundle":{}}}"#;
    for body in
        ["{}", "evidence_bundle", r#"{"evidence_bundle":1}"#, r#"{"evidence_bundle"#, nested]
    {
        let report = verify(&declaring(&holding(body, deal().unreceipted())));
        assert_eq!(to_json(&report).get("evidenceBundle"), None, "{body}");
    }
}

#[test]
fn a_pass_says_whether_the_bytes_or_their_canonical_form_were_hashed() {
    for encoding in [HashEncoding::Raw, HashEncoding::Jcs] {
        let hash = ResponseHash::under(encoding, &deal().answer).unwrap();
        let report = verify(&deal().evidence_claiming(&seller(), |it| it.response_hash = hash));
        let message = &report.check(CheckName::Response).message;
        assert_eq!(message.contains("canonical"), encoding == HashEncoding::Jcs, "{message}");
    }
}
