//! Joining exchanges into purchases: a 402 with its paid retry, and attempts with each other.
//!
//! Purchases wait in a window of bounded size, in which a later exchange can still join them.

use std::collections::{HashMap, VecDeque};

use x402_receipt::{Body, Digest, Envelope, Payment, Purchase, Request, Settlement};

use crate::exchange::{Exchange, receipt_in};
use crate::{Found, Note, Record, Unreadable};

const WINDOW_BYTES: usize = 8 << 20;
/// The verifier tries each attempt of a purchase, so a run with more keys starts another.
const MOST_KEYS: usize = 32;

/// The records on their way out, in order.
#[derive(Default)]
pub struct Pairing {
    ready: VecDeque<Record>,
    window: VecDeque<Waiting>,
    /// How many have left the window; with a place in it, this gives a lasting number.
    left: usize,
    window_bytes: usize,
    numbers: HashMap<Key, usize>,
    has_purchase: bool,
}

enum Waiting {
    Open(Box<Open>),
    Fault(Unreadable),
}

struct Open {
    found: Found,
    stage: Stage,
    size: usize,
    keys: Vec<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Challenged,
    Attempted,
    Delivered,
}

/// What a later exchange may find an earlier one by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    /// The method and URL that got a 402.
    Challenge(Digest),
    /// The method, URL and body that were paid for.
    Request(Digest),
    /// The identity of a payment.
    Payment(Digest),
    /// The receipt, as written.
    Receipt(Digest),
}

impl Pairing {
    pub fn pop(&mut self) -> Option<Record> {
        self.ready.pop_front()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Adds a record that nothing can join, and that ends the window.
    pub fn push(&mut self, record: Record) {
        self.flush();
        self.ready.push_back(record);
    }

    /// Adds a fault among exchanges, which may still join across it.
    pub fn add_fault(&mut self, fault: Unreadable) {
        self.window_bytes += size_of::<Waiting>();
        self.window.push_back(Waiting::Fault(fault));
        self.trim();
    }

    pub fn flush(&mut self) {
        while !self.window.is_empty() {
            self.release();
        }
    }

    pub fn add(&mut self, exchange: Exchange) {
        let is_delivered = exchange.is_delivered();
        let (mut found, mut size) = exchange.into_found();
        let purchase = &mut found.purchase;
        let challenge_key = challenge_key(purchase.request.as_ref());
        if purchase.payment.is_none() && purchase.settlement.is_none() {
            if purchase.challenge.is_some() {
                self.open(Open {
                    found,
                    stage: Stage::Challenged,
                    size,
                    keys: vec![challenge_key],
                });
            }
            return self.trim();
        }
        self.has_purchase = true;
        if let Some(asked) = self.find(challenge_key) {
            purchase.challenge.clone_from(&asked.found.purchase.challenge);
            purchase.duplicate_key =
                purchase.duplicate_key.take().or(asked.found.purchase.duplicate_key.clone());
            size += asked.size;
        }
        let named = purchase.settlement.as_ref().and_then(named_payment);
        if purchase.payment.is_none() {
            purchase.payment = named.and_then(|key| self.held_payment(key));
        }
        let paid = purchase.payment.as_ref().map(payment_key);
        let receipt = purchase.settlement.as_ref().and_then(receipt_key);
        let request = paid.map(|_| request_key(purchase.request.as_ref()));

        let stage = if is_delivered { Stage::Delivered } else { Stage::Attempted };
        let new = Open {
            found,
            stage,
            size,
            keys: [paid, receipt, request].into_iter().flatten().collect(),
        };
        let mut numbers = [receipt, paid, named, request]
            .into_iter()
            .flatten()
            .filter_map(|key| self.numbers.get(&key).copied());
        let earlier = numbers
            .find(|number| self.get(*number).is_some_and(|open| open.takes(&new, paid, receipt)));
        match earlier {
            Some(number) => self.join(number, new),
            None => self.open(new),
        }
        self.trim();
    }

    fn open(&mut self, open: Open) {
        let number = self.left + self.window.len();
        self.numbers.extend(open.keys.iter().map(|key| (*key, number)));
        self.window_bytes += open.size;
        self.window.push_back(Waiting::Open(open.into()));
    }

    fn join(&mut self, number: usize, new: Open) {
        if let Some(Waiting::Open(open)) = self.window.get_mut(number - self.left) {
            self.numbers.extend(new.keys.iter().map(|key| (*key, number)));
            self.window_bytes += new.size;
            open.absorb(new);
        }
    }

    fn get(&self, number: usize) -> Option<&Open> {
        match self.window.get(number.checked_sub(self.left)?)? {
            Waiting::Open(open) => Some(open),
            Waiting::Fault(_) => None,
        }
    }

    fn find(&self, key: Key) -> Option<&Open> {
        self.get(*self.numbers.get(&key)?)
    }

    fn held_payment(&self, key: Key) -> Option<Payment> {
        let Purchase { payment, other_attempts, .. } = &self.find(key)?.found.purchase;
        payment.iter().chain(other_attempts).find(|held| payment_key(held) == key).cloned()
    }

    fn trim(&mut self) {
        // The newest stays, however large, so that a resend of it is still known as one.
        while self.window_bytes > WINDOW_BYTES && self.window.len() > 1 {
            self.release();
        }
    }

    fn release(&mut self) {
        match self.window.pop_front() {
            Some(Waiting::Open(open)) => {
                let Open { mut found, stage, size, keys } = *open;
                for key in keys {
                    if self.numbers.get(&key) == Some(&self.left) {
                        self.numbers.remove(&key);
                    }
                }
                self.window_bytes -= size;
                if let others @ 1.. = found.purchase.other_attempts.len() {
                    found.notes.push(Note::Attempts(others + 1));
                }
                // Among purchases, a 402 is a part of one or of no interest.
                if stage != Stage::Challenged || !self.has_purchase {
                    self.ready.push_back(Record::found(found, size));
                }
            }
            Some(Waiting::Fault(fault)) => {
                self.window_bytes -= size_of::<Waiting>();
                self.ready.push_back(fault.into());
            }
            None => return,
        }
        self.left += 1;
    }
}

impl Open {
    /// Whether `new` is this purchase again. Two answers that differ are never joined, since one
    /// of them may be the false one.
    fn takes(&self, new: &Self, paid: Option<Key>, receipt: Option<Key>) -> bool {
        let (old, next) = (&self.found.purchase, &new.found.purchase);
        let is_resend = paid.is_some_and(|key| self.keys.contains(&key));
        if self.keys.len() > MOST_KEYS {
            return false;
        }
        let same_request = match old.request.as_ref().zip(next.request.as_ref()) {
            Some((old, next)) => {
                old.method == next.method
                    && old.url == next.url
                    && may_be_same(&old.body, &next.body)
            }
            None => true,
        };
        match (self.stage, new.stage) {
            (Stage::Attempted, _) => is_resend || same_request,
            (Stage::Delivered, Stage::Attempted) => is_resend,
            (Stage::Delivered, Stage::Delivered) => {
                let is_replay = next.settlement.as_ref().is_some_and(Settlement::is_replay);
                let had_receipt = old.settlement.as_ref().and_then(receipt_key);
                let same_receipt = match had_receipt.zip(receipt) {
                    Some((old, next)) => old == next && (is_resend || is_replay || paid.is_none()),
                    None => is_resend,
                };
                let same_answer =
                    old.response.as_ref().zip(next.response.as_ref()).is_none_or(|(old, next)| {
                        old.status.zip(next.status).is_none_or(|(old, next)| old == next)
                            && may_be_same(&old.body, &next.body)
                    });
                same_receipt
                    && same_request
                    && same_answer
                    && old.duplicate_key == next.duplicate_key
            }
            (Stage::Challenged, _) | (_, Stage::Challenged) => false,
        }
    }

