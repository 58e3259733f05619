//! What happened to my money, and what may I do next?
//!
//! [`decide`] answers from the attempts that a client holds and what came of its last request. It
//! does no I/O and reads no clock. It checks no signature either: whether a receipt is authentic
//! is for the [`Verifier`](x402_receipt::Verifier) to say.
//!
//! ```
//! use x402_receipt::{State, testing::Deal};
//! use x402_receipt_buyer::decision::{Attempt, Case, Doubt, Event, Next, Reply, decide};
//!
//! # let deal = Deal::new("example");
//! # let (payment, now) = (deal.payment(), deal.at);
//! let bare_402 = Reply::read(402, [], b"{}");
//!
//! // Before paying, a 402 is a bill.
//! let decision = decide(&[], Event::Asked(&bare_402), now);
//! assert_eq!((decision.case, decision.next), (Case::FirstContact, Next::Sign));
//!
//! // After paying, the same 402 says nothing about the money.
//! let mut attempt = Attempt::new(payment.authorized(None));
//! attempt.history.dispatch(); // Store this durably, and then send the payment.
//! let decision = decide(&[attempt], Event::Paid(&bare_402), now);
//! assert_eq!(decision.case, Case::Unknown(Doubt::NoReason));
//! assert_eq!((decision.history.money(), decision.next), (State::Unknown, Next::Hold));
//! ```

mod attempt;
mod case;
mod classify;
mod reply;

pub use attempt::{Attempt, History};
pub use case::{Case, Doubt};
pub use reply::{Charged, Notice, Reply, Retry};
use x402_receipt::Timestamp;

/// What came of a request.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// It carried no payment, and got this reply.
    Asked(&'a Reply),
    /// It carried the payment of the last attempt held, and got this reply.
    Paid(&'a Reply),
    /// It carried that payment, and no reply came.
    Lost,
    /// It was to carry that payment, but no connection was made.
    NotSent,
}

/// What a client may do next about a purchase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// Nothing: the answer is in hand.
    Done,
    /// Sign a new authorization. No earlier one stands in the way.
    Sign,
    /// Send the same payment again, after a pause.
    Resend,
    /// Stop, and keep the authorization: it is the one to send when the purchase is tried again.
    Hold,
}

/// The answer of [`decide`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Decision {
    /// What this one event means.
    pub case: Case,
    /// The last attempt's history with this event in it, to be stored in place of the old one.
    /// Its [`money`](History::money) is what happened to the money, over all dispatches.
    pub history: History,
    /// What may be done next.
    pub next: Next,
}

/// Decides what `event` means for a purchase whose attempts are `held`, oldest first.
///
/// An event that follows a payment never gives [`Next::Sign`]: the seller's word does not
/// license a second signature.
pub fn decide(held: &[Attempt], event: Event<'_>, now: Timestamp) -> Decision {
    let last = held.split_last();
    let mut history = last.map(|(attempt, _)| attempt.history).unwrap_or_default();
    let (case, next) = match (event, last) {
        (Event::Asked(reply), _) | (Event::Paid(reply), None) => before_paying(held, reply, now),
        (Event::Paid(reply), Some((attempt, earlier))) => {
            let case = classify::after_paying(attempt, earlier, reply);
            history.learn(&case);
            history.delivered |= reply.delivers();
            (case, classify::next_step(reply))
        }
        (Event::Lost, _) => (Case::Unknown(Doubt::NoReply), Next::Resend),
        (Event::NotSent, _) => {
            history.learn(&Case::NotSent);
            (Case::NotSent, Next::Resend)
        }
    };
    Decision { case, history, next }
}

fn before_paying(held: &[Attempt], reply: &Reply, now: Timestamp) -> (Case, Next) {
    if reply.status != Reply::PAYMENT_REQUIRED {
        (Case::Free, Next::Done)
    } else if held.last().is_some_and(|attempt| attempt.is_open(now)) {
        (Case::StillOpen, Next::Resend)
    } else if held.iter().any(|attempt| attempt.history.delivered) {
        (Case::RepeatPurchase, Next::Sign)
    } else {
        (Case::FirstContact, Next::Sign)
    }
}
