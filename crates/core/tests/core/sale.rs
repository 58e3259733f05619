//! A seller signs nothing that was not checked.

use serde_json::{Value, json};
use x402_receipt::testing::{self, Deal};
use x402_receipt::*;

use crate::support::*;

fn refusal<const N: usize>(evidence: &Evidence, edits: [(&str, Value); N]) -> BindError {
    bind(&changed(evidence, edits), Checked::Accepted).unwrap_err()
}

#[test]
fn the_receipt_states_the_sale_without_its_query() {
    let (deal, receipt) = (deal(), honest_receipt());
    assert_eq!(receipt.stock.resource_url, "https://api.example.com/report");
    assert_eq!(receipt.payment_id(), deal.unreceipted().authorized().id());
    assert_eq!(receipt.money().to_string(), "0.001 USDC on Base");
    assert_eq!(receipt.stock.transaction, Some(deal.transaction));
    assert_eq!(receipt.to_stock().transaction, None);
    assert_eq!(BoundReceipt::from_payload(&receipt.to_payload()), Ok(receipt));
}

#[test]
fn a_settlement_that_is_not_this_sales_gets_no_receipt() {
    let replay = json!({ "recovery": { "info": { "replayed": true } } });
    for (pointer, value, expected) in [
        ("/settlement/success", json!(false), BindError::NotSettled),
        ("/settlement/success", json!("true"), BindError::NotSettled),
        ("/settlement/extensions", replay, BindError::Replay),
        ("/settlement/payer", to_json(&stranger()), BindError::OtherPayer),
        ("/settlement/payer", json!(7), BindError::OtherPayer),
        ("/settlement/network", json!("eip155:137"), BindError::OtherNetwork),
        ("/settlement/network", json!("no network"), BindError::OtherNetwork),
        ("/settlement/amount", json!("999"), BindError::OtherAmount),
        ("/response/status", json!(199), BindError::NotDelivered(199)),
        ("/response/status", json!(300), BindError::NotDelivered(300)),
    ] {
        assert_eq!(refusal(&deal().unreceipted(), [(pointer, value)]), expected, "{pointer}");
    }
}

#[test]
fn a_settlement_may_leave_out_what_the_authorization_says() {
    let sparse = json!({ "success": true, "network": "base", "payer": null, "transaction": "" });
    let receipt =
        bind(&changed(&deal().unreceipted(), [("/settlement", sparse)]), Checked::Accepted);
    let expected = BoundReceipt { stock: honest_receipt().to_stock(), ..honest_receipt() };
    assert_eq!(receipt, Ok(expected));
}

#[test]
fn an_authorization_of_other_terms_gets_no_receipt() {
    for evidence in [deal().unreceipted(), by_permit2(None), by_permit2(Some(400))] {
        for edit in [
            ("/payment/accepted/amount", json!("999")),
            ("/payment/accepted/payTo", to_json(&stranger())),
        ] {
            assert_eq!(refusal(&evidence, [edit]), BindError::OtherTerms);
        }
    }
    let other_token = [("/payment/accepted/asset", to_json(&stranger()))];
    assert_eq!(refusal(&by_permit2(None), other_token), BindError::OtherTerms);
    let ours = Checked::Terms(&deal().terms);
    assert_eq!(bind(&deal_in_unknown_token().unreceipted(), ours), Err(BindError::OtherTerms));
}

#[test]
fn upto_states_the_charge_and_needs_one_within_the_cap() {
    for charge in [0, 400, 1000] {
        let receipt = bind(&by_permit2(Some(charge)), Checked::Accepted).unwrap();
        assert_eq!(receipt.amount, charge.into());
    }
    for amount in [json!("1001"), json!("-1"), Value::Null] {
        let edit = [("/settlement/amount", amount)];
        assert_eq!(refusal(&by_permit2(Some(400)), edit), BindError::OtherAmount);
    }
}

#[test]
fn a_domain_that_only_the_buyer_names_gives_no_digest() {
    let lying = changed(&deal().unreceipted(), [("/payment/accepted/extra/name", "Other".into())]);
    for checked in [Checked::Accepted, Checked::Terms(&deal().terms), Checked::SignatureOnly] {
        assert_eq!(bind(&lying, checked), Err(BindError::UnknownToken), "{checked:?}");
    }
}

#[test]
fn the_sellers_own_terms_supply_a_domain_that_the_buyer_left_out() {
    let deal = deal_in_unknown_token();
    let silent = changed(&deal.unreceipted(), [("/payment/accepted/extra", Value::Null)]);
    assert_eq!(bind(&silent, Checked::Accepted), Err(BindError::UnknownToken));
    let receipt = bind(&silent, Checked::Terms(&deal.terms)).unwrap();
    assert_eq!(Some(receipt.authorization_hash), deal.unreceipted().authorized().hash);
}

#[test]
fn v1_is_bound_only_if_its_signature_or_our_terms_show_the_token() {
    let v1 = in_v1(&deal().unreceipted());
    assert_eq!(bind(&v1, Checked::SignatureOnly), Ok(honest_receipt()));
    assert_eq!(
        bind(&by_contract_wallet(&v1), Checked::SignatureOnly),
        Err(BindError::UnknownToken)
    );
    assert_eq!(bind(&by_contract_wallet(&v1), Checked::Terms(&deal().terms)), Ok(honest_receipt()));

    // Nothing checks the `accepted` of a v1 payment, so it may claim any token.
    let other = deal_in_unknown_token();
    let claiming = |deal: &Deal| {
        changed(&in_v1(&other.unreceipted()), [("/payment/accepted", deal.terms.to_json())])
    };
    for evidence in [claiming(&deal()), claiming(&other)] {
        assert_eq!(bind(&evidence, Checked::Accepted), Err(BindError::UnknownToken));
    }
    let receipt = bind(&claiming(&deal()), Checked::Terms(&other.terms)).unwrap();
    assert_eq!(receipt.asset, testing::address("token").into());
}

#[test]
fn an_opaque_payment_takes_its_payer_from_the_settlement() {
    let evidence = on_solana();
    let receipt = bind(&evidence, Checked::Accepted).unwrap();
    assert_eq!(
        Some(&receipt.stock.payer),
        evidence.settlement.as_ref().unwrap().payer().unwrap().as_ref()
    );
    assert_eq!(receipt.authorization_hash, Digest::sha256(r#"{"transaction":"AQIDBAUGBwg="}"#));
    assert_eq!(receipt.to_payload()["nonce"], "");
    assert_eq!(receipt.payment_id(), evidence.authorized().id());
    assert_eq!(refusal(&evidence, [("/settlement/payer", Value::Null)]), BindError::OtherPayer);
    assert_eq!(bind(&evidence, Checked::SignatureOnly), Err(BindError::UnknownToken));
}
