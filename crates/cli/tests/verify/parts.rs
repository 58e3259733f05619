use super::*;

/// The files of a buyer who used curl, from a seller who signs with its payee's key.
fn saved() -> Home {
    let (home, deal) = (Home::new(), Deal::new("a"));
    let evidence = deal.evidence(&testing::key(Algorithm::Eip712, "payee"));
    home.write("evidence", evidence.to_line());
    home.write("payment", format!("PAYMENT-SIGNATURE: {}\n", evidence.payment.to_header()));
    home.write(
        "headers",
        format!(
            "HTTP/2 200\r\npayment-response: {}\r\n\r\n",
            evidence.settlement.unwrap().to_header()
        ),
    );
    home.write("body", &deal.answer);
    home.write("asked", r#"{"days":3}"#);
    home
}

#[test]
fn each_missing_part_names_the_flag_that_supplies_it() {
    let home = saved();
    assert_says(run(&home, "verify headers"), 3, "--payment");
    assert_says(
        run(&home, "verify headers --payment payment"),
        3,
        "the body of the answer was not saved",
    );
    let whole = "verify headers --payment payment --response body";
    assert_says(run(&home, whole), 0, "for this payment and response");

    let asked = format!("{whole} --require request --url {ORIGIN}/report?city=oslo");
    assert_says(run(&home, &asked), 3, "--request-body");
    assert_says(
        run(&home, &format!("{asked} --request-body asked")),
        0,
        "payment, request and response",
    );
    assert_says(
        run(&home, &format!("{asked} --request-body asked --method put")),
        1,
        "fails on request",
    );
    assert_says(run(&home, &format!("{whole} --method POST")), 2, "--url");
}

#[test]
fn a_method_that_is_not_given_is_the_one_that_was_signed() {
    let (home, mut deal) = (saved(), Deal::new("a"));
    deal.request.method = "PUT".into();
    home.write("settlement", deal.evidence(&seller()).settlement.unwrap().to_header());
    let line = format!("settlement --require request --url {} --request-body", deal.request.url);
    assert_says(verify(&home, &format!("{line} asked")), 0, "VERIFIED");
    assert_says(verify(&home, &format!("{line} asked --method POST")), 1, "fails on request");
    assert_says(verify(&home, &format!("{line} body")), 1, "fails on request");
}

#[test]
fn only_a_payment_that_is_given_is_vouched_for() {
    let home = saved();
    assert_says(run(&home, "verify evidence --response body"), 3, "anyone can pay themselves");
    assert_says(
        run(&home, &format!("verify evidence --payer {}", Deal::new("a").payer())),
        0,
        "VERIFIED",
    );

    // The receipt is for an attempt in the file, which the person did not vouch for.
    let [named, other] = ["a", "b"].map(|label| Deal::new(label).payment().to_header());
    let settlement = home.read("headers").replace("HTTP/2 200", "");
    home.write("attempts", format!("x-payment: {named}\nx-payment: {other}\n{settlement}"));
    home.write("other", other);
    assert_says(
        run(&home, "verify attempts --payment other --response body"),
        1,
        "fails on payment",
    );
}

#[test]
fn a_body_file_is_taken_byte_for_byte() {
    let home = saved();
    home.write("body", [b"\xef\xbb\xbf", &Deal::new("a").answer[..]].concat());
    assert_says(run(&home, "verify evidence --response body"), 1, "byte-order mark");
}

#[test]
fn parts_are_refused_where_they_could_go_to_the_wrong_purchase() {
    let home = saved();
    home.write("two", [honest("a").to_line(), honest("b").to_line()].join("\n"));
    assert_says(run(&home, "verify two --response body"), 2, "holds several");
    assert_says(run(&home, "verify headers --payment two"), 2, "holds several");
    assert_says(run(&home, "verify headers --payment headers"), 2, "holds no payment");
}

#[test]
fn a_private_key_in_the_wrong_place_is_never_repeated() {
    let home = saved();
    let secret = seller().to_file_text();
    home.write("key", secret.as_str());
    for place in [
        "verify evidence --signer",
        "verify evidence --payer",
        "trust add a.example --key",
        "trust revoke a.example",
    ] {
        for given in [secret.trim(), "key"] {
            let outcome = run(&home, &format!("{place} {given}"));
            assert!(outcome.code == 2 && !outcome.stderr.contains(&secret[2..20]), "{outcome:?}");
        }
    }
}
