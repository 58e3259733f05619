//! The server as the gate: that each key of its config has its effect.

use serde_json::json;
use tokio::runtime::Runtime;
use x402_receipt::testing::{self, Deal};
use x402_receipt::{Challenge, Settlement, Verdict};
use x402_receipt_sandbox::{Endpoint, Fault, Hold, Sandbox, Server};

use crate::common::Home;
use crate::hook::{pay, verdict};
use crate::process::{Process, edit_config, home};
use crate::wire::Upstream;

/// Everything around a gate that sells `GET /report` for what a [`Deal`] pays.
pub struct Shop {
    pub sandbox: Sandbox,
    pub upstream: Upstream,
    pub home: Home,
    _server: Server,
    runtime: Runtime,
}

impl Shop {
    /// `keys` go before the gate's tables, and `tables` after them.
    pub fn new(keys: &str, tables: &str) -> Self {
        let (runtime, sandbox, upstream) =
            (Runtime::new().unwrap(), Sandbox::new(testing::usdc()), Upstream::new());
        sandbox.fund_newcomers(1_000_000.into());
        let server = runtime.block_on(sandbox.serve()).unwrap();
        let config = format!(
            "{keys}\n[facilitator]\nurl = \"{}\"\n[chain]\nbase = \"{}\"\n[[route]]\nmatch = \"GET /report\"\n\
             price = \"$0.001\"\nnetwork = \"base\"\npay_to = \"{}\"\n{tables}",
            server.url(),
            server.rpc_url(),
            testing::address("payee"),
        );
        Self { home: home(&upstream.url, &config), sandbox, upstream, _server: server, runtime }
    }

    pub fn deal(&self, label: &str) -> Deal {
        Deal { at: self.sandbox.now(), ..Deal::new(label) }
    }
}

#[test]
fn a_sale_reaches_the_upstream_with_its_payer_and_the_facilitator_with_its_key() {
    let shop = Shop::new("", "");
    edit_config(&shop.home, "[chain]", "headers_env = { Authorization = \"AUTH\" }\n[chain]");
    let mut command = shop.home.command(["serve"]);
    command.env("AUTH", "Bearer hunter2");
    let (server, deal) = (Process::start(command), shop.deal("sale"));

    let headers =
        format!("Connection: X-Payer\r\nPayment-Signature: {}\r\n", deal.payment().to_header());
    let mut client = server.connect();
    client.ask("GET /report", &headers);
    assert_eq!(shop.upstream.serve("", "snow").header("x-payer"), Some(&*deal.payer().to_string()));
    assert_eq!(verdict(&deal, &client.message()), Verdict::Verified);
    assert_eq!(shop.sandbox.trail(), [Endpoint::Verify, Endpoint::Settle]);
    for call in shop.sandbox.calls() {
        assert_eq!(call.headers.get("authorization").is_some(), call.endpoint != Endpoint::Rpc);
    }
}

#[test]
fn the_challenge_has_what_the_routes_say() {
    let (payee, token) = (testing::address("payee"), testing::address("token"));
    let tables = format!(
        r#"[[route]]
        match = "/maps/*"
        description = "A map"
        price = "$1.50"
        network = "base"
        pay_to = "{payee}"
        max_timeout_seconds = 90
        accepts = [
            {{}},
            {{ price = "2000000000000000000000", token = {{ address = "{token}", name = "Coin", version = "1" }} }},
            {{ network = "solana", price = "7 units", pay_to = "Payee111", token = {{ address = "Mint111" }} }},
        ]
        [[route]]
        match = "GET /maps/index"
        price = "free"
        [recovery]
        ttl_seconds = 77
        max_replays = 0"#
    );
    let shop = Shop::new("", &tables);
    let server = Process::serve(&shop.home);
    let challenge =
        Challenge::from_header(server.get("/maps/oslo", "").header("payment-required").unwrap())
            .unwrap();
    let offered = challenge.accepts().map(|(it, _)| {
        json!([it["amount"], it["asset"], it["extra"]["name"], it["maxTimeoutSeconds"]])
    });
    let expected = [
        json!(["1500000", testing::usdc().address.to_string(), "USD Coin", 90]),
        json!(["2000000000000000000000", token.to_string(), "Coin", 90]),
        json!(["7", "Mint111", null, 90]),
    ];
    assert_eq!(offered.collect::<Vec<_>>(), expected);
    assert_eq!(challenge.json()["resource"]["description"], "A map");
    assert_eq!(
        ["ttlSeconds", "maxReplays"].map(|it| challenge.extension("recovery", it).unwrap().clone()),
        [77, 0]
    );

    let mut client = server.connect();
    client.ask("GET /maps/index", "");
    shop.upstream.serve("", "free");
    assert_eq!(client.message().text(), "free");
}

