//! How fast a gate sells on each database, and in how much memory. It prints a line a round:
//!
//! ```sh
//! SALES=50000 ROUNDS=10 cargo test --release -p x402-receipt-cli --test ledger speed -- --ignored --nocapture --test-threads 1
//! ```
//!
//! `ROWS=1000000` first fills the ledger with copies of a sale, and `RECEIPT` names another binary.
//! CPU time and memory are read from Linux's `/proc`.

use std::process::Command;
use std::time::Instant;
use std::{env, fs, thread};

use x402_receipt_ledger::testing::PostgresServer;

use super::*;
use crate::market::gate_tables;
use crate::process::{self, Process};

const CONNECTIONS: u64 = 32;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
#[ignore = "a benchmark"]
fn on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("ledger.db");
    let fill = |rows| {
        let numbers = format!(
            "(WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up LIMIT {rows}) SELECT n FROM up)"
        );
        let sql = format!(
            "PRAGMA cache_size = -500000; {}",
            copies(&numbers, "randomblob(32)", "random()")
        );
        rusqlite::Connection::open(&file).unwrap().execute_batch(&sql).unwrap();
    };
    measure(file.to_str().unwrap(), fill, None);
}

#[test]
#[ignore = "a benchmark, which needs PostgreSQL"]
fn on_postgres() {
    let server = PostgresServer::start();
    let url = server.database();
    let fill = |rows| {
        let numbers = format!("generate_series(1::int8, {rows}) AS n");
        server.sql(&url, &copies(&numbers, "sha256(int8send(n))", "random() * 9e18"));
        server.sql(&url, "VACUUM ANALYZE");
        server.sql(&url, "CHECKPOINT");
    };
    let postmaster = fs::read_to_string(server.folder().join("data/postmaster.pid")).unwrap();
    measure(&url, fill, postmaster.lines().next().unwrap().parse().ok());
}

/// Copies of the first record, each under index keys of its own.
fn copies(numbers: &str, hash: &str, tag: &str) -> String {
    format!(
        "INSERT INTO records (key, hold, operation_tag, transaction_tag, revision, recorded_at, state, private, evidence)
         SELECT {hash}, {hash}, {tag}, {tag}, revision, recorded_at, state, private, evidence FROM records, {numbers} WHERE id = 1"
    )
}

fn measure(ledger: &str, fill: impl FnOnce(u64), postmaster: Option<u32>) {
    let binary = env::var("RECEIPT").unwrap_or(env!("CARGO_BIN_EXE_receipt").into());
    let start = |home: &Home, arguments: &str| {
        let mut command = Command::new(&binary);
        command.args(arguments.split(' ')).current_dir(home.path(""));
        Process::start(command)
    };
    let mut sandbox = start(
        &Home::new(),
        "sandbox --network base --funds 100000 --listen 127.0.0.1:0 --service 127.0.0.1:0",
    );
    // A short window, so that the figures include purging each answer.
    let tables =
        gate_tables(&format!("http://{}", sandbox.address)) + "[recovery]\nttl_seconds = 1";
    let home = process::home(
        sandbox.wait_for("sample service").trim(),
        &format!("ledger = \"{ledger}\"\n{tables}"),
    );
    sell(&start(&home, "serve"), "first", CONNECTIONS);
    fill(setting("ROWS", 0));

    let (gate, sales) = (start(&home, "serve"), setting("SALES", 320) / CONNECTIONS * CONNECTIONS);
    let cpu = || [cpu_micros(gate.id()), postmaster.map_or(0, cpu_micros)];
    for round in 1..=setting("ROUNDS", 2) {
        let (began, before) = (Instant::now(), cpu());
        sell(&gate, &round.to_string(), sales);
        let (millis, after) = (began.elapsed().as_millis(), cpu());
        let [gate_micros, database_micros] =
            [0, 1].map(|side| after[side].saturating_sub(before[side]) / sales);
        println!(
            "{} sales: {}/s; CPU for each: gate {gate_micros} µs, PostgreSQL {database_micros} µs; gate's memory {}",
            round * sales,
            u128::from(sales) * 1000 / millis,
            resident(gate.id()),
        );
    }
}

fn sell(gate: &Process, round: &str, sales: u64) {
    thread::scope(|scope| {
        for connection in 0..CONNECTIONS {
            let mut line = gate.connect();
            scope.spawn(move || {
                for sale in 0..sales / CONNECTIONS {
                    let label = format!("purchase-{round}-{connection:04}-{sale:04}");
                    let deal =
                        Deal { at: std::time::SystemTime::now().into(), ..Deal::new(&label) };
                    let headers = format!(
                        "Idempotency-Key: {label}\r\nPayment-Signature: {}\r\n",
                        deal.payment().to_header()
                    );
                    let answer = line.ask("GET /report", &headers).message();
                    assert_eq!(answer.status(), 200, "{}", answer.text());
                }
            });
        }
    });
}

/// Of a process and its children, living and dead.
fn cpu_micros(process: u32) -> u64 {
    const MICROS_IN_A_TICK: u64 = 10_000;
    let read =
        |file: &str| fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
    let stat = read("stat");
    let times = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(4);
    let own: u64 = times.map(|ticks| ticks.parse::<u64>().unwrap() * MICROS_IN_A_TICK).sum();
    let children = read(&format!("task/{process}/children"));
    own + children.split_whitespace().map(|child| cpu_micros(child.parse().unwrap())).sum::<u64>()
}

fn resident(process: u32) -> String {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim().to_owned()
}