    /// Keeps the exchange that proves more, and every payment.
    fn absorb(&mut self, mut new: Self) {
        let worth = |open: &Self| {
            let Purchase { settlement, response, .. } = &open.found.purchase;
            let has_body = response.as_ref().is_some_and(|response| response.body != Body::Missing);
            (
                open.stage == Stage::Delivered,
                settlement.as_ref().and_then(receipt_in).is_some(),
                has_body,
            )
        };
        if self.stage == Stage::Attempted || worth(&new) > worth(self) {
            std::mem::swap(&mut self.found, &mut new.found);
            self.stage = new.stage;
        }
        let (kept, other) = (&mut self.found.purchase, new.found.purchase);
        for payment in other.payment.into_iter().chain(other.other_attempts) {
            let mut held = kept.payment.iter().chain(&kept.other_attempts);
            if kept.payment.is_none() {
                kept.payment = Some(payment);
            } else if !held.any(|held| payment_key(held) == payment_key(&payment)) {
                kept.other_attempts.push(payment);
            }
        }
        kept.challenge = kept.challenge.take().or(other.challenge);
        kept.duplicate_key = kept.duplicate_key.take().or(other.duplicate_key);
        self.size += new.size;
        new.keys.retain(|key| !self.keys.contains(key));
        self.keys.extend(new.keys);
    }
}

fn may_be_same(one: &Body, other: &Body) -> bool {
    *one == Body::Missing || *other == Body::Missing || one == other
}

/// The scheme is left out, as it may have been guessed for one exchange and not for another.
fn target(request: Option<&Request>) -> Digest {
    let (method, url) = request.map_or(("", ""), |request| (&request.method, &request.url));
    let url = url.split_once("://").map_or(url, |(_, rest)| rest);
    Digest::sha256(format!("{method} {url}"))
}

fn challenge_key(request: Option<&Request>) -> Key {
    Key::Challenge(target(request))
}

fn request_key(request: Option<&Request>) -> Key {
    let body = request.and_then(|request| request.body.hash()).map(|hash| hash.0);
    Key::Request(Digest::sha256([target(request).0, body.unwrap_or_default()].concat()))
}

fn payment_key(payment: &Payment) -> Key {
    Key::Payment(payment.authorized(None).id().digest())
}

fn named_payment(settlement: &Settlement) -> Option<Key> {
    let (claims, _) = Envelope::peek(settlement.bound_receipt()?).ok()?;
    Some(Key::Payment(claims.bound()?.payment_id().digest()))
}

fn receipt_key(settlement: &Settlement) -> Option<Key> {
    Some(Key::Receipt(Digest::sha256(receipt_in(settlement)?.to_string())))
}
