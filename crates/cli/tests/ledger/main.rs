//! `receipt ledger`, run as an operator would run it.

#![allow(clippy::unwrap_used, reason = "a fault should stop its test")]

#[path = "../common/mod.rs"]
mod common;
mod reading;
mod upkeep;

use common::Home;
use x402_receipt::testing::{self, Deal};
use x402_receipt::{Algorithm, Evidence, Side, SigningKey, State};
use x402_receipt_ledger::{Ledger, Record};

fn seller() -> SigningKey {
    testing::key(Algorithm::Eip712, "seller")
}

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
