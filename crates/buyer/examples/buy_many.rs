//! Buys one resource many times, several at once, and checks each receipt's signer.
//!
//! ```sh
//! cargo run --release --example buy_many -- URL WALLET_FILE SELLER_KEY LEDGER COUNT AT_ONCE
//! ```

use std::error::Error;
use std::sync::Arc;

use tokio::task::JoinSet;
use x402_receipt::{Amount, CheckName, Required, Trust, Verdict, Verifier};
use x402_receipt_buyer::{Buyer, Config, Fetched, Order, Wallet};
use x402_receipt_ledger::Ledger;

type Failure = Box<dyn Error + Send + Sync>;

/// Fails unless every purchase is verified.
#[tokio::main(flavor = "current_thread")]
pub async fn main() -> Result<(), Failure> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [url, wallet, seller_key, ledger, count, at_once] = arguments.as_slice() else {
        return Err("expected URL WALLET_FILE SELLER_KEY LEDGER COUNT AT_ONCE".into());
    };
    let (count, at_once): (usize, usize) = (count.parse()?, at_once.parse()?);

    let mut config = Config::new(Amount::from_decimal("0.01", 6)?);
    let verifier = Verifier::new(Trust::pinning([seller_key.parse()?]));
    config.verifier = Arc::new(verifier.requiring(Required::these([CheckName::Authorization])));
    let wallet = Wallet::local(std::fs::read_to_string(wallet)?.parse()?)?;
    let buyer = Buyer::new(wallet, Ledger::open(ledger.as_str()).await?, config)?;

    let mut workers = JoinSet::new();
    for worker in 0..at_once {
        // Without labels, identical requests that overlap would be one purchase.
        let order = Order::get(url)?.label(format!("worker {worker}"));
        workers.spawn(buy(buyer.clone(), order, (worker..count).step_by(at_once).len()));
    }
    workers.join_all().await.into_iter().collect()
}

async fn buy(buyer: Buyer, order: Order, times: usize) -> Result<(), Failure> {
    for _ in 0..times {
        match buyer.fetch(&order).await? {
            Fetched::Bought(bought) if bought.report.verdict() == Verdict::Verified => {}
            other => return Err(format!("not a verified purchase: {other:?}").into()),
        }
    }
    Ok(())
}
