//! A database that is full, down, hung or on another clock, and the way back.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use tokio::net::{TcpListener, TcpStream};
use x402_receipt_ledger::testing::{PostgresServer, SmallDisk};

use super::*;

fn is_unavailable<T>(outcome: &Result<T, LedgerError>) -> bool {
    matches!(outcome, Err(LedgerError::Unavailable(cause)) if !cause.contains(PostgresServer::PASSWORD))
}

async fn survives_a_full_disk(ledger: Ledger, disk: &SmallDisk) {
    let large = StoredAnswer { body: vec![7; 1 << 20].into(), ..answer() };
    let (before, mut during) = (put_answered(&ledger, sale("before")).await, claim("during"));
    disk.fill();
    for _ in 0..3 {
        assert!(is_unavailable(&store(&ledger, &mut during, &large).await));
    }
    assert_eq!(all(ledger.scan(Filter::All)).await, [before]);

    disk.free();
    store(&ledger, &mut during, &large).await.unwrap();
    assert_eq!(ledger.check(|_| {}).await, Ok(Checked { records: 2, answers: 2, faults: 0 }));
}

#[tokio::test]
#[ignore = "needs root, to mount a small disk"]
async fn sqlite_survives_a_full_disk() {
    let disk = SmallDisk::mount();
    survives_a_full_disk(Ledger::open(disk.path().join("ledger.db")).await.unwrap(), &disk).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL, and root to mount a small disk"]
async fn postgres_survives_a_full_disk() {
    let (disk, server) = (SmallDisk::mount(), PostgresServer::start());
    survives_a_full_disk(Ledger::open(server.database_on(&disk).as_str()).await.unwrap(), &disk)
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_outlives_a_crash_and_the_ledger_reconnects() {
    let server = PostgresServer::start();
    server.sql("postgres", "ALTER ROLE seller SET synchronous_commit = off");
    let url = server.database();
    let ledger = Ledger::open(url.as_str()).await.unwrap();
    let written = join_all((0..20).map(|n| put_answered(&ledger, claim(&n.to_string())))).await;
    server.crash();
    assert!(is_unavailable(&ledger.put(&mut claim("during")).await));
    assert!(
        is_unavailable(&ledger.backlog().await)
            && is_unavailable(&Ledger::open(url.as_str()).await)
    );

    server.resume();
    put(&ledger, claim("after")).await;
    for record in written {
        assert_eq!(stored(&ledger, &record).await, Some(record));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_server_that_goes_silent_is_unavailable_until_it_is_back() {
    let server = PostgresServer::start();
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, relay_port) = (server.port(), relay.local_addr().unwrap().port());
    let url = server.database().replace(&format!(":{port}/"), &format!(":{relay_port}/"));
    // A connection carries bytes only in the even epoch in which it was made, and is never closed.
    let epoch = Arc::new(AtomicUsize::new(0));
    let epochs = Arc::clone(&epoch);
    tokio::spawn(async move {
        while let Ok((mut near, _)) = relay.accept().await {
            let (epoch, born) = (Arc::clone(&epochs), epochs.load(Ordering::SeqCst));
            tokio::spawn(async move {
                let mut far = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                let mut copy = std::pin::pin!(tokio::io::copy_bidirectional(&mut near, &mut far));
                let carries = || born % 2 == 0 && epoch.load(Ordering::SeqCst) == born;
                let relayed = std::future::poll_fn(|context| {
                    if carries() { copy.as_mut().poll(context) } else { std::task::Poll::Pending }
                });
                relayed.await
            });
        }
    });
    let ledger = Ledger::open(url.as_str()).await.unwrap();
    join_all((0..20).map(|_| ledger.backlog())).await;

    epoch.store(1, Ordering::SeqCst);
    let mut claims: Vec<_> = (0..200).map(|n| claim(&n.to_string())).collect();
    let writes = join_all(claims.iter_mut().map(|record| ledger.put(record)));
    let (written, read, opened) =
        tokio::join!(writes, ledger.backlog(), Ledger::open(url.as_str()));
    assert!(written.iter().all(is_unavailable) && is_unavailable(&read) && is_unavailable(&opened));

    epoch.store(2, Ordering::SeqCst);
    put(&ledger, claim("after")).await;
    assert_eq!(export(&ledger).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn time_is_the_servers() {
    let place = Place::postgres();
    drop(place.open().await);
    // The ledger's own schema comes first in its search path.
    let set_back = |days: u32| {
        place.sql(&format!(
            "CREATE OR REPLACE FUNCTION x402_receipt.clock_timestamp() RETURNS timestamptz LANGUAGE sql
             AS $$ SELECT pg_catalog.clock_timestamp() - interval '{days} days 1 hour' $$"
        ));
    };
    let days_behind =
        |ledger: &Ledger| Millis::from(SystemTime::now()).since(ledger.now()).as_secs() / 86_400;
    set_back(30);
    let ledger = place.open().await;
    assert_eq!(days_behind(&ledger), 30);
    for days in [10, 20] {
        set_back(days);
        let followed = async {
            while days_behind(&ledger) != u64::from(days) {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(120), followed).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_locked_record_holds_up_no_other() {
    let place = Place::postgres();
    let Place::Postgres(server, url) = &place else { unreachable!() };
    let ledger = place.open().await;
    let mut locked = put(&ledger, claim("locked")).await;
    let mut psql = server.program("psql");
    let mut psql =
        psql.args(["-XqAt", url]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(
        psql.stdin.as_ref().unwrap(),
        "BEGIN; SELECT id FROM x402_receipt.records FOR UPDATE;"
    )
    .unwrap();
    BufReader::new(psql.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

    // The others are queued around it, so that some share its group.
    let others = |numbers: std::ops::Range<u32>| {
        join_all(numbers.map(|n| put(&ledger, claim(&n.to_string()))))
    };
    let (_, blocked, _) = tokio::join!(others(0..20), ledger.put(&mut locked), others(20..40));
    assert!(is_unavailable(&blocked));
    assert_eq!(export(&ledger).await.len(), 41);

    psql.wait().unwrap();
    // The write that was given up on may land once the lock is gone.
    if let Err(error) = ledger.put(&mut locked).await {
        assert_eq!(error, x402_receipt_ledger::LedgerError::Conflict);
        ledger.put(&mut ledger.get(locked.key()).await.unwrap().unwrap()).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn of_several_hosts_a_writer_follows_the_one_that_takes_writes() {
    let servers = [PostgresServer::start(), PostgresServer::start()];
    let urls = servers.each_ref().map(PostgresServer::database);
    for url in &urls {
        Ledger::open(url.as_str()).await.unwrap();
    }
    let set_read_only = |server: &PostgresServer, value: &str| {
        let sql = format!("ALTER SYSTEM SET default_transaction_read_only = {value}");
        server.sql("postgres", &sql);
        server.sql("postgres", "SELECT pg_reload_conf()");
        while server.sql("postgres", "SHOW transaction_read_only") != value {}
    };
    let counts = || [0, 1].map(|n| servers[n].sql(&urls[n], "SELECT count(*) FROM records"));
    set_read_only(&servers[0], "on");
    let both = urls[1].replace('@', &format!("@127.0.0.1:{},", servers[0].port()));
    let ledger = Ledger::open(both.as_str()).await.unwrap();
    put(&ledger, claim("before")).await;
    assert_eq!(counts(), ["0", "1"]);

    set_read_only(&servers[0], "off");
    set_read_only(&servers[1], "on");
    assert!(is_unavailable(&ledger.put(&mut claim("during")).await));
    put(&ledger, claim("after")).await;
    assert_eq!(counts(), ["1", "1"]);
}
