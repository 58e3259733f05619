//! Each decision, each step and the flow at their edges. The simulation shows that the promises hold, but not
//! which of two safe answers a buyer gets.

mod deciding;
mod flowing;
mod stage;
mod stepping;

use std::time::Duration;

use x402_receipt::{Account, Digest, HashEncoding, Timestamp, TransactionId, testing};
use x402_receipt_ledger::{Millis, RecordKey, Watcher};

use super::decide::{Arrival, Proof, Situation, Step};
use super::sale::*;
use crate::refusal::{Charged, NoReplay, Refusal};

const NOW: Millis = Millis(1_000_000);
const EARLIER: Millis = Millis(NOW.0 - 1);
const LATER: Millis = Millis(NOW.0 + 1);
const US: Holder = Holder { process: Watcher(1), visit: 1 };
const THEM: Holder = Holder { process: Watcher(2), visit: 1 };
const FIRST: RecordKey = RecordKey::from_bytes([1; 32]);
const SECOND: RecordKey = RecordKey::from_bytes([2; 32]);
const REQUEST: Digest = Digest([3; 32]);
const OTHER: Digest = Digest([4; 32]);
const KEYED: Secrets = Secrets { key: Some(Digest([5; 32])), token: None };
const TOKENED: Secrets = Secrets { key: None, token: Some(Digest([6; 32])) };
const BARE: Secrets = Secrets { key: None, token: None };
const TRANSACTION: TransactionId = TransactionId::Evm(Digest([7; 32]));
const WITHHELD: Phase = Phase::Withheld { transaction: TRANSACTION };
const OWED: Phase = Phase::Settled { transaction: TRANSACTION, window: None };
const DOUBT: Doubt = Doubt {
    since: EARLIER,
    attempts: 1,
    lease: None,
    maybe_spent_elsewhere: false,
    ask_chain_at: EARLIER,
};

const FACTS: AnswerFacts = AnswerFacts {
    given_at: Timestamp(0),
    status: 200,
    body_hash: OTHER,
    signed_hash: OTHER,
    signed_encoding: HashEncoding::Raw,
};

fn payer() -> Account {
    testing::address("buyer").into()
}

fn sale(phase: Phase, secrets: Secrets) -> Sale {
    Sale {
        payment: FIRST,
        payer: payer(),
        request: REQUEST,
        secrets,
        holds_key: secrets.key.is_some(),
        operation: "operation-000001".parse().unwrap(),
        remeasures: None,
        answer: None,
        pending: None,
        phase,
    }
}

fn running(holder: Holder, until: Millis) -> Phase {
    Phase::Running(Lease { holder, until })
}

fn settling(attempts: u32, holder: Holder, until: Millis) -> Phase {
    Phase::Settling(Doubt { attempts, lease: Some(Lease { holder, until }), ..DOUBT })
}

fn released(closes_at: Millis, replays: u32) -> Phase {
    Phase::Settled { transaction: TRANSACTION, window: Some(Window { closes_at, replays }) }
}

fn unpaid(reason: &str) -> Phase {
    Phase::Unpaid { reason: reason.into() }
}

fn arrival(payment: RecordKey, request: Digest, secrets: Secrets) -> Arrival {
    Arrival { at: NOW, payment, request, secrets, is_on_terms: true, is_expired: false }
}
