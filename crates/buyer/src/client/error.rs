//! Why a fetch brought no answer.

use std::fmt;

use x402_receipt::text::Quoted;
use x402_receipt::{
    Amount, Evidence, KeyId, Network, NoRandomness, ReadError, SignError, Standing, State,
};
use x402_receipt_ledger::LedgerError;

use crate::Answer;
use crate::decision::Case;

/// Why a fetch brought no answer. Its text is safe to print on a terminal.
#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// This fetch sent no payment.
    #[error(transparent)]
    Declined(#[from] Declined),
    /// The seller may hold an authorization. Fetching the same order again resumes it.
    #[error(transparent)]
    Undelivered(Box<Undelivered>),
}

impl FetchError {
    /// What happened to the money.
    pub fn money(&self) -> State {
        match self {
            Self::Declined(_) => State::Unpaid,
            Self::Undelivered(undelivered) => undelivered.evidence.state,
        }
    }
}

impl From<LedgerError> for FetchError {
    fn from(error: LedgerError) -> Self {
        Self::Declined(error.into())
    }
}

/// Why no payment was sent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Declined {
    /// The request without a payment got no whole answer.
    #[error("the request failed: {0}")]
    Unreachable(String),
    /// A free answer is over this [limit](crate::Config::max_answer_bytes).
    #[error("the answer is over the limit of {0} bytes")]
    TooLarge(usize),
    /// The 402 holds no challenge that can be read.
    #[error("the 402 holds no x402 challenge that can be read: {0}")]
    Challenge(#[from] ReadError),
    /// None of the terms can be paid. This is why the nearest cannot.
    #[error(transparent)]
    Terms(#[from] Unpayable),
    /// The challenge has signed offers, and none is of its own terms.
    #[error("the seller's signed offers are for another URL, or other terms than it asks")]
    OfferContradicted,
    /// The offer is signed by a key whose receipts would fail.
    #[error("the offer is signed by {key}, which {}", distrust(*standing))]
    OfferSigner {
        /// The key.
        key: KeyId,
        /// What is known of it.
        standing: Standing,
    },
    /// The verifier requires the `offer` check, which could not pass.
    #[error("a signed offer by a trusted key is required, and the challenge has none")]
    OfferRequired,
    /// The price would take the wallet past [`Config::max_per_day`](crate::Config::max_per_day).
    #[error(
        "{} USDC on top of the {} USDC of the last 24 hours is over the daily limit of {} USDC",
        usdc(*price), usdc(*spent), usdc(*limit)
    )]
    DailyLimit {
        /// The price.
        price: Amount,
        /// What was authorized before.
        spent: Amount,
        /// The limit.
        limit: Amount,
    },
    /// The wallet gave no signature.
    #[error(transparent)]
    Signing(#[from] SignError),
    /// No nonce or key could be made.
    #[error(transparent)]
    NoRandomness(#[from] NoRandomness),
    /// The ledger could not be read or written.
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    /// The time ran out first.
    #[error("the time ran out before a payment could be sent")]
    TimedOut,
}

/// Why terms cannot be paid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unpayable {
    /// There are none.
    #[error("the 402 lists no x402 terms")]
    NoTerms,
    /// They cannot be read.
    #[error("the terms cannot be read: {0}")]
    Unreadable(ReadError),
    /// They ask for something other than an exact amount by EIP-3009.
    #[error("the seller wants payment by {}, and only `exact` by EIP-3009 is paid", Quoted(.0))]
    Method(String),
    /// They are not in a known USDC, or give it another EIP-712 domain than its own.
    #[error("the seller wants {0}, which is not a known USDC")]
    Token(String),
    /// The payee is no address, or the zero address.
    #[error("the payee is not an address that can be paid")]
    Payee,
    /// They want the authorization to be valid for no time, or for an unreasonable one.
    #[error("the seller wants the authorization to stay valid for {} seconds", Quoted(.0))]
    Validity(String),
    /// The network is not among [`Config::networks`](crate::Config::networks).
    #[error("the seller wants payment on {0}, which is not among the networks allowed")]
    Network(Network),
    /// The price is over [`Config::max_price`](crate::Config::max_price).
    #[error("the price of {} USDC is over the limit of {} USDC", usdc(*price), usdc(*limit))]
    Price {
        /// The price.
        price: Amount,
        /// The limit.
        limit: Amount,
    },
}

/// A purchase with an authorization and no answer.
#[derive(Debug, thiserror::Error)]
#[error("{obstacle}")]
#[non_exhaustive]
pub struct Undelivered {
    /// What stood in the way last.
    pub obstacle: Obstacle,
    /// The record. Its `state` says what happened to the money.
    pub evidence: Evidence,
    /// The last HTTP answer to the payment, with any fresh challenge that it holds.
    pub answer: Option<Answer>,
}

/// What kept an answer from coming.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// The seller replied thus, and not with the answer.
    Seller(Case),
    /// The connection failed or timed out.
    Line(String),
    /// The answer is over this [limit](crate::Config::max_answer_bytes).
    TooLarge(usize),
    /// Another fetch of the same purchase was still at work when the time ran out.
    Busy,
    /// The ledger could not be written, so the payment was not sent again.
    Ledger(LedgerError),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seller(case) => case.fmt(f),
            Self::Line(cause) => write!(f, "the request with the payment failed: {cause}"),
            Self::TooLarge(limit) => write!(f, "the answer is over the limit of {limit} bytes"),
            Self::Busy => f.write_str("another run is still making this purchase"),
            Self::Ledger(error) => error.fmt(f),
        }
    }
}

fn usdc(amount: Amount) -> String {
    amount.to_decimal(6)
}

fn distrust(standing: Standing) -> String {
    match standing {
        Standing::Revoked(at) => format!("was revoked at {at}"),
        Standing::Retired(at) => format!("was retired at {at}"),
        Standing::NotPinned => "is not a pinned key".into(),
        _ => "is not among the trusted keys of this origin".into(),
    }
}
