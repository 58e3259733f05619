//! Reading and writing records, and what a report shows of them.

use serde_json::{Value, json};
use x402_receipt::testing::Deal;
use x402_receipt::*;

use crate::support::*;

#[test]
fn a_bad_record_is_refused_by_naming_the_member() {
    let honest = deal().evidence(&seller());
    for (pointer, value, message) in [
        ("/evidence", json!(2), "evidence version 2 is not supported by this release"),
        ("/payment", Value::Null, "the evidence has no `payment`"),
        ("/payment/x402Version", json!(3), "x402 version 3 is not supported by this release"),
        ("/state", json!("paid"), "`state` in the evidence: expected settled, unpaid or unknown"),
        ("/settlement", json!([]), "the settlement is not a JSON object"),
        ("/response/body", json!("{}"), "`body` in the response: expected base64"),
        ("/response/status", json!(65_736), "`status` in the response: expected an HTTP status"),
        (
            "/request/bodyHash",
            to_hex(&[7; 32]),
            "`bodyHash` in the request: expected the hash of the `body` beside it",
        ),
    ] {
        let error = Evidence::from_json(edited(&honest, [(pointer, value)])).unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn the_recorders_own_claims_decide_nothing() {
    let honest = deal().evidence(&seller());
    let edits =
        [("/state", "unpaid".into()), ("/recordedBy", Value::Null), ("/recordedAt", Value::Null)];
    assert_report(
        &verify(&read(&edited(&honest, edits).to_string()).unwrap().unwrap()),
        "verified",
    );
}

#[test]
fn whole_numbers_may_come_back_with_a_point() {
    let line = deal().evidence(&seller()).to_line();
    let with = |fraction: &str| {
        let numbers =
            [r#""evidence":1"#, r#""x402Version":2"#, r#""status":200"#, r#""version":1"#];
        let line =
            numbers.iter().fold(line.clone(), |line, it| line.replace(it, &format!("{it}.0")));
        verify(
            &read(&line.replace("1790000002", &format!("1790000002{fraction}"))).unwrap().unwrap(),
        )
    };
    assert_report(&with(".0"), "verified");
    assert_report(&with(".5"), "failed: signature fail malformed");
    assert_report(&with("e10"), "failed: signature fail malformed");
}

#[test]
fn other_json_is_no_purchase() {
    for text in ["{}", "[]", "7", r#"{"success":true}"#, r#"{"receipt":"thanks"}"#] {
        assert_eq!(read(text), Ok(None), "{text}");
    }
    let wrapped = json!({ "receipt": seller().issue(honest_receipt()).unwrap() });
    let report = verify(&read(&wrapped.to_string()).unwrap().unwrap());
    assert_report(&report, "unproven: signer pass ok");
}

#[test]
fn an_export_holds_no_retry_secret_and_still_verifies() {
    let secrets = json!({
        "payment-identifier": { "info": { "id": "secret-key" } },
        "recovery": { "info": { "token": "secret-token", "maxReplays": 3 } },
    });
    let recovery = &secrets["recovery"];
    let evidence = changed(
        &deal().evidence(&seller()),
        [
            ("/payment/extensions", secrets.clone()),
            ("/challenge", json!({ "extensions": { "recovery": recovery } })),
            ("/settlement/extensions/recovery", recovery.clone()),
            ("/settlement/extensions/payment-identifier", secrets["payment-identifier"].clone()),
        ],
    );
    assert_eq!(evidence.payment.recovery_token(), Some("secret-token"));
    let exported = evidence.without_secrets();
    assert!(!exported.to_line().contains("secret"));
    assert_eq!(exported.to_line().matches("maxReplays").count(), 2);
    assert_report(&verify(&exported), "verified");
}

#[test]
fn messages_at_their_limits_still_fit_in_a_record() {
    let nested = |depth| ["[".repeat(depth), "]".repeat(depth)].concat();
    let message = |depth, values: usize| {
        let text = format!(r#"{{"deep":{},"wide":[{}0]}}"#, nested(depth), "0,".repeat(values));
        json::parse_message(text.as_bytes())
    };
    let (depth, values) = (limits::MESSAGE_DEPTH - 1, limits::MESSAGE_VALUES - 40);
    assert!(message(depth + 1, 1).is_err() && message(1, values + 40).is_err());
    let largest = message(depth, values).unwrap();
    let places = ["/challenge", "/settlement", "/payment/resource"];
    let evidence = changed(&deal().unreceipted(), places.map(|place| (place, largest.clone())));
    assert_eq!(Evidence::from_slice(evidence.to_line().as_bytes()), Ok(evidence));
}

#[test]
fn a_line_too_long_to_read_keeps_the_hash_of_the_request() {
    let mut evidence = deal().unreceipted();
    let body = Body::Bytes(vec![0; limits::RECORD_BYTES / 4 * 3]);
    evidence.request.as_mut().unwrap().body = body.clone();
    let line = evidence.to_line();
    evidence.request.as_mut().unwrap().body = body.to_hashed();
    assert_eq!(Evidence::from_slice(line.as_bytes()), Ok(evidence));
}

#[test]
fn a_report_shows_no_password_or_query_of_the_request() {
    let at =
        |url: &str| verify(&changed(&deal().evidence(&seller()), [("/request/url", url.into())]));
    assert_report(
        &at("https://me:secret@api.example.com/report?city=oslo"),
        "verified: request pass ok",
    );
    for url in [
        "https://me:secret@api.example.com/other?key=secret",
        "https://other.example\\@api.example.com/report?city=oslo",
        "https://api.example.com@other.example/report?city=oslo",
    ] {
        let report = at(url);
        assert_report(&report, "failed: request fail other_resource");
        assert!(!to_json(&report).to_string().contains("secret"));
    }
}

#[test]
fn no_message_can_drive_a_terminal() {
    let hostile = "\u{1b}[2J\u{9b}\u{202e}";
    let stock = StockReceipt { resource_url: hostile.into(), ..honest_receipt().stock };
    let header = json!({ "alg": "EdDSA", "kid": hostile });
    let labelled = signed_jws(
        &jws_seller(),
        &header,
        &seller().issue(stock.clone()).unwrap().json()["payload"].to_string(),
    );
    for purchase in [
        receipted(deal().unreceipted(), &seller(), stock).into(),
        deal().evidence_claiming(&seller(), |receipt| receipt.scheme = hostile.into()).into(),
        Purchase { envelope: Some(labelled), ..Purchase::default() },
        Purchase { envelope: Some(json!({ "format": hostile })), ..Purchase::default() },
        Purchase { duplicate_key: Some(hostile.into()), ..Purchase::default() },
    ] {
        let shown: String = verify(&purchase).checks().map(|(_, check)| &*check.message).collect();
        assert!(shown.contains("\\u{1b}[2J\\u{9b}\\u{202e}"), "{shown}");
        assert_eq!(text::printable(&shown), shown);
    }
}

#[test]
fn remembering_signatures_changes_no_report() {
    let trust = Trust::pinning([seller(), jws_seller()].map(|key| key.id().clone()));
    let (plain, remembering) =
        (Verifier::new(trust.clone()), Verifier::new(trust).remembering_signatures());
    let honest = deal().evidence(&seller());
    let purchases = [
        // The same signatures again, over other content.
        changed(&honest, [("/payment/payload/authorization/validAfter", "1".into())]),
        changed(
            &honest,
            [("/settlement/extensions/bound-receipt/info/receipt/payload/status", 201.into())],
        ),
        honest,
        deal().evidence(&jws_seller()),
        Deal::new("second").evidence(&jws_seller()),
    ];
    for purchase in purchases.iter().chain(&purchases) {
        assert_eq!(
            to_json(&remembering.verify(purchase, NOW)),
            to_json(&plain.verify(purchase, NOW))
        );
    }
}
