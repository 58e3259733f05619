//! Purchases of each kind, and a short way to state what a report must say.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use x402_receipt::json::Parsed;
use x402_receipt::testing::{self, Deal, THEN};
use x402_receipt::*;

pub const ORIGIN: &str = "https://api.example.com";
/// A minute after each purchase.
pub const NOW: Timestamp = THEN.plus(60);

pub fn origin() -> Origin {
    ORIGIN.parse().unwrap()
}

pub fn seller() -> SigningKey {
    testing::key(Algorithm::Eip712, "seller")
}

pub fn jws_seller() -> SigningKey {
    testing::key(Algorithm::EdDsa, "seller")
}

pub fn payee() -> SigningKey {
    testing::key(Algorithm::Eip712, "payee")
}

pub fn stranger() -> Account {
    testing::address("stranger").into()
}

pub fn deal() -> Deal {
    Deal::new("first")
}

pub fn pinning(key: &SigningKey) -> Verifier {
    Verifier::new(Trust::pinning([key.id().clone()]))
}

/// The report on a purchase, with [`seller`] pinned.
pub fn verify<'a>(purchase: impl Into<Held<'a>>) -> Report {
    pinning(&seller()).verify(purchase, NOW)
}

/// Asserts a verdict and some checks, written as `failed: payment fail other_payment, signer pass ok`.
#[track_caller]
pub fn assert_report(report: &Report, expected: &str) {
    let outcomes = expected_checks(expected).map(|[name, ..]| {
        let check = report.check(name.parse().unwrap());
        format!("{name} {} {}", check.status, check.code)
    });
    let found = format!("{}: {}", report.verdict(), outcomes.collect::<Vec<_>>().join(", "));
    assert_eq!(found.trim_end_matches([':', ' ']), expected, "{report:#?}");
}

/// The name, status and code of each check in such a line.
pub fn expected_checks(expected: &str) -> impl Iterator<Item = [&str; 3]> {
    let checks = expected.split_once(": ").into_iter().flat_map(|(_, checks)| checks.split(", "));
    checks.map(|check| check.split(' ').collect::<Vec<_>>().try_into().unwrap())
}

pub fn to_json(value: &impl serde::Serialize) -> Value {
    serde_json::to_value(value).unwrap()
}

pub fn canonical(json: &Value) -> String {
    String::from_utf8(jcs::canonicalize(json.to_string().as_bytes()).unwrap()).unwrap()
}

pub fn read(text: &str) -> Result<Option<Purchase>, ReadError> {
    Purchase::from_json(Parsed::from_slice(text.as_bytes())?)
}

/// `json` with the value at each JSON pointer set, or removed if the new one is null.
pub fn edited<const N: usize>(json: &impl serde::Serialize, edits: [(&str, Value); N]) -> Value {
    let mut json = to_json(json);
    for (pointer, value) in edits {
        let (parent, member) = pointer.rsplit_once('/').unwrap();
        let members = json.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        if value.is_null() {
            members.remove(member).unwrap();
        } else {
            members.insert(member.to_owned(), value);
        }
    }
    json
}

/// A JWS envelope of any header and payload, soundly signed.
pub fn signed_jws(key: &SigningKey, header: &Value, payload: &str) -> Value {
    let input = [&canonical(header), payload].map(|part| URL_SAFE_NO_PAD.encode(part)).join(".");
    let signature = URL_SAFE_NO_PAD.encode(key.sign_message(input.as_bytes()).unwrap());
    Envelope::from_jws(&format!("{input}.{signature}")).into()
}

/// The other signature of the same message: `s` negated, and `v` flipped if there is one.
pub fn with_other_s(signature: &[u8]) -> Vec<u8> {
    let order = "0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";
    let s = order.parse::<U256>().unwrap() - U256::from_be_slice(&signature[32..64]);
    let v = signature.get(64).map(|v| 27 + 28 - v);
    signature[..32].iter().copied().chain(s.to_be_bytes::<32>()).chain(v).collect()
}

pub fn from_hex(text: &Value) -> Vec<u8> {
    hex::decode(&text.as_str().unwrap()[2..]).unwrap()
}

pub fn to_hex(bytes: &[u8]) -> Value {
    format!("0x{}", hex::encode(bytes)).into()
}

/// The receipt that an honest seller makes of `evidence`.
pub fn bind(evidence: &Evidence, checked: Checked<'_>) -> Result<BoundReceipt, BindError> {
    let request = evidence.request.as_ref().unwrap();
    let Response { status, body } = evidence.response.as_ref().unwrap();
    BoundReceipt::for_sale(Sale {
        payment: &evidence.payment,
        checked,
        settlement: evidence.settlement.as_ref().unwrap(),
        url: &request.url.parse().unwrap(),
        request_hash: request.hash().unwrap(),
        status: status.unwrap(),
        response_hash: ResponseHash { encoding: HashEncoding::Raw, digest: body.hash().unwrap() },
        operation_id: "5f0c6d1e9a7b4c28b3e1d07f6a92c4e8".parse().unwrap(),
        issued_at: THEN.plus(2),
    })
}

