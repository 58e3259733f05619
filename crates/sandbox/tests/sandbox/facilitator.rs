use serde_json::json;
use x402_receipt::testing::{Deal, address};
use x402_receipt_sandbox::{Endpoint, Revert};

use crate::{question, sandbox, settle};

#[tokio::test]
async fn a_payment_moves_money_once_and_only_while_there_is_some() {
    let (sandbox, deal) = (sandbox(), Deal::new("first"));
    let verdict = sandbox.call(Endpoint::Verify, question(&deal)).await.unwrap().body;
    assert_eq!(verdict, json!({ "isValid": true, "payer": deal.payer().to_string() }));
    assert_eq!(sandbox.charges(), []);

    let settled = settle(&sandbox, &deal).await;
    assert_eq!(settled["transaction"], sandbox.charges()[0].transaction.to_string());
    assert_eq!(
        settle(&sandbox, &deal).await["errorReason"],
        "invalid_exact_evm_nonce_already_used"
    );
    assert_eq!(settle(&sandbox, &Deal::new("second")).await["success"], true);
    let broke = settle(&sandbox, &Deal::new("third")).await;
    assert_eq!(broke["errorReason"], "invalid_exact_evm_insufficient_balance");
    assert_eq!(sandbox.balance(deal.payer()), 500.into());
    assert_eq!(sandbox.balance(address("payee")), 2000.into());
}

#[tokio::test]
async fn v1_is_settled_and_answered_in_its_own_names() {
    let deal = Deal::new("v1");
    let mut terms = deal.terms.to_json();
    terms["network"] = "base".into();
    terms["maxAmountRequired"] = terms.as_object_mut().unwrap().remove("amount").unwrap();
    let payment = json!({ "x402Version": 1, "scheme": "exact", "network": "base", "payload": deal.payment().payload() });
    let body = json!({ "x402Version": 1, "paymentPayload": payment, "paymentRequirements": terms });
    let settled = sandbox().call(Endpoint::Settle, body).await.unwrap().body;
    assert_eq!((&settled["success"], &settled["network"]), (&json!(true), &json!("base")));
}

#[tokio::test]
async fn each_flaw_gets_its_official_reason() {
    let (sandbox, other) = (sandbox(), address("other").to_string());
    for (member, value, reason) in [
        ("/paymentPayload/payload/authorization/from", &*other, "invalid_exact_evm_signature"),
        ("/paymentPayload/payload/signature", "0x00", "invalid_exact_evm_signature"),
        ("/paymentPayload/accepted/network", "eip155:1", "invalid_exact_evm_network_mismatch"),
        ("/paymentPayload/payload", "", "invalid_payload"),
        ("/paymentRequirements/payTo", &other, "invalid_exact_evm_recipient_mismatch"),
        (
            "/paymentRequirements/amount",
            "999",
            "invalid_exact_evm_payload_authorization_value_mismatch",
        ),
        ("/paymentRequirements/scheme", "upto", "invalid_exact_evm_scheme"),
        ("/paymentRequirements/network", "eip155:1", "invalid_network"),
        ("/paymentRequirements/asset", &other, "invalid_exact_evm_eip3009_not_supported"),
        ("/paymentRequirements/extra/name", "USDC", "invalid_exact_evm_token_name_mismatch"),
    ] {
        let mut body = question(&Deal::new("flawed"));
        *body.pointer_mut(member).unwrap() = value.into();
        let verdict = sandbox.call(Endpoint::Verify, body.clone()).await.unwrap().body;
        let settled = sandbox.call(Endpoint::Settle, body).await.unwrap().body;
        assert_eq!([&verdict["invalidReason"], &settled["errorReason"]], [reason; 2], "{member}");
    }
    assert_eq!(sandbox.charges(), []);
}

#[tokio::test]
async fn the_facilitator_wants_time_to_spare_and_the_token_a_strict_bound() {
    let (sandbox, deal) = (sandbox(), Deal::new("late"));
    sandbox.advance(299);
    let refused = settle(&sandbox, &deal).await;
    assert_eq!(refused["errorReason"], "invalid_exact_evm_payload_authorization_valid_before");
    assert!(sandbox.spend(&deal.payment()).is_ok());
    sandbox.advance(1);
    assert_eq!(sandbox.spend(&Deal::new("later").payment()), Err(Revert::Expired));
}

#[tokio::test]
async fn a_signature_under_another_domain_is_refused_whatever_the_buyer_names() {
    let mut deal = Deal::new("domain");
    deal.terms.domain.as_mut().unwrap().version = "1".into();
    assert_eq!(sandbox().spend(&deal.payment()), Err(Revert::Signature));
}
