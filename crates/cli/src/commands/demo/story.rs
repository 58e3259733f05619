//! The steps of the demo, and what each must come to.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Write as _;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use x402_receipt::{Body, CheckName, Code, Evidence, Money, Report, Response, Settlement, Verdict};
use x402_receipt_ledger::Ledger;
use x402_receipt_sandbox::Endpoint;
use x402_receipt_seller::operator;

use super::folder::{self, Folder};
use super::market::Market;
use crate::commands::init::command_line;
use crate::commands::verify::style_of;
use crate::terminal::{BAD, GOOD, STRONG};

/// A step did not go as it should, which is a fault of this program.
#[derive(Debug, thiserror::Error)]
#[error("the demo went wrong: {0}")]
pub struct Surprise(pub String);

fn expect(holds: bool, seen: impl Display) -> Result<(), Surprise> {
    if holds { Ok(()) } else { Err(Surprise(seen.to_string())) }
}

pub struct Story {
    market: Market,
    folder: Folder,
    /// The arguments of the commands that repeat the checks.
    commands: Vec<Vec<OsString>>,
}

impl Story {
    pub fn new(market: Market, folder: Folder) -> Self {
        Self { market, folder, commands: Vec::new() }
    }

    pub async fn tell(mut self) -> Result<()> {
        say("A seller, a buyer and a make-believe chain, all on this machine. No money is real.")?;
        let purchase = self.honest_purchase().await?;
        self.changed_answer(purchase.clone())?;
        self.other_receipt(purchase).await?;
        self.lost_answer().await?;
        self.broken_signer().await?;
        self.audits().await?;
        heading("Every step went as it should. Check it yourself:")?;
        self.commands.iter().try_for_each(|args| say(format!("   {}", command_line(args)?)))
    }

    async fn honest_purchase(&mut self) -> Result<Evidence> {
        heading("1. The buyer pays for a forecast, and checks its receipt.")?;
        let bought = self.market.buy().await?;
        let report = self.verify(folder::PURCHASE, &bought.evidence)?;
        let paid = report.authorized().and_then(|it| it.money()).context("no amount")?;
        let answer = String::from_utf8_lossy(&bought.answer.body);
        verdict(&report, Verdict::Verified, format!("{paid} bought {answer}"))?;
        Ok(bought.evidence)
    }

