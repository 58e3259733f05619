//! One suite for both databases, and then what is particular to each.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "a fault should stop its test")]

/// Makes an SQLite test and a PostgreSQL test of each `async fn(&Place)`.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(&crate::Place::sqlite()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn postgres() {
                super::$test(&crate::Place::postgres()).await;
            }
        }
    )+};
}

mod counting;
mod importing;
mod opening;
mod outages;
mod place;
mod reading;
mod tls;
mod upkeep;
mod writing;

use futures_util::future::join_all;
use http::{HeaderMap, HeaderValue, StatusCode};
use place::Place;
use x402_receipt::testing::{self, Deal};
use x402_receipt::{Algorithm, Body, Digest, Evidence, Side, State};
use x402_receipt_ledger::*;

/// A seller's record of a settled and delivered sale, with its receipt.
fn sale(label: &str) -> Record {
    let mut evidence = Deal::new(label).evidence(&testing::key(Algorithm::EdDsa, "seller"));
    evidence.recorded_by = Side::Seller;
    Record::new(evidence)
}

/// The same sale before its outcome is known.
fn claim(label: &str) -> Record {
    let deal = Deal::new(label);
    let mut evidence = Evidence::new(Side::Seller, deal.at, deal.payment());
    evidence.request = Some(deal.request);
    Record::new(evidence)
}

fn with(mut record: Record, change: impl FnOnce(&mut Record)) -> Record {
    change(&mut record);
    record
}

fn name(text: &str) -> Option<Digest> {
    Some(Digest::sha256(text))
}

/// The answer of every [`sale`].
fn answer() -> StoredAnswer {
    let mut headers = HeaderMap::new();
    headers.append("set-cookie", HeaderValue::from_static("a=1; at=12:00"));
    headers.append("set-cookie", HeaderValue::from_bytes(b"b=\xff").unwrap());
    headers.append("x-empty", HeaderValue::from_static(""));
    StoredAnswer { status: StatusCode::OK, headers, body: Deal::new("").answer.into() }
}

async fn put(ledger: &Ledger, mut record: Record) -> Record {
    ledger.put(&mut record).await.unwrap();
    record
}

async fn store(
    ledger: &Ledger,
    record: &mut Record,
    answer: &StoredAnswer,
) -> Result<(), LedgerError> {
    ledger.commit(&mut [Change { record, answer: AnswerChange::Store(answer) }]).await
}

async fn put_answered(ledger: &Ledger, mut record: Record) -> Record {
    store(ledger, &mut record, &answer()).await.unwrap();
    record
}

async fn stored(ledger: &Ledger, record: &Record) -> Option<Record> {
    ledger.get(record.key()).await.unwrap()
}

async fn all<T>(mut pages: Pages<T>) -> Vec<T> {
    let mut all = Vec::new();
    while let Some(page) = pages.next().await.unwrap() {
        all.extend(page);
    }
    all
}

async fn export(ledger: &Ledger) -> Vec<String> {
    all(ledger.export()).await.into_iter().map(|line| line.evidence).collect()
}

async fn faults(ledger: &Ledger) -> Vec<String> {
    let mut faults = Vec::new();
    ledger.check(|fault| faults.push(fault.to_owned())).await.unwrap();
    faults
}
