//! Honest receipts in each format, and envelopes that break the rules.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use x402_receipt::testing::{self, THEN};
use x402_receipt::*;

use super::Vectors;
use crate::signers::DeterministicEs256;
use crate::support::*;

const RECEIPT: &str = "/settlement/extensions/bound-receipt/info/receipt";
const ALL_PASS: &str = "verified: signature pass ok, signer pass ok, authorization pass ok, \
    payment pass ok, request pass ok, response pass ok, time pass ok";
const MALFORMED: &str = "failed: signature fail malformed, payment unproven not_checked";
const UNSUPPORTED: &str = "unproven: signature unproven unsupported";

pub(super) fn add(vectors: &mut Vectors) {
    honest(vectors);
    eip712(vectors);
    jws(vectors);
    other_kinds(vectors);
}

fn with_receipt(envelope: impl Into<Value>) -> Value {
    edited(&deal().evidence(&seller()), [(RECEIPT, envelope.into())])
}

fn honest(v: &mut Vectors) {
    for &algorithm in Algorithm::ALL {
        let key = testing::key(algorithm, "seller");
        let envelope = match algorithm {
            Algorithm::Es256 => DeterministicEs256::of("seller").issue(honest_receipt()),
            _ => key.issue(honest_receipt()).unwrap(),
        };
        let description = format!("An honest purchase, with a receipt signed by {algorithm}.");
        v.add(&format!("honest-{algorithm}"), &description, with_receipt(envelope), ALL_PASS)
            .pinning(&key);
    }

    let signed = seller().issue(honest_receipt()).unwrap();
    let signature = from_hex(&signed.json()["signature"]);
    let signed_as = |bytes: &[u8]| with_receipt(edited(&signed, [("/signature", to_hex(bytes))]));
    let high_s = signed_as(&with_other_s(&signature));
    v.add("honest-eip712-high-s", "A receipt's S may be high.", high_s, ALL_PASS);
    let small_v = signed_as(&[&signature[..64], &[signature[64] - 27]].concat());
    v.add("honest-eip712-small-v", "A receipt's v may be 0 or 1.", small_v, ALL_PASS);

    let key = testing::key(Algorithm::Es256k, "seller");
    let signed = key.issue(honest_receipt()).unwrap();
    let (input, signature) = signed.json()["signature"].as_str().unwrap().rsplit_once('.').unwrap();
    let high_s = URL_SAFE_NO_PAD.encode(with_other_s(&URL_SAFE_NO_PAD.decode(signature).unwrap()));
    let high_s = with_receipt(Envelope::from_jws(&format!("{input}.{high_s}")));
    v.add("honest-es256k-high-s", "An ECDSA JWS may have a high S.", high_s, ALL_PASS)
        .pinning(&key);
}

