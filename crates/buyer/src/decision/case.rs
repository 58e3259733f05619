//! What one reply can mean.

use std::fmt;

use x402_receipt::State;
use x402_receipt::text::Quoted;

/// What one reply means. It displays as a clause that is safe to print on a terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Case {
    /// No payment was sent, and none is asked for.
    Free,
    /// A 402 when no attempt is held that could have paid for anything.
    FirstContact,
    /// A 402 for something that was bought and delivered before. Buying it again is no duplicate.
    RepeatPurchase,
    /// A 402 to an unpaid request, while an authorization for this purchase is open.
    StillOpen,
    /// The payment never left.
    NotSent,
    /// The seller refused, for a reason under which this dispatch cannot have moved money.
    Refused {
        /// The seller's code.
        reason: String,
    },
    /// The request failed with this status, and the seller says that it did not charge for it.
    NotCharged(u16),
    /// A receipt names this authorization.
    Settled,
    /// This authorization was settled before and has been presented again: it is one payment.
    PresentedAgain,
    /// The seller says that it was paid, with no receipt that names an authorization.
    Claimed,
    /// The receipt or settlement is of another payment: no proof of this one, and no conflict.
    OtherDispatch {
        /// Its place among the attempts held, if it is one of them.
        attempt: Option<usize>,
    },
    /// Only the id that we chose ties the reply to this payment, and anyone can echo that.
    EchoedId,
    /// The money may have moved.
    Unknown(Doubt),
}

/// Why the outcome of a dispatch is unknown.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Doubt {
    /// No reply came.
    NoReply,
    /// A 402 came after paying, with no reason.
    NoReason,
    /// The seller gave this reason, under which the money may have moved.
    Reason(String),
    /// The settlement response cannot be read, or does not say whether it succeeded.
    UnreadableSettlement,
    /// The reply has this status, and says nothing about the money.
    Silent(u16),
}

impl Case {
    /// What it says about the money in this one dispatch.
    pub fn money(&self) -> State {
        match self {
            Self::Settled | Self::PresentedAgain | Self::Claimed => State::Settled,
            Self::StillOpen | Self::OtherDispatch { .. } | Self::EchoedId | Self::Unknown(_) => {
                State::Unknown
            }
            Self::Free
            | Self::FirstContact
            | Self::RepeatPurchase
            | Self::NotSent
            | Self::NotCharged(_)
            | Self::Refused { .. } => State::Unpaid,
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Refused { reason } => {
                return write!(f, "the seller refused the payment with {}", Quoted(reason));
            }
            Self::Unknown(Doubt::Reason(reason)) => {
                return write!(f, "the seller answered the payment with {}", Quoted(reason));
            }
            Self::Unknown(Doubt::Silent(status)) => {
                return write!(f, "the seller answered {status} with no settlement response");
            }
            Self::NotCharged(status) => {
                return write!(f, "the seller answered {status} and did not charge for it");
            }
            Self::Free => "no payment is asked for",
            Self::FirstContact => "the seller asks for payment",
            Self::RepeatPurchase => "the seller asks for payment for a repeat purchase",
            Self::StillOpen => "an authorization for this purchase is still open",
            Self::NotSent => "the seller could not be reached",
            Self::Settled => "the seller sent a receipt for this authorization",
            Self::PresentedAgain => "the seller had already settled this authorization",
            Self::Claimed => "the seller says that it was paid",
            Self::OtherDispatch { .. } => "the seller's settlement is of another payment",
            Self::EchoedId => "the seller's settlement only repeats our own id",
            Self::Unknown(Doubt::NoReply) => "no reply to the payment came",
            Self::Unknown(Doubt::NoReason) => "the seller answered the payment with a bare 402",
            Self::Unknown(Doubt::UnreadableSettlement) => "the settlement response is unreadable",
        })
    }
}
