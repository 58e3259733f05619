use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use x402_receipt::header;
use x402_receipt_capture::{Loss, Note, Place};

use super::*;

fn headers(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect()
}

/// The paid exchange, as Chrome writes one.
pub fn paid(sold: &Sold) -> Value {
    json!({
        "_initiator": { "stack": [{ "request": "}]\"" }] }, "time": 1.5e1, "_fromCache": null,
        "request": {
            "method": "POST", "url": sold.deal.request.url, "bodySize": 10,
            "headers": headers(&[(":path", "/report"), ("payment-signature", &sold.payment)]),
            "postData": { "mimeType": "application/json", "text": r#"{"days":3}"# },
        },
        "response": {
            "status": 200, "_error": null, "headers": headers(&[("Payment-Response", &sold.settlement)]),
            "content": { "size": sold.deal.answer.len(), "text": String::from_utf8_lossy(&sold.deal.answer) },
        },
    })
}

/// The paid exchange with the members at these paths replaced.
fn changed(sold: &Sold, changes: &[(&str, Value)]) -> Value {
    let mut entry = paid(sold);
    for (path, value) in changes {
        *path.split('.').fold(&mut entry, |entry, name| &mut entry[name]) = value.clone();
    }
    entry
}

fn lost(sold: &Sold) -> Value {
    changed(sold, &[("response", json!({ "status": 0, "headers": [], "content": { "size": 0 } }))])
}

fn challenged(sold: &Sold) -> Value {
    let response = json!({ "status": 402, "headers": headers(&[("payment-required", &header::encode(&sold.challenge()))]) });
    changed(sold, &[("request.headers", json!([])), ("response", response)])
}

pub fn har(entries: &[Value]) -> String {
    json!({ "log": { "creator": { "entries": 1 }, "entries": entries, "pages": [], "version": "1.2" } }).to_string()
}

#[test]
fn a_402_joins_its_paid_retry_and_other_traffic_is_skipped() {
    let (a, b) = (Sold::new("a"), Sold::new("b"));
    let preflight = changed(
        &a,
        &[
            (
                "request.headers",
                headers(&[("access-control-request-headers", "payment-signature")]),
            ),
            ("response.headers", json!([{ "name": "content-length", "value": 402 }])),
        ],
    );
    let text = har(&[challenged(&a), preflight, paid(&a), paid(&b)]);
    let indented = format!("{:#}", text.parse::<Value>().unwrap());
    for input in [text.into_bytes(), utf16(&indented)] {
        let found = all(input);
        assert_eq!(
            found.iter().map(|found| found.place).collect::<Vec<_>>(),
            [Place::Entry(3), Place::Entry(4)]
        );
        for found in &found {
            assert_eq!(report(found).verdict(), Verdict::Verified);
            assert_eq!(
                [code(found, CheckName::Request), code(found, CheckName::Offer)],
                [Code::Ok; 2]
            );
        }
    }
}

#[test]
fn a_v1_challenge_comes_from_the_body() {
    let sold = Sold::new("a");
    let response = json!({ "status": 402, "content": { "text": sold.challenge().to_string() } });
    let asked = changed(&sold, &[("request.headers", json!([])), ("response", response)]);
    assert_eq!(code(&only(har(&[asked, paid(&sold)])), CheckName::Offer), Code::Ok);
}

#[test]
fn resends_are_one_purchase_with_the_best_answer() {
    let sold = Sold::new("a");
    let cut = changed(&sold, &[("response.content.text", json!(""))]);
    let refused = changed(&sold, &[("response", json!({ "status": 409 }))]);
    let found = only(har(&[lost(&sold), cut, paid(&sold), paid(&sold), refused]));
    assert_eq!(
        (report(&found).verdict(), found.place, found.notes),
        (Verdict::Verified, Place::Entry(3), vec![])
    );
}

#[test]
fn a_receipt_finds_the_attempt_with_its_nonce() {
    let (first, second) = (Sold::new("a"), Sold::new("b"));
    let replay = changed(&first, &[("request", paid(&second)["request"].clone())]);
    for answered in [replay, paid(&second)] {
        let found = only(har(&[lost(&first), answered]));
        assert_eq!(
            (report(&found).verdict(), found.notes),
            (Verdict::Verified, vec![Note::Attempts(2)])
        );
    }
}

#[test]
fn joining_never_hides_a_false_answer() {
    let (first, second) = (Sold::new("a"), Sold::new("b"));
    let old_receipt = changed(&first, &[("request", paid(&second)["request"].clone())]);
    let other_body =
        changed(&first, &[("response.content.text", first.answer().replace('4', "5").into())]);
    let other_query =
        changed(&first, &[("request.url", json!("https://api.example.com/report?city=rome"))]);
    for false_one in [old_receipt, other_body, other_query] {
        assert_eq!(verdicts(har(&[paid(&first), false_one])), [Verdict::Verified, Verdict::Failed]);
    }
}

#[test]
fn a_payment_with_no_answer_is_reported_in_its_place() {
    let mut other = Deal::new("b");
    other.request.url += "&days=4";
    let found = all(har(&[lost(&Sold::new("a")), paid(&Sold::of(other))]));
    assert_eq!(code(&found[0], CheckName::Signature), Code::NoReceipt);
    assert_eq!(found[0].notes, [Note::NotDelivered { status: None, reason: None }]);
    assert_eq!(report(&found[1]).verdict(), Verdict::Verified);
}

#[test]
fn a_lossy_body_is_unproven_and_says_why() {
    let sold = Sold::new("a");
    let stated = sold.deal.answer.len() as u64;
    for (content, loss) in [
        (json!({ "size": stated }), Loss::NotSaved),
        (json!({ "size": 0, "text": "" }), Loss::NotSaved),
        (
            json!({ "size": 1 << 20, "text": "x".repeat(64 << 10) }),
            Loss::OtherSize { stated: 1 << 20, saved: 64 << 10 },
        ),
        (json!({ "size": 2, "text": "5€", "mimeType": "text/plain" }), Loss::Converted),
        (json!({ "size": -1, "text": "\u{fffd}PNG" }), Loss::Converted),
        (json!({ "text": "é", "mimeType": "text/html; charset=Shift_JIS" }), Loss::Converted),
        (json!({ "text": "*", "encoding": "base64" }), Loss::Damaged),
    ] {
        let found = only(har(&[changed(&sold, &[("response.content", content)])]));
        assert_eq!(
            (report(&found).verdict(), found.notes),
            (Verdict::Unproven, vec![Note::ResponseBody(loss)])
        );
    }
    let half_a_pair = har(&[paid(&sold)]).replace("snø", "\\udc80");
    assert_eq!(only(half_a_pair).notes, [Note::ResponseBody(Loss::Converted)]);
}

#[test]
fn a_body_of_another_size_fails_unless_a_browser_could_have_cut_it() {
    let (small, large) = (Sold::new("a"), Sold::answering("x".repeat(64 << 10) + "\n"));
    for (sold, text) in [
        (&small, "forged".to_owned()),
        (&small, format!("{}\n", small.answer())),
        (&large, "x".repeat((64 << 10) - 1)),
        (&large, "x".repeat(64 << 10)),
        (&large, "x".repeat(65 << 10)),
    ] {
        let entry = changed(sold, &[("response.content.text", text.into())]);
        assert_eq!(verdicts(har(&[entry])), [Verdict::Failed]);
    }
}

#[test]
fn a_doubtful_body_that_has_the_signed_hash_is_the_body() {
    let (text, binary) = (Sold::new("a"), Sold::answering([0xff, 0x00, 0xe9]));
    for entry in [
        changed(&text, &[("response.content.size", json!(7))]),
        changed(&text, &[("response.status", json!(304))]),
        changed(
            &text,
            &[("request.url", json!("https://me:pw@api.example.com/report?city=oslo#top"))],
        ),
        changed(&binary, &[("response.content", json!({ "size": 3, "text": "ÿ\0é" }))]),
        changed(
            &binary,
            &[(
                "response.content",
                json!({ "text": STANDARD.encode(&binary.deal.answer), "encoding": "base64" }),
            )],
        ),
        changed(&Sold::answering("\u{feff}a"), &[("response.content.text", json!("a"))]),
        changed(&Sold::answering(""), &[("response.content", json!({ "size": 0 }))]),
    ] {
        assert_eq!(verdicts(har(std::slice::from_ref(&entry))), [Verdict::Verified], "{entry}");
    }
}

#[test]
fn a_request_body_fails_only_if_it_was_saved_whole() {
    let request = |post_data| {
        code(
            &only(har(&[changed(&Sold::new("a"), &[("request.postData", post_data)])])),
            CheckName::Request,
        )
    };
    for other in [r#"{"days":4}"#, "{}", r#"{"days":30}"#] {
        assert_eq!(request(json!({ "text": other })), Code::OtherRequest);
    }
    for lossy in [
        Value::Null,
        json!({ "params": [] }),
        json!({ "text": "0123456789", "mimeType": "multipart/form-data" }),
    ] {
        assert_eq!(request(lossy), Code::NotSupplied);
    }
}

#[test]
fn a_huge_body_stops_nothing() {
    let sold = Sold::new("a");
    let text = har(&[paid(&sold), paid(&Sold::new("b"))]).replacen("snø", &"x".repeat(33 << 20), 1);
    assert_eq!(verdicts(text), [Verdict::Unproven, Verdict::Verified]);
}

#[test]
fn damage_is_named_and_the_rest_is_read() {
    let (a, b) = (Sold::new("a"), Sold::new("b"));
    let two = changed(
        &a,
        &[(
            "request.headers",
            headers(&[("payment-signature", &a.payment), ("x-payment", &b.payment)]),
        )],
    );
    let text = har(&[two, changed(&a, &[("request.url", json!(7))]), paid(&b)]);
    assert_eq!(
        outline(&text[..text.len() - 1]),
        [
            "entry 1: the payment-signature header: there are two, and they differ",
            "ok",
            "entry 2: not a HAR entry: a member is missing, repeated or of the wrong type",
            "ok",
            "line 1: the JSON is cut short or broken here",
        ]
    );
}

#[test]
fn purchases_leave_before_the_archive_ends() {
    let entries: Vec<_> = (0..40)
        .map(|n| {
            paid(&Sold::of(Deal { answer: vec![b'x'; 512 << 10], ..Deal::new(&n.to_string()) }))
        })
        .collect();
    let mut input = std::io::Cursor::new(har(&entries));
    assert!(x402_receipt_capture::read(&mut input).next().is_some());
    assert!(input.position() < 10 << 20);
    assert_eq!(all(input.into_inner()).len(), 40);
}

#[test]
fn attempts_with_too_much_traffic_between_them_are_reported_apart() {
    let sold = Sold::new("a");
    let purchases = |mebibytes: usize| {
        let large = |n: usize| Deal { answer: vec![b'x'; 1 << 20], ..Deal::new(&n.to_string()) };
        let mut entries = vec![lost(&sold)];
        entries.extend((0..mebibytes).map(large).map(|mut deal| {
            deal.request.url += "&other";
            paid(&Sold::of(deal))
        }));
        entries.push(paid(&sold));
        verdicts(har(&entries)).len() - mebibytes
    };
    assert_eq!([2, 9].map(purchases), [1, 2]);
}
