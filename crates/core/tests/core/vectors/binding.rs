//! What a sound receipt says about the payment, the request and the answer.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use x402_receipt::testing::Deal;
use x402_receipt::*;

use super::Vectors;
use crate::support::*;

const PAID: &str = "verified: authorization pass ok, payment pass ok";
const OTHER_PAYMENT: &str = "failed: payment fail other_payment";
const OTHER_TERMS: &str = "failed: payment fail terms_mismatch";
const NOT_RECOVERED: &str = "unproven: authorization unproven not_recovered, payment pass ok";
const OTHER_REQUEST: &str = "failed: request fail other_request";
const OTHER_RESPONSE: &str = "failed: response fail other_response";

pub(super) fn add(vectors: &mut Vectors) {
    false_claims(vectors);
    payments(vectors);
    requests(vectors);
    responses(vectors);
    offers_and_time(vectors);
}

fn false_claims(v: &mut Vectors) {
    for (name, member, value, expected) in [
        ("payer", "payer", to_json(&stranger()), OTHER_PAYMENT),
        ("nonce", "nonce", to_hex(&[7; 32]), OTHER_PAYMENT),
        ("payee", "payTo", to_json(&stranger()), OTHER_TERMS),
        ("asset", "asset", to_json(&stranger()), OTHER_TERMS),
        ("network", "network", json!("eip155:137"), OTHER_TERMS),
        ("scheme", "scheme", json!("upto"), OTHER_TERMS),
        ("method", "authorizationMethod", json!("permit2"), OTHER_TERMS),
        ("digest", "authorizationHash", to_hex(&[7; 32]), OTHER_TERMS),
        ("lower-amount", "amount", json!("999"), OTHER_TERMS),
        ("higher-amount", "amount", json!("1001"), OTHER_TERMS),
    ] {
        let payload = edited(&honest_receipt().to_payload(), [(&format!("/{member}"), value)]);
        let receipt = BoundReceipt::from_payload(&payload).unwrap();
        let evidence = receipted(deal().unreceipted(), &seller(), receipt);
        let description = format!("The seller signed a false `{member}`.");
        v.add(&format!("payment-false-{name}"), &description, evidence, expected);
    }
}

fn payments(v: &mut Vectors) {
    let honest = deal().evidence(&seller());
    let second = changed(&honest, [("/payment", to_json(&Deal::new("second").payment()))]);
    v.add("payment-twin", "The receipt is for an identical purchase.", &second, OTHER_PAYMENT);
    let soft = "unproven: payment unproven replayed";
    v.add("payment-replayed", "A replay has the first payment's receipt.", replayed(second), soft);
    let other = deal().evidence_claiming(&seller(), |receipt| receipt.stock.payer = stranger());
    let description = "The mark of a replay does not excuse another payer.";
    v.add("payment-replayed-other-payer", description, replayed(other), OTHER_PAYMENT);
    v.add(
        "payment-not-held",
        "Only the settlement response is held.",
        &honest.settlement,
        "unproven: authorization unproven not_supplied, payment unproven not_supplied, \
         request unproven not_supplied, response unproven not_supplied",
    );

    let upper = format!("0x{}", hex::encode_upper(deal().nonce.0));
    let edits = [
        ("/payment/payload/authorization/nonce", upper.into()),
        ("/payment/payload/authorization/from", to_hex(deal().payer().as_slice())),
    ];
    v.add("payment-hex-case", "Hex compares as bytes.", edited(&honest, edits), PAID);
    v.add("payment-v1", "A v1 payment recovers under USDC's domain.", in_v1(&honest), PAID);
    v.add(
        "payment-v1-unknown-token",
        "A v1 payment names no token, and is not in USDC.",
        in_v1(&deal_in_unknown_token().evidence(&seller())),
        "unproven: payment unproven unknown_token",
    );

    let description = "A contract wallet's signature cannot be checked offline.";
    v.add("authorization-contract-wallet", description, by_contract_wallet(&honest), NOT_RECOVERED);
    let high_s = to_hex(&with_other_s(&from_hex(&honest.payment.payload()["signature"])));
    let high_s = edited(&honest, [("/payment/payload/signature", high_s)]);
    v.add("authorization-high-s", "Tokens refuse a high S.", high_s, NOT_RECOVERED);

    v.add("payment-permit2", "An `exact` payment through Permit2.", sold(by_permit2(None)), PAID);
    v.add("payment-upto", "An `upto` charge under the cap.", sold(by_permit2(Some(400))), PAID);
    for (name, description, charge, amount) in [
        ("upto-over-cap", "An `upto` charge over the cap.", Some(400), 1001),
        ("permit2-lower-amount", "Only `upto` may charge less.", None, 400),
    ] {
        let receipt = bind(&by_permit2(charge), Checked::Accepted).unwrap();
        let receipt = BoundReceipt { amount: amount.into(), ..receipt };
        let evidence = receipted(by_permit2(charge), &seller(), receipt);
        v.add(&format!("payment-{name}"), description, evidence, OTHER_TERMS);
    }

    let opaque = sold(on_solana());
    let expected = "unproven: authorization unproven unsupported, payment pass ok";
    v.add("payment-opaque", "An opaque payment is bound by its hash.", &opaque, expected);
    let other = edited(&opaque, [("/payment/payload/transaction", "AQID".into())]);
    v.add("payment-opaque-other", "It is for another payload.", other, OTHER_PAYMENT);
}

