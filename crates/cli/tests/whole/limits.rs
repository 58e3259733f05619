//! Input past each limit on files is refused by name, within a cap on memory and processor time.

use std::process::Command;

use x402_receipt::testing::{self, Deal};
use x402_receipt::{Algorithm, limits};

use crate::common::Home;

/// Runs with 1 GiB of address space, which a reader that took all of an endless input would pass.
fn capped(home: &Home, input: &str, arguments: &str) -> (Option<i32>, String) {
    let script = format!("{input} | (ulimit -v 1048576 -t 120; exec \"$0\" {arguments})");
    let mut shell = Command::new("bash");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_receipt")]).current_dir(home.path(""));
    // The allocator would otherwise reserve, though never touch, a whole gigabyte at the start.
    let output =
        shell.env("HOME", home.path("")).env("MIMALLOC_ARENA_RESERVE", "32MiB").output().unwrap();
    (
        output.status.code(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    )
}

fn assert_refused(home: &Home, input: &str, arguments: &str, limit: usize) {
    let (code, said) = capped(home, input, arguments);
    assert!(code == Some(2) && said.contains(&limit.to_string()), "{arguments}: {code:?} {said}");
}

#[test]
fn an_endless_file_is_refused_at_its_limit() {
    let home = Home::new();
    home.write(
        "evidence.json",
        Deal::new("one").evidence(&testing::key(Algorithm::EdDsa, "seller")).to_line(),
    );
    for (arguments, limit) in [
        ("verify evidence.json --response /dev/stdin", 256 << 20),
        ("verify evidence.json --trust /dev/stdin", 64 << 20),
        ("serve --config /dev/stdin", 4 << 20),
        ("fetch http://127.0.0.1:0/ --max-price 1 --wallet /dev/stdin", 16 << 10),
        ("fetch http://127.0.0.1:0/ --dry-run -d @/dev/stdin", 64 << 20),
    ] {
        assert_refused(&home, "yes", arguments, limit);
    }
}

#[test]
fn a_record_past_a_limit_is_refused_by_every_command_that_reads_records() {
    let home = Home::new();
    let record = |padding: String| format!("{{\"evidence\":1,\"padding\":{padding}}}\n");
    for (padding, limit) in [
        (format!("\"{}\"", "a".repeat(limits::RECORD_BYTES)), limits::RECORD_BYTES),
        (format!("[{}0]", "0,".repeat(limits::RECORD_VALUES)), limits::RECORD_VALUES),
        (["[", "]"].map(|bracket| bracket.repeat(100_000)).concat(), limits::RECORD_DEPTH),
    ] {
        home.write("big.jsonl", record(padding));
        for arguments in
            ["verify big.jsonl", "audit big.jsonl", "ledger import new.db --from big.jsonl"]
        {
            assert_refused(&home, "true", arguments, limit);
        }
    }
}

#[test]
fn a_header_past_its_limit_is_refused() {
    let home = Home::new();
    home.write(
        "header.txt",
        format!("PAYMENT-RESPONSE: eyJz{}\n", "A".repeat(limits::HEADER_BYTES)),
    );
    assert_refused(&home, "true", "verify header.txt", limits::HEADER_BYTES);
}

#[test]
fn a_saved_head_past_its_limits_is_refused() {
    let home = Home::new();
    let head = |lines: String| format!("HTTP/1.1 200 OK\r\n{lines}\r\n");
    home.write("long.txt", head(format!("Cookie: {}\r\n", "a".repeat(4000)).repeat(70)));
    assert_refused(&home, "true", "verify long.txt", 256 << 10);
    home.write("many.txt", head("A: b\r\n".repeat(257)));
    assert_refused(&home, "true", "verify many.txt", 256);
}

#[test]
fn an_endless_export_without_a_header_row_is_refused() {
    let home = Home::new();
    home.write("empty.jsonl", "");
    let (code, said) = capped(&home, "yes a,b,c", "audit empty.jsonl --chain /dev/stdin");
    assert!(code == Some(2) && said.contains("neither JSON logs nor"), "{code:?} {said}");
}
