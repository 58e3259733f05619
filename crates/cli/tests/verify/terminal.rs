use super::*;

/// Compares line by line. A line that ends in `…` stands for any message of the verifier's.
#[track_caller]
fn assert_layout(text: &str, expected: &str) {
    let matches = |(line, expected): (&str, &str)| {
        expected.strip_suffix('…').map_or(line == expected, |start| line.starts_with(start))
    };
    assert!(
        text.lines().count() == expected.lines().count()
            && text.lines().zip(expected.lines()).all(matches),
        "{text}"
    );
}

#[test]
fn one_purchase_gets_the_verdict_the_sale_and_every_check() {
    let home = Home::new();
    home.write("one", honest("a").to_line());
    let expected = "\
VERIFIED  a trusted key signed this bound receipt for this payment, request and response

  paid      0.001 USDC on Base
  from      0xe8b0db006F34bf5b5d2B22553C017431E8e86e4F
  to        0xb87eB5270d4BCc84C78651261442670688cDdDcf
  for       https://api.example.com/report
  at        2026-09-21T14:13:22Z
  in        0xbddfd5b84c68349c0789d40543a0ad567781a042982310cf415abbdd17adb57b

  pass      signature      …
  pass      signer         …
  pass      authorization  …
  pass      payment        …
  pass      request        …
  pass      response       …
  pass      time           …

  Not required for the verdict:
  unproven  offer          …
  unproven  settlement     …
";
    assert_layout(&verify(&home, "one").stdout, expected);
    assert_says(run(&home, "verify one"), 3, "claims    0.001 USDC on Base");
}

#[test]
fn many_get_a_line_each_and_a_summary() {
    let home = Home::new();
    let cheaper =
        Deal::new("b").evidence_claiming(&seller(), |receipt| receipt.amount = 900.into());
    home.write(
        "all",
        [honest("a"), cheaper, Deal::new("c").unreceipted()]
            .map(|record| record.to_line())
            .join("\n"),
    );
    let expected = "\
VERIFIED  all:1  2026-09-21T14:13:22Z  0.001 USDC on Base  https://api.example.com/report
FAILED    all:2  2026-09-21T14:13:22Z  0.0009 USDC on Base  https://api.example.com/report
  FAIL      payment        …
UNPROVEN  all:3  0.001 USDC on Base
  unproven  signature      …

3 checked: 1 verified, 1 unproven, 1 failed
  1 failed    payment: terms_mismatch
  1 unproven  signature: no_receipt
";
    assert_layout(&verify(&home, "all").stdout, expected);
    assert_eq!(verify(&home, "all --verbose").stdout.matches("pass      authorization").count(), 3);
}

#[test]
fn colour_is_only_for_a_terminal_or_on_request() {
    let home = Home::new();
    home.write("one", honest("a").to_line());
    let forced = home.command(["verify", "one"]).env("CLICOLOR_FORCE", "1").output().unwrap();
    assert!(forced.stdout.starts_with(b"\x1b["));
    assert!(!run(&home, "verify one").stdout.contains('\x1b'));
}

#[test]
fn a_receipts_text_stays_text_in_every_output() {
    let home = Home::new();
    let url = format!("{ORIGIN}/\u{9b}2J\u{202e}");
    let evidence = Deal::new("a")
        .evidence_claiming(&seller(), |receipt| receipt.stock.resource_url.clone_from(&url));
    let malformed = Deal::new("b")
        .evidence_claiming(&seller(), |receipt| receipt.stock.resource_url += "\x1b[2J\nVERIFIED");
    home.write("\x1b[2J", evidence.to_line() + &malformed.to_line());
    for line in ["verify \x1b[2J", "verify .", "verify . --json", "inspect .", "inspect . --json"] {
        let output = home.command(line.split(' ')).env("CLICOLOR_FORCE", "1").output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert!(
            text.contains("2J")
                && !["\x1b[2J", "\u{9b}", "\u{202e}", "\nVERIFIED"]
                    .iter()
                    .any(|bad| text.contains(bad)),
            "{text}"
        );
    }
    assert_eq!(reports(&verify(&home, ". --json"))[0]["receipt"]["resourceUrl"], url);
}

#[test]
fn an_unsigned_bundle_is_shown_without_a_receipt_and_proves_nothing() {
    let home = Home::new();
    let hash = x402_receipt::Digest::sha256(r#"{"n":1}"#).to_string();
    for (n, status) in [(1, "bundle    consistent"), (2, "bundle    inconsistent")] {
        let body = serde_json::json!({ "n": n, "evidence_bundle": { "responseHash": hash[2..] } });
        let mut evidence = Deal { answer: body.to_string().into(), ..Deal::new("a") }.unreceipted();
        let declared = serde_json::json!({ "extensions": { "recovery": { "info": { "excludedKeys": ["evidence_bundle"] } } } });
        evidence.challenge = Some(x402_receipt::Challenge::from_json(declared).unwrap());
        home.write("one", evidence.to_line());
        assert_says(verify(&home, "one"), 3, status);
    }
}
