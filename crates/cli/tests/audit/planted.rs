//! Random faults in random books are found, and nothing else is.

use x402_receipt::testing::{self, Deal};
use x402_receipt::{Algorithm, Body, Digest, Remeasured, Side, State};

use crate::world::{World, lost, report, tally};

type Plant = fn(&mut World, Deal);

/// Things that only look wrong.
const LOOKALIKES: &[Plant] = &[
    |world, deal| world.complete(&deal),
    |world, deal| {
        world.complete(&deal);
        world.enter_both(lost(world.evidence(&deal)));
    },
    |world, deal| {
        world.complete(&deal);
        world.complete(&Deal { nonce: Deal::new(&deal.nonce.to_string()).nonce, ..deal });
    },
    |world, deal| world.enter_both(lost(world.evidence(&deal))),
    |world, deal| {
        world.cancel(&deal);
        world.enter_both(lost(world.evidence(&deal)));
    },
    |world, deal| world.transfer(&deal),
    |world, deal| {
        let deal = by_stranger(deal);
        world.settle(&deal);
        world.enter(Side::Seller, world.evidence(&deal));
    },
    |world, mut deal| {
        deal.terms.asset = testing::address("a token that logs lies").into();
        world.spend(&deal);
    },
    // Anyone can get a payment to somebody else recorded as refused.
    |world, mut deal| {
        deal.terms.pay_to = testing::address("another shop").into();
        let deal = by_stranger(deal);
        world.enter(Side::Seller, lost(world.evidence(&deal)));
        world.spend(&Deal { nonce: Deal::new(&deal.nonce.to_string()).nonce, ..deal });
    },
    // The reply is lost, and a second authorization fetches it and stays unspent.
    |world, deal| {
        let sale = world.evidence(&deal);
        world.settle(&deal);
        world.enter(Side::Seller, sale.clone());
        world.enter(Side::Buyer, lost(sale.clone()));
        let mut replay = sale;
        replay.payment = world.deal(deal.terms.amount.0.to()).payment();
        replay.settlement.as_mut().unwrap().mark_replay();
        world.enter(Side::Buyer, replay);
    },
    |world, deal| drop(buy_again(world, &deal, true)),
];

const FAULTS: &[Plant] = &[
    |world, deal| {
        world.enter_both(world.evidence(&deal));
        world.expect("not_settled", &deal);
    },
    |world, deal| {
        world.cancel(&deal);
        world.enter_both(world.evidence(&deal));
        world.expect("not_settled", &deal);
    },
    // The named transaction moved the amount, but not under the nonce.
    |world, deal| {
        world.transfer(&deal);
        world.enter_both(world.evidence(&deal));
        world.expect("not_settled", &deal);
    },
    |world, mut deal| {
        world.enter_both(world.evidence(&deal));
        deal.terms.amount = 1.into();
        world.settle(&deal);
        world.expect("terms_mismatch", &deal);
    },
    |world, mut deal| {
        world.enter_both(world.evidence(&deal));
        deal.terms.pay_to = deal.payer().into();
        world.settle(&deal);
        world.expect("terms_mismatch", &deal);
    },
    |world, deal| {
        world.settle(&deal);
        world.enter(Side::Seller, world.evidence(&deal));
        world.enter(Side::Buyer, lost(world.evidence(&deal)));
        world.expect("paid_not_delivered", &deal);
    },
    |world, deal| {
        let mut refused = lost(world.evidence(&deal));
        refused.state = State::Unpaid;
        world.settle(&deal);
        world.enter_both(refused);
        world.expect("paid_not_delivered", &deal);
    },
    |world, deal| {
        world.settle(&deal);
        world.enter_both(deal.unreceipted());
        world.expect("no_receipt", &deal);
    },
    |world, deal| {
        let mut altered = world.evidence(&deal);
        altered.response.as_mut().unwrap().body = Body::Bytes(b"altered".into());
        world.settle(&deal);
        world.enter_both(altered);
        world.expect("bad_evidence", &deal);
    },
    // A forger's second story is bad evidence, and no conflict of the seller's.
    |world, deal| {
        world.complete(&deal);
        let forged = Deal { answer: b"forged".into(), ..deal.clone() };
        world.enter(Side::Buyer, forged.evidence(&testing::key(Algorithm::Eip712, "forger")));
        world.expect("bad_evidence", &deal);
    },
    |world, deal| {
        world.complete(&deal);
        world.enter(Side::Buyer, world.evidence(&Deal { answer: b"other".into(), ..deal.clone() }));
        world.expect("conflicting_receipts", &deal);
    },
    |world, deal| {
        world.settle(&deal);
        world.enter(Side::Buyer, world.evidence(&deal));
        world.expect("missing_from_seller", &deal);
    },
    |world, deal| {
        world.settle(&deal);
        world.enter(Side::Seller, world.evidence(&deal));
        world.expect("missing_from_buyer", &deal);
    },
    |world, deal| {
        world.spend(&by_stranger(deal.clone()));
        world.expect("unrecorded_payment", &deal);
    },
    |world, deal| {
        let again = buy_again(world, &deal, false);
        world.expect("paid_twice", &again);
    },
    // The files have the nonce's use, and lack its transfer.
    |world, deal| {
        world.spend(&deal);
        world.logs.pop();
        world.enter_both(world.evidence(&deal));
        world.expect("unconfirmed", &deal);
    },
];

