//! A buyer's record of one authorization, and the ways in which it changes.

use std::time::Duration;

use x402_receipt::{
    Authorized, Body, Digest, Envelope, Evidence, OnChain, Response, Settlement, State,
};
use x402_receipt_ledger::{
    AnswerChange, Change, Ledger, LedgerError, Millis, Record, StoredAnswer,
};

use super::progress::Progress;
use super::transport::{Received, now};
use crate::Answer;
use crate::decision::{Attempt, Case, Decision, Event, History, decide};

/// How long other fetches of a purchase leave it to one that has gone quiet. Safety does not rest
/// on this: whoever takes over sends the same payment.
pub(super) const LEASE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Entry {
    pub record: Record,
    pub(super) progress: Progress,
    pub authorized: Authorized,
}

impl Entry {
    /// An authorization that has not been written or sent.
    pub fn new(evidence: Evidence) -> Self {
        let authorized = evidence.authorized();
        let record = Record::new(evidence.without_secrets());
        Self { record, progress: Progress::default(), authorized }
    }

    pub fn read(record: Record) -> Result<Self, LedgerError> {
        let progress = match record.private.as_deref() {
            // The cause is left out, since it could quote a secret.
            Some(text) => serde_json::from_str(text)
                .map_err(|_| LedgerError::Damaged("a purchase's state is unreadable".into()))?,
            // An imported record has only its evidence.
            None => Progress {
                dispatches: 1,
                refusals: (record.evidence.state == State::Unpaid).into(),
                ..Progress::default()
            },
        };
        Ok(Self { authorized: record.evidence.authorized(), record, progress })
    }

    pub fn evidence(&self) -> &Evidence {
        &self.record.evidence
    }

    pub(super) fn attempt(&self) -> Attempt {
        let Progress { dispatches, refusals, dead, .. } = self.progress;
        let Evidence { state, response, purchase_id, .. } = self.evidence();
        let (settled, delivered) = (*state == State::Settled, response.is_some());
        Attempt {
            authorized: self.authorized.clone(),
            purchase_id: *purchase_id,
            history: History { dispatches, refusals, settled, delivered, dead },
        }
    }

    fn set_history(&mut self, history: History) {
        let History { dispatches, refusals, dead, .. } = history;
        (self.progress.dispatches, self.progress.refusals) = (dispatches, refusals);
        self.progress.dead = dead;
        self.record.evidence.state = history.money();
    }

    /// Counts a dispatch that is about to be made.
    pub fn dispatch(&mut self) {
        let mut history = self.attempt().history;
        history.dispatch();
        self.set_history(history);
        if history.money() == State::Unknown {
            self.record.evidence.reason =
                Some("no outcome is recorded for the last dispatch".into());
        }
    }

    /// Takes in what came of a dispatch.
    pub fn observe(&mut self, event: Event<'_>) -> Decision {
        let decision = decide(&[self.attempt()], event, now());
        self.set_history(decision.history);
        let evidence = &mut self.record.evidence;
        evidence.reason = match (evidence.state, decision.case.money()) {
            _ if decision.history.dead => evidence.reason.take(),
            (State::Settled, State::Settled) => None,
            (State::Settled, _) => evidence.reason.take(),
            (State::Unknown, State::Unpaid) => {
                Some(format!("{}, after a dispatch whose outcome is unknown", decision.case))
            }
            _ => Some(decision.case.to_string()),
        };
        decision
    }

    /// Takes in a response to the payment. The first whole answer and its receipt stay for good.
    pub fn receive(&mut self, received: &Received, kept_body_bytes: usize) -> Decision {
        let Received { reply, answer, .. } = received;
        let decision = self.observe(Event::Paid(reply));
        let evidence = &mut self.record.evidence;
        if evidence.response.is_some() {
            return decision;
        }
        // Another payment's settlement is evidence only as what came with our answer.
        let is_stray = matches!(decision.case, Case::OtherDispatch { .. }) && !reply.delivers();
        let weigh = |settlement, is_delivery| weight(settlement, &self.authorized, is_delivery);
        if let Some(Ok(settlement)) = &reply.settlement
            && !is_stray
            && (evidence.settlement.as_ref())
                .is_none_or(|held| weigh(settlement, reply.delivers()) >= weigh(held, false))
        {
            evidence.settlement = Some(settlement.clone().without_secrets());
        }
        if reply.delivers() {
            let body = answer.plain_body().map_or(Body::Missing, |it| kept(it, kept_body_bytes));
            evidence.response = Some(Response { status: Some(reply.status), body });
        }
        decision
    }

    /// Takes in what the chain shows, and closes the purchase if its authorization is dead.
    pub(super) fn learn_from_chain(&mut self, found: &OnChain) {
        let mut attempt = self.attempt();
        attempt.learn_from_chain(found);
        if attempt.history == self.attempt().history {
            return;
        }
        self.set_history(attempt.history);
        self.record.evidence.reason = Some(match found {
            OnChain::Spent(spend) => format!("the chain shows it in {}", spend.transaction),
            OnChain::Cancelled { transaction, .. } => format!("it was cancelled in {transaction}"),
            _ => "the finalized chain shows that it expired unspent".into(),
        });
        if !attempt.history.delivered && attempt.history.dead {
            self.close();
        } else if self.record.hold != self.record.intent {
            // It was set aside only to be counted, which its state now sees to.
            self.record.hold = None;
        }
    }

