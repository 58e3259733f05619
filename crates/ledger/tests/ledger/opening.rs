//! Creating a ledger, refusing what is not one, and opening those of earlier releases.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::{env, fs};

use x402_receipt::Envelope;

use super::*;

on_both!(
    a_ledger_that_must_exist_is_not_created,
    a_newer_ledger_is_refused_untouched,
    somebody_elses_tables_are_refused_untouched,
    processes_can_create_one_ledger_together,
    a_ledger_of_schema_1_opens,
);

/// What is stored, down to the bytes for a file.
fn contents(place: &Place) -> Vec<u8> {
    match place {
        Place::Sqlite(_) => fs::read(place.file()).unwrap_or_default(),
        Place::Postgres(server, url) => {
            let dump = server.program("pg_dump").arg(url).output().unwrap().stdout;
            // Each dump has a random `\restrict` key.
            String::from_utf8(dump)
                .unwrap()
                .lines()
                .filter(|it| !it.contains("restrict"))
                .collect::<String>()
                .into()
        }
    }
}

async fn refusal(place: &Place) -> LedgerError {
    let before = contents(place);
    let refusal = Ledger::open(place.location()).await.unwrap_err();
    assert_eq!(Ledger::open_existing(place.location()).await.unwrap_err(), refusal);
    assert!(!before.is_empty() && contents(place) == before);
    refusal
}

async fn a_ledger_that_must_exist_is_not_created(place: &Place) {
    for _ in 0..2 {
        assert!(matches!(
            Ledger::open_existing(place.location()).await,
            Err(LedgerError::Missing(_))
        ));
    }
    place.open().await;
    assert!(Ledger::open_existing(place.location()).await.is_ok());
}

async fn a_newer_ledger_is_refused_untouched(place: &Place) {
    put(&place.open().await, sale("a")).await;
    place.sql(match place {
        Place::Sqlite(_) => "PRAGMA user_version = 99",
        Place::Postgres(..) => "UPDATE schema_version SET version = 99",
    });
    assert_eq!(refusal(place).await, LedgerError::TooNew { found: 99, known: 1 });
}

async fn somebody_elses_tables_are_refused_untouched(place: &Place) {
    if let Place::Postgres(..) = place {
        place.sql("CREATE SCHEMA x402_receipt");
    }
    place.sql("CREATE TABLE records (title TEXT)");
    assert!(matches!(refusal(place).await, LedgerError::NotALedger(_)));
}

#[tokio::test]
async fn a_file_of_another_kind_is_refused_untouched() {
    let place = Place::sqlite();
    fs::write(place.file(), sale("a").evidence.to_line()).unwrap();
    assert!(matches!(refusal(&place).await, LedgerError::NotALedger(_)));
}

#[tokio::test]
async fn a_file_that_was_moved_while_in_use_loses_nothing() {
    let place = Place::sqlite();
    let (ledger, moved) = (place.open().await, place.file().with_file_name("moved.db"));
    fs::rename(place.file(), &moved).unwrap();
    let mut record = sale("a");
    ledger.put(&mut record).await.unwrap();
    drop(ledger);

    for refusal in [Ledger::open(place.location()).await, Ledger::open_existing(&*moved).await] {
        assert!(refusal.unwrap_err().to_string().contains("-wal"));
    }
    fs::write(place.file(), "").unwrap();
    assert!(Ledger::open_existing(place.location()).await.is_err());
    fs::rename(&moved, place.file()).unwrap();
    assert!(place.open().await.get(record.key()).await.unwrap().is_some());
}