fn by_stranger(deal: Deal) -> Deal {
    Deal { buyer: testing::key(Algorithm::Eip712, "stranger").into(), ..deal }
}

fn buy_again(world: &mut World, first: &Deal, remeasured: bool) -> Deal {
    let again = world.deal(500);
    for deal in [first, &again] {
        let mut evidence = world.evidence(deal);
        evidence.purchase_id = Some(Digest::sha256(first.nonce.0));
        if remeasured && deal.nonce == again.nonce {
            let mark = Remeasured { previous_response_hash: Digest::sha256(&first.answer) };
            evidence.settlement.as_mut().unwrap().mark_remeasured(mark);
        }
        world.settle(deal);
        world.enter_both(evidence);
    }
    again
}

fn plant(world: &mut World, plants: impl IntoIterator<Item = Plant>) {
    world.honest(1000);
    for (plant, amount) in plants.into_iter().zip(2..) {
        let deal = world.deal(amount * 37);
        plant(world, deal);
    }
    world.honest(1000);
}

/// Books with one of everything.
pub fn troubled() -> World {
    let mut world = World::new();
    plant(&mut world, [LOOKALIKES, FAULTS].concat());
    world
}

#[test]
fn lookalikes_are_no_findings() {
    let mut world = World::new();
    plant(&mut world, LOOKALIKES.iter().copied());
    let report = world.assert_audit("--chain logs.json --complete");
    assert_eq!(report["plainTransfers"].as_array().unwrap().len(), 1);
    assert_eq!(world.audit("--chain logs.json --complete").code, 0);
}

#[test]
fn every_fault_is_found() {
    let world = troubled();
    world.assert_audit("--chain logs.json --complete");
    assert_eq!(world.audit("--chain logs.json --complete").code, 1);
}

