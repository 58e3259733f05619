//! Each way in which a run ends, and what it says about the money.

use std::io::{BufRead as _, BufReader};
use std::process::Stdio;

use crate::seller::{Raw, refusal};
use crate::*;

#[test]
fn a_purchase_gives_the_body_a_verdict_and_a_record_in_the_data_folder() {
    let scene = Scene::new();
    let outcome = scene.fetch(&[], 0, "Paid 0.001 USDC on Base");
    assert!(outcome.stdout == "sale 1" && outcome.stderr.contains("VERIFIED"), "{outcome:?}");
    let export = scene.home.run(["ledger", "export", ".local/share/x402-receipt/bought.db"]);
    assert_eq!(export.stdout.lines().count(), 1, "{export:?}");

    let outcome = scene.fetch(&["-s", "-o", "answer"], 0, "");
    assert_eq!(
        (outcome.stdout + &outcome.stderr, scene.home.read("answer")),
        ("".into(), "sale 2".into())
    );
}

#[test]
fn a_delivered_body_is_written_even_if_a_check_fails_or_is_unmet() {
    let scene = Scene::new();
    scene.seller.twist(|honest| Some(Raw { body: "changed".into(), ..honest() }));
    assert_eq!(scene.fetch(&[], 1, "fails on response").stdout, "changed");
    scene.seller.twist(|honest| Some(honest().with("content-encoding", "gzip")));
    assert_eq!(scene.fetch(&[], 0, "written as it came").stdout, "sale 2");
    for (flags, code) in [(&[][..], 0), (&["--require", "payment"], 3)] {
        scene.seller.after_charging(Some(Raw::new(200, "plain").with("content-encoding", "utf-8")));
        assert_eq!(scene.fetch(flags, code, "written as it came").stdout, "plain");
        scene.seller.after_charging(Some(Raw::new(200, "no receipt")));
        assert_eq!(scene.fetch(flags, code, "no settlement response").stdout, "no receipt");
    }
}

