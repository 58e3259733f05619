//! The kinds of finding.

use std::fmt;

macro_rules! codes {
    ($($variant:ident = $text:literal, $meaning:literal;)+) => {
        /// A kind of finding. Programs may rely on these; messages may change.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $meaning] #[serde(rename = $text)] $variant,)+
        }

        impl Code {
            /// Every kind, the gravest first.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Its spelling in reports.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }

            /// What it means, in a few words.
            pub const fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)+
                }
            }
        }
    };
}

codes! {
    NotSettled = "not_settled", "Recorded as settled or delivered, and never paid";
    TermsMismatch = "terms_mismatch", "The nonce moved another amount, or paid someone else";
    PaidNotDelivered = "paid_not_delivered", "Paid, and no answer is recorded";
    PaidTwice = "paid_twice", "One purchase was paid for again";
    UnrecordedPayment = "unrecorded_payment", "On the chain, and in no ledger";
    BadEvidence = "bad_evidence", "A receipt fails a check";
    ConflictingReceipts = "conflicting_receipts", "Two authentic receipts for one payment differ";
    MissingFromSeller = "missing_from_seller", "Settled, and not in the seller's ledger";
    MissingFromBuyer = "missing_from_buyer", "Settled, and not in the buyer's ledger";
    NoReceipt = "no_receipt", "Settled and delivered, with no receipt";
    UnknownSigner = "unknown_signer", "Nothing vouches for the key that signed";
    Unconfirmed = "unconfirmed", "The chain evidence proves neither way";
}

/// What an audit, or one finding, comes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    /// There are no findings.
    Clean,
    /// Nothing is shown to be wrong, but something is not shown to be right.
    Unproven,
    /// Something is wrong.
    Faults,
}

impl Code {
    /// What a finding of this kind makes of an audit.
    pub const fn conclusion(self) -> Conclusion {
        match self {
            Self::UnknownSigner | Self::Unconfirmed => Conclusion::Unproven,
            _ => Conclusion::Faults,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The findings on one payment.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Codes(u16);

impl Codes {
    pub fn add_if(&mut self, code: Code, applies: bool) {
        self.0 |= u16::from(applies) << code as u16;
    }

    pub fn has(self, code: Code) -> bool {
        self.0 & 1 << code as u16 != 0
    }
}
