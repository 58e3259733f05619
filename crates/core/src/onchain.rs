//! What the verifier asks about a chain, and the answers that it understands.
//!
//! Reading a chain is I/O, and lives in `x402-receipt-chain`.

use std::fmt;

use crate::{Account, Amount, PaymentId, Timestamp, TransactionId};

/// Somebody's knowledge of a chain.
pub trait Chain {
    /// What became of a payment.
    fn find(&self, query: &ChainQuery) -> OnChain;
}

/// A payment to look for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChainQuery {
    /// Its identity.
    pub id: PaymentId,
    /// The payee that it should have paid.
    pub pay_to: Account,
    /// The amount that it should have moved.
    pub amount: Amount,
    /// The transaction that the seller names. It is a hint: the payment may be in another.
    pub transaction: Option<TransactionId>,
    /// No block before this time can hold it. Clients often sign zero.
    pub valid_after: Option<Timestamp>,
    /// No block at or after this time can hold it. Without this, absence cannot be proven.
    pub valid_before: Option<Timestamp>,
    /// When the receipt says that it was paid: another hint.
    pub issued_at: Option<Timestamp>,
}

/// What a chain shows about a payment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OnChain {
    /// Its nonce was used, and this is the transfer paired with that use.
    Spent(Spend),
    /// The source has no nonces (Permit2, or an explorer export), but the transaction named holds
    /// a transfer of this amount from this payer to this payee.
    TransferOnly(Spend),
    /// The payer cancelled the nonce.
    Cancelled {
        /// Where.
        transaction: TransactionId,
        /// How sure that is.
        finality: Finality,
    },
    /// The finalized chain is past `valid_before`, and never used the nonce.
    NeverSpent,
    /// The source proves neither way, for this reason, which must hold no secret.
    Unknown(String),
}

/// A transfer on a chain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spend {
    /// The transaction that holds it.
    pub transaction: TransactionId,
    /// Who got the money.
    pub pay_to: Account,
    /// How much.
    pub amount: Amount,
    /// How many of this payer's payments that transaction holds, this one included.
    pub payments_of_payer: usize,
    /// How sure it is.
    pub finality: Finality,
}

/// Whether what a chain shows can still change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Finality {
    /// It comes from a file, which does not say.
    Unstated,
    /// It is in a sealed block that a reorganisation could still undo.
    Sealed,
    /// It is in a finalized block.
    Finalized,
}

impl fmt::Display for Finality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unstated => "from a file, which does not say how final it is",
            Self::Sealed => "in a sealed block that is not finalized yet",
            Self::Finalized => "in a finalized block",
        })
    }
}
