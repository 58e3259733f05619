//! Opening an SQLite ledger, and bringing its schema up to date.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::LedgerError;
use crate::backend::IfMissing;

/// Step `n` takes the schema from version `n` to `n + 1`. A released step is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("1.sql")];
/// Marks the file as ours: "x402" in ASCII.
const APPLICATION_ID: i32 = 0x7834_3032;
/// How long to wait for another process's write.
const LOCK_WAIT: Duration = Duration::from_secs(5);

pub(super) fn open(path: &Path, if_missing: IfMissing) -> Result<Connection, LedgerError> {
    let name = || path.display().to_string();
    let cannot_open = |cause: &dyn std::fmt::Display| {
        LedgerError::unavailable(format!("cannot open {}: {cause}", name()))
    };
    // SQLite would throw the log away, and with it the latest records of the file that was here.
    if has_bytes(&log_of(path)) && !has_bytes(path) {
        return Err(LedgerError::BadLocation(format!(
            "{0} is gone or empty, and its latest records are still in {0}-wal; put the two together again, or delete that to start afresh",
            name()
        )));
    }
    match if_missing {
        IfMissing::Create => create_private(path).map_err(|error| cannot_open(&error))?,
        IfMissing::Refuse if !path.exists() => return Err(LedgerError::Missing(name())),
        IfMissing::Refuse => {}
    }
    // An absolute path is never taken for `:memory:` or a URI.
    let absolute = std::path::absolute(path).map_err(|error| cannot_open(&error))?;
    let connect = || {
        let mut connection = Connection::open_with_flags(
            &absolute,
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
        )?;
        connection.busy_timeout(LOCK_WAIT)?;
        connection.set_prepared_statement_cache_capacity(64);
        // Otherwise a statement is planned again whenever a value might select a partial index.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(prepare(&mut connection, if_missing)?.map(|()| connection))
    };
    let started = Instant::now();
    loop {
        return match connect().map_err(|error: rusqlite::Error| (error.sqlite_error_code(), error))
        {
            Ok(Ok(connection)) => Ok(connection),
            Ok(Err(Unusable::TooNew(found))) => {
                Err(LedgerError::TooNew { found, known: MIGRATIONS.len() as u32 })
            }
            Ok(Err(Unusable::Blank)) => Err(LedgerError::damaged(format!(
                "{} has no tables; a copy of a ledger in use also needs its -wal file",
                name()
            ))),
            Ok(Err(Unusable::Foreign)) | Err((Some(ErrorCode::NotADatabase), _)) => {
                Err(LedgerError::NotALedger(name()))
            }
            // Switching to WAL does not wait for a process that is creating the same file.
            Err((Some(ErrorCode::DatabaseBusy), _)) if started.elapsed() < LOCK_WAIT => {
                std::thread::sleep(Duration::from_millis(5));
                continue;
            }
            Err((_, error)) => Err(cannot_open(&error)),
        };
    }
}

enum Unusable {
    Blank,
    Foreign,
    TooNew(u32),
}

fn log_of(path: &Path) -> PathBuf {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}

fn has_bytes(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() > 0)
}

/// A ledger holds paid answers and retry secrets, so only its owner may read it.
fn create_private(path: &Path) -> std::io::Result<()> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// Nothing is written before the file is known to be ours and not from a later release.
fn prepare(
    connection: &mut Connection,
    if_missing: IfMissing,
) -> rusqlite::Result<Result<(), Unusable>> {
    let version = match read_version(connection)? {
        Ok(0) if if_missing == IfMissing::Refuse => return Ok(Err(Unusable::Blank)),
        Ok(version) => version,
        Err(unusable) => return Ok(Err(unusable)),
    };
    // A sale touches a few pages at random; a longer log lets one checkpoint write each once.
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
         PRAGMA cache_size = -16384; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432;",
    )?;
    if if_missing == IfMissing::Create {
        connection.pragma_update(None, "journal_mode", "WAL")?;
    }
    if version < MIGRATIONS.len() {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have migrated while we waited for the lock.
        let version = match read_version(&transaction)? {
            Ok(version) => version,
            Err(unusable) => return Ok(Err(unusable)),
        };
        MIGRATIONS.iter().skip(version).try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        transaction.commit()?;
    }
    Ok(Ok(()))
}

fn read_version(connection: &Connection) -> rusqlite::Result<Result<usize, Unusable>> {
    const SQL: &str = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                       FROM pragma_application_id, pragma_user_version";
    let header: (i32, i64, i64) = connection.query_row(SQL, [], |row| row.try_into())?;
    Ok(match header {
        (0, 0, 0) => Ok(0),
        (APPLICATION_ID, version, _) if version > MIGRATIONS.len() as i64 => {
            Err(Unusable::TooNew(version as u32))
        }
        (APPLICATION_ID, version @ 1.., _) => Ok(version as usize),
        _ => Err(Unusable::Foreign),
    })
}
