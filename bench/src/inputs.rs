//! What is measured: purchases by many payers from several sellers, with a few forged.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use alloy_primitives::keccak256;
use anyhow::{Context, Result};
use rayon::prelude::*;
use serde_json::{Value, json};
use x402_receipt::testing::{self, Deal};
use x402_receipt::{
    Address, Algorithm, Amount, Body, Digest, Network, OperationId, Side, SigningKey, StockReceipt,
    Terms,
};

const SELLERS: u64 = 4;
const PAYERS: u64 = 1000;
/// One item in this many is forged, so that a verifier which skips its work is caught.
const FORGED_EVERY: u64 = 100;

static WALLETS: LazyLock<Vec<Arc<SigningKey>>> = LazyLock::new(|| {
    (0..PAYERS).map(|n| testing::key(Algorithm::Eip712, &format!("payer {n}")).into()).collect()
});
static PAYEES: LazyLock<Vec<Address>> =
    LazyLock::new(|| (0..SELLERS).map(|n| testing::address(&format!("payee {n}"))).collect());

/// The sellers' keys.
pub fn sellers(algorithm: Algorithm) -> Vec<SigningKey> {
    (0..SELLERS).map(|n| testing::key(algorithm, &format!("seller {n}"))).collect()
}

fn seller_of(n: u64) -> usize {
    fastrand::Rng::with_seed(!n).usize(..SELLERS as usize)
}

fn is_forged(n: u64) -> bool {
    (n + 1).is_multiple_of(FORGED_EVERY)
}

/// Purchase number `n`, with an answer of about `answer_bytes`.
pub fn deal(n: u64, answer_bytes: usize) -> Deal {
    let (mut random, seller) = (fastrand::Rng::with_seed(n), seller_of(n));
    let mut deal = Deal::new(&n.to_string());
    deal.buyer = Arc::clone(&WALLETS[random.usize(..WALLETS.len())]);
    deal.terms = Terms::exact(testing::usdc(), random.u64(1..100_000).into(), PAYEES[seller]);
    deal.at = testing::THEN.plus(n);
    deal.request.url = format!("https://api{seller}.example.com/report/{n}?days={}", random.u8(..));
    deal.answer = vec![0; random.usize(answer_bytes / 2..=answer_bytes * 3 / 2)];
    random.fill(&mut deal.answer);
    deal
}

/// What the stock receipt of purchase `n` says.
pub fn stock(n: u64) -> StockReceipt {
    let deal = deal(n, 0);
    StockReceipt {
        network: Network::BASE,
        payer: deal.payer().into(),
        resource_url: deal.request.url,
        issued_at: deal.at,
        transaction: Some(deal.transaction),
    }
}

pub fn receipts(algorithm: Algorithm, count: u64, file: &Path) -> Result<Value> {
    let keys = sellers(algorithm);
    write_lines([file], count, |n| {
        let sign = |of| keys[seller_of(n)].issue(stock(of)).map(Value::from);
        let mut receipt = sign(n)?;
        if is_forged(n) {
            // Another receipt's signature: the last part of a JWS, or all of an EIP-712 one.
            let text = |receipt: &Value| receipt["signature"].as_str().map(str::to_owned);
            let (own, other) = text(&receipt).zip(text(&sign(n + 1)?)).context("no signature")?;
            let start = |signature: &str| signature.rfind('.').unwrap_or(0);
            receipt["signature"] = [&own[..start(&own)], &other[start(&other)..]].concat().into();
        }
        Ok([receipt.to_string()])
    })?;
    Ok(describe(&keys, count))
}

/// Both sides' records of the same purchases, and the chain's logs of them.
pub fn books(count: u64, answer_bytes: usize, folder: &Path) -> Result<Value> {
    let keys = sellers(Algorithm::Eip712);
    fs::create_dir_all(folder)?;
    let files = ["seller.jsonl", "buyer.jsonl", "logs.jsonl"].map(|name| folder.join(name));
    write_lines(files, count, |n| {
        let (deal, key) = (deal(n, answer_bytes), &keys[seller_of(n)]);
        let mut bought = deal.evidence(key);
        let settlement = bought.settlement.as_mut().context("no settlement")?;
        settlement.set_stock_receipt(key.issue(StockReceipt { transaction: None, ..stock(n) })?);
        let mut sold = bought.clone();
        sold.recorded_by = Side::Seller;
        if is_forged(n) {
            bought.response.as_mut().context("no answer")?.body = Body::Bytes("altered".into());
        }
        Ok([sold.to_line(), bought.to_line(), logs(n, &deal)])
    })?;
    Ok(describe(&keys, count))
}

/// The `AuthorizationUsed` and the `Transfer` of a purchase, as a node gives them.
fn logs(n: u64, deal: &Deal) -> String {
    let log = |index: u64, event: &str, second: String, data: String| {
        json!({
            "address": deal.terms.asset,
            "topics": [keccak256(event).to_string(), deal.payer().into_word().to_string(), second],
            "data": data,
            "blockHash": Digest::sha256(format!("block {n}")),
            "blockNumber": format!("{:#x}", 30_000_000 + n),
            "blockTimestamp": format!("{:#x}", deal.at.0 + 1),
            "transactionHash": deal.transaction.to_string(),
            "logIndex": format!("{index:#x}"),
            "removed": false,
        })
    };
    let used = log(0, "AuthorizationUsed(address,bytes32)", deal.nonce.to_string(), "0x".into());
    let (payee, amount) = (PAYEES[seller_of(n)].into_word(), deal.terms.amount.0);
    let moved =
        log(1, "Transfer(address,address,uint256)", payee.to_string(), format!("{amount:#066x}"));
    format!("{used}\n{moved}")
}

/// Signed authorizations of 0.001 USDC, each with a new nonce and valid for five minutes from now.
pub fn payloads(count: u64, pay_to: Address) -> Result<Value> {
    let batch = OperationId::random()?;
    let payload = |n| {
        let deal = Deal {
            buyer: Arc::clone(&WALLETS[(n % PAYERS) as usize]),
            terms: Terms::exact(testing::usdc(), Amount::from(1000), pay_to),
            at: SystemTime::now().into(),
            ..Deal::new(&format!("{batch} {n}"))
        };
        deal.payment().payload().clone()
    };
    Ok(Value::Array((0..count).into_par_iter().map(payload).collect()))
}

fn describe(keys: &[SigningKey], count: u64) -> Value {
    let signers: Vec<_> = keys.iter().map(|key| key.id().as_str()).collect();
    json!({ "signers": signers, "count": count, "honest": count - count / FORGED_EVERY })
}

/// Writes `count` lines to each file, on all cores and in order.
fn write_lines<const N: usize>(
    files: [impl AsRef<Path>; N],
    count: u64,
    lines: impl Fn(u64) -> Result<[String; N]> + Sync,
) -> Result<()> {
    const BATCH: u64 = 512;
    let open = |file| File::create(file).map(BufWriter::new);
    let mut files = files.into_iter().map(open).collect::<Result<Vec<_>, _>>()?;
    for first in (0..count).step_by(BATCH as usize) {
        let batch = (first..count.min(first + BATCH)).into_par_iter().map(&lines);
        for lines in batch.collect::<Result<Vec<_>>>()? {
            files.iter_mut().zip(lines).try_for_each(|(file, line)| writeln!(file, "{line}"))?;
        }
    }
    Ok(files.iter_mut().try_for_each(Write::flush)?)
}