#[test]
fn random_books_give_exactly_their_faults_and_tie_out() {
    let plants = [LOOKALIKES, FAULTS].concat();
    for seed in 0..24 {
        let dice = |what: String| Digest::sha256(format!("{seed} {what}")).0;
        let mut world = World::new();
        plant(
            &mut world,
            dice("plants".into()).map(|roll| plants[usize::from(roll) % plants.len()]),
        );
        world.seller.sort_by_cached_key(|record| dice(record.to_line()));
        world.buyer.sort_by_cached_key(|record| dice(record.to_line()));
        world.logs.sort_by_cached_key(|log| dice(log.to_string()));
        world
            .home
            .write("part.json", serde_json::json!(world.logs[..world.logs.len() / 2]).to_string());

        let report = world.assert_audit("--chain part.json --chain logs.json --complete");
        for side in ["seller", "buyer"] {
            let sum = |steps: &str| {
                let lines =
                    steps.split(' ').map(|step| tally(&report["tieOut"][0]["sides"][side][step]));
                lines.fold((0, 0), |sum, line| (sum.0 + line.0, sum.1 + line.1))
            };
            assert_eq!(sum("confirmed"), world.total, "seed {seed}");
            assert_eq!(
                sum("recorded otherTermsPaid paidUnnoticed missing ofOthers"),
                sum("confirmed notSettled unconfirmed otherTermsRecorded"),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn absence_needs_complete_files_and_an_expired_authorization() {
    let mut world = World::new();
    let deal = world.deal(5);
    world.enter_both(world.evidence(&deal));
    world.expect("unconfirmed", &deal);
    world.assert_audit("--chain logs.json");
    world.assert_audit("--chain polygon=logs.json --complete");
    for (seconds, code) in [(299, 3), (300, 1)] {
        let flags = format!("--chain logs.json --complete --at {}", deal.at.plus(seconds));
        assert_eq!(world.run(&format!("audit buyer.jsonl {flags}")).code, code);
    }
}

#[test]
fn an_unknown_key_is_one_finding_whose_command_trusts_it() {
    let mut world = World::new();
    world.honest(1);
    world.honest(2);
    world.save();
    let audit = || world.run("audit seller.jsonl buyer.jsonl --chain logs.json --json");
    let findings = report(&audit())["findings"].take();
    assert_eq!((audit().code, findings.as_array().unwrap().len()), (3, 1));
    let command = findings[0]["message"].as_str().unwrap().split('`').nth(1).unwrap();
    assert_eq!(world.run(command.strip_prefix("receipt ").unwrap()).code, 0);
    assert_eq!(audit().code, 0);
}

#[test]
fn a_period_is_whole_days_by_the_time_of_the_block() {
    let mut world = World::new();
    // Each block is a second after its record.
    for (time, amount) in
        [("01T23:59:58", 1), ("01T23:59:59", 20), ("02T23:59:58", 300), ("02T23:59:59", 4000)]
    {
        world.now =
            format!("2026-10-{time}Z").parse::<x402_receipt::Timestamp>().unwrap().minus(60);
        world.honest(amount);
    }
    let unrecorded = world.deal(9);
    world.spend(&unrecorded);
    world.total = (2, 320);
    let report = world.assert_audit("--chain logs.json --from 2026-10-02 --to 2026-10-02");
    assert_eq!(report["outsidePeriod"], 2);
}

#[test]
fn an_unsigned_mark_of_a_replay_excuses_only_the_repeat_of_a_sale_that_is_here() {
    let mut world = World::new();
    let sale = world.honest(1000);
    let marked = |deal: &Deal| {
        let mut evidence = deal.unreceipted();
        evidence.settlement.as_mut().unwrap().mark_replay();
        evidence
    };
    let repeat = Deal { transaction: sale.transaction.clone(), ..world.deal(1000) };
    world.enter(Side::Buyer, marked(&repeat));
    // An answer from storage has the mark under its own nonce too.
    let paid = world.deal(1000);
    world.settle(&paid);
    world.enter_both(marked(&paid));
    world.expect("no_receipt", &paid);
    let of_another_payer = by_stranger(Deal { transaction: sale.transaction, ..world.deal(1000) });
    let in_no_transaction = world.deal(1000);
    let its_twin = Deal { transaction: in_no_transaction.transaction.clone(), ..world.deal(1000) };
    for deal in [of_another_payer, in_no_transaction, its_twin] {
        world.enter(Side::Seller, marked(&deal));
        world.expect("not_settled", &deal);
    }
    let report = world.assert_audit("--chain logs.json --complete");
    assert!(report["findings"].as_array().unwrap().iter().all(|it| it["transaction"].is_string()));
    assert_eq!(tally(&report["tieOut"][0]["sides"]["buyer"]["recorded"]), (2, 2000));
}

#[test]
fn a_payee_whose_only_record_is_unknown_is_a_seller_once_the_chain_confirms_it() {
    let mut world = World::new();
    world.honest(1_000_000);
    let [recorded, unrecorded] = [5_000_000, 7].map(|amount| {
        let mut deal = by_stranger(world.deal(amount));
        deal.terms.pay_to = testing::address("second till").into();
        deal
    });
    world.settle(&recorded);
    world.enter(Side::Seller, lost(world.evidence(&recorded)));
    world.expect("paid_not_delivered", &recorded);
    world.spend(&unrecorded);
    world.expect("unrecorded_payment", &unrecorded);
    world.assert_audit("--chain logs.json --complete --daily daily.csv");
    assert!(world.home.read("daily.csv").contains("6.00"));
}
