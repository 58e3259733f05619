//! The ledgers' records, as compact rows.

use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::Index;

use indexmap::IndexSet;
use rayon::prelude::*;
use x402_receipt::{Account, Amount, Evidence, Nonce, PaymentId, Side, Timestamp, Trust, Verifier};
use x402_receipt_chain::{History, NamedToken, Node};

use crate::entry::{Entry, Facts, Signer, entries};
use crate::{Asset, LedgerSummary};

/// What is known of the chain.
#[derive(Debug, Default)]
pub struct ChainEvidence {
    /// The events of the chain files.
    pub files: History,
    /// For each file, the chain that it is said to be of.
    pub chains_of_files: Vec<Option<u64>>,
    /// The auditor's word that the files hold everything up to the time of the audit.
    pub complete: bool,
    /// Nodes. On a network that has one, the files are not used.
    pub nodes: Vec<Node>,
    /// The decimals of tokens that are not known.
    pub tokens: Vec<NamedToken>,
}

/// Ledgers being read for an audit.
#[derive(Debug)]
pub struct Books {
    verifier: Verifier,
    at: Timestamp,
    chain: ChainEvidence,
    rows: Rows,
}

/// A ledger in the [`Books`] that made it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LedgerId(pub(crate) u32);

impl Books {
    /// Empty books, for an audit as of `at`.
    pub fn new(trust: Trust, at: Timestamp, mut chain: ChainEvidence) -> Self {
        if !chain.nodes.is_empty() {
            let asked: Vec<_> = chain.nodes.iter().map(|node| node.network().chain_id()).collect();
            chain.files = chain.files.reopen(|event| !asked.contains(&event.chain_id)).finish();
        }
        let verifier = Verifier::new(trust).remembering_signatures();
        Self { verifier, at, chain, rows: Rows::default() }
    }

    /// Enters a whole ledger, numbering its records from 1.
    pub fn add_ledger(&mut self, name: &str, records: impl IntoIterator<Item = Evidence>) {
        let ledger = self.open_ledger(name);
        self.enter(ledger, (1..).zip(records).collect(), Ok::<_, std::convert::Infallible>);
    }

    /// Starts a ledger that is entered in batches. Reports call it `name`.
    pub fn open_ledger(&mut self, name: &str) -> LedgerId {
        let summary = LedgerSummary { name: name.to_owned(), seller_records: 0, buyer_records: 0 };
        self.rows.ledgers.push(summary);
        LedgerId((self.rows.ledgers.len() - 1) as u32)
    }

    /// Parses, verifies and enters a batch on every core. `parse` gives a record's line and its
    /// evidence. Its errors are returned: an audit without those records cannot be relied on.
    pub fn enter<T: Send, E: Send>(
        &mut self,
        ledger: LedgerId,
        batch: Vec<T>,
        parse: impl Fn(T) -> Result<(u64, Evidence), E> + Sync,
    ) -> Vec<E> {
        let examine = |record| {
            let (line, evidence) = parse(record)?;
            Ok((line, entries(evidence, &self.verifier, &self.chain.files, self.at)))
        };
        // In small pieces, so that no core waits long for another at the end of a batch.
        let examined: Vec<_> = batch.into_par_iter().with_max_len(8).map(examine).collect();
        let mut errors = Vec::new();
        for outcome in examined {
            match outcome {
                Ok((line, (entry, replayed))) => {
                    self.rows.count(ledger, entry.facts.side);
                    for entry in [entry].into_iter().chain(replayed) {
                        self.rows.push(ledger, line, entry, &self.chain.tokens);
                    }
                }
                Err(error) => errors.push(error),
            }
        }
        errors
    }

    /// Frees the remembered signatures before the join needs the memory.
    pub(crate) fn into_parts(self) -> (Timestamp, ChainEvidence, Rows) {
        (self.at, self.chain, self.rows)
    }
}

/// One ledger's word on one payment. Whatever repeats from row to row is kept once, in a [`Pool`].
#[derive(Debug)]
pub(crate) struct Row {
    /// The payment's identity but for its nonce.
    pub wallet: Id<PaymentId>,
    pub nonce: Nonce,
    pub ledger: LedgerId,
    pub line: u64,
    pub asset: Id<Asset>,
    pub payer: Id<Option<Account>>,
    pub pay_to: Id<Option<Account>>,
    pub amount: Id<Option<Amount>>,
    pub resource: Id<Option<String>>,
    pub failure: Id<Option<String>>,
    pub signer: Id<Option<Signer>>,
    pub facts: Facts,
}

#[derive(Debug, Default)]
pub(crate) struct Rows {
    pub all: Vec<Row>,
    pub ledgers: Vec<LedgerSummary>,
    pub wallets: Pool<PaymentId>,
    pub assets: Pool<Asset>,
    pub accounts: Pool<Option<Account>>,
    pub amounts: Pool<Option<Amount>>,
    pub texts: Pool<Option<String>>,
    pub signers: Pool<Option<Signer>>,
}

impl Rows {
    fn count(&mut self, ledger: LedgerId, side: Side) {
        let summary = &mut self.ledgers[ledger.0 as usize];
        match side {
            Side::Seller => summary.seller_records += 1,
            Side::Buyer => summary.buyer_records += 1,
        }
    }

    fn push(&mut self, ledger: LedgerId, line: u64, entry: Entry, tokens: &[NamedToken]) {
        self.all.push(Row {
            nonce: entry.id.nonce,
            asset: self.assets.add(Asset::new(entry.id.network.clone(), entry.token, tokens)),
            wallet: self.wallets.add(PaymentId { nonce: Nonce([0; 32]), ..entry.id }),
            ledger,
            line,
            payer: self.accounts.add(entry.payer),
            pay_to: self.accounts.add(entry.pay_to),
            amount: self.amounts.add(entry.amount),
            resource: self.texts.add(entry.resource),
            failure: self.texts.add(entry.failure),
            signer: self.signers.add(entry.signer),
            facts: entry.facts,
        });
    }

    pub fn id_of(&self, row: &Row) -> PaymentId {
        PaymentId { nonce: row.nonce, ..self.wallets[row.wallet].clone() }
    }
}

/// Distinct values, each kept once.
#[derive(Debug)]
pub(crate) struct Pool<T>(IndexSet<T>);

/// A value's place in its [`Pool`].
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Id<T>(pub u32, PhantomData<fn() -> T>);

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(IndexSet::new())
    }
}

impl<T: Hash + Eq> Pool<T> {
    pub fn add(&mut self, value: T) -> Id<T> {
        Id(self.0.insert_full(value).0 as u32, PhantomData)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T> Index<Id<T>> for Pool<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.0[id.0 as usize]
    }
}
