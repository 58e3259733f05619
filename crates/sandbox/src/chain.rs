//! The token, and the transactions that changed it.

use std::collections::HashMap;

use tokio::sync::broadcast;
use x402_receipt::{Address, Amount, Digest, Eip3009, Nonce, Timestamp, Token, U256};

use crate::blocks::{Block, Blocks};

/// An authorization that moved money.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Charge {
    /// Who paid.
    pub payer: Address,
    /// Who was paid.
    pub pay_to: Address,
    /// How much.
    pub amount: Amount,
    /// The authorization's nonce.
    pub nonce: Nonce,
    /// The transaction that holds it.
    pub transaction: Digest,
    /// The time of its block.
    pub at: Timestamp,
}

/// Why the token refuses a transaction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Revert {
    /// The payer did not sign it for this token.
    #[error("the signature is not the payer's")]
    Signature,
    /// The block is not after `validAfter`.
    #[error("the authorization is not yet valid")]
    NotYetValid,
    /// The block is not before `validBefore`.
    #[error("the authorization has expired")]
    Expired,
    /// The nonce was spent or cancelled.
    #[error("the authorization is used or cancelled")]
    NonceUsed,
    /// The payer has too little.
    #[error("the amount exceeds the balance")]
    Balance,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Event {
    Used { authorizer: Address, nonce: Nonce },
    Canceled { authorizer: Address, nonce: Nonce },
    Transfer { from: Address, to: Address, value: Amount },
}

/// A mined transaction. One with no events reverted.
#[derive(Debug)]
pub(crate) struct Transaction {
    pub hash: Digest,
    pub block: Block,
    pub events: Vec<Event>,
}

#[derive(Debug)]
struct Pending {
    hash: Digest,
    transfer: Eip3009,
    lands_at: Option<Timestamp>,
}

#[derive(Debug)]
pub(crate) struct Chain {
    pub token: &'static Token,
    pub blocks: Blocks,
    pub newcomer_balance: Amount,
    pub charges: Vec<Charge>,
    pub charged: broadcast::Sender<Charge>,
    balances: HashMap<Address, Amount>,
    /// The block in which each nonce was spent or cancelled.
    used: HashMap<(Address, Nonce), u64>,
    transactions: Vec<Transaction>,
    by_hash: HashMap<Digest, usize>,
    pending: Vec<Pending>,
    last_hash: Digest,
}

impl Chain {
    pub fn new(token: &'static Token, now: Timestamp) -> Self {
        Self {
            token,
            blocks: Blocks::new(now),
            newcomer_balance: Amount::ZERO,
            charges: Vec::new(),
            charged: broadcast::Sender::new(1024),
            balances: HashMap::new(),
            used: HashMap::new(),
            transactions: Vec::new(),
            by_hash: HashMap::new(),
            pending: Vec::new(),
            last_hash: Digest::sha256(now.0.to_be_bytes()),
        }
    }

    /// Brings the chain up to `now`, landing each pending transaction at its own time.
    pub fn run_until(&mut self, now: Timestamp) {
        let is_due = |pending: &mut Pending| pending.lands_at.is_some_and(|time| time <= now);
        let mut due: Vec<_> = self.pending.extract_if(.., is_due).collect();
        due.sort_by_key(|pending| pending.lands_at);
        for Pending { hash, transfer, lands_at } in due {
            self.blocks.run_until(lands_at.unwrap_or(now));
            self.land(hash, &transfer);
        }
        self.blocks.run_until(now);
    }

    pub fn land_pending(&mut self) {
        for Pending { hash, transfer, .. } in std::mem::take(&mut self.pending) {
            self.land(hash, &transfer);
        }
    }

    pub fn balance(&self, wallet: Address) -> Amount {
        self.balances.get(&wallet).copied().unwrap_or_default()
    }

    pub fn set_balance(&mut self, wallet: Address, amount: Amount) {
        self.balances.insert(wallet, amount);
    }

    pub fn is_used(&self, authorizer: Address, nonce: Nonce, at_block: u64) -> bool {
        self.used.get(&(authorizer, nonce)).is_some_and(|block| *block <= at_block)
    }

