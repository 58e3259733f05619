//! Events from any sources, paired, without repeats, and indexed.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use x402_receipt::{
    Address, AuthorizationMethod, Chain, ChainQuery, Digest, Finality, Nonce, OnChain, PaymentId,
    Spend, TransactionId,
};

use crate::log::Log;
use crate::{Action, Event, Transfer};

/// Gathers events, in any order and with any overlap, for a [`History`].
#[derive(Debug, Default)]
pub struct Collector {
    events: Vec<Event>,
    /// Logs that a reorganisation undid. An earlier file may still show them as standing.
    removed: HashSet<(Digest, u64, u32)>,
    distrusted: u64,
    passed_over: HashSet<Address>,
}

impl Collector {
    /// Adds one event.
    pub fn add(&mut self, event: Event) {
        // Pairs nearly always arrive together, and joining them now halves the memory.
        if !self.events.last_mut().is_some_and(|last| last.absorb(&event)) {
            self.events.push(event);
        }
    }

    pub(crate) fn add_log(&mut self, log: &Log, chain_id: Option<u64>, finality: Finality) {
        self.distrusted += u64::from(log.is_removed() || log.sealed_in().is_none());
        match log.event(chain_id, finality) {
            Some(event) if log.is_removed() => {
                self.removed.insert((event.transaction, event.fork, event.index));
            }
            Some(event) => self.add(event),
            None => {}
        }
    }

    pub(crate) fn pass_over(&mut self, token: Address) {
        self.passed_over.insert(token);
    }

    /// Pairs and indexes what was gathered.
    pub fn finish(self) -> History {
        let Self { mut events, removed, distrusted, passed_over } = self;
        events.retain(|event| !removed.contains(&(event.transaction, event.fork, event.index)));
        events.sort_unstable_by(|a, b| {
            let rest = |it: &Event| {
                // Copies of an export's row must meet, though only one may give the block.
                let listed = matches!(it.action, Action::Listed(_)).then(|| (moved(it), it.index));
                (it.chain_id, listed, Reverse(it.block), it.fork, it.index)
            };
            a.transaction.cmp(&b.transaction).then_with(|| rest(a).cmp(&rest(b)))
        });
        events.dedup_by(|next, kept| kept.absorb(next));
        let mut repeats = repeats(&events).into_iter();
        events.retain(|_| repeats.next() == Some(false));

        let keyed = events.iter().enumerate();
        let mut by_nonce: Vec<_> =
            keyed.filter_map(|(place, event)| Some((event.nonce()?, place))).collect();
        by_nonce.sort_unstable();
        // Collected by value, the places would keep the pairs' memory.
        let by_nonce = by_nonce.iter().map(|(_, place)| *place).collect();
        let batched = batched(&events);
        let mut history = History { events, by_nonce, batched, distrusted, passed_over };
        history.order_equal_nonces();
        history
    }
}

type Moved = (Address, Address, Option<Transfer>);

fn moved(event: &Event) -> Moved {
    (event.token, event.payer, event.transfer())
}

/// Which of the sorted events only repeat others: those that a reorganisation moved to a higher
/// block with their transaction, and the rows of an export that logs show better.
fn repeats(events: &[Event]) -> Vec<bool> {
    let mut repeats = Vec::with_capacity(events.len());
    let together =
        |a: &Event, b: &Event| (a.transaction, a.chain_id) == (b.transaction, b.chain_id);
    for transaction in events.chunk_by(together) {
        let has_rows = transaction.last().is_some_and(|it| matches!(it.action, Action::Listed(_)));
        let mut logged = HashMap::<Moved, u32>::new();
        let in_first_fork = LazyCell::new(|| {
            let first = transaction.iter().take_while(|it| it.fork == transaction[0].fork);
            first.map(|it| (moved(it), it.action)).collect::<HashSet<_>>()
        });
        for event in transaction {
            repeats.push(if let Action::Listed(_) = event.action {
                logged.get(&moved(event)).is_some_and(|count| event.index < *count)
            } else if event.fork != transaction[0].fork {
                in_first_fork.contains(&(moved(event), event.action))
            } else {
                if has_rows {
                    *logged.entry(moved(event)).or_default() += 1;
                }
                false
            });
        }
    }
    repeats
}

/// A use whose transfer is missing counts too: it is a payment all the same.
fn batched(events: &[Event]) -> HashMap<(Digest, Address), usize> {
    let batches = events.chunk_by(|a, b| a.transaction == b.transaction).filter(|it| it.len() > 1);
    let mut counts = HashMap::new();
    for event in batches.flatten().filter(|it| !matches!(it.action, Action::Cancelled(_))) {
        *counts.entry((event.transaction, event.payer)).or_default() += 1;
    }
    counts.retain(|_, count| *count > 1);
    counts
}

