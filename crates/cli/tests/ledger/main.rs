//! `receipt ledger`, run as an operator would run it, and sellers whose ledger fails them.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "a fault should stop its test")]

#[path = "../common/mod.rs"]
mod common;
mod market;
mod operator;
mod outages;
#[allow(dead_code, reason = "it is shared with the tests of `serve`")]
#[path = "../serve/process.rs"]
mod process;
mod reading;
mod replicas;
mod upkeep;
#[allow(dead_code, reason = "it is shared with the tests of `serve`")]
#[path = "../serve/wire.rs"]
mod wire;

use common::Home;
use process::seller_key as seller;
use x402_receipt::testing::{self, Deal};
use x402_receipt::{Evidence, Side, State};
use x402_receipt_ledger::{Ledger, Record};

/// A seller's record of a sale whose outcome is not known.
fn unknown_sale(label: &str) -> Evidence {
    let mut evidence = Deal::new(label).unreceipted();
    (evidence.recorded_by, evidence.state) = (Side::Seller, State::Unknown);
    (evidence.settlement, evidence.response) = (None, None);
    evidence.operation_id = Some(format!("operation-{label:->8}").parse().unwrap());
    evidence
}

async fn ledger_of(home: &Home, name: &str, all: impl IntoIterator<Item = Evidence>) -> Ledger {
    let ledger = Ledger::open(home.path(name)).await.unwrap();
    for evidence in all {
        ledger.put(&mut Record::new(evidence)).await.unwrap();
    }
    ledger
}
