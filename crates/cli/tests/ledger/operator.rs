//! `resolve`, `release` and `reissue`, on the ledgers of a real seller and a real buyer.

use serde_json::Value;
use x402_receipt::Digest;
use x402_receipt_sandbox::{Endpoint, Fault};

use super::*;
use crate::market::{Market, Mode, buy, eventually, pay};

fn listed(market: &Market, deal: &Deal) -> Value {
    let lines = market.ledger("list", &["--json"]).stdout;
    serde_json::from_str(lines.lines().find(|line| line.contains(&deal.nonce.to_string())).unwrap())
        .unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_gates_doubts_are_resolved_and_its_receipts_signed() {
    let market = Market::new(Mode::Gate, "ledger.db").await;
    let (sandbox, server) = (&market.sandbox, market.start());
    sandbox.always(Endpoint::Rpc, Fault::Status(400));
    sandbox.script(Endpoint::Settle, [Fault::Drop.after_landing(), Fault::Drop]);
    let [paid, lost] = ["paid", "lost"].map(|label| market.deal(label));
    for deal in [&paid, &lost] {
        assert_eq!(pay(server.address, deal).await.unwrap().body["error"], "settlement_unknown");
    }
    drop(server);
    let resolve = || {
        let outcome = market.ledger("resolve", &[&market.rpc()]);
        let states =
            outcome.stdout.lines().filter_map(|line| Some(line.split_once("  ")?.0.to_owned()));
        (outcome.code, states.collect::<Vec<_>>().join(" "))
    };
    assert_eq!(market.ledger("resolve", &[]).code, 2);
    assert_eq!(resolve(), (1, "unknown unknown".into()));
    sandbox.restore(Endpoint::Rpc);
    assert_eq!(resolve(), (1, "settled unknown".into()));
    sandbox.cancel(lost.payer(), lost.nonce).unwrap();
    assert_eq!([resolve(), resolve()], [(0, "unpaid".into()), (0, String::new())]);
    assert_eq!(listed(&market, &paid)["receipt"], "owed");

    let signed = |count| format!("Signed {count} as {}.\n", seller().id());
    assert_eq!(
        market.home.run(["ledger", "reissue", "--config", "receipt.toml"]).stdout,
        signed("1 receipt")
    );
    assert_eq!(market.ledger("reissue", &["--key", "seller.key"]).stdout, signed("0 receipts"));
    let shown = market.ledger("show", &[&paid.nonce.to_string()]).stdout;
    let settlement = Evidence::from_slice(shown.as_bytes()).unwrap().settlement.unwrap();
    assert_eq!(
        buy(market.start().address, &paid).await.receipt.as_ref(),
        settlement.bound_receipt()
    );
    assert_eq!(sandbox.trail().iter().filter(|call| **call == Endpoint::Settle).count(), 2);
    market.assert_books_agree();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_withheld_answer_goes_out_only_once_it_is_released() {
    let market = Market::new(Mode::Gate, "ledger.db").await;
    let (server, deal) = (market.start(), market.deal("withheld"));
    let used = Fault::refuse("invalid_exact_evm_nonce_already_used").after_landing();
    market.sandbox.script(Endpoint::Settle, [used]);
    pay(server.address, &deal).await;
    eventually(|| async { (listed(&market, &deal)["state"] == "settled").then_some(()) }).await;
    assert_eq!(pay(server.address, &deal).await.unwrap().body["error"], "payment_already_used");

    let release = |name: &str| market.ledger("release", &[name]).code;
    let operation = listed(&market, &deal)["operationId"].as_str().unwrap().to_owned();
    assert_eq!(
        [release("no-such-operation-id"), release(&operation), release(&operation)],
        [1, 0, 1]
    );
    buy(server.address, &deal).await;
    market.assert_books_agree();
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_whose_replays_were_all_lost_is_released_again() {
    let market = Market::new(Mode::Gate, "ledger.db").await;
    process::edit_config(&market.home, "max_replays = 100", "max_replays = 1");
    let (server, deal) = (market.start(), market.deal("dropped by a proxy"));
    let first = buy(server.address, &deal).await;
    buy(server.address, &deal).await;
    assert_eq!(pay(server.address, &deal).await.unwrap().body["error"], "payment_already_used");

    let nonce = deal.nonce.to_string();
    let refused = market.ledger("release", &[&nonce]);
    assert!(refused.code == 1 && refused.stderr.contains("add --again"), "{refused:?}");
    let import = |into, from| market.home.run(["ledger", "import", into, "--from", from]).code;
    assert_eq!([import("backup.db", "ledger.db"), import("next.db", "ledger.db")], [0, 0]);
    assert_eq!([0, 1].map(|_| market.ledger("release", &[&nonce, "--again"]).code), [0, 1]);
    assert_eq!([import("ledger.db", "backup.db"), import("next.db", "ledger.db")], [0, 0]);
    let moved = market.home.run(["ledger", "list", "next.db", "--json"]).stdout;
    assert!(moved.contains(r#""delivered":false"#), "{moved}");
    assert_eq!(listed(&market, &deal)["delivered"], false);
    let again = pay(server.address, &deal).await.unwrap();
    assert_eq!((again.body, again.receipt), (first.body, first.receipt));
    market.assert_books_agree();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sale_in_doubt_is_released_only_with_a_whole_transaction() {
    let market = Market::new(Mode::Gate, "ledger.db").await;
    let (server, deal) = (market.start(), market.deal("doubtful"));
    market.sandbox.script(Endpoint::Settle, [Fault::Drop]);
    pay(server.address, &deal).await;
    let (nonce, hash) = (deal.nonce.to_string(), Digest::sha256("vouched for").to_string());
    let release =
        |rest: &[&str]| market.ledger("release", &[&[nonce.as_str()], rest].concat()).code;
    assert_eq!([release(&[]), release(&["--transaction", &hash[..60]])], [1, 2]);
    assert_eq!(release(&["--transaction", &hash]), 0);
    assert_eq!(buy(server.address, &deal).await.receipt.unwrap()["payload"]["transaction"], hash);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_buyer_need_not_name_its_ledger() {
    let (market, buyer) = (Market::new(Mode::Gate, "ledger.db").await, Home::new());
    let nothing = buyer.run(["ledger", "list"]);
    assert!(nothing.code == 2 && nothing.stderr.contains("no LEDGER was named"), "{nothing:?}");

    // The buyer takes offers only for the origin that it asked.
    let address = process::free_address();
    process::edit_config(&market.home, "127.0.0.1:0", &address.to_string());
    process::edit_config(&market.home, process::ORIGIN, &format!("http://{address}"));
    let (server, sandbox) = (market.start(), &market.sandbox);
    sandbox.always(Endpoint::Settle, Fault::Drop);
    buyer.write("wallet.key", Deal::new("").buyer.to_file_text().as_bytes());
    let url = format!("http://{}/report", server.address);
    let fetched = buyer.run([
        "fetch",
        &url,
        "--wallet",
        "wallet.key",
        "--max-price",
        "0.01",
        "--timeout",
        "3",
    ]);
    assert_eq!(fetched.code, 5, "{fetched:?}");

    let line: Value =
        serde_json::from_str(&buyer.run(["ledger", "list", "--json"]).stdout).unwrap();
    let nonce = line["nonce"].as_str().unwrap();
    let state = || {
        Evidence::from_slice(buyer.run(["ledger", "show", nonce]).stdout.as_bytes()).unwrap().state
    };
    assert_eq!(
        (buyer.run(["ledger", "resolve", &market.rpc()]).code, state()),
        (1, State::Unknown)
    );
    sandbox.advance(3600);
    let resolved = buyer.run(["ledger", "resolve", &market.rpc()]);
    assert_eq!(
        resolved.stdout,
        format!("unpaid   {nonce}  it expired unspent\nAsked about 1 payment; 0 still open.\n")
    );
    assert_eq!((resolved.code, state()), (0, State::Unpaid));

    let mut elsewhere = buyer.command(["ledger", "export"]);
    let exported =
        elsewhere.env("RECEIPT_LEDGER", market.home.path("ledger.db")).output().unwrap().stdout;
    assert_eq!(Evidence::from_slice(&exported).unwrap().recorded_by, Side::Seller);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_seller_moves_to_postgres_with_an_answer_still_owed() {
    let database = x402_receipt_ledger::testing::PostgresServer::start();
    let (market, url) = (Market::new(Mode::Gate, "ledger.db").await, database.database());
    let import = || market.home.run(["ledger", "import", &url, "--from", "ledger.db"]).stdout;
    let (server, [sold, owed]) = (market.start(), ["sold", "owed"].map(|label| market.deal(label)));
    let answer = buy(server.address, &sold).await;
    assert_eq!(import(), "1 record added\n");
    market.sandbox.script(Endpoint::Settle, [Fault::Drop.after_landing()]);
    assert_eq!(pay(server.address, &owed).await.unwrap().status, 502);
    drop(server);
    assert_eq!(import(), "1 record added, 1 already there\n");

    process::edit_config(&market.home, "ledger.db", &url);
    let market = Market { ledger: url, ..market };
    let server = market.start();
    assert_eq!(buy(server.address, &sold).await, answer);
    assert_eq!(buy(server.address, &owed).await.body["run"], 1);
    assert_eq!(market.sandbox.charges().len(), 2);
    market.assert_books_agree();
}
