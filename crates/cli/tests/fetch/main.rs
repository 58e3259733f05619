//! `receipt fetch`, against the buyer crate's seller.

#![allow(clippy::unwrap_used, reason = "a test may stop on a fault")]

#[path = "../common/mod.rs"]
mod common;
#[path = "../../../buyer/tests/buyer/seller.rs"]
mod seller;

mod exits;
mod keys;
mod requests;
mod wallets;

use common::{Home, Outcome};
use seller::Seller;
use tokio::runtime::Runtime;
use x402_receipt::Algorithm;
use x402_receipt::testing::key;

/// A user with a wallet, and a seller.
struct Scene {
    home: Home,
    seller: Seller,
    runtime: Runtime,
}

impl Scene {
    fn new() -> Self {
        let (home, runtime) = (Home::new(), Runtime::new().unwrap());
        home.write("wallet.key", key(Algorithm::Eip712, "buyer").to_file_text());
        Self { home, seller: runtime.block_on(Seller::start()), runtime }
    }

    fn arguments(&self, flags: &[&str]) -> Vec<String> {
        let usual = ["fetch", &self.seller.url(), "--wallet", "wallet.key", "--max-price", "0.01"];
        usual.iter().chain(flags).map(|word| (*word).to_owned()).collect()
    }

    /// Fetches, and asserts the exit code and a part of what is said.
    #[track_caller]
    fn fetch(&self, flags: &[&str], code: i32, said: &str) -> Outcome {
        expect(self.home.run(self.arguments(flags)), code, said)
    }
}

#[track_caller]
fn expect(outcome: Outcome, code: i32, said: &str) -> Outcome {
    assert!(outcome.code == code && outcome.stderr.contains(said), "{outcome:#?}");
    outcome
}
