//! `verify`, `inspect`, `keygen` and `trust`, as a user runs them.

#![allow(clippy::unwrap_used, reason = "a test may stop on a fault")]

#[path = "../common/mod.rs"]
mod common;
mod discovery;
mod dns;
mod inputs;
mod inspect;
mod keys;
mod parts;
mod terminal;

use common::{Home, Outcome};
use serde_json::Value;
use x402_receipt::testing::{self, Deal};
use x402_receipt::{Algorithm, Evidence, SigningKey};

const ORIGIN: &str = "https://api.example.com";

fn seller() -> SigningKey {
    testing::key(Algorithm::Eip712, "seller")
}

fn honest(label: &str) -> Evidence {
    Deal::new(label).evidence(&seller())
}

/// Runs a command line whose words have no spaces.
fn run(home: &Home, line: &str) -> Outcome {
    home.run(line.split_whitespace())
}

/// Runs `verify` with the seller's key pinned.
fn verify(home: &Home, line: &str) -> Outcome {
    run(home, &format!("verify {line} --signer {}", seller().id()))
}

fn reports(outcome: &Outcome) -> Vec<Value> {
    outcome.stdout.lines().map(|line| line.parse().unwrap()).collect()
}

/// Asserts the exit code, and that the output has `words`.
#[track_caller]
fn assert_says(outcome: Outcome, code: i32, words: &str) {
    let has_words = outcome.stdout.contains(words) || outcome.stderr.contains(words);
    assert!(outcome.code == code && has_words, "wanted {code} and {words:?}, got {outcome:#?}");
}

#[test]
fn each_help_has_an_example_and_the_exit_codes() {
    for command in [
        "verify",
        "inspect",
        "keygen",
        "trust",
        "trust add",
        "trust list",
        "trust retire",
        "trust revoke",
    ] {
        let help = run(&Home::new(), &format!("{command} --help")).stdout;
        assert!(help.contains("Example") && help.contains("Exit codes:"), "{command}");
    }
}
