//! The gate and the hook with a ledger that cannot be written, and afterwards.

use x402_receipt_ledger::testing::{PostgresServer, SmallDisk};

use crate::market::{Market, Mode, buy, eventually, pay};

/// More than fit in the free space within a full database's pages.
const SALES: usize = 60;

async fn ride_out(ledger: &str, mode: Mode, fail: impl Fn(), mend: impl Fn()) {
    let market = Market::new(mode, ledger).await;
    let mut server = market.start();
    buy(server.address, &market.deal("before")).await;

    fail();
    let mut refused = Vec::new();
    for deal in (0..SALES).map(|n| market.deal(n)) {
        let answer = pay(server.address, &deal).await.unwrap();
        if answer.status == 200 {
            // With no ledger the hook cannot rule out a replay, and keeps the receipt for its record.
            assert!(answer.receipt.is_some() || mode == Mode::Hook);
        } else {
            assert!(answer.status == 503 && answer.has_retry_after, "{answer:?}");
            assert_eq!(answer.body["error"], "ledger_unavailable");
            refused.push(deal);
        }
    }
    assert_eq!(refused.is_empty(), mode == Mode::Hook);
    assert_eq!(market.sandbox.charges().len(), 1 + SALES - refused.len());
    server.wait_for("the ledger is unavailable");

    mend();
    futures_util::future::join_all(refused.iter().map(|deal| buy(server.address, deal))).await;
    assert_eq!(market.sandbox.charges().len(), 1 + SALES);
    let delivered =
        || market.ledger("list", &["--json"]).stdout.matches(r#""delivered":true"#).count();
    eventually(|| async { (delivered() == 1 + SALES).then_some(()) }).await;
    market.assert_books_agree();
    assert!(!server.log.contains(PostgresServer::PASSWORD));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn with_postgres_down_the_gate_charges_nothing_and_the_hook_delivers() {
    let database = PostgresServer::start();
    for mode in [Mode::Gate, Mode::Hook] {
        ride_out(&database.database(), mode, || database.crash(), || database.resume()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root, to mount a small disk"]
async fn with_sqlite_on_a_full_disk_they_do_the_same() {
    for mode in [Mode::Gate, Mode::Hook] {
        let disk = SmallDisk::mount();
        ride_out(
            disk.path().join("ledger.db").to_str().unwrap(),
            mode,
            || disk.fill(),
            || disk.free(),
        )
        .await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL, and root to mount a small disk"]
async fn with_postgres_on_a_full_disk_they_do_the_same() {
    for mode in [Mode::Gate, Mode::Hook] {
        let (disk, database) = (SmallDisk::mount(), PostgresServer::start());
        ride_out(&database.database_on(&disk), mode, || disk.fill(), || disk.free()).await;
    }
}
