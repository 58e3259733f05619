use std::io::{BufRead as _, BufReader, Write as _};
use std::process::Stdio;

use serde_json::json;
use x402_receipt::{Offer, header};

use super::*;

fn lines(records: &[Evidence]) -> String {
    records.iter().map(|record| record.to_line() + "\n").collect()
}

#[test]
fn reports_keep_the_order_of_the_input() {
    let (home, key) = (Home::new(), seller());
    let mut deals: Vec<_> = (0..500).map(|n| Deal::new(&n.to_string())).collect();
    // A slow record lets later batches finish first.
    deals[2].answer = vec![b'x'; 2 << 20];
    let records: Vec<_> = deals.iter().map(|deal| deal.evidence(&key)).collect();
    home.write("all", lines(&records));
    let outcome = verify(&home, "all --json");
    let nonces: Vec<_> =
        reports(&outcome).iter().map(|report| report["receipt"]["nonce"].clone()).collect();
    assert_eq!(nonces, deals.iter().map(|deal| json!(deal.nonce)).collect::<Vec<_>>());
    assert_eq!(outcome.code, 0);
}

#[test]
fn the_exit_code_is_that_of_the_worst() {
    let home = Home::new();
    let good = honest("a").to_line();
    let unproven = Deal::new("b").unreceipted().to_line();
    let failed =
        Deal::new("c").evidence_claiming(&seller(), |receipt| receipt.status = 201).to_line();
    for (records, code) in [
        (vec![&*good, &good], 0),
        (vec![&unproven, &good], 3),
        (vec![&failed, &unproven], 1),
        (vec!["{", &failed], 2),
    ] {
        home.write("all", records.join("\n"));
        assert_eq!(verify(&home, "all").code, code);
    }
}

#[test]
fn a_bad_first_line_and_a_missing_file_spoil_nothing_else() {
    let home = Home::new();
    let line = honest("a").to_line();
    home.write("all", format!("{}\n{line}\n{line}\n", &line[40..]));
    let outcome = verify(&home, "all absent all --json");
    let sources: Vec<_> = reports(&outcome).iter().map(|report| report["source"].clone()).collect();
    assert_eq!(sources, ["all:2", "all:3", "all:2", "all:3"]);
    assert!(outcome.stderr.contains("all, line 1: "), "{outcome:?}");
    assert_says(outcome, 2, "cannot read absent");
}

#[test]
fn nothing_is_never_a_success() {
    let home = Home::new();
    for nothing in
        ["", " \n", "[]", "{}", "hello", r#"{"log":{"entries":[]}}"#, "HTTP/1.1 200 OK\r\n\r\nfree"]
    {
        assert_says(home.run_with_input(["verify"], nothing), 2, "The forms that are read");
    }
    std::fs::create_dir(home.path("empty")).unwrap();
    assert_says(verify(&home, "empty"), 2, "no purchase was found");
    assert_says(verify(&home, "- --payment -"), 2, "only one input");
}

#[test]
fn a_folder_is_read_in_order_past_what_else_is_in_it() {
    let home = Home::new();
    std::fs::create_dir_all(home.path("saved/a")).unwrap();
    home.write("saved/b.txt", honest("b").to_line());
    home.write("saved/a/z.json", honest("z").to_line());
    home.write("saved/body.json", r#"[{"forecast":"snow"},{}]"#);
    home.write("saved/seller.key", seller().to_file_text().as_str());
    home.write("saved/.hidden", "{");
    let outcome = verify(&home, "saved --json");
    let sources: Vec<_> = reports(&outcome).iter().map(|report| report["source"].clone()).collect();
    assert_eq!(sources, ["saved/a/z.json:1", "saved/b.txt:1"]);
    assert_says(outcome, 0, "skipped saved/seller.key");

    for damaged in ["", "\0\0\0\0", "{\"evidence\":1"] {
        home.write("saved/c.json", damaged);
        assert_says(verify(&home, "saved"), 2, "saved/c.json");
    }
}

#[test]
fn a_pipe_is_answered_line_by_line() {
    let home = Home::new();
    let mut command = home.command(["verify", "--json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    for label in ["a", "b", "c"] {
        child.stdin.as_mut().unwrap().write_all(lines(&[honest(label)]).as_bytes()).unwrap();
        assert!(output.next().unwrap().unwrap().contains(&Deal::new(label).nonce.to_string()));
    }
    assert_eq!(child.wait().unwrap().code(), Some(3));
}

#[test]
fn a_closed_pipe_is_no_success() {
    let home = Home::new();
    home.write("all", lines(&vec![honest("a"); 2000]));
    let mut command = home.command(["verify", "all", "--json", "--signer", seller().id().as_str()]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().nth(3).unwrap().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(2), vec![]));
}

#[test]
fn a_challenge_is_reported_offer_by_offer() {
    let home = Home::new();
    let offer = Offer::new(ORIGIN, &Deal::new("a").terms, None);
    let offers = [seller(), testing::key(Algorithm::Eip712, "other")]
        .map(|key| key.issue(offer.clone()).unwrap());
    let challenge = json!({ "x402Version": 2, "accepts": [], "extensions": { "offer-receipt": { "info": { "offers": offers } } } });
    home.write(
        "402",
        format!("HTTP/2 402\r\npayment-required: {}\r\n\r\n{{}}", header::encode(&challenge)),
    );
    let verdicts: Vec<_> = reports(&verify(&home, "402 --require signer --json"))
        .iter()
        .map(|report| report["verdict"].clone())
        .collect();
    assert_eq!(verdicts, ["verified", "failed"]);
    assert_says(verify(&home, "402 --require signer"), 1, "2 checked: 1 verified, 1 failed");

    home.write("402", r#"{"x402Version":1,"accepts":[]}"#);
    assert_says(verify(&home, "402"), 2, "no signed offer");
}
