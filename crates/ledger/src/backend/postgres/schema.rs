//! Creating the tables, and bringing them up to date.

use tokio_postgres::{Client, Error, GenericClient};

use crate::backend::IfMissing;
use crate::{LedgerError, Location};

/// Step `n` takes the schema from version `n` to `n + 1`. A released step is never edited.
const MIGRATIONS: [&str; 1] = [include_str!("1.sql")];

/// Nothing is written before the schema is known to be ours and not from a later release.
pub(super) async fn prepare(
    client: &mut Client,
    location: &Location,
    if_missing: IfMissing,
) -> Result<Result<(), LedgerError>, Error> {
    // Replicas that start together take turns. The lock's number is "x402" in ASCII.
    const TAKE_TURN: &str = "SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0;
        SELECT pg_advisory_xact_lock(2016686130)";
    match version(client, location).await? {
        Ok(Some(version)) if version == MIGRATIONS.len() => return Ok(Ok(())),
        Ok(None | Some(0)) if if_missing == IfMissing::Refuse => {
            return Ok(Err(LedgerError::Missing(location.to_string())));
        }
        Ok(_) => {}
        Err(refusal) => return Ok(Err(refusal)),
    }
    let transaction = client.transaction().await?;
    transaction.batch_execute(TAKE_TURN).await?;
    let version = match version(&transaction, location).await? {
        Ok(version) => version,
        Err(refusal) => return Ok(Err(refusal)),
    };
    // An administrator may have made the schema for a role that cannot.
    if version.is_none() {
        transaction.batch_execute("CREATE SCHEMA x402_receipt").await?;
    }
    for step in MIGRATIONS.iter().skip(version.unwrap_or_default()) {
        transaction.batch_execute(step).await?;
    }
    let latest = MIGRATIONS.len() as i64;
    transaction.execute("UPDATE x402_receipt.schema_version SET version = $1", &[&latest]).await?;
    transaction.commit().await.map(Ok)
}

/// `None` if there is no schema, and zero if it is empty.
async fn version(
    client: &impl GenericClient,
    location: &Location,
) -> Result<Result<Option<usize>, LedgerError>, Error> {
    const SURVEY: &str = "SELECT current_setting('server_encoding'), (
        SELECT ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = space.oid)
        FROM pg_namespace AS space WHERE nspname = 'x402_receipt')";
    const VERSION: &str = "SELECT coalesce(max(version), 0) FROM x402_receipt.schema_version";
    let survey = client.query_one(SURVEY, &[]).await?;
    // Any other encoding would refuse some purchase, long after the start.
    if !matches!(survey.try_get(0)?, "UTF8" | "SQL_ASCII") {
        return Ok(Err(LedgerError::BadLocation("the database's encoding must be UTF8".into())));
    }
    let found: i64 = match survey.try_get::<_, Option<Vec<&str>>>(1)? {
        None => return Ok(Ok(None)),
        Some(tables) if tables.is_empty() => return Ok(Ok(Some(0))),
        Some(tables) if tables.contains(&"schema_version") => {
            client.query_one(VERSION, &[]).await?.try_get(0)?
        }
        Some(_) => 0,
    };
    let known = MIGRATIONS.len() as u32;
    Ok(match u32::try_from(found) {
        Ok(found) if found > known => Err(LedgerError::TooNew { found, known }),
        Ok(found @ 1..) => Ok(Some(found as usize)),
        _ => Err(LedgerError::NotALedger(format!("the schema x402_receipt in {location}"))),
    })
}