/// What some sources show. As a [`Chain`] it proves presence only.
#[derive(Debug, Default)]
pub struct History {
    /// Sorted by transaction.
    events: Vec<Event>,
    /// The places of the events that have a nonce, sorted by [`Self::key`].
    by_nonce: Vec<usize>,
    /// How many payments a payer has in a transaction, where that is more than one.
    batched: HashMap<(Digest, Address), usize>,
    distrusted: u64,
    passed_over: HashSet<Address>,
}

impl History {
    /// Every event. The other methods give places in this list.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// How many logs were left out because they were removed, pending or only preconfirmed.
    pub fn distrusted(&self) -> u64 {
        self.distrusted
    }

    /// Whether an export lists `token`, but was not read for it because its decimals are unknown.
    pub fn passed_over(&self, token: Address) -> bool {
        self.passed_over.contains(&token)
    }

    /// A collector with the events that `keep` accepts, to which more can be added.
    pub fn reopen(mut self, keep: impl FnMut(&Event) -> bool) -> Collector {
        self.events.retain(keep);
        let Self { events, distrusted, passed_over, .. } = self;
        Collector { events, removed: HashSet::new(), distrusted, passed_over }
    }

    /// The events of one transaction.
    pub fn of_transaction(&self, transaction: Digest) -> Range<usize> {
        let start = self.events.partition_point(|event| event.transaction < transaction);
        start..self.events.partition_point(|event| event.transaction <= transaction)
    }

    /// The use or cancellation of an EIP-3009 payment's nonce. Files saved before and after a
    /// reorganisation may show several, and then it is the one in the highest block.
    pub fn of_payment(&self, id: &PaymentId) -> Option<usize> {
        let (chain_id, token) = (id.network.chain_id()?, id.asset?);
        let key = (Some(id.nonce), id.payer?, token);
        let start = self.by_nonce.partition_point(|place| self.key(*place) < key);
        let mut equal = self.by_nonce[start..].iter().take_while(|place| self.key(**place) == key);
        let found = equal.find(|place| self.events[**place].is_of(chain_id, token));
        found.copied().filter(|_| id.method == AuthorizationMethod::Eip3009)
    }

    /// The event that says most about a payment: that of its nonce, or else a transfer of its
    /// terms in the transaction named.
    pub(crate) fn best_for(&self, query: &ChainQuery) -> Option<&Event> {
        if let Some(place) = self.of_payment(&query.id) {
            return self.events.get(place);
        }
        let Some(TransactionId::Evm(named)) = query.transaction else { return None };
        let terms = Transfer { to: query.pay_to.evm()?, amount: query.amount };
        let mut events = self.events[self.of_transaction(named)].iter();
        events.find(|event| event.could_be(&query.id) && event.transfer() == Some(terms))
    }

    /// What one of its events means for the payment that it was found for.
    pub(crate) fn reading_of(&self, event: &Event) -> OnChain {
        let (transaction, finality) = (TransactionId::Evm(event.transaction), event.finality);
        let spend = |Transfer { to, amount }, transaction| {
            let payments_of_payer =
                *self.batched.get(&(event.transaction, event.payer)).unwrap_or(&1);
            Spend { transaction, pay_to: to.into(), amount, payments_of_payer, finality }
        };
        match event.action {
            Action::Paid(_, moved) => OnChain::Spent(spend(moved, transaction)),
            Action::Transferred(moved) | Action::Listed(moved) => {
                OnChain::TransferOnly(spend(moved, transaction))
            }
            Action::Cancelled(_) => OnChain::Cancelled { transaction, finality },
            Action::Used(_) => OnChain::Unknown(format!(
                "transaction {transaction} used this nonce, but the Transfer log that should follow it is missing"
            )),
        }
    }

    fn key(&self, place: usize) -> (Option<Nonce>, Address, Address) {
        let event = &self.events[place];
        (event.nonce(), event.payer, event.token)
    }

    fn order_equal_nonces(&mut self) {
        let mut places = std::mem::take(&mut self.by_nonce);
        for equal in places.chunk_by_mut(|a, b| self.key(*a).0 == self.key(*b).0) {
            equal.sort_by_key(|place| (self.key(*place), Reverse(self.events[*place].block)));
        }
        self.by_nonce = places;
    }
}

impl Chain for History {
    fn find(&self, query: &ChainQuery) -> OnChain {
        if let Some(token) = query.id.asset.filter(|token| self.passed_over(*token))
            && self.best_for(query).is_none()
        {
            return OnChain::Unknown(format!(
                "the export's amounts cannot be read without the token's decimals; give --token {token}:DECIMALS"
            ));
        }
        let absent = "the chain files do not show this payment, and a file proves presence only; ask a node with --rpc";
        self.best_for(query)
            .map_or_else(|| OnChain::Unknown(absent.into()), |event| self.reading_of(event))
    }
}