fn requests(v: &mut Vectors) {
    let honest = deal().evidence(&seller());
    let mut add = |name, description, pointer, value: Value, expected| {
        let evidence = edited(&honest, [(pointer, value)]);
        v.add(&format!("request-{name}"), description, evidence, expected);
    };
    let (url, passes) = ("/request/url", "verified: request pass ok");
    let spelled = "HTTPS://API.example.com:443/report?city=oslo";
    add("origin-spelling", "The origin is normalised.", url, spelled.into(), passes);
    add("method-case", "The method is upper-cased.", "/request/method", "post".into(), passes);
    add("other-method", "The method differs.", "/request/method", "PUT".into(), OTHER_REQUEST);
    add("other-body", "The body differs.", "/request/body", "".into(), OTHER_REQUEST);
    let query = format!("{ORIGIN}/report?city=%6Fslo");
    add("other-query", "The query counts byte for byte.", url, query.into(), OTHER_REQUEST);
    let (plain, fails) =
        ("http://api.example.com/report?city=oslo", "failed: request fail other_resource");
    add("other-scheme", "A bound receipt names the scheme too.", url, plain.into(), fails);
    let unproven = "verified: request unproven not_supplied";
    add("no-body", "The body is not held.", "/request/body", Value::Null, unproven);
    let Request { method, url, body } = deal().request;
    let hashed = to_json(&Request { method, url, body: body.to_hashed() });
    add("body-hash", "The body's hash is enough.", "/request", hashed, passes);
}

fn responses(v: &mut Vectors) {
    let honest = deal().evidence(&seller());
    let mut add = |name, description, response: Value, expected| {
        let evidence = edited(&honest, [("/response", response)]);
        v.add(&format!("response-{name}"), description, evidence, expected);
    };
    let answer = deal().answer;
    let longer = STANDARD.encode([&answer[..], b"\n"].concat());
    add(
        "other-body",
        "A newline was added.",
        json!({ "status": 200, "body": longer }),
        OTHER_RESPONSE,
    );
    let created = json!({ "status": 201, "body": STANDARD.encode(&answer) });
    add("other-status", "The status differs.", created, "failed: response fail other_status");
    let hashed = |body: &[u8]| json!({ "status": 200, "bodyHash": Digest::sha256(body) });
    let unproven = "unproven: response unproven not_supplied";
    add("hash-only", "Anyone can copy the hash from the receipt.", hashed(&answer), unproven);
    add("other-hash", "The recorded hash differs.", hashed(b"other"), OTHER_RESPONSE);

    let mut add = |name, description, signed: &str, held: &str, expected| {
        let hash = ResponseHash::under(HashEncoding::Jcs, signed.as_bytes()).unwrap();
        let evidence = Deal { answer: held.into(), ..deal() }
            .evidence_claiming(&seller(), |receipt| receipt.response_hash = hash);
        v.add(&format!("response-jcs{name}"), description, evidence, expected);
    };
    let (signed, held) = (r#"{"b":1.50,"a":"ø"}"#, "{\n  \"a\": \"\\u00f8\",\n  \"b\": 15e-1\n}\n");
    add("", "A `jcs` hash survives re-serialising.", signed, held, "verified: response pass ok");
    let (signed, held) = ("[9007199254740992]", "[9007199254740993]");
    add("-large-integer", "It would round to the signed integer.", signed, held, OTHER_RESPONSE);
    let (signed, held) = (r#"{"n":1}"#, r#"{"n":1,"n":1}"#);
    add("-duplicate-key", "A key appears twice.", signed, held, OTHER_RESPONSE);
}

fn offers_and_time(v: &mut Vectors) {
    let unproven = "unproven: offer unproven no_offer";
    for (name, description, key, amount, expected) in [
        ("signed", "The seller offered these terms.", seller(), 1000, "verified: offer pass ok"),
        ("other-price", "The offer is of another price.", seller(), 500, unproven),
        ("other-signer", "A stranger signed the offer.", jws_seller(), 1000, unproven),
    ] {
        let signed = key.issue(Offer { amount: amount.into(), ..offer() }).unwrap();
        let mut evidence = deal().evidence(&seller());
        evidence.challenge = Some(challenge(&deal().terms, &[signed.into()]));
        v.add(&format!("offer-{name}"), description, evidence, expected)
            .requiring(CheckName::Offer);
    }

    let honest = deal().evidence(&seller());
    let issued_at = honest_receipt().stock.issued_at;
    let (passes, fails) = ("verified: time pass ok", "failed: time fail future_date");
    v.add("time-ahead", "It is dated 300 seconds ahead.", &honest, passes).at =
        issued_at.minus(300);
    v.add("time-future", "It is dated 301 seconds ahead.", &honest, fails).at =
        issued_at.minus(301);
    v.add("time-old", "Receipts never age out.", &honest, passes).at = Timestamp(4_000_000_000);
}
