//! Two ledgers and the logs of their chain, and the findings that an audit of them should make.

use serde_json::{Value, json};
use x402_receipt::testing::{self, Deal, THEN};
use x402_receipt::{
    Address, Algorithm, Amount, Digest, Evidence, Side, SigningKey, State, Timestamp,
};

use crate::common::{Home, Outcome};

const USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
const CANCELED: &str = "0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81";
const TRANSFER: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";

pub struct World {
    pub home: Home,
    pub key: SigningKey,
    pub seller: Vec<Evidence>,
    pub buyer: Vec<Evidence>,
    pub logs: Vec<Value>,
    pub now: Timestamp,
    pub expected: Vec<String>,
    /// The count and sum of the payments that the chain should confirm.
    pub total: (u64, u64),
}

/// The record of a purchase whose reply never came.
pub fn lost(mut evidence: Evidence) -> Evidence {
    (evidence.state, evidence.settlement, evidence.response) = (State::Unknown, None, None);
    evidence
}

impl World {
    pub fn new() -> Self {
        Self {
            home: Home::new(),
            key: testing::key(Algorithm::Eip712, "seller"),
            seller: Vec::new(),
            buyer: Vec::new(),
            logs: Vec::new(),
            now: THEN,
            expected: Vec::new(),
            total: (0, 0),
        }
    }

    /// The next purchase, a minute after the last.
    pub fn deal(&mut self, amount: u64) -> Deal {
        self.now = self.now.plus(60);
        let mut deal = Deal { at: self.now, ..Deal::new(&self.now.to_string()) };
        deal.terms.amount = amount.into();
        deal
    }

    pub fn evidence(&self, deal: &Deal) -> Evidence {
        deal.evidence(&self.key)
    }

    pub fn enter(&mut self, side: Side, mut evidence: Evidence) {
        evidence.recorded_by = side;
        if side == Side::Seller { &mut self.seller } else { &mut self.buyer }.push(evidence);
    }

    pub fn enter_both(&mut self, evidence: Evidence) {
        self.enter(Side::Seller, evidence.clone());
        self.enter(Side::Buyer, evidence);
    }

    /// A purchase that goes as it should.
    pub fn honest(&mut self, amount: u64) -> Deal {
        let deal = self.deal(amount);
        self.complete(&deal);
        deal
    }

    pub fn complete(&mut self, deal: &Deal) {
        self.settle(deal);
        self.enter_both(self.evidence(deal));
    }

    pub fn settle(&mut self, deal: &Deal) {
        self.spend(deal);
        self.count(deal);
    }

    pub fn count(&mut self, deal: &Deal) {
        self.total = (self.total.0 + 1, self.total.1 + deal.terms.amount.0.to::<u64>());
    }

    /// Settles a payment that no total should count.
    pub fn spend(&mut self, deal: &Deal) {
        self.log(deal, USED, deal.nonce.to_string(), None);
        self.transfer(deal);
    }

    pub fn transfer(&mut self, deal: &Deal) {
        self.log(deal, TRANSFER, word(deal.terms.pay_to.evm().unwrap()), Some(deal.terms.amount));
    }

    pub fn cancel(&mut self, deal: &Deal) {
        self.log(deal, CANCELED, deal.nonce.to_string(), None);
    }

    fn log(&mut self, deal: &Deal, kind: &str, subject: String, amount: Option<Amount>) {
        self.logs.push(json!({
            "address": deal.terms.asset,
            "topics": [kind, word(deal.payer()), subject],
            "data": amount.map_or("0x".into(), |amount| format!("0x{:064x}", amount.0)),
            "blockNumber": format!("{:#x}", deal.at.0 / 2),
            "blockHash": Digest::sha256(deal.at.to_string()),
            "blockTimestamp": format!("{:#x}", deal.at.0 + 1),
            "transactionHash": deal.transaction,
            "logIndex": format!("{:#x}", self.logs.len()),
        }));
    }

    pub fn expect(&mut self, code: &str, deal: &Deal) {
        self.expected.push(format!("{code} {}", deal.nonce));
    }

    pub fn save(&self) {
        let lines =
            |records: &[Evidence]| records.iter().map(|it| it.to_line() + "\n").collect::<String>();
        self.home.write("seller.jsonl", lines(&self.seller));
        self.home.write("buyer.jsonl", lines(&self.buyer));
        self.home.write("logs.json", json!(self.logs).to_string());
    }

    /// Audits both ledgers a day later, with the seller's key pinned.
    pub fn audit(&self, flags: &str) -> Outcome {
        self.save();
        let (key, at) = (self.key.id(), self.now.plus(86_400));
        self.run(&format!("audit seller.jsonl buyer.jsonl --signer {key} --at {at} {flags}"))
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        self.home.run(arguments.split_whitespace())
    }

    /// Audits, and asserts that the findings and the total are exactly those expected.
    #[track_caller]
    pub fn assert_audit(&self, flags: &str) -> Value {
        let report = report(&self.audit(&format!("{flags} --json")));
        let name = |it: &Value| format!("{} {}", it["code"], it["nonce"]).replace('"', "");
        let mut found: Vec<_> = report["findings"].as_array().unwrap().iter().map(name).collect();
        let mut expected = self.expected.clone();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{:#}", report["findings"]);
        assert_eq!(tally(&report["totals"][0]), self.total);
        report
    }
}

#[track_caller]
pub fn report(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).expect(&outcome.stderr)
}

pub fn tally(json: &Value) -> (u64, u64) {
    let amount = json["amount"].as_str().map_or(0, |amount| amount.parse().unwrap());
    (json["payments"].as_u64().unwrap_or(0), amount)
}

#[track_caller]
pub fn assert_refused(outcome: &Outcome, words: &str) {
    assert!(
        outcome.code == 2 && outcome.stdout.is_empty() && outcome.stderr.contains(words),
        "{outcome:?}"
    );
}

fn word(address: Address) -> String {
    address.into_word().to_string()
}
