//! A purchase, where it was found, and what its capture lost.

use std::fmt;

use x402_receipt::text::Quoted;
use x402_receipt::{CheckName, Purchase};

/// A place in the input, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// A line of text.
    Line(u64),
    /// An entry of a HAR.
    Entry(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Entry(entry) => write!(f, "entry {entry}"),
        }
    }
}

/// What the input holds of one purchase.
#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    /// Where it starts; for several attempts, where the one that was answered does.
    pub place: Place,
    /// Its parts.
    pub purchase: Purchase,
    /// What the capture shows that the parts do not.
    pub notes: Vec<Note>,
}

impl Found {
    pub(crate) fn new(place: Place, purchase: Purchase) -> Self {
        Self { place, purchase, notes: Vec::new() }
    }

    /// If this is only a challenge that nobody paid, each of its signed offers, to check apart.
    pub fn offers(&self) -> Option<Vec<Self>> {
        let Purchase { challenge, payment, settlement, envelope, duplicate_key, .. } =
            &self.purchase;
        if payment.is_some() || settlement.is_some() || envelope.is_some() {
            return None;
        }
        let offer = |envelope: &serde_json::Value| Purchase {
            envelope: Some(envelope.clone()),
            duplicate_key: duplicate_key.clone(),
            ..Purchase::default()
        };
        let offers = challenge.as_ref()?.offers().iter();
        Some(offers.map(|envelope| Self::new(self.place, offer(envelope))).collect())
    }
}

/// Something that a capture shows about a purchase, in a sentence that is safe to print.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// The body of the request was left out.
    RequestBody(Loss),
    /// The body of the answer was left out.
    ResponseBody(Loss),
    /// The payment was sent, and no paid answer followed.
    NotDelivered {
        /// The status of the last answer, if there was one.
        status: Option<u16>,
        /// The seller's reason.
        reason: Option<String>,
    },
    /// This many payments were signed for the one purchase.
    Attempts(usize),
}

impl Note {
    /// The check that the note explains, if it explains one.
    pub fn concerns(&self) -> Option<CheckName> {
        match self {
            Self::RequestBody(_) => Some(CheckName::Request),
            Self::ResponseBody(_) => Some(CheckName::Response),
            Self::NotDelivered { .. } | Self::Attempts(_) => None,
        }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RequestBody(loss) => write!(f, "the body of the request {loss}"),
            Self::ResponseBody(loss) => write!(f, "the body of the answer {loss}"),
            Self::NotDelivered { status, reason } => {
                match status {
                    Some(status) => write!(f, "the payment was answered with status {status}")?,
                    None => f.write_str("the capture has no paid answer to this payment")?,
                }
                if let Some(reason) = reason {
                    write!(f, " ({})", Quoted(reason))?;
                }
                f.write_str("; only the chain can say whether it was charged")
            }
            Self::Attempts(count) => write!(
                f,
                "{count} payments were signed for this request; only the chain can say whether more than one was charged"
            ),
        }
    }
}

/// Why the saved bytes of a body may not be the ones that were sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// The capture does not have them.
    NotSaved,
    /// The capture says that there were more.
    OtherSize {
        /// How many it says.
        stated: u64,
        /// How many it has.
        saved: usize,
    },
    /// There are more of them than a capture's body may have.
    TooLarge,
    /// They were converted to text.
    Converted,
    /// They are among other output, which may have been taken for them.
    Interleaved,
    /// The transfer broke, or the bytes are not in the encoding that they name.
    Damaged,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSaved => return f.write_str("was not saved in this capture"),
            Self::OtherSize { stated, saved } => {
                write!(f, "has {saved} bytes in a capture that says {stated}")
            }
            Self::TooLarge => f.write_str("is too large to be read from a capture"),
            Self::Converted => f.write_str("was converted to text when it was saved"),
            Self::Interleaved => f.write_str("cannot be told from the output around it"),
            Self::Damaged => f.write_str("was cut short or damaged when it was saved"),
        }?;
        f.write_str(", so it proves nothing either way")
    }
}
