//! Tests that the work of a sale, a look-up or a page does not grow with the ledger.

use x402_receipt::testing::{self, Deal};
use x402_receipt::{Digest, State};

use crate::testing::PostgresServer;
use crate::*;

/// Every call that is made for a request or on a timer.
async fn everyday_work(ledger: &Ledger, label: &str) -> Result<(), LedgerError> {
    let (deal, digest) = (Deal::new(label), Digest::sha256(label));
    let answer =
        StoredAnswer { status: Default::default(), headers: Default::default(), body: "".into() };
    let mut record = Record::new(deal.unreceipted());
    record.evidence.state = State::Unknown;
    ledger.put(&mut record).await?;
    (record.hold, record.intent, record.purge_at) = (Some(digest), Some(digest), Some(Millis(0)));
    ledger
        .commit(&mut [Change { record: &mut record, answer: AnswerChange::Store(&answer) }])
        .await?;

    let key = record.key();
    ledger.related(Related { key, hold: Some(digest), intent: Some((digest, Watcher(1))) }).await?;
    ledger.get(key).await?;
    ledger.holder(digest).await?;
    ledger.newest(digest, 4).await?;
    ledger.answer(key).await?;
    ledger.due(ledger.now(), 16).await?;
    ledger.backlog().await?;
    ledger.spent_since(deal.payer(), testing::THEN).await?;
    for name in Name::readings(&deal.nonce.to_string()) {
        ledger.find(&name).await?;
    }
    for filter in [Filter::Unknown, Filter::Unsigned] {
        ledger.scan(filter).next().await?;
    }
    if let Some(allowed) = ledger.take_allowance(digest, Millis(0), 1).await? {
        ledger.return_allowance(allowed).await?;
    }
    ledger.purge().await?;
    ledger.withdraw(record).await
}

#[tokio::test]
async fn sqlite_searches_an_index_for_every_statement() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(folder.path().join("ledger.db")).await.unwrap();
    everyday_work(&ledger, "a").await.unwrap();
    let asked = std::mem::take(&mut *ledger.backend.asked.lock().unwrap());
    assert!(asked.len() > 20);
    for statement in asked {
        let explain = format!("EXPLAIN QUERY PLAN {}", statement.sql).leak();
        for step in ledger.query(explain, statement.parameters).await.unwrap() {
            let Some(backend::Cell::Text(step)) = step.0.last() else {
                panic!("a step ends in text")
            };
            // These two indexes hold only the backlog, and `oldest` is a bounded subquery.
            let is_small = ["records_unknown", "records_unsigned", "oldest"]
                .iter()
                .any(|it| step.contains(it));
            let is_walk = step.starts_with("SCAN") || step.contains("(rowid>?");
            assert!(is_small || !is_walk, "{step}: {}", statement.sql);
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres_reads_few_rows_with_plans_made_before_and_after_it_grew() {
    const GROW: &str = "INSERT INTO records (key, revision, recorded_at, state, operation_tag, transaction_tag, hold, evidence)
            SELECT sha256(int8send(n)), 1, n, 'settled', n, n, sha256(int8send(n)), '' FROM generate_series(1::int8, 20000) AS n;
        INSERT INTO answers SELECT id, 200, '', '' FROM records;
        INSERT INTO allowances SELECT key, 9e18, 1 FROM records";
    const ROWS_READ: &str = "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + sum(idx_tup_read) FROM pg_stat_user_indexes";
    const CONNECTED: &str =
        "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'x402-receipt'";
    let server = PostgresServer::start();
    let url = server.database();
    let ledger = Ledger::open(url.as_str()).await.unwrap();
    server.sql(&url, "VACUUM ANALYZE");
    everyday_work(&ledger, "empty").await.unwrap();
    server.sql(&url, GROW);
    everyday_work(&ledger, "grown").await.unwrap();
    server.sql(&url, "ANALYZE");
    everyday_work(&ledger, "analyzed").await.unwrap();

    // A connection reports its counts as it ends.
    drop(ledger);
    while server.sql(&url, CONNECTED) != "0" {}
    let rows: u64 = server.sql(&url, ROWS_READ).parse().unwrap();
    // Growing it read each of the new records twice.
    assert!((40_001..41_000).contains(&rows), "{rows}");
}
