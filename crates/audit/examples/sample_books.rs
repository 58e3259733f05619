//! Writes a month of two ledgers and their logs, with a few faults, to try or to time an audit on.
//!
//! ```sh
//! cargo run --release --example sample_books -- 100000 FOLDER
//! ```

use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use alloy_primitives::keccak256;
use rayon::prelude::*;
use serde_json::json;
use x402_receipt::testing::{self, Deal, THEN};
use x402_receipt::{Algorithm, Digest, Side, SigningKey, State};

const MONTH_SECONDS: u64 = 30 * 86_400;
const PRICES: [(&str, u64); 4] =
    [("forecast", 1000), ("forecast/hourly", 2500), ("radar", 10_000), ("history", 50_000)];
const BATCH: u64 = 10_000;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let (count, folder) = arguments.next().zip(arguments.next()).ok_or("give COUNT and FOLDER")?;
    let (count, folder): (u64, PathBuf) = (count.parse()?, folder.into());
    let seller = testing::key(Algorithm::Eip712, "seller");
    let buyers = ["a", "b", "c", "d"].map(|name| Arc::new(testing::key(Algorithm::Eip712, name)));

    std::fs::create_dir_all(&folder)?;
    let mut files = Vec::new();
    for name in ["seller.jsonl", "buyer.jsonl", "logs.jsonl"] {
        files.push(BufWriter::new(File::create(folder.join(name))?));
    }
    for start in (0..count).step_by(BATCH as usize) {
        let batch = (start..count.min(start + BATCH)).into_par_iter();
        for texts in batch.map(|nth| purchase(nth, count, &seller, &buyers)).collect::<Vec<_>>() {
            for (file, text) in files.iter_mut().zip(texts) {
                file.write_all(text.as_bytes())?;
            }
        }
    }
    files.iter_mut().try_for_each(Write::flush)?;
    let (key, at) = (seller.id(), THEN.plus(MONTH_SECONDS + 86_400));
    println!(
        "receipt audit seller.jsonl buyer.jsonl --chain logs.jsonl --complete --signer {key} --at {at}"
    );
    Ok(())
}

/// The lines of one purchase in the seller's ledger, the buyer's ledger and the logs.
fn purchase(nth: u64, count: u64, seller: &SigningKey, buyers: &[Arc<SigningKey>]) -> [String; 3] {
    let mut deal = Deal::new(&nth.to_string());
    let (path, price) = PRICES[usize::from(deal.nonce.0[0]) % PRICES.len()];
    deal.buyer = Arc::clone(&buyers[usize::from(deal.nonce.0[1]) % buyers.len()]);
    deal.at = THEN.plus(MONTH_SECONDS * nth / count);
    deal.terms.amount = price.into();
    deal.request.url = format!("https://api.example.com/{path}");

    let mut bought = deal.evidence(seller);
    bought.purchase_id = Some(Digest::sha256(deal.nonce.0));
    let mut sold = bought.clone();
    sold.recorded_by = Side::Seller;
    let payer = deal.payer().into_word().to_string();
    let payee = deal.terms.pay_to.evm().unwrap_or_default().into_word().to_string();
    let log = |index: u64, event: &str, subject: String, data: String| {
        let log = json!({
            "address": deal.terms.asset,
            "topics": [keccak256(event).to_string(), payer, subject],
            "data": data,
            "blockHash": Digest::sha256(nth.to_be_bytes()),
            "blockNumber": format!("{nth:#x}"),
            "blockTimestamp": format!("{:#x}", deal.at.0 + 2),
            "transactionHash": deal.transaction,
            "transactionIndex": "0x0",
            "logIndex": format!("{index:#x}"),
            "removed": false,
        });
        format!("{log}\n")
    };
    let logs = log(0, "AuthorizationUsed(address,bytes32)", deal.nonce.to_string(), "0x".into())
        + &log(1, "Transfer(address,address,uint256)", payee, format!("0x{price:064x}"));

    if nth == count / 3 {
        (bought.state, bought.settlement, bought.response) = (State::Unknown, None, None);
    }
    let [sold, bought] = [sold, bought].map(|record| record.to_line() + "\n");
    match nth {
        _ if nth == count / 5 => [sold, bought, String::new()],
        _ if nth == count / 2 => [String::new(), bought, logs],
        _ if nth == count * 4 / 5 => [String::new(), String::new(), logs],
        _ => [sold, bought, logs],
    }
}