    /// Lets the purchase have a new authorization.
    pub(super) fn close(&mut self) {
        self.record.hold = None;
        self.progress.lease = None;
        if !self.lacks_body() {
            self.progress.secrets = None;
        }
    }

    /// Closes the purchase to make way for a new authorization. One that is unpaid only by the
    /// seller's word keeps a hold of its own, and so goes on counting toward the daily limit.
    pub(super) fn set_aside(&mut self) {
        self.close();
        if self.evidence().state == State::Unpaid && !self.progress.dead {
            let key = self.record.key().to_bytes();
            self.record.hold = Some(Digest::sha256_of_parts(&[b"set aside", &key]));
        }
    }

    pub(super) fn lease(&mut self, now: Millis) {
        self.progress.lease = Some(now.plus(LEASE));
    }

    /// A lease that ends too far ahead was taken before the clock was set back.
    pub(super) fn is_leased(&self, now: Millis) -> bool {
        self.progress.lease.is_some_and(|end| now < end && end <= now.plus(LEASE))
    }

    /// Whether it was delivered, and its evidence does not hold the answer's bytes.
    pub(super) fn lacks_body(&self) -> bool {
        self.evidence().response.as_ref().is_some_and(|it| !matches!(it.body, Body::Bytes(_)))
    }

    /// The answer, from the evidence or from where [`Self::store_answer`] put it.
    pub(super) async fn stored_answer(
        &self,
        ledger: &Ledger,
    ) -> Result<Option<Answer>, LedgerError> {
        let (Some(Response { status, body: kept }), Some(delivery)) =
            (&self.evidence().response, &self.progress.delivery)
        else {
            return Ok(None);
        };
        let body = match kept {
            Body::Bytes(bytes) => Some(bytes.clone().into()),
            _ => ledger.answer(self.record.key()).await?.map(|stored| stored.body),
        };
        let status = status.and_then(|status| status.try_into().ok());
        let undecoded = (*kept == Body::Missing)
            .then(|| "the answer's Content-Encoding could not be removed".into());
        let headers = delivery.to_headers();
        Ok(status.zip(body).map(|(status, body)| Answer { status, headers, body, undecoded }))
    }

    /// Stores the body of `answer` beside the record, until the purchase is closed.
    pub(super) async fn store_answer(
        &mut self,
        ledger: &Ledger,
        answer: &Answer,
    ) -> Result<(), LedgerError> {
        let (status, body) = (answer.status, answer.body.clone());
        let stored = StoredAnswer { status, headers: http::HeaderMap::new(), body };
        ledger.commit(&mut [Change { answer: AnswerChange::Store(&stored), ..self.sealed() }]).await
    }

    /// The record, ready to be written.
    pub(super) fn sealed(&mut self) -> Change<'_> {
        self.record.private = serde_json::to_string(&self.progress).ok();
        let is_done_with = self.record.hold.is_none() && self.lacks_body();
        let answer = if is_done_with { AnswerChange::Delete } else { AnswerChange::Keep };
        Change { record: &mut self.record, answer }
    }

    /// Writes it, unless somebody else has since it was read.
    pub async fn put(&mut self, ledger: &Ledger) -> Result<(), LedgerError> {
        ledger.commit(&mut [self.sealed()]).await
    }

    /// Makes `change` and writes it, on top of whatever others have written. If the ledger fails,
    /// the change is still made here.
    pub async fn update<T>(
        &mut self,
        ledger: &Ledger,
        mut change: impl FnMut(&mut Self) -> T,
    ) -> (T, Result<(), LedgerError>) {
        loop {
            let outcome = change(self);
            match self.put(ledger).await {
                Err(LedgerError::Conflict) => {}
                written => return (outcome, written),
            }
            let stored = ledger.get(self.record.key()).await;
            match stored.and_then(|stored| Self::read(stored.ok_or(LedgerError::Conflict)?)) {
                Ok(stored) => *self = stored,
                Err(error) => return (outcome, Err(error)),
            }
        }
    }
}

/// How much a settlement response is worth as evidence, so that a later one erases no receipt.
/// A receipt counts only if it names our payment, or came with the delivery.
fn weight(settlement: &Settlement, ours: &Authorized, is_delivery: bool) -> [bool; 4] {
    let receipt = settlement.bound_receipt();
    let claims = receipt.and_then(|envelope| Envelope::peek(envelope).ok());
    let named = claims.and_then(|(claims, _)| Some(claims.bound()?.payment_id()));
    [
        named == Some(ours.id()),
        receipt.is_some() && is_delivery,
        settlement.succeeded(),
        settlement.transaction().is_some(),
    ]
}

/// `body` if it is small enough to keep, and otherwise its hash.
pub(crate) fn kept(body: &[u8], most_bytes: usize) -> Body {
    if body.len() <= most_bytes {
        Body::Bytes(body.into())
    } else {
        Body::Hash(Digest::sha256(body))
    }
}
