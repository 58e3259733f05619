//! Three gates on one PostgreSQL, while they and it keep dying.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;
use x402_receipt_ledger::testing::PostgresServer;
use x402_receipt_sandbox::{Endpoint, Fault};

use super::*;
use crate::market::{Answer, Market, Mode, buy, eventually, pay};

const PURCHASES: usize = 240;
const KILLS: usize = 12;

struct Storm {
    market: Market,
    addresses: Mutex<[SocketAddr; 3]>,
    /// How often each outcome was met.
    met: Mutex<BTreeMap<String, usize>>,
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn every_charge_has_one_answer_and_one_receipt_whatever_dies() {
    let database = PostgresServer::start();
    let market = Market::new(Mode::Gate, &database.database()).await;
    // Some settlements lose their reply, so that some doubts are always open.
    let fault = |n| if n % 8 == 0 { Fault::Drop.after_landing() } else { Fault::Honest };
    market.sandbox.script(Endpoint::Settle, (0..PURCHASES).map(fault));
    // They start together, on an empty database.
    let mut replicas = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| market.start())).map(|starting| starting.join().unwrap())
    });
    let addresses = Mutex::new(replicas.each_ref().map(|replica| replica.address));
    let storm = std::sync::Arc::new(Storm { market, addresses, met: Mutex::default() });
    let sandbox = &storm.market.sandbox;

    let mut buyers = Vec::new();
    for kill in 0..KILLS {
        let mut charges = sandbox.watch_charges();
        for _ in 0..PURCHASES / KILLS {
            let (storm, number) = (storm.clone(), buyers.len());
            buyers.push(tokio::spawn(async move { storm.purchase(number).await }));
        }
        // Each blow falls just as money moves, with more of the wave before and behind it.
        for _ in 0..=kill % 5 {
            let _ = tokio::time::timeout(crate::wire::PATIENCE, charges.recv()).await.unwrap();
        }
        if kill % 4 == 1 {
            database.crash();
            sleep(Duration::from_millis(500)).await;
            database.resume();
        } else {
            replicas[kill % 3].kill();
            replicas[kill % 3] = storm.market.start();
            storm.addresses.lock().unwrap()[kill % 3] = replicas[kill % 3].address;
        }
    }
    let bought: Vec<_> = join_all(buyers).await.into_iter().map(Result::unwrap).collect();

    let charged: Vec<_> = sandbox.charges().iter().map(|charge| charge.nonce).collect();
    assert_eq!(charged.len(), PURCHASES);
    assert_eq!(BTreeSet::from_iter(charged), bought.iter().map(|(deal, _)| deal.nonce).collect());
    drop(replicas);
    // A process that saw none of it gives each buyer the same answer and the same receipt.
    let newcomer = storm.market.start();
    for (deal, answer) in &bought {
        assert_eq!(&buy(newcomer.address, deal).await, answer);
    }
    assert_eq!(sandbox.charges().len(), PURCHASES);
    storm.market.assert_books_agree();

    let met = storm.met.lock().unwrap();
    println!("{met:#?}");
    for outcome in
        ["no connection", "operation_in_flight", "ledger_unavailable", "settlement_unknown"]
    {
        assert!(met.contains_key(outcome), "the faults never led to {outcome}");
    }
}

impl Storm {
    /// Sends copies of one payment to two replicas at once, until one of them delivers.
    async fn purchase(&self, number: usize) -> (Deal, Answer) {
        let (deal, mut round) = (&self.market.deal(number), number);
        let answer = eventually(|| {
            round += 1;
            async move {
                let (one, other) = tokio::join!(self.send(round, deal), self.send(round + 1, deal));
                assert!(one.is_none() || other.is_none() || one == other, "{one:?} {other:?}");
                one.or(other)
            }
        });
        (deal.clone(), answer.await)
    }

    async fn send(&self, replica: usize, deal: &Deal) -> Option<Answer> {
        let address = self.addresses.lock().unwrap()[replica % 3];
        let answer = pay(address, deal).await;
        let outcome = match &answer {
            None => "no connection",
            Some(Answer { status: 200, receipt, .. }) => {
                let is_paid = self.market.sandbox.charges().iter().any(|it| it.nonce == deal.nonce);
                assert!(is_paid && receipt.is_some(), "{answer:?}");
                "delivered"
            }
            // Anything else would send the buyer away, or to sign again.
            Some(Answer { body, .. }) => {
                assert_eq!(body["retry"], "same_payment", "{answer:?}");
                body["error"].as_str().unwrap()
            }
        };
        *self.met.lock().unwrap().entry(outcome.to_owned()).or_default() += 1;
        answer.filter(|answer| answer.status == 200)
    }
}