    fn changed_answer(&mut self, mut evidence: Evidence) -> Result<()> {
        heading("2. Someone claims that the forecast was sun.")?;
        let body = Body::Bytes(br#"{"city":"Oslo","forecast":"sun"}"#.into());
        evidence.response = Some(Response { status: Some(200), body });
        let report = self.verify(folder::CHANGED_ANSWER, &evidence)?;
        expect(!report.check(CheckName::Response).passed(), "a changed answer passed")?;
        verdict(&report, Verdict::Failed, "these are not the bytes that the receipt names")
    }

    async fn other_receipt(&mut self, mut evidence: Evidence) -> Result<()> {
        heading("3. The buyer buys the same again, and shows that receipt for the first payment.")?;
        evidence.settlement = self.market.buy().await?.evidence.settlement;
        let report = self.verify(folder::OTHER_RECEIPT, &evidence)?;
        let (payment, response) =
            (report.check(CheckName::Payment), report.check(CheckName::Response));
        expect(payment.code == Code::OtherPayment && response.passed(), &payment.message)?;
        verdict(&report, Verdict::Failed, "the same answer, but the receipt is for another payment")
    }

    async fn lost_answer(&self) -> Result<()> {
        heading(
            "4. The line is cut after the money has moved. The buyer sends the same payment again.",
        )?;
        let Market { sandbox, workings, .. } = &self.market;
        let (charged, ran) = (sandbox.charges().len(), workings.handler_runs.load(SeqCst));
        workings.lose_next_answer.store(true, SeqCst);
        let bought = self.market.buy().await?;
        let is_replay = bought.evidence.settlement.as_ref().is_some_and(Settlement::is_replay);
        expect(is_replay, "the answer was not a replay")?;
        let (charges, runs) =
            (sandbox.charges().len() - charged, workings.handler_runs.load(SeqCst) - ran);
        let counts = format!("{charges} charge, {runs} run of the handler");
        expect((charges, runs) == (1, 1), &counts)?;
        verdict(
            &bought.report,
            Verdict::Verified,
            format!("the stored answer is replayed: {counts}"),
        )
    }

    async fn broken_signer(&self) -> Result<()> {
        heading("5. The seller's key service goes down during a sale.")?;
        let Market { workings, seller_ledger, issuer, .. } = &self.market;
        workings.signer_is_down.store(true, SeqCst);
        let report = self.market.buy().await?.report;
        let signature = report.check(CheckName::Signature);
        expect(signature.code == Code::NoReceipt, &signature.message)?;
        verdict(
            &report,
            Verdict::Unproven,
            "the buyer gets its answer all the same, with no receipt",
        )?;

        workings.signer_is_down.store(false, SeqCst);
        let signed = operator::reissue(seller_ledger, issuer).await?;
        expect(signed == 1, format!("{signed} receipts were owed"))?;
        say(format!(
            "   {GOOD}SIGNED{GOOD:#}    once the service is back, from the seller's ledger"
        ))
    }

    async fn audits(&mut self) -> Result<()> {
        heading("6. An auditor compares both parties' books with the chain.")?;
        let (charges, token) = (self.market.sandbox.charges(), self.market.sandbox.token());
        let sales = export(&self.market.seller_ledger).await?;
        self.folder.write(folder::SELLER, &sales)?;
        self.folder.write(folder::BUYER, export(&self.market.buyer_ledger).await?)?;
        self.folder.write(folder::CHAIN, [format!("{:#}", self.chain_logs().await?)])?;
        let audit = self.audit(folder::SELLER)?;
        let total = &audit["totals"][0];
        expect(audit["findings"] == json!([]) && total["payments"] == charges.len(), &audit)?;
        let amount = serde_json::from_value(total["amount"].clone())?;
        let money = Money { amount, asset: &token.address.into(), network: &token.network() };
        say(format!("   {GOOD}CLEAN{GOOD:#}     {} payments, {money}", charges.len()))?;

        heading("7. The seller leaves the second sale out of its books.")?;
        let hidden = charges.get(1).context("no second sale")?.nonce.to_string();
        self.folder
            .write(folder::SELLER_SHORT, sales.iter().filter(|sale| !sale.contains(&hidden)))?;
        let audit = self.audit(folder::SELLER_SHORT)?;
        let (found, code) = (&audit["findings"][0], "missing_from_seller");
        let is_alone = audit["findings"][1].is_null();
        expect(found["code"] == code && found["nonce"] == hidden && is_alone, &audit)?;
        say(format!("   {BAD}FOUND{BAD:#}     {code}: the payment with nonce {hidden:.10}…"))
    }

    /// Leaves `evidence` in a file, and verifies it.
    fn verify(&mut self, name: &str, evidence: &Evidence) -> Result<Report> {
        self.folder.write(name, [serde_json::to_string_pretty(evidence)?])?;
        self.note_command(["verify".into(), self.folder.path(name).into()]);
        Ok(self.market.verifier.verify(evidence, crate::now()))
    }

    /// Runs the very command that is printed at the end, and reads its report.
    fn audit(&mut self, seller: &str) -> Result<Value> {
        let [seller, buyer, chain] =
            [seller, folder::BUYER, folder::CHAIN].map(|it| self.folder.path(it).into());
        let args = self.note_command(["audit".into(), seller, buyer, "--chain".into(), chain]);
        let output = Command::new(std::env::current_exe()?).args(args).arg("--json").output()?;
        let complaint = || String::from_utf8_lossy(&output.stderr).into_owned();
        serde_json::from_slice(&output.stdout).with_context(complaint)
    }

    fn note_command(&mut self, start: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
        let signer = ["--signer".into(), self.market.issuer.key().as_str().into()];
        let args: Vec<_> = start.into_iter().chain(signer).collect();
        self.commands.push(args.clone());
        args
    }

    async fn chain_logs(&self) -> Result<Value> {
        let params = [json!({ "fromBlock": "earliest" })];
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "eth_getLogs", "params": params });
        Ok(self.market.sandbox.call(Endpoint::Rpc, request).await.context("no node")?.body)
    }
}

async fn export(ledger: &Ledger) -> Result<Vec<String>> {
    let (mut pages, mut lines) = (ledger.export(), Vec::new());
    while let Some(page) = pages.next().await? {
        lines.extend(page.into_iter().map(|line| line.evidence));
    }
    Ok(lines)
}

fn verdict(report: &Report, expected: Verdict, meaning: impl Display) -> Result<()> {
    let verdict = report.verdict();
    expect(verdict == expected, format!("the verdict is {verdict}, not {expected}"))?;
    let (style, word) = (style_of(verdict), verdict.as_str().to_ascii_uppercase());
    say(format!("   {style}{word:8}{style:#}  {meaning}"))
}

fn heading(text: &str) -> Result<()> {
    say(format!("\n{STRONG}{text}{STRONG:#}"))
}

fn say(line: impl Display) -> Result<()> {
    Ok(writeln!(anstream::stdout(), "{line}")?)
}
