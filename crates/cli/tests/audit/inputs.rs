//! Log files in their wrappings, and input that must be refused.

use serde_json::json;
use x402_receipt::Digest;

use crate::world::{World, assert_refused, report};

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
}

#[test]
fn a_mistyped_node_is_not_repeated() {
    let outcome = World::new().audit("--rpc http://127.0.0.1:1/hunter2?key=hunter2");
    assert_refused(&outcome, "NETWORK=URL");
    assert!(!outcome.stderr.contains("hunter2"));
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
    }
}