#[test]
fn what_is_not_delivered_says_whether_money_moved() {
    let scene = Scene::new();
    scene.seller.instead(refusal("insufficient_funds"));
    scene.fetch(&[], 4, "No money moved, says the seller; run the same command again");
    scene.seller.instead(Raw::new(404, "no such \u{1b}[2J city"));
    let outcome =
        scene.fetch(&["--evidence", "open.json"], 5, "may have been charged; run the same");
    assert!(outcome.stdout.is_empty() && outcome.stderr.contains("no such \\u{1b}[2J city"));
    assert!(scene.home.read("open.json").contains(r#""state":"unknown""#));
    scene.seller.twist(|honest| Some(Raw { status: 402, ..honest() }));
    scene.fetch(&[], 5, "was charged");
    assert_eq!(scene.fetch(&[], 0, "Resuming").stdout, "sale 1");
    assert_eq!(scene.seller.signed_and_charged(), (1, 1));
}

#[test]
fn a_seller_that_will_not_replay_is_not_to_be_asked_again() {
    let scene = Scene::new();
    let used = r#"{"error":"payment_already_used","charged":"yes","retry":"never"}"#;
    scene.seller.after_charging(Some(Raw::new(409, used)));
    assert!(!scene.fetch(&[], 5, "pay again with --new").stderr.contains("same command"));
}

#[test]
fn a_failed_run_leaves_the_evidence_of_an_answer() {
    let (scene, flags) = (Scene::new(), ["--evidence", "evidence.json"]);
    scene.fetch(&flags, 0, "Paid");
    let paid = scene.home.read("evidence.json");
    scene.seller.instead(refusal("insufficient_funds"));
    scene.fetch(&flags, 4, "left as it is");
    assert_eq!(scene.home.read("evidence.json"), paid);
}

#[test]
fn new_signs_again() {
    let scene = Scene::new();
    scene.seller.instead(Raw::new(402, "{}"));
    scene.fetch(&[], 5, "--new");
    scene.fetch(&["--new"], 0, "Paid");
    assert_eq!(scene.seller.signed_and_charged(), (2, 1));
}

#[test]
fn limits_stop_a_payment_before_it_is_sent() {
    let scene = Scene::new();
    scene.fetch(&["--max-per-day", "$0.000999"], 4, "over the daily limit");
    scene.fetch(&["--network", "base-sepolia"], 4, "add it with --network");
    scene.seller.shop().terms.amount = 10_001.into();
    scene.fetch(&[], 4, "This run sent no payment; to pay this price, raise --max-price");
    assert_eq!(scene.seller.payments().len(), 0);
}

#[test]
fn a_free_answer_is_passed_on_and_an_error_or_redirect_is_not() {
    let scene = Scene::new();
    scene.seller.shop().unpaid = Some(Raw::new(200, "free"));
    assert_eq!(scene.fetch(&[], 0, "no payment").stdout, "free");
    scene.fetch(&["--require", "payment"], 3, "no receipt");
    scene.seller.shop().unpaid = Some(Raw::new(301, "moved").with("location", "/new"));
    assert_eq!(scene.fetch(&[], 4, "fetch \"/new\"").stdout, "");
}

#[test]
fn nothing_is_sent_if_the_ledger_or_an_output_cannot_be_written() {
    let scene = Scene::new();
    scene.fetch(&["--ledger", "missing/bought.db"], 4, "This run sent no payment");
    scene.fetch(
        &["--ledger", scene.home.write("notes.txt", "my notes, and no ledger")],
        4,
        "not a ledger",
    );
    for flags in [
        &["-o", "missing/answer"][..],
        &["--evidence", "."],
        &["-o", "./wallet.key"],
        &["-o", scene.home.write("seller.key", key(Algorithm::EdDsa, "seller").to_file_text())],
        &["--evidence", scene.home.write("other.db", "SQLite format 3\0")],
        &["-o", "bought.db", "--ledger", "bought.db"],
        &["-o", "same", "--evidence", "same"],
    ] {
        scene.fetch(flags, 2, "cannot write");
    }
    assert_eq!(scene.seller.shop().requests.len(), 0);
}

#[test]
fn an_answer_that_could_not_be_written_comes_again_without_a_payment() {
    for flags in [&[][..], &["-H", "Authorization: old"], &["--keep-bytes", "1"]] {
        let scene = Scene::new();
        scene.seller.shop().replays = false;
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let closed = scene.home.command(scene.arguments(flags)).stdout(writer).output().unwrap();
        assert_eq!(closed.status.code(), Some(5));
        assert_eq!(scene.fetch(&[], 0, "nothing more was paid").stdout, "sale 1");
        assert_eq!(scene.seller.payments().len(), 1);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn evidence_that_could_not_be_written_comes_from_the_command_that_is_named() {
    let scene = Scene::new();
    let outcome = scene.fetch(&["--evidence", "/dev/full", "--ledger", "bought.db"], 0, "VERIFIED");
    assert_eq!(outcome.stdout, "sale 1");
    let shown = scene.home.run(outcome.stderr.split('`').nth(1).unwrap().split(' ').skip(1));
    assert!(shown.code == 0 && shown.stdout.contains("bound-receipt"), "{shown:?}");
}

#[test]
fn a_handlers_error_that_a_gate_did_not_charge_for_is_unpaid() {
    let scene = Scene::new();
    scene.seller.instead(Raw::new(404, "no such city").with(x402_receipt::header::CHARGED, "no"));
    scene.fetch(&[], 4, "404 and did not charge for it: \"no such city\"");
}

#[test]
fn a_killed_run_is_resumed() {
    let scene = Scene::new();
    scene.seller.hold(1..2);
    let mut first = scene.home.command(scene.arguments(&[])).spawn().unwrap();
    scene.runtime.block_on(scene.seller.has_handled(2));
    first.kill().and_then(|()| first.wait()).unwrap();
    assert_eq!(scene.fetch(&[], 0, "Resuming").stdout, "sale 1");
    assert_eq!(scene.seller.signed_and_charged(), (1, 1));
}

#[cfg(unix)]
#[test]
fn an_interrupted_run_says_that_it_may_have_been_charged() {
    let scene = Scene::new();
    scene.seller.hold(1..2);
    let run = scene.home.command(scene.arguments(&[])).stderr(Stdio::piped()).spawn().unwrap();
    scene.runtime.block_on(scene.seller.has_handled(2));
    let interrupt = format!("kill -INT {}", run.id());
    std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap();
    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(5));
    assert!(String::from_utf8_lossy(&output.stderr).contains("may have been charged"));
}

#[test]
fn two_runs_together_make_one_authorization() {
    let scene = Scene::new();
    scene.seller.shop().replays = false;
    scene.seller.hold(1..2);
    let start = || {
        let mut command = scene.home.command(scene.arguments(&[]));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let first = start();
    scene.runtime.block_on(scene.seller.has_handled(2));
    let mut second = start();
    let said = BufReader::new(second.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(said.starts_with("Waiting"), "{said}");
    scene.seller.hold(0..0);
    for output in [first, second].map(|run| run.wait_with_output().unwrap()) {
        assert_eq!((output.status.code(), &*output.stdout), (Some(0), &b"sale 1"[..]));
    }
    assert_eq!(scene.seller.payments().len(), 1);
}

#[test]
fn a_dry_run_needs_no_wallet_and_shows_the_terms_and_the_offer() {
    let scene = Scene::new();
    let dry_run = || scene.home.run(["fetch", &scene.seller.url(), "--dry-run"]);
    let shown = expect(dry_run(), 0, "").stdout;
    assert!(
        shown.contains("0.001 USDC on Base to 0x") && shown.contains("offer: verified"),
        "{shown}"
    );
    scene.seller.shop().edit_challenge = Box::new(|it| it["accepts"][0]["amount"] = "2000".into());
    assert!(expect(dry_run(), 4, "signed offers").stdout.contains("offer: failed"));
    assert!(scene.seller.payments().is_empty() && !scene.home.path(".local").exists());
}