pub fn honest_receipt() -> BoundReceipt {
    bind(&deal().unreceipted(), Checked::Accepted).unwrap()
}

/// `evidence` with `claims` signed by `key`, in the place for their kind.
pub fn receipted(mut evidence: Evidence, key: &SigningKey, claims: impl Into<Claims>) -> Evidence {
    let (claims, settlement) = (claims.into(), evidence.settlement.as_mut().unwrap());
    match claims.kind() {
        Kind::Bound => settlement.set_bound_receipt(key.issue(claims).unwrap()),
        _ => settlement.set_stock_receipt(key.issue(claims).unwrap()),
    }
    evidence
}

/// `evidence` with the bound receipt of an honest [`seller`].
pub fn sold(evidence: Evidence) -> Evidence {
    let receipt = bind(&evidence, Checked::Accepted).unwrap();
    receipted(evidence, &seller(), receipt)
}

/// `evidence` after [`edited`].
pub fn changed<const N: usize>(evidence: &Evidence, edits: [(&str, Value); N]) -> Evidence {
    Evidence::from_json(edited(evidence, edits)).unwrap()
}

/// The same purchase made in x402 v1, which names no token.
pub fn in_v1(evidence: &Evidence) -> Evidence {
    let payload = evidence.payment.payload();
    let v1 = json!({ "x402Version": 1, "scheme": "exact", "network": "base", "payload": payload });
    changed(evidence, [("/payment", v1)])
}

/// The same purchase by a contract wallet, whose signature no key recovers.
pub fn by_contract_wallet(evidence: &Evidence) -> Evidence {
    changed(evidence, [("/payment/payload/signature", to_hex(&[0xab; 224]))])
}

/// The same purchase, with the settlement marked as a replay.
pub fn replayed(mut evidence: Evidence) -> Evidence {
    evidence.settlement.as_mut().unwrap().mark_replay();
    evidence
}

/// The [`deal`] in a token that this crate does not know.
pub fn deal_in_unknown_token() -> Deal {
    let domain = Some(TokenDomain { name: "Example Token".into(), version: "1".into() });
    let terms = Terms { asset: testing::address("token").into(), domain, ..deal().terms };
    Deal { terms, ..deal() }
}

/// The [`deal`] paid through Permit2, with no receipt yet. With a `charge` it is `upto`.
pub fn by_permit2(charge: Option<u64>) -> Evidence {
    let deal = deal();
    let mut terms = Terms { transfer_method: Some("permit2".into()), ..deal.terms.clone() };
    let mut permit = json!({
        "from": Account::from(deal.payer()),
        "permitted": { "token": terms.asset, "amount": terms.amount },
        "spender": "0x402085c248EeA27D92E8b30b2C58ed07f9E20001",
        "nonce": U256::from_be_bytes(deal.nonce.0).to_string(),
        "deadline": THEN.plus(300).0.to_string(),
        "witness": { "to": terms.pay_to, "validAfter": "0" },
    });
    let mut evidence = deal.unreceipted();
    if let Some(charge) = charge {
        terms.scheme = Terms::UPTO.into();
        permit["spender"] = "0x4020A4f3b7b90ccA423B9fabCc0CE57C6C240002".into();
        permit["witness"]["facilitator"] = testing::address("facilitator").to_string().into();
        evidence = changed(&evidence, [("/settlement/amount", charge.to_string().into())]);
    }
    let payload = json!({ "permit2Authorization": permit });
    let unsigned =
        changed(&evidence, [("/payment/accepted", terms.to_json()), ("/payment/payload", payload)]);
    let signature = deal.buyer.sign_message(&unsigned.authorized().hash.unwrap().0).unwrap();
    changed(&unsigned, [("/payment/payload/signature", to_hex(&signature))])
}

/// A purchase on Solana, whose payment is opaque, with no receipt yet.
pub fn on_solana() -> Evidence {
    let name = |label: &str| bs58::encode(Digest::sha256(label).0).into_string();
    let network = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp";
    let accepted = json!({
        "scheme": "exact", "network": network, "amount": "1000",
        "asset": name("token"), "payTo": name("payee"),
    });
    let settlement = json!({
        "success": true, "network": network, "payer": name("buyer"), "transaction": name("transfer"),
    });
    changed(
        &deal().unreceipted(),
        [
            ("/payment/accepted", accepted),
            ("/payment/payload", json!({ "transaction": "AQIDBAUGBwg=" })),
            ("/settlement", settlement),
        ],
    )
}

/// The offer of the [`deal`]'s terms.
pub fn offer() -> Offer {
    Offer::new(format!("{ORIGIN}/report"), &deal().terms, Some(THEN.plus(300)))
}

/// A challenge of `terms` with these signed offers.
pub fn challenge(terms: &Terms, offers: &[Value]) -> Challenge {
    let extensions = json!({ "offer-receipt": { "info": { "offers": offers } } });
    let json = json!({ "x402Version": 2, "accepts": [terms.to_json()], "extensions": extensions });
    Challenge::from_json(json).unwrap()
}