fn eip712(v: &mut Vectors) {
    let signed = seller().issue(honest_receipt()).unwrap();
    let with = |pointer, value| with_receipt(edited(&signed, [(pointer, value)]));
    v.add(
        "signature-eip712-altered",
        "The amount was changed after signing, so the signature recovers to a stranger.",
        with("/payload/amount", "1".into()),
        "failed: signature pass ok, signer fail wrong_signer",
    );
    v.add(
        "signature-eip712-zero",
        "The signature recovers to no key.",
        with("/signature", to_hex(&[0; 65])),
        "failed: signature fail bad_signature",
    );
    for (name, description, pointer, value) in [
        (
            "extra-member",
            "The payload has a member that is not signed.",
            "/payload/refunded",
            json!(true),
        ),
        ("missing-member", "Every member must be present.", "/payload/transaction", Value::Null),
        ("number-as-text", "`issuedAt` is a string.", "/payload/issuedAt", json!("1790000002")),
        ("short", "The signature is 64 bytes.", "/signature", to_hex(&[1; 64])),
    ] {
        v.add(&format!("signature-eip712-{name}"), description, with(pointer, value), MALFORMED);
    }
    v.add(
        "signature-eip712-duplicate-key",
        "The payload has `amount` twice. The input is given as text, which keeps both.",
        canonical(&with_receipt(signed.clone()))
            .replace(r#""authorizationHash""#, r#""amount":"1","authorizationHash""#),
        MALFORMED,
    );
    let unknown = with("/format", "cose".into());
    v.add("signature-unknown-format", "The format is not a known one.", unknown, UNSUPPORTED);
    v.add(
        "signature-no-receipt",
        "The seller issued no receipt.",
        deal().unreceipted(),
        "unproven: signature unproven no_receipt, authorization pass ok",
    );
}

fn jws(v: &mut Vectors) {
    let key = jws_seller();
    let kid = key.id().self_describing_kid();
    let header = json!({ "alg": "EdDSA", "kid": kid, "typ": BoundReceipt::JWS_TYPE });
    let payload = honest_receipt().to_payload();
    let mut add = |name, description, envelope: Value, expected| {
        v.add(&format!("signature-jws-{name}"), description, with_receipt(envelope), expected)
            .pinning(&key);
    };

    for (name, description, pointer, value, expected) in [
        ("alg-none", "The algorithm is `none`.", "/alg", json!("none"), MALFORMED),
        ("hmac", "The algorithm is an HMAC.", "/alg", json!("HS256"), MALFORMED),
        (
            "other-curve",
            "The `kid` is not on the curve of `alg`.",
            "/alg",
            json!("ES256"),
            MALFORMED,
        ),
        ("crit", "The header has `crit`.", "/crit", json!(["b64"]), MALFORMED),
        ("no-kid", "The header has no `kid`.", "/kid", Value::Null, MALFORMED),
        ("no-typ", "The header has no `typ`.", "/typ", Value::Null, MALFORMED),
        ("rsa", "RSA is sound, but not supported.", "/alg", json!("RS256"), UNSUPPORTED),
        ("alg-ed25519", "`Ed25519` is another name of EdDSA.", "/alg", json!("Ed25519"), ALL_PASS),
    ] {
        let header = edited(&header, [(pointer, value)]);
        add(name, description, signed_jws(&key, &header, &canonical(&payload)), expected);
    }
    let with_query = json!(format!("{ORIGIN}/report?city=oslo"));
    for (name, description, pointer, value, expected) in [
        ("extra-member", "The payload has an unknown member.", "/refunded", json!(true), MALFORMED),
        ("status-404", "The status is not 2xx.", "/status", json!(404), MALFORMED),
        ("query", "`resourceUrl` has a query.", "/resourceUrl", with_query, MALFORMED),
        ("v1-network", "`network` is not CAIP-2.", "/network", json!("base"), MALFORMED),
        ("short-operation", "`operationId` is too short.", "/operationId", json!("7"), MALFORMED),
        ("later-version", "The version is unknown.", "/version", json!(2), UNSUPPORTED),
    ] {
        let payload = canonical(&edited(&payload, [(pointer, value)]));
        add(name, description, signed_jws(&key, &header, &payload), expected);
    }

    let text = canonical(&payload);
    let twice = signed_jws(&key, &header, &text.replace('{', r#"{"amount":"1","#));
    add("duplicate-key", "The seller signed `amount` twice.", twice, MALFORMED);
    let spaced = signed_jws(&key, &header, &text.replace(',', ", "));
    add("not-canonical", "The bytes received are verified, canonical or not.", spaced, ALL_PASS);

    let signed = signed_jws(&key, &header, &text);
    let other_amount = edited(&payload, [("/amount", "1".into())]);
    let beside = edited(&signed, [("/payload", other_amount.clone())]);
    add("payload-beside", "A `payload` beside a JWS is ignored.", beside, ALL_PASS);

    let [before, after] = [text, canonical(&other_amount)].map(|text| URL_SAFE_NO_PAD.encode(text));
    let altered =
        Envelope::from_jws(&signed["signature"].as_str().unwrap().replace(&before, &after));
    let bad_signature = "failed: signature fail bad_signature, response unproven not_checked";
    add("altered", "The amount was changed after signing.", altered.clone().into(), bad_signature);

    let mut both = receipted(deal().unreceipted(), &key, honest_receipt().to_stock());
    both.settlement.as_mut().unwrap().set_bound_receipt(altered);
    let description = "A broken bound receipt decides, although the stock one is sound.";
    v.add("signature-no-fallback", description, both, bad_signature)
        .pinning(&key)
        .requiring(CheckName::Signer);
}

fn other_kinds(v: &mut Vectors) {
    let stock = honest_receipt().to_stock();
    let with = |claims: Claims| receipted(deal().unreceipted(), &seller(), claims);
    v.add(
        "stock",
        "A stock receipt is authentic, and binds neither payment nor answer.",
        with(stock.clone().into()),
        "unproven: signer pass ok, payment unproven not_bound, request unproven not_bound, \
         response unproven not_bound",
    );
    let bare = seller().issue(stock.clone()).unwrap();
    v.add(
        "stock-without-transaction",
        "A stock receipt with no `transaction` was signed with an empty one.",
        edited(&bare, [("/payload/transaction", Value::Null)]),
        "verified: signer pass ok",
    )
    .requiring(CheckName::Signer);
    v.add(
        "stock-in-bound-place",
        "A stock receipt poses as a bound one.",
        with_receipt(bare),
        MALFORMED,
    );
    let url = |url: &str| StockReceipt { resource_url: url.into(), ..stock.clone() };
    for (name, description, receipt, expected) in [
        (
            "behind-proxy",
            "A stock receipt may name `http`, and any query.",
            url("http://api.example.com/report?x"),
            "unproven: request unproven not_bound",
        ),
        (
            "other-path",
            "A stock receipt is for another path.",
            url("https://api.example.com/other"),
            "failed: request fail other_resource",
        ),
        (
            "other-payer",
            "A stock receipt is for another payer.",
            StockReceipt { payer: stranger(), ..stock.clone() },
            "failed: payment fail other_payment",
        ),
        (
            "other-network",
            "A stock receipt is for another network.",
            StockReceipt { network: Network::BASE_SEPOLIA, ..stock.clone() },
            "failed: payment fail terms_mismatch",
        ),
    ] {
        v.add(&format!("stock-{name}"), description, with(receipt.into()), expected);
    }

    let draft = |body: &[u8]| with(Claims::Draft3186(stock.clone(), ResponseHash::raw(body)));
    let binds = "unproven: payment unproven not_bound, response pass ok";
    v.add("draft-3186", "This draft binds the answer only.", draft(&deal().answer), binds);
    let fails = "failed: response fail other_response";
    v.add("draft-3186-other-body", "It is for another answer.", draft(b"other"), fails);

    let salt = Digest::sha256("salt");
    let draft = |nonce: Nonce| {
        let (tag, payer) = (b"x402-receipt-authorization/0\0eip3009\0", deal().payer());
        let parts = [tag, testing::usdc().address.as_slice(), payer.as_slice(), &nonce.0, &salt.0];
        with(Claims::Draft3827(stock.clone(), Digest::sha256(parts.concat())))
    };
    let place = "/settlement/extensions/offer-receipt/info/authorizationSalt";
    let salted = |nonce| edited(&draft(nonce), [(place, to_json(&salt))]);
    let binds = "unproven: payment pass ok, response unproven not_bound";
    v.add("draft-3827", "This draft binds the payment only.", salted(deal().nonce), binds);
    let fails = "failed: payment fail other_payment";
    v.add("draft-3827-other-nonce", "It is for another nonce.", salted(Nonce([7; 32])), fails);
    let closed = "unproven: payment unproven not_supplied";
    v.add("draft-3827-no-salt", "Its salt is not held.", draft(deal().nonce), closed);

    let edits = [("/payload/version", json!(2)), ("/payload/commitmentId", json!("1"))];
    let draft = edited(&seller().issue(stock.clone()).unwrap(), edits);
    v.add("draft-3140", "This draft is not settled enough to check.", draft, UNSUPPORTED);

    let expired = seller().issue(Offer { valid_until: Some(THEN), ..offer() }).unwrap();
    let description = "A bare offer is checked for its signature and signer, even once expired.";
    v.add("offer-bare", description, &expired, "verified: signer pass ok, time unproven not_bound")
        .requiring(CheckName::Signer);
    let place = "/settlement/extensions/offer-receipt/info/receipt";
    let posing = edited(&with(stock.into()), [(place, expired.into())]);
    v.add("offer-as-receipt", "An offer poses as a receipt.", posing, MALFORMED);
}
