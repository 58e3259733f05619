//! An HTTP response, as far as it bears on a payment.

use x402_receipt::{Challenge, ReadError, Settlement, header, json};

/// What an HTTP response says about the money and about what is for sale. Each part is read by
/// itself, so that neither erases the other.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Whether its body came whole. Clear this if the line broke after the headers.
    pub complete: bool,
    /// What it says happened to the money.
    pub settlement: Option<Result<Settlement, ReadError>>,
    /// What a 402 says is for sale.
    pub challenge: Option<Result<Challenge, ReadError>>,
    /// What the JSON body of a refusal says.
    pub notice: Notice,
}

/// The members of a refusal's body. Any seller may send `error`; a receipt gate sends all three.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Notice {
    /// The reason.
    pub error: Option<String>,
    /// Whether the seller took the money, by the body or else by [`header::CHARGED`].
    pub charged: Option<Charged>,
    /// What the seller suggests.
    pub retry: Option<Retry>,
}

/// A seller's word on whether it took the money.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Charged {
    /// It did not.
    No,
    /// It did.
    Yes,
    /// It does not know.
    Unknown,
}

/// A seller's suggestion. It can stop a resend, but never brings about a new signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    /// The same payment may work later.
    SamePayment,
    /// This payment will not work.
    NewPayment,
    /// No payment will.
    Never,
}

impl Reply {
    pub(super) const PAYMENT_REQUIRED: u16 = 402;

    /// Reads a response. `body` has no `Content-Encoding`; that of a 2xx is never looked at.
    pub fn read<'a>(
        status: u16,
        headers: impl IntoIterator<Item = (&'a str, &'a [u8])>,
        body: &[u8],
    ) -> Self {
        let headers: Vec<_> = headers.into_iter().collect();
        let value_of = |wanted: &str| {
            let named = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case(wanted));
            let mut values = named.map(|(_, value)| *value);
            let first = values.next()?;
            let repeated = ReadError::Ambiguous("its header is there twice, with two values");
            Some(if values.all(|value| value == first) { Ok(first) } else { Err(repeated) })
        };
        let settlement = value_of(header::SETTLEMENT).or_else(|| value_of(header::SETTLEMENT_V1));
        let mut reply = Self {
            status,
            complete: true,
            settlement: settlement.map(|value| Settlement::from_header(value?)),
            challenge: None,
            notice: Notice::default(),
        };
        if reply.is_success() {
            return reply;
        }
        let body = json::parse_message(body);
        let text = |member| body.as_ref().ok()?.get(member)?.as_str();
        // A gate cannot add to the body of a handler's own error, so there it uses a header.
        let is_marked_uncharged =
            reply.is_error() && matches!(value_of(header::CHARGED), Some(Ok(b"no")));
        reply.notice = Notice {
            error: text("error").filter(|error| !error.is_empty()).map(str::to_owned),
            charged: text("charged")
                .and_then(|word| match word {
                    "no" => Some(Charged::No),
                    "yes" => Some(Charged::Yes),
                    "unknown" => Some(Charged::Unknown),
                    _ => None,
                })
                .or(is_marked_uncharged.then_some(Charged::No)),
            retry: text("retry").and_then(|word| match word {
                "same_payment" => Some(Retry::SamePayment),
                "new_payment" => Some(Retry::NewPayment),
                "never" => Some(Retry::Never),
                _ => None,
            }),
        };
        if status == Self::PAYMENT_REQUIRED {
            reply.challenge = Some(match value_of(header::CHALLENGE) {
                Some(value) => value.and_then(Challenge::from_header),
                None => body.and_then(Challenge::from_json),
            });
        }
        reply
    }

    /// Whether it is the answer that was asked for: a whole 2xx.
    pub fn delivers(&self) -> bool {
        self.is_success() && self.complete
    }

    pub(super) fn is_error(&self) -> bool {
        self.status >= 400
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}
