use x402_receipt::header;

use super::*;

fn wrapped(text: &str, width: usize, end: &str) -> String {
    text.as_bytes().chunks(width).map(|piece| String::from_utf8_lossy(piece) + end).collect()
}

#[test]
fn a_header_is_read_however_it_was_quoted() {
    let sold = Sold::new("a");
    let value = &sold.settlement;
    for text in [
        value.clone(),
        value.replace('+', "-").replace('/', "_").replace('=', ""),
        format!("\"{value}\"\n"),
        format!("“{value}”"),
        format!("[\"{value}\"]"),
        format!("PAYMENT-RESPONSE: {value}\r\n"),
        format!("content-type: text/plain\nx-payment-response:{value}\ndate: today\n"),
        format!("< Payment-Response: {value}"),
        format!("  'payment-response': '{value}',"),
        format!("payment-response\n{value}\nserver\nnginx\n"),
        format!("payment-response:\n{value}\n"),
        format!(
            "[12:00:01] started\n[12:00:02] INFO status=200 payment-response=\"{value}\" ms=3\n"
        ),
        format!(
            r#"{{"log":{{"level":"info"}},"res":{{"headers":{{"Payment-Response":["{value}"]}}}}}}"#
        ),
        format!("PAYMENT-RESPONSE: {}", wrapped(value, 70, "\r\n ")),
        serde_json::to_string_pretty(&sold.evidence.settlement).unwrap(),
    ] {
        assert_eq!(only(&text).purchase.settlement, sold.evidence.settlement, "{text}");
        assert_eq!(only(utf16(&text)).purchase.settlement, sold.evidence.settlement, "{text}");
    }
}

#[test]
fn wrapped_values_are_told_apart_at_any_width() {
    let (a, b) = (Sold::new("a"), Sold::new("b"));
    for width in 16..=130 {
        let text: String = [&a.settlement, &b.settlement, a.jws(), b.jws()]
            .map(|value| wrapped(value, width, "\n"))
            .concat();
        let codes: Vec<_> = all(text).iter().map(|found| code(found, CheckName::Signer)).collect();
        assert_eq!(codes, [Code::Ok; 4], "{width}");
    }
}

#[test]
fn a_payment_and_its_settlement_make_one_purchase_in_either_order() {
    let sold = Sold::new("a");
    let payment = format!(
        "curl https://api.example.com \\\n  -H 'PAYMENT-SIGNATURE: {}' \\\n  -s\n",
        sold.payment
    );
    let settlement = format!("PAYMENT-RESPONSE: {}\n", sold.settlement);
    for text in [payment.clone() + &settlement, settlement + &payment] {
        assert_eq!(code(&only(text), CheckName::Payment), Code::Ok);
    }
}

#[test]
fn a_log_of_overlapping_purchases_is_matched_by_nonce() {
    let (a, b) = (Sold::new("a"), Sold::new("b"));
    let found =
        all([&a.payment, &b.payment, &a.settlement, &b.settlement].map(String::as_str).join("\n"));
    assert_eq!(
        found.iter().map(|found| code(found, CheckName::Payment)).collect::<Vec<_>>(),
        [Code::Ok; 2]
    );
    assert_eq!(
        code(&only(format!("{}\n{}", a.payment, b.settlement)), CheckName::Payment),
        Code::OtherPayment
    );
}

#[test]
fn a_bad_value_is_named_and_the_next_is_read() {
    let sold = Sold::new("a");
    let faults = outline(format!(
        "PAYMENT-RESPONSE: {}\nPAYMENT-RESPONSE: {}",
        &sold.settlement[..200],
        sold.settlement
    ));
    assert!(
        faults[0].starts_with("line 1: the payment-response header: not valid JSON"),
        "{faults:?}"
    );
    assert_eq!(faults[1..], ["ok"]);
    let long = outline(format!("eyJ{}.e30.AA", "A".repeat(1 << 20)));
    assert_eq!(long, ["line 1: over the limit of 65536 bytes in a header or a JWS"]);
}

#[test]
fn an_unpaid_challenge_gives_its_offers() {
    let found = only(header::encode(&Sold::new("a").challenge()));
    let [offer] = found.offers().unwrap().try_into().unwrap();
    assert_eq!(code(&offer, CheckName::Signer), Code::Ok);
    assert_eq!(offer.offers(), None);
}