#[test]
fn the_allowance_follows_forwarded_addresses_only_from_a_trusted_proxy() {
    let allowance = "[allowance]\nrequests = 1\nperiod_seconds = 4000000000";
    for (keys, free) in
        [("", [true, false, false]), ("trusted_proxies = [\"127.0.0.0/8\"]", [true, true, false])]
    {
        let shop = Shop::new(keys, allowance);
        let server = Process::serve(&shop.home);
        for (address, is_free) in ["192.0.2.1", "192.0.2.2", "192.0.2.1"].into_iter().zip(free) {
            let mut client = server.connect();
            client.ask("GET /report", &format!("X-Forwarded-For: {address}\r\n"));
            is_free.then(|| shop.upstream.serve("", "snow"));
            assert_eq!(client.message().status(), if is_free { 200 } else { 402 }, "{keys}");
        }
    }
}

#[test]
fn an_answer_over_the_configured_cap_is_not_charged_for() {
    let shop = Shop::new("[limits]\nresponse_body_bytes = 3", "");
    let server = Process::serve(&shop.home);
    let mut client = pay(&server, &shop.deal("large"), "/report");
    shop.upstream.serve("", "snow");
    assert_eq!(client.message().json()["error"], "response_too_large");
    assert_eq!(shop.sandbox.trail(), [Endpoint::Verify]);
}

#[test]
fn sigterm_finishes_a_settlement_that_outlasts_its_connection() {
    let (shop, hold) = (Shop::new("[limits]\nshutdown_timeout_ms = 1", ""), Hold::new());
    shop.sandbox.script(Endpoint::Settle, [Fault::Honest.held_by(&hold)]);
    let (mut server, deal) = (Process::serve(&shop.home), shop.deal("last"));
    let headers = format!(
        "Idempotency-Key: 0123456789abcdef\r\nPayment-Signature: {}\r\n",
        deal.payment().to_header()
    );
    let mut client = server.connect();
    client.ask("GET /report", &headers);
    shop.upstream.serve("", "snow");
    shop.runtime.block_on(hold.reached());

    server.terminate();
    assert_eq!(client.rest(), "");
    hold.release();
    assert_eq!(server.exit_code(), Some(0));
    let record: serde_json::Value =
        serde_json::from_str(&shop.home.run(["ledger", "export", "ledger.db"]).stdout).unwrap();
    assert!(Settlement::from_json(record["settlement"].clone()).unwrap().succeeded());

    assert_eq!(
        verdict(&deal, &Process::serve(&shop.home).get("/report", &headers)),
        Verdict::Verified
    );
    assert_eq!(shop.sandbox.trail(), [Endpoint::Verify, Endpoint::Settle]);
}

#[test]
fn the_admin_address_shows_an_unknown_settlement() {
    let shop = Shop::new("[admin]\nlisten = \"127.0.0.1:0\"", "");
    shop.sandbox.always(Endpoint::Settle, Fault::Drop);
    let mut server = Process::serve(&shop.home);
    let mut client = pay(&server, &shop.deal("lost"), "/report");
    shop.upstream.serve("", "snow");
    assert_eq!(client.message().json()["error"], "settlement_unknown");
    let metrics = server.admin("/metrics");
    for line in [
        "x402_unknown_settlements 1",
        "x402_ledger_up 1",
        "x402_facilitator_seconds_count{call=\"settle\"} 1",
    ] {
        assert!(metrics.text().contains(line), "{}", metrics.text());
    }
}

#[test]
fn check_names_each_part_that_does_not_work() {
    let shop = Shop::new("", "");
    let failing = || {
        let outcome = shop.home.run(["serve", "--check"]);
        assert_eq!(outcome.stdout.lines().count(), 6, "{outcome:?}");
        let failures = outcome
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix("FAIL")?.split_whitespace().next());
        (outcome.code, failures.collect::<Vec<_>>().join(" "))
    };
    assert_eq!(failing(), (0, String::new()));
    shop.sandbox.script(Endpoint::Supported, [Fault::Status(401)]);
    assert_eq!(failing(), (1, "facilitator".into()));
    // The sandbox is Base, so both of its parts are now of the wrong network.
    edit_config(&shop.home, "base", "polygon");
    shop.home.write("ledger.db", "this is not a ledger, and is long enough to show it");
    assert_eq!(failing(), (1, "ledger facilitator node".into()));
    assert_eq!(shop.sandbox.trail(), []);
}
