//! Each form of input, built from an honest purchase and judged by the real verifier.

#![allow(clippy::unwrap_used, reason = "a test may stop on a fault")]

mod any_input;
mod curl;
mod har;
mod json;
mod pasted;

use x402_receipt::testing::{self, Deal};
use x402_receipt::{
    Algorithm, CheckName, Code, Evidence, Report, SigningKey, Trust, Verdict, Verifier,
};
use x402_receipt_capture::{Found, Unreadable};

fn seller() -> SigningKey {
    testing::key(Algorithm::EdDsa, "seller")
}

/// A purchase as it went over the wire.
struct Sold {
    deal: Deal,
    evidence: Evidence,
    payment: String,
    settlement: String,
}

impl Sold {
    fn new(label: &str) -> Self {
        Self::of(Deal::new(label))
    }

    fn answering(answer: impl Into<Vec<u8>>) -> Self {
        Self::of(Deal { answer: answer.into(), ..Deal::new("first") })
    }

    fn of(deal: Deal) -> Self {
        let evidence = deal.evidence(&seller());
        let (payment, settlement) =
            (evidence.payment.to_header(), evidence.settlement.as_ref().unwrap().to_header());
        Self { deal, evidence, payment, settlement }
    }

    fn answer(&self) -> &str {
        std::str::from_utf8(&self.deal.answer).unwrap()
    }

    fn jws(&self) -> &str {
        self.evidence.settlement.as_ref().unwrap().bound_receipt().unwrap()["signature"]
            .as_str()
            .unwrap()
    }

    /// A 402 with a signed offer of the terms paid.
    fn challenge(&self) -> serde_json::Value {
        let offer =
            x402_receipt::Offer::new("https://api.example.com/report", &self.deal.terms, None);
        serde_json::json!({
            "x402Version": 2, "accepts": [self.deal.terms.to_json()],
            "extensions": { "offer-receipt": { "info": { "offers": [seller().issue(offer).unwrap()] } } },
        })
    }
}

fn results(input: impl AsRef<[u8]>) -> Vec<Result<Found, Unreadable>> {
    x402_receipt_capture::read(input.as_ref()).map(|record| record.parse()).collect()
}

fn all(input: impl AsRef<[u8]>) -> Vec<Found> {
    results(input).into_iter().map(Result::unwrap).collect()
}

#[track_caller]
fn only(input: impl AsRef<[u8]>) -> Found {
    let [found] = all(input).try_into().unwrap();
    found
}

/// Each result as `ok`, or as its error.
fn outline(input: impl AsRef<[u8]>) -> Vec<String> {
    results(input)
        .iter()
        .map(|result| result.as_ref().map_or_else(ToString::to_string, |_| "ok".into()))
        .collect()
}

fn report(found: &Found) -> Report {
    Verifier::new(Trust::pinning([seller().id().clone()])).verify(&found.purchase, testing::THEN)
}

fn verdicts(input: impl AsRef<[u8]>) -> Vec<Verdict> {
    all(input).iter().map(|found| report(found).verdict()).collect()
}

fn code(found: &Found, check: CheckName) -> Code {
    report(found).check(check).code
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
