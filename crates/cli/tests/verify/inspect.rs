use super::*;

#[test]
fn a_pasted_header_is_decoded_down_to_its_jws() {
    let evidence = Deal::new("a").evidence(&testing::key(Algorithm::Es256, "seller"));
    let value = evidence.settlement.unwrap().to_header();
    for pasted in [value.clone(), format!("PAYMENT-RESPONSE: {value}")] {
        let outcome = Home::new().run(["inspect", &pasted]);
        assert!(
            outcome.stdout.starts_with("NOT CHECKED")
                && outcome.stdout.contains("\"alg\": \"ES256\"")
        );
        assert_says(outcome, 0, "for 0.001 USDC on Base");
    }
    let [line] =
        reports(&Home::new().run_with_input(["inspect", "--json"], value)).try_into().unwrap();
    assert_eq!(
        (&line["checked"], &line["signed"][0]["payload"]["amount"]),
        (&false.into(), &"1000".into())
    );
}

#[test]
fn payments_challenges_and_malformed_receipts_are_shown_too() {
    let (home, deal) = (Home::new(), Deal::new("a"));
    let challenge = serde_json::json!({ "x402Version": 2, "accepts": [deal.terms.to_json()] });
    assert_says(home.run(["inspect", &challenge.to_string()]), 0, "asks 0.001 USDC on Base");
    assert_says(
        home.run(["inspect", &deal.payment().to_header()]),
        0,
        "authorizes 0.001 USDC on Base",
    );
    assert_says(home.run(["inspect", "eyJhbGciOiJub25lIn0.e30."]), 0, "\"alg\": \"none\"");
    assert_says(home.run(["inspect", "absent"]), 2, "cannot read absent");
    assert_says(home.run(["inspect", "{}"]), 2, "The forms that are read");
}
