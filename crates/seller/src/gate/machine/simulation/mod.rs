//! The real flow and decisions, run against a simulated ledger, facilitator, chain and buyers.
//!
//! One seed fixes a whole schedule: two gate processes, up to three purchases, and a storm of
//! crashes, outages, lost replies and disconnects, followed by calm. To run one seed, or more:
//!
//! ```sh
//! SIMULATION_SEEDS=1234..1235 cargo test -p x402-receipt-seller simulation -- --nocapture
//! SIMULATION_SEEDS=0..1000000 cargo test -p x402-receipt-seller --release every_schedule
//! ```

mod books;
mod buyers;
mod scheduler;
mod state;
mod visit;

use std::collections::BTreeSet;

use state::{Bug, Sim};

/// Runs one schedule, and returns the promise that it broke, or what it exercised.
fn run(seed: u64, bug: Option<Bug>, is_traced: bool) -> Result<BTreeSet<String>, String> {
    let sim = Sim::new(seed, bug, is_traced);
    buyers::start(&sim);
    scheduler::run(&sim);
    let mut state = sim.lock();
    buyers::check_the_end(&mut state);
    match state.broken.take() {
        Some(promise) => Err(format!("seed {seed}: {promise}")),
        None => Ok(std::mem::take(&mut state.seen)
            .into_iter()
            .map(|(what, how)| format!("{what} {how}"))
            .collect()),
    }
}

#[test]
fn every_schedule_keeps_every_promise() {
    let asked = std::env::var("SIMULATION_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("a range such as 0..1000");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = asked.clone().unwrap_or(0..10_000);
    let is_traced = seeds.end - seeds.start == 1;
    let mut seen = BTreeSet::new();
    for seed in seeds {
        seen.extend(run(seed, None, is_traced).unwrap_or_else(|broken| panic!("{broken}")));
    }

    // A simulation proves nothing about what it never reaches.
    let writes = [
        "claim",
        "answer",
        "renewal",
        "resettling",
        "doubt",
        "settled",
        "release",
        "replay",
        "unpaid",
        "withheld",
        "stand-in",
    ];
    let crashes = writes.iter().flat_map(|write| {
        ["crash-before", "crash-after", "lost", "unacknowledged"]
            .map(|how| format!("{how} {write}"))
    });
    let settles = [
        "success",
        "refusal",
        "hang",
        "lost-reply",
        "pending",
        "pending-forever",
        "elsewhere",
        "cancelled",
    ]
    .map(|how| format!("settle {how}"));
    let unseen: Vec<_> = crashes.chain(settles).filter(|wanted| !seen.contains(wanted)).collect();
    assert!(asked.is_some() || unseen.is_empty(), "never exercised: {unseen:?}");
}

fn first_failure(bug: Bug) -> String {
    (0..1000)
        .find_map(|seed| run(seed, Some(bug), false).err())
        .expect("the simulation should catch the bug")
}

#[test]
fn promotion_by_response_hash_is_caught() {
    let failure = first_failure(Bug::PromotesByResponseHash);
    assert!(failure.contains("an answer without a settlement"), "{failure}");
}

#[test]
fn promotion_before_settlement_is_caught() {
    let failure = first_failure(Bug::PromotesBeforeSettlement);
    assert!(failure.contains("an answer without a settlement"), "{failure}");
}
