//! Sending one payment until its answer comes.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{sleep, timeout};
use x402_receipt::{Body, CheckName, Evidence, OnChain};
use x402_receipt_ledger::LedgerError;
use x402_receipt_net::{BodyError, retry_after};

use super::buyer::Fetch;
use super::entry::{Entry, LEASE};
use super::outcome::{duplicate_key, verify};
use super::progress::Delivery;
use super::resolve::{look_up, record_finding};
use super::transport::{Failure, Received};
use crate::decision::{Case, Decision, Event, Next};
use crate::{Answer, Bought, FetchError, Obstacle, Step, Undelivered};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long a node may take. It is asked even when the time is up, since it can end a doubt.
const NODE_TIME: Duration = Duration::from_secs(5);
const NODE_POLL: Duration = Duration::from_millis(500);

impl Fetch<'_> {
    /// Sends a payment whose first dispatch is already counted in the ledger.
    pub async fn pay(&self, mut entry: Entry) -> Result<Bought, FetchError> {
        let (buyer, ledger) = (self.buyer, &self.buyer.ledger);
        let secrets = entry.progress.secrets.as_ref();
        let version = entry.evidence().payment.version();
        let Some(payment) = secrets.and_then(|secrets| secrets.to_headers(version)) else {
            let damaged = LedgerError::Damaged("the payment to send again is missing".into());
            return Err(self.undelivered(entry, Obstacle::Ledger(damaged), None));
        };
        let mut backoff = FIRST_PAUSE;
        let (obstacle, answer) = loop {
            buyer.tell(Step::Sending(&entry.authorized));
            let most_bytes = buyer.config.max_answer_bytes;
            let sending =
                buyer.transport.send(self.order, Some(&payment), most_bytes, self.deadline);
            let sent = self.keeping_lease(&mut entry, sending).await;

            let asked = sent.as_ref().ok().and_then(|it| retry_after(&it.answer.headers));
            let pause = asked.unwrap_or_default().saturating_add(jittered(backoff));
            backoff = (backoff * 2).min(LONGEST_PAUSE);
            let may_resend = self.deadline.allows_dispatch_after(pause)
                && !matches!(sent, Ok(Received { cut: Some(BodyError::TooLarge(_)), .. }));
            let (Decision { case, next, .. }, written) =
                entry.update(ledger, |entry| self.take_in(entry, &sent, may_resend)).await;

            let (obstacle, answer) = match sent {
                Ok(Received { reply, answer, .. }) if next == Next::Done => {
                    let bought = self.conclude(entry, answer, duplicate_key(&reply)).await;
                    return Ok(Bought { case: Some(case), unrecorded: written.err(), ..bought });
                }
                Ok(received) => (obstacle(&received, case), Some(received.answer)),
                Err(failure) => (Obstacle::Line(failure.cause), None),
            };
            if next != Next::Resend || !may_resend {
                break (obstacle, answer);
            }
            buyer.tell(Step::Pausing(&obstacle, pause));
            self.keeping_lease(&mut entry, sleep(pause)).await;
            let before = entry.clone();
            if let ((), Err(error)) = entry.update(ledger, Entry::dispatch).await {
                return Err(self.undelivered(before, Obstacle::Ledger(error), answer));
            }
        };
        self.consult_chain(&mut entry).await;
        Err(self.undelivered(entry, obstacle, answer))
    }

    fn take_in(
        &self,
        entry: &mut Entry,
        sent: &Result<Received, Failure>,
        may_resend: bool,
    ) -> Decision {
        let decision = match sent {
            Ok(received) => entry.receive(received, self.buyer.config.kept_body_bytes),
            Err(Failure { never_left: true, .. }) => entry.observe(Event::NotSent),
            Err(_) => entry.observe(Event::Lost),
        };
        entry.lease(self.buyer.ledger.now());
        match (decision.next, sent) {
            (Next::Done, Ok(Received { answer, .. })) => {
                let delivery = || Delivery::new(self.order.headers_hash(), &answer.headers);
                entry.progress.delivery.get_or_insert_with(delivery);
                if !self.order.until_acknowledged {
                    entry.close();
                }
            }
            (Next::Resend, _) if may_resend => {}
            _ => entry.progress.lease = None,
        }
        decision
    }

    /// Runs `work`, and meanwhile tells other fetches of the purchase that this one is alive.
    async fn keeping_lease<T>(&self, entry: &mut Entry, work: impl Future<Output = T>) -> T {
        let (ledger, mut work) = (&self.buyer.ledger, pin!(work));
        loop {
            if let Ok(outcome) = timeout(LEASE / 4, &mut work).await {
                return outcome;
            }
            // A lapsed lease costs at most a second dispatch of the same payment.
            let _ = entry.update(ledger, |entry| entry.lease(ledger.now())).await;
        }
    }

    /// Hands over an answer that the ledger holds.
    pub async fn hand_over(&self, mut entry: Entry, answer: Answer) -> Bought {
        let mut unrecorded = None;
        if entry.record.hold.is_some() && !self.order.until_acknowledged {
            unrecorded = entry.update(&self.buyer.ledger, Entry::close).await.1.err();
        }
        Bought { unrecorded, ..self.conclude(entry, answer, None).await }
    }

    /// Verifies a delivery, with its whole bodies and with what the chain shows.
    async fn conclude(
        &self,
        mut entry: Entry,
        answer: Answer,
        duplicate_key: Option<String>,
    ) -> Bought {
        let verifier = &self.buyer.config.verifier;
        let mut on_chain = self.consult_chain(&mut entry).await;
        // Our node may be a block behind the seller's.
        while verifier.required().contains(CheckName::Settlement)
            && matches!(on_chain, Some(OnChain::Unknown(_)))
            && self.deadline.left() > NODE_POLL
        {
            sleep(NODE_POLL).await;
            on_chain = self.consult_chain(&mut entry).await;
        }
        let key = entry.record.key();
        let mut evidence = self.with_request_body(entry);
        evidence.response = Some(answer.to_response());
        let report = verify(verifier, &evidence, duplicate_key.as_ref(), on_chain.as_ref());
        Bought {
            answer,
            evidence,
            report,
            case: None,
            on_chain,
            unrecorded: None,
            key,
            duplicate_key,
        }
    }

    /// Asks a node, if there is one, and records what it proves.
    pub async fn consult_chain(&self, entry: &mut Entry) -> Option<OnChain> {
        let asking = timeout(NODE_TIME, look_up(&self.buyer.config.nodes, entry.evidence()));
        let too_slow = |_| Some(OnChain::Unknown("the node took too long to answer".into()));
        let found = asking.await.unwrap_or_else(too_slow)?;
        // What is not written now can be read from the chain again.
        let _ = record_finding(entry, &self.buyer.ledger, &found).await;
        Some(found)
    }

    pub fn undelivered(
        &self,
        entry: Entry,
        obstacle: Obstacle,
        answer: Option<Answer>,
    ) -> FetchError {
        let evidence = self.with_request_body(entry);
        FetchError::Undelivered(Undelivered { obstacle, evidence, answer }.into())
    }

    fn with_request_body(&self, entry: Entry) -> Evidence {
        let mut evidence = entry.record.evidence;
        evidence.request = Some(self.order.to_request(Body::Bytes(self.order.body.to_vec())));
        evidence
    }
}

fn obstacle(received: &Received, case: Case) -> Obstacle {
    match &received.cut {
        Some(cut) if received.answer.status.is_success() => match cut {
            BodyError::TooLarge(limit) => Obstacle::TooLarge(*limit),
            BodyError::Broken(cause) => Obstacle::Line(cause.clone()),
        },
        _ => Obstacle::Seller(case),
    }
}

/// Between half of `pause` and all of it, so that buyers who failed together do not return together.
fn jittered(pause: Duration) -> Duration {
    pause * fastrand::u32(50..=100) / 100
}
