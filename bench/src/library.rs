//! Our libraries, called as a Rust program would. Text goes in, and text or a verdict comes out.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt as _, TryStreamExt as _, stream};
use serde_json::Value;
use x402_receipt::json::Parsed;
use x402_receipt::{
    Algorithm, Amount, BoundReceipt, Checked, Envelope, Evidence, Network, OperationId, Payment,
    Purchase, ResponseHash, Sale, Settlement, SigningKey, Trust, Verdict, Verifier, testing,
};
use x402_receipt_audit::{Books, ChainEvidence, Code, Options};
use x402_receipt_buyer::{Buyer, Config, Fetched, Order, Wallet};
use x402_receipt_chain::{Collector, FileOptions};
use x402_receipt_ledger::{Imported, Ledger};

use crate::{inputs, time_each, timed};

fn serialises(envelope: Envelope) -> bool {
    serde_json::to_string(envelope.json()).is_ok()
}

pub fn issue_stock(algorithm: Algorithm, count: u64) -> Result<Value> {
    let key = testing::key(algorithm, "seller");
    time_each((0..count).map(inputs::stock), |stock| key.issue(stock.clone()).is_ok_and(serialises))
}

/// This includes the digest of the authorization, and the hashes of the request and the answer.
pub fn issue_bound(algorithm: Algorithm, count: u64) -> Result<Value> {
    let key = testing::key(algorithm, "seller");
    let issue = |deal: &testing::Deal, payment: &Payment| -> Result<Envelope> {
        let receipt = BoundReceipt::for_sale(Sale {
            payment,
            checked: Checked::Terms(&deal.terms),
            settlement: &Settlement::success(
                &Network::BASE,
                &deal.payer().into(),
                &deal.transaction,
            ),
            url: &deal.request.url.parse()?,
            request_hash: deal.request.hash().context("the request has no body")?,
            status: 200,
            response_hash: ResponseHash::raw(&deal.answer),
            operation_id: OperationId::random()?,
            issued_at: deal.at,
        })?;
        Ok(key.issue(receipt)?)
    };
    let sales = (0..count).map(|n| inputs::deal(n, 200)).map(|deal| (deal.payment(), deal));
    time_each(sales, |(payment, deal)| issue(deal, payment).is_ok_and(serialises))
}

fn trust(algorithm: Algorithm) -> Trust {
    Trust::pinning(inputs::sellers(algorithm).iter().map(|key| key.id().clone()))
}

pub fn verify_receipts(algorithm: Algorithm, file: &Path) -> Result<Value> {
    verify_lines(&Verifier::new(trust(algorithm)).requiring("signer".parse()?), file)
}

pub fn verify_purchases(file: &Path) -> Result<Value> {
    verify_lines(&Verifier::new(trust(Algorithm::Eip712)), file)
}

fn verify_lines(verifier: &Verifier, file: &Path) -> Result<Value> {
    let now = SystemTime::now().into();
    time_each(fs::read_to_string(file)?.lines(), |line| {
        let purchase = Parsed::from_slice(line.as_bytes()).and_then(Purchase::from_json);
        let report = purchase.ok().flatten().map(|purchase| verifier.verify(&purchase, now));
        report.is_some_and(|report| report.verdict() == Verdict::Verified)
    })
}

fn timed_async(work: impl Future<Output = Result<usize>>) -> Result<Value> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    timed(|| runtime.block_on(work))
}

/// A payment has come out right if there is no finding on it.
pub fn audit(ledgers: [&Path; 2], logs: &Path) -> Result<Value> {
    timed_async(async {
        let mut collector = Collector::default();
        collector.add_file(File::open(logs)?, FileOptions { chain_id: None, tokens: &[] })?;
        let chain = ChainEvidence {
            files: collector.finish(),
            chains_of_files: vec![None],
            complete: true,
            ..ChainEvidence::default()
        };
        let mut books = Books::new(trust(Algorithm::Eip712), SystemTime::now().into(), chain);
        for path in ledgers {
            let ledger = books.open_ledger(&path.to_string_lossy());
            let mut lines = (1..).zip(BufReader::new(File::open(path)?).lines()).peekable();
            while lines.peek().is_some() {
                let errors =
                    books.enter(ledger, lines.by_ref().take(1024).collect(), |(n, line)| {
                        anyhow::Ok((n, Evidence::from_slice(line?.as_bytes())?))
                    });
                ensure!(errors.is_empty(), "{errors:?}");
            }
        }
        let audit = books.reconcile(Options::default(), |_| {}).await?;
        ensure!(audit.findings().all(|finding| finding.code == Code::BadEvidence));
        Ok(audit.payments().count() - audit.findings().count())
    })
}

pub fn import(ledger: PathBuf, file: &Path) -> Result<Value> {
    timed_async(async {
        let (ledger, mut added) = (Ledger::open(ledger).await?, 0);
        let mut lines = BufReader::new(File::open(file)?).lines().peekable();
        while lines.peek().is_some() {
            let batch =
                lines.by_ref().take(256).map(|it| Ok(Evidence::from_slice(it?.as_bytes())?));
            let outcomes = ledger.import_evidence(batch.collect::<Result<_>>()?).await?;
            added += outcomes.iter().filter(|it| matches!(it, Imported::Added)).count();
        }
        Ok(added)
    })
}

pub fn export(ledger: PathBuf) -> Result<Value> {
    timed_async(async {
        let (mut pages, mut lines) = (Ledger::open(ledger).await?.export(), 0);
        while let Some(page) = pages.next().await? {
            lines += page.len();
        }
        Ok(lines)
    })
}

pub fn fetch(
    url: &str,
    signer: &str,
    count: u64,
    at_once: usize,
    ledger: PathBuf,
) -> Result<Value> {
    timed_async(async {
        let wallet = Wallet::local(SigningKey::generate(Algorithm::Eip712)?)?;
        let verifier = Arc::new(Verifier::new(Trust::pinning([signer.parse()?])));
        let config = Config::new(Amount::from(1000));
        let buyer =
            Buyer::new(wallet, Ledger::open(ledger).await?, config)?.with_verifier(verifier);
        let buy = async |n| match buyer.fetch(&Order::get(&format!("{url}?n={n}"))?).await? {
            Fetched::Bought(bought) => anyhow::Ok(bought.report.verdict() == Verdict::Verified),
            Fetched::Free(_) => Ok(false),
        };
        let verified: Vec<_> =
            stream::iter(0..count).map(&buy).buffer_unordered(at_once).try_collect().await?;
        Ok(verified.into_iter().filter(|is_verified| *is_verified).count())
    })
}
