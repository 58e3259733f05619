//! What holds for any purchase. The cases come from a fixed seed.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::Value;
use x402_receipt::testing::{self, Deal};
use x402_receipt::*;

use crate::support::*;

fn any_url() -> impl Strategy<Value = String> {
    let origin = "(https?|HTTPS)://([a-zA-Z0-9.-]{1,20}|\\[::1\\])(:(80|443|8402))?";
    (origin, "([/?#][^\\x00-\\x1f\\x7f]{0,40})?").prop_map(|(origin, target)| origin + &target)
}

prop_compose! {
    fn any_deal()(
        url in any_url(),
        method in "[a-zA-Z]{1,8}",
        (asked, answer) in (vec(any::<u8>(), 0..64), vec(any::<u8>(), 0..256)),
        (amount, shift) in (any::<[u8; 32]>(), 0..256_usize),
        token in select(Token::all().iter().collect::<Vec<_>>()),
        label in any::<u64>(),
    ) -> Deal {
        let amount = Amount(U256::from_be_bytes(amount) >> shift);
        let terms = Terms::exact(token, amount, testing::address("payee"));
        let request = Request { method, url, body: Body::Bytes(asked) };
        Deal { terms, request, answer, ..Deal::new(&label.to_string()) }
    }
}

fn any_seller() -> impl Strategy<Value = SigningKey> {
    (select(Algorithm::ALL), "[a-z]").prop_map(|(algorithm, label)| testing::key(algorithm, &label))
}

/// The pointer of every string and number in `json`.
fn leaves(json: &Value, pointer: &str) -> Vec<String> {
    match json.as_object() {
        Some(members) => members
            .iter()
            .flat_map(|(key, value)| leaves(value, &format!("{pointer}/{key}")))
            .collect(),
        None => vec![pointer.to_owned()],
    }
}

/// The values of a record that a signature covers, directly or through a hash.
fn signed_leaves(record: &Value) -> Vec<String> {
    let covered = [
        "/settlement/extensions",
        "/payment/payload",
        "/payment/accepted/scheme",
        "/payment/accepted/network",
        "/request",
        "/response",
    ];
    let mut pointers = leaves(record, "");
    pointers.retain(|pointer| covered.iter().any(|start| pointer.starts_with(start)));
    pointers
}

/// The value with one character or its number changed, and never only in case.
fn nudged(value: &Value, place: Index, digit: char) -> Value {
    let Some(text) = value.as_str() else { return (value.as_u64().unwrap() + 1).into() };
    let mut characters: Vec<_> = text.chars().collect();
    let character = place.get_mut(&mut characters);
    *character = if *character == digit { 'f' } else { digit };
    characters.into_iter().collect::<String>().into()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 96,
        rng_seed: RngSeed::Fixed(402),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_issued_verifies(deal in any_deal(), seller in any_seller()) {
        let mut evidence = deal.evidence(&seller);
        evidence.settlement = Some(Settlement::from_header(evidence.settlement.unwrap().to_header())?);
        assert_report(&pinning(&seller).verify(&evidence, NOW), "verified: request pass ok");
    }

    #[test]
    fn no_single_change_to_signed_content_verifies(
        seller in any_seller(),
        unsold in select(vec![deal().unreceipted(), by_permit2(None), by_permit2(Some(400))]),
        place in any::<Index>(),
        digit in proptest::char::range('2', '9'),
    ) {
        let receipt = bind(&unsold, Checked::Accepted)?;
        let (record, verifier) = (to_json(&receipted(unsold, &seller, receipt)), pinning(&seller));
        let verifies = |record: Value| {
            let purchase = read(&record.to_string()).ok().flatten();
            purchase.is_some_and(|it| verifier.verify(&it, NOW).verdict() == Verdict::Verified)
        };
        prop_assert!(verifies(record.clone()));
        for pointer in signed_leaves(&record) {
            let value = nudged(record.pointer(&pointer).unwrap(), place, digit);
            prop_assert!(!verifies(edited(&record, [(&pointer, value)])), "{pointer}");
        }
    }

    #[test]
    fn evidence_reads_back_as_it_was_written(
        deal in any_deal(),
        state in select(State::ALL),
        reason in any::<Option<String>>(),
        (unknown, number) in ("x-\\PC{0,8}", any::<f64>()),
        hashed in any::<bool>(),
    ) {
        let mut record = to_json(&deal.evidence(&seller()));
        record[&unknown] = number.into();
        let mut evidence = Evidence::from_json(record)?;
        (evidence.state, evidence.reason) = (state, reason);
        evidence.purchase_id = hashed.then(|| Digest::sha256(&unknown));
        if let (true, Some(Response { body, .. })) = (hashed, &mut evidence.response) {
            *body = body.to_hashed();
        }
        let line = evidence.to_line();
        prop_assert!(!line.contains('\n'));
        prop_assert!(line.parse::<Value>()?.get(&unknown).is_some());
        prop_assert_eq!(Evidence::from_slice(line.as_bytes())?, evidence);
    }

    #[test]
    fn a_value_of_any_other_shape_gives_an_error_or_a_report(
        unsold in select(vec![deal().unreceipted(), by_permit2(Some(400)), on_solana()]),
        odd in select(vec![
            "[]", "{}", "true", "-1", "1e308", "18446744073709551615", "\"\"", "\"0x\"", "\"0xé\"",
        ]),
    ) {
        let (record, verifier) = (to_json(&sold(unsold)), pinning(&seller()));
        for pointer in leaves(&record, "") {
            match read(&edited(&record, [(&pointer, odd.parse()?)]).to_string()) {
                Ok(purchase) => {
                    let report = to_json(&verifier.verify(&purchase.unwrap(), NOW));
                    let in_receipt = pointer.contains("/receipt/");
                    prop_assert!(!in_receipt || report["verdict"] != "verified", "{pointer}");
                }
                Err(error) => prop_assert!(!pointer.contains("/receipt/"), "{pointer}: {error}"),
            }
        }
    }
}