    /// Whether the token would now take `transfer`, whose signature the caller has checked.
    pub fn simulate(&mut self, transfer: &Eip3009) -> Result<(), Revert> {
        let now = U256::from(self.blocks.now().0);
        if now <= transfer.valid_after {
            Err(Revert::NotYetValid)
        } else if now >= transfer.valid_before {
            Err(Revert::Expired)
        } else if self.used.contains_key(&(transfer.from, transfer.nonce)) {
            Err(Revert::NonceUsed)
        } else {
            self.check_funds(transfer.from, transfer.value)
        }
    }

    pub fn settle(&mut self, transfer: &Eip3009) -> Result<Digest, Revert> {
        self.simulate(transfer)?;
        let hash = self.next_hash(&transfer.nonce.0);
        self.land(hash, transfer);
        Ok(hash)
    }

    /// Sends a transaction that is mined after `seconds`, or not by itself.
    pub fn broadcast(&mut self, transfer: Eip3009, seconds: Option<u64>) -> Digest {
        let hash = self.next_hash(&transfer.nonce.0);
        let lands_at = seconds.map(|seconds| self.blocks.now().plus(seconds));
        self.pending.push(Pending { hash, transfer, lands_at });
        hash
    }

    pub fn cancel(&mut self, authorizer: Address, nonce: Nonce) -> Result<Digest, Revert> {
        if self.used.contains_key(&(authorizer, nonce)) {
            return Err(Revert::NonceUsed);
        }
        let hash = self.next_hash(&nonce.0);
        let block = self.mine(hash, vec![Event::Canceled { authorizer, nonce }]);
        self.used.insert((authorizer, nonce), block.number);
        Ok(hash)
    }

    pub fn transfer(
        &mut self,
        from: Address,
        to: Address,
        value: Amount,
    ) -> Result<Digest, Revert> {
        self.check_funds(from, value)?;
        let (hash, moved) = (self.next_hash(from.as_slice()), self.move_funds(from, to, value));
        self.mine(hash, vec![moved]);
        Ok(hash)
    }

    pub fn transaction(&self, hash: Digest) -> Option<&Transaction> {
        self.transactions.get(*self.by_hash.get(&hash)?)
    }

    /// The transactions of the blocks `first` to `last`.
    pub fn transactions(&self, first: u64, last: u64) -> impl Iterator<Item = &Transaction> {
        let start = self.transactions.partition_point(|it| it.block.number < first);
        self.transactions[start..].iter().take_while(move |it| it.block.number <= last)
    }

    /// Mines an authorization. If the token no longer takes it, the transaction reverts.
    fn land(&mut self, hash: Digest, transfer: &Eip3009) {
        if self.simulate(transfer).is_err() {
            self.mine(hash, Vec::new());
            return;
        }
        let &Eip3009 { from: payer, to: pay_to, value: amount, nonce, .. } = transfer;
        let moved = self.move_funds(payer, pay_to, amount);
        let block = self.mine(hash, vec![Event::Used { authorizer: payer, nonce }, moved]);
        self.used.insert((payer, nonce), block.number);
        let charge = Charge { payer, pay_to, amount, nonce, transaction: hash, at: block.time };
        // It is no fault that nobody is watching.
        let _ = self.charged.send(charge.clone());
        self.charges.push(charge);
    }

    fn check_funds(&mut self, wallet: Address, value: Amount) -> Result<(), Revert> {
        let balance = self.balances.entry(wallet).or_insert(self.newcomer_balance);
        if *balance < value { Err(Revert::Balance) } else { Ok(()) }
    }

    fn move_funds(&mut self, from: Address, to: Address, value: Amount) -> Event {
        self.set_balance(from, Amount(self.balance(from).0.saturating_sub(value.0)));
        self.set_balance(to, Amount(self.balance(to).0.saturating_add(value.0)));
        Event::Transfer { from, to, value }
    }

    fn mine(&mut self, hash: Digest, events: Vec<Event>) -> Block {
        let block = self.blocks.seal();
        self.by_hash.insert(hash, self.transactions.len());
        self.transactions.push(Transaction { hash, block, events });
        block
    }

    fn next_hash(&mut self, content: &[u8]) -> Digest {
        self.last_hash = Digest::sha256_of_parts(&[&self.last_hash.0, content]);
        self.last_hash
    }
}
