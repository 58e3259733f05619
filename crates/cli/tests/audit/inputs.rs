//! Log files in their wrappings, and input that must be refused.

use serde_json::json;
use x402_receipt::testing::Deal;
use x402_receipt::{Digest, Evidence, Payment, Permit2, Settlement, U256};

use crate::world::{World, assert_refused, report, tally};

#[test]
fn logs_are_read_however_they_are_wrapped() {
    let mut world = World::new();
    world.honest(10);
    world.honest(20);
    let receipt = |logs: &[_]| json!({ "status": "0x1", "blockTimestamp": 1, "logs": logs });
    let (first, second) = world.logs.split_at(2);
    for text in [
        format!("\u{feff}{:#}", json!({ "jsonrpc": "2.0", "id": 1, "result": world.logs })),
        json!([receipt(first), { "result": receipt(second) }]).to_string(),
        world.logs.iter().map(|log| format!("{log}\r\n")).collect(),
    ] {
        world.home.write("wrapped", text);
        world.assert_audit("--chain wrapped --complete");
    }
    for (text, words) in [
        (r#"{"error":{"code":-32005}}"#, "a node's error"),
        (r#"[{"topics":[]}]"#, "has no `address`"),
        (&json!(world.logs).to_string()[..900], "EOF"),
        ("", "neither JSON logs nor"),
    ] {
        world.home.write("bad", text);
        assert_refused(&world.audit("--chain bad --complete"), words);
    }
}

#[test]
fn preconfirmed_and_removed_logs_prove_nothing() {
    let mut world = World::new();
    for deal in [world.honest(1), world.honest(2)] {
        world.expect("unconfirmed", &deal);
    }
    world.total = (0, 0);
    for log in &mut world.logs[..2] {
        log["blockHash"] = json!(Digest([0; 32]));
    }
    let mut undone = world.logs[2..].to_vec();
    undone.iter_mut().for_each(|log| log["removed"] = true.into());
    world.logs.extend(undone);
    assert_eq!(world.assert_audit("--chain logs.json")["distrustedLogs"], 4);
}

#[test]
fn an_unreadable_record_is_named_and_there_is_no_report() {
    let mut world = World::new();
    world.honest(1);
    world.save();
    let sound = world.home.read("buyer.jsonl");
    world.home.write("torn.jsonl", format!("{sound}{}\n{sound}", &sound[..200]));
    assert_refused(&world.run("audit seller.jsonl torn.jsonl"), "torn.jsonl: line 2");
    assert_refused(&world.run("audit seller.jsonl absent.db"), "absent.db");
    assert!(!world.home.path("absent.db").exists());
}

#[test]
fn a_report_never_replaces_evidence() {
    let mut world = World::new();
    world.honest(1);
    assert_refused(&world.audit("--csv ./buyer.jsonl"), "is an input");
    assert_refused(&world.audit("--journal books.txt"), ".beancount");
    let key = x402_receipt::testing::key(x402_receipt::Algorithm::Eip712, "seller").to_file_text();
    for (flag, name, contents, refusal) in [
        ("--csv", "other.db", "SQLite format 3\0", "is a database"),
        ("--html", "seller.KEY", &key, "is a private key"),
        ("--daily", "other.jsonl", "{\"evidence\":1}", "may be evidence"),
        ("--csv", "resaved.jsonl", "\u{feff}\r\n{}", "may be evidence"),
        ("--csv", "other.db-wal", "pages", "a part of one"),
        ("--journal", "main.journal", "; My books", "not a journal that an audit wrote"),
    ] {
        assert_refused(
            &world.audit(&format!("{flag} {}", world.home.write(name, contents))),
            refusal,
        );
        assert_eq!(world.home.read(name), contents);
    }
    for _ in 0..2 {
        assert_eq!(world.audit("--journal x402.journal --csv x402.csv --html x402.html").code, 3);
    }
}

#[test]
fn a_mistyped_node_is_not_repeated() {
    for (flag, refusal) in [("--rpc ", "NETWORK=URL"), ("--chain base=", "looks like a URL")] {
        let outcome = World::new().audit(&format!("{flag}http://127.0.0.1:1/hunter2?key=hunter2"));
        assert_refused(&outcome, refusal);
        assert!(!outcome.stderr.contains("hunter2"));
    }
}

#[test]
fn verify_finds_the_settlement_in_a_file() {
    let mut world = World::new();
    world.honest(1000);
    let mut cheated = world.deal(1000);
    world.enter_both(world.evidence(&cheated));
    cheated.terms.amount = 1.into();
    world.spend(&cheated);
    let absent = world.deal(1000);
    world.enter_both(world.evidence(&absent));
    for (record, code) in world.buyer.iter().zip(["ok", "terms_mismatch", "unconfirmed"]) {
        world.save();
        world.home.write("one.json", record.to_line());
        let report = report(&world.run("verify one.json --chain logs.json --json"));
        assert_eq!(report["checks"]["settlement"]["code"], code);
        let command = format!("verify one.json --chain logs.json --signer {}", world.key.id());
        let shown = world.run(&command).stdout;
        let headline = shown.lines().next().unwrap();
        assert_eq!(headline.contains("did not confirm"), code == "unconfirmed", "{shown}");
    }
}

#[test]
fn files_from_both_sides_of_a_reorganisation_count_a_payment_once() {
    let mut world = World::new();
    let deal = world.honest(1000);
    let later = world.deal(1000);
    world.spend(&Deal { at: later.at, ..deal.clone() });
    world.spend(&Deal { at: later.at.plus(10), transaction: later.transaction, ..deal });
    world.assert_audit("--chain logs.json --complete");
}

/// The record of an `upto` payment, capped at 100, that was charged the amount of `deal`.
fn upto(deal: &Deal) -> Evidence {
    let mut terms = deal.terms.to_json();
    (terms["scheme"], terms["amount"]) = ("upto".into(), "100".into());
    let permit = json!({
        "from": deal.payer().to_string(),
        "permitted": { "token": deal.terms.asset, "amount": "100" },
        "spender": Permit2::CONTRACT.to_string(),
        "nonce": U256::from_be_bytes(deal.nonce.0).to_string(),
        "deadline": deal.at.plus(300).0.to_string(),
        "witness": { "to": deal.terms.pay_to, "facilitator": deal.terms.pay_to, "validAfter": "0" },
    });
    let payload = json!({ "signature": "0x00", "permit2Authorization": permit });
    let settlement = json!({ "success": true, "transaction": deal.transaction, "amount": deal.terms.amount.0.to_string() });
    let mut evidence = deal.unreceipted();
    evidence.payment =
        Payment::from_json(json!({ "x402Version": 2, "accepted": terms, "payload": payload }))
            .unwrap();
    evidence.settlement = Some(Settlement::from_json(settlement).unwrap());
    evidence
}

#[test]
fn a_charge_above_the_recorded_one_is_a_mismatch_at_the_chains_amount() {
    let mut world = World::new();
    for recorded in [0, 18] {
        let mut deal = world.deal(recorded);
        world.enter_both(upto(&deal));
        deal.terms.amount = 100.into();
        world.transfer(&deal);
        world.count(&deal);
        world.expect("terms_mismatch", &deal);
        world.expect("no_receipt", &deal);
    }
    world.assert_audit("--chain logs.json --complete");
}

#[test]
fn files_of_transfers_alone_do_not_disprove_a_payment_that_they_may_show() {
    let mut world = World::new();
    let (shown, absent) = (world.deal(5), world.deal(6));
    world.transfer(&shown);
    for (deal, code) in [(shown, "unconfirmed"), (absent, "not_settled")] {
        world.enter_both(world.evidence(&deal));
        world.expect(code, &deal);
    }
    world.assert_audit("--chain logs.json --complete");
}

#[test]
fn logs_without_times_are_placed_by_their_blocks_or_said_to_be_undated() {
    let mut world = World::new();
    let mut deals = Vec::new();
    for nth in 0..9 {
        let deal = world.deal(10);
        world.spend(&deal);
        if nth % 2 == 1 {
            world.enter_both(world.evidence(&deal));
        }
        deals.push(deal);
    }
    world.logs.iter_mut().for_each(|log| log["blockTimestamp"] = json!(null));
    world.total = (2, 20);
    for nth in [2, 4, 6] {
        world.expect("unrecorded_payment", &deals[nth]);
    }
    let (from, to) = (deals[3].at, deals[5].at);
    let report = world.assert_audit(&format!("--chain logs.json --from {from} --to {to}"));
    let says_undated = |text: &serde_json::Value| text.to_string().contains("could not be dated");
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.iter().map(says_undated).collect::<Vec<_>>(), [true, false, true]);
    assert!(says_undated(&report["coverage"][0]["statement"]));
}

#[test]
fn a_ledger_with_no_records_is_pointed_out() {
    let mut world = World::new();
    world.honest(1);
    world.seller.clear();
    let outcome = world.audit("--chain logs.json --complete");
    assert_eq!(outcome.code, 0);
    for text in [outcome.stdout, outcome.stderr] {
        assert!(text.contains("seller.jsonl: no records, so nothing"), "{text}");
    }
}

#[test]
fn permit2_payments_match_by_count_at_the_amount_charged() {
    let mut world = World::new();
    let Deal { transaction: batch, at, .. } = world.deal(0);
    for (charged, is_on_chain) in [(40, true), (40, true), (0, false), (41, false)] {
        let deal = Deal { transaction: batch.clone(), ..world.deal(charged) };
        world.enter_both(upto(&deal));
        if is_on_chain {
            world.transfer(&Deal { at, ..deal.clone() });
            world.count(&deal);
        }
        world.expect(if charged == 41 { "not_settled" } else { "no_receipt" }, &deal);
    }
    let report = world.assert_audit("--chain logs.json --complete");
    assert_eq!(report["coverage"][0]["matchedByCount"], 2);
}

/// Audits the seller's records from `ledger`, after importing them into it.
fn assert_database_is_read(ledger: &str) -> String {
    let mut world = World::new();
    world.honest(1);
    world.honest(20);
    world.save();
    assert_eq!(world.run(&format!("ledger import {ledger} --from seller.jsonl")).code, 0);
    let signer = world.key.id();
    let outcome = world.run(&format!("audit {ledger} --chain logs.json --signer {signer} --json"));
    assert_eq!((outcome.code, tally(&report(&outcome)["totals"][0])), (0, (2, 21)));
    outcome.stdout
}

#[test]
fn a_database_file_is_a_ledger_whatever_its_name() {
    assert_database_is_read("books.jsonl");
}

#[cfg(unix)]
#[test]
#[ignore = "needs PostgreSQL"]
fn a_postgres_url_is_a_ledger_and_its_password_is_not_reported() {
    use x402_receipt_ledger::testing::PostgresServer;
    let server = PostgresServer::start();
    assert!(!assert_database_is_read(&server.database()).contains(PostgresServer::PASSWORD));
}
