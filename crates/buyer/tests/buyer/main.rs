//! The buyer, against a seller on loopback that settles on the sandbox's token.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test may stop on a fault")]

mod buying;
mod challenges;
mod concurrency;
mod decision;
mod faults;
mod ledger_faults;
mod recorder;
mod recovery;
mod seller;

use seller::Seller;
use x402_receipt::testing::key;
use x402_receipt::{Algorithm, Evidence, Network};
use x402_receipt_buyer::{
    Bought, Buyer, Config, Declined, FetchError, Fetched, Order, Undelivered, Wallet,
};
use x402_receipt_chain::Node;
use x402_receipt_ledger::Ledger;
use x402_receipt_sandbox::Server;

/// A seller, and a buyer's ledger.
struct Market {
    seller: Seller,
    folder: tempfile::TempDir,
    node: Server,
}

impl Market {
    async fn open() -> Self {
        let seller = Seller::start().await;
        let node = seller.sandbox().serve().await.unwrap();
        Self { seller, folder: tempfile::tempdir().unwrap(), node }
    }

    /// A connection of its own, as another process would have.
    async fn ledger(&self) -> Ledger {
        Ledger::open(self.folder.path().join("bought.db")).await.unwrap()
    }

    async fn buyer(&self) -> Buyer {
        self.buyer_with(|_| {}).await
    }

    async fn buyer_with(&self, change: impl FnOnce(&mut Config)) -> Buyer {
        let mut config = Config::new(10_000.into());
        change(&mut config);
        let wallet = Wallet::local(key(Algorithm::Eip712, "buyer")).unwrap();
        Buyer::new(wallet, self.ledger().await, config).unwrap()
    }

    fn nodes(&self) -> Vec<Node> {
        vec![Node::new(Network::BASE, self.node.rpc_url().parse().unwrap())]
    }

    fn order(&self) -> Order {
        Order::get(&self.seller.url()).unwrap()
    }

    /// Fetches as a new process would.
    async fn fetch(&self) -> Outcome {
        self.buyer().await.fetch(&self.order()).await
    }

    async fn export(&self) -> Vec<Evidence> {
        let lines = self.ledger().await.export().next().await.unwrap().unwrap_or_default();
        lines.iter().map(|line| Evidence::from_slice(line.evidence.as_bytes()).unwrap()).collect()
    }
}

type Outcome = Result<Fetched, FetchError>;

#[track_caller]
fn bought(outcome: Outcome) -> Bought {
    let Ok(Fetched::Bought(bought)) = outcome else { panic!("{outcome:?}") };
    *bought
}

#[track_caller]
fn undelivered(outcome: Outcome) -> Undelivered {
    let Err(FetchError::Undelivered(undelivered)) = outcome else { panic!("{outcome:?}") };
    *undelivered
}

#[track_caller]
fn declined(outcome: Outcome) -> Declined {
    let Err(FetchError::Declined(declined)) = outcome else { panic!("{outcome:?}") };
    declined
}