#[tokio::test]
async fn a_connection_string_never_becomes_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let opened = Ledger::open(folder.path().join("host=db password=hunter2")).await;
    assert!(matches!(opened, Err(LedgerError::BadLocation(_))));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn only_its_owner_can_read_a_file() {
    let place = Place::sqlite();
    let ledger = place.open().await;
    put(&ledger, sale("a")).await;
    let files = fs::read_dir(place.file().parent().unwrap()).unwrap();
    let modes: Vec<_> =
        files.map(|it| it.unwrap().metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600; 3]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_role_needs_only_its_own_schema_and_other_tables_may_share_the_database() {
    let place = Place::postgres();
    let Place::Postgres(server, url) = &place else { unreachable!() };
    place.sql(&format!(
        "CREATE TABLE public.records (title TEXT); CREATE ROLE modest LOGIN PASSWORD '{}';
         CREATE SCHEMA x402_receipt AUTHORIZATION modest",
        x402_receipt_ledger::testing::PostgresServer::PASSWORD
    ));
    put(&Ledger::open(url.replace("seller", "modest").as_str()).await.unwrap(), sale("a")).await;
    assert_eq!(
        server
            .sql(url, "SELECT count(*) FROM public.records UNION ALL SELECT count(*) FROM records"),
        "0\n1"
    );

    let latin = server.database_with("ENCODING 'LATIN1' TEMPLATE template0");
    assert!(Ledger::open(latin.as_str()).await.unwrap_err().to_string().contains("must be UTF8"));
}

/// The test runs itself in each process, with a variable that says where to write.
async fn processes_can_create_one_ledger_together(place: &Place) {
    const VARIABLE: &str = "LEDGER_TO_CREATE";
    const TEST: &str = "opening::processes_can_create_one_ledger_together::sqlite";
    if let Ok(location) = env::var(VARIABLE) {
        std::io::read_to_string(std::io::stdin()).unwrap();
        let ledger = Ledger::open(location.as_str()).await.unwrap();
        put(&ledger, claim(&std::process::id().to_string())).await;
        return;
    }
    let mut process = Command::new(env::current_exe().unwrap());
    process.args(["--exact", TEST]).stdin(Stdio::piped()).stdout(Stdio::piped());
    match place {
        Place::Sqlite(_) => process.env(VARIABLE, place.file()),
        Place::Postgres(_, url) => process.env(VARIABLE, url),
    };
    let mut children: Vec<_> = (0..8).map(|_| process.spawn().unwrap()).collect();
    children.iter_mut().for_each(|child| drop(child.stdin.take()));
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    }
    assert_eq!(export(&place.open().await).await.len(), 8);
}

/// Writes records that use every column. The fixtures hold the same, as schema 1 stored them.
pub async fn fill(ledger: &Ledger) -> Vec<Record> {
    let owed = with(claim("owed"), |it| {
        (it.hold, it.intent, it.watcher) = (name("key"), name("intent"), Some(Watcher(7)));
        (it.due, it.private) =
            (Some(Millis(1_790_000_000_000)), Some(r#"{"step":"settling"}"#.into()));
    });
    let unsigned = with(sale("unsigned"), |it| {
        let envelope = it.evidence.settlement.as_ref().unwrap().bound_receipt().unwrap();
        it.unsigned_receipt = Envelope::peek(envelope).unwrap().0.bound().cloned();
        it.purge_at = Some(Millis(i64::MAX));
    });
    ledger.take_allowance(Digest::sha256("client"), Millis(i64::MAX), 5).await.unwrap();
    vec![
        put_answered(ledger, owed).await,
        put_answered(ledger, unsigned).await,
        put(ledger, Record::new(Deal::new("bought").unreceipted())).await,
    ]
}

/// The fixtures are dumps of real ledgers. They are never made again, and every release opens them.
async fn a_ledger_of_schema_1_opens(place: &Place) {
    place.sql(match place {
        Place::Sqlite(_) => include_str!("fixtures/sqlite-1.sql"),
        Place::Postgres(..) => include_str!("fixtures/postgres-1.sql"),
    });
    let (ledger, fresh) = (place.open().await, Place::sqlite());
    let expected = fill(&fresh.open().await).await;
    for expected in &expected {
        let found = stored(&ledger, expected).await.unwrap();
        assert_eq!(found, expected.clone().replacing(&found));
        put(&ledger, found).await;
    }
    assert_eq!(ledger.answer(expected[0].key()).await, Ok(Some(answer())));
    let allowed = ledger.take_allowance(Digest::sha256("client"), Millis(i64::MAX), 5).await;
    assert_eq!(allowed.unwrap().unwrap().remaining, 3);
    put(&ledger, sale("later")).await;
    assert_eq!(ledger.check(|_| {}).await, Ok(Checked { records: 4, answers: 2, faults: 0 }));
}
