//! Choosing which of a challenge's terms to pay, if any.

use serde_json::Value;
use x402_receipt::{
    Address, Challenge, CheckName, HttpUrl, OfferStanding, ReadError, Standing, Terms, Timestamp,
    Token, TokenDomain,
};
use x402_receipt_net::BodyError;

use super::transport::{Deadline, Transport, now};
use crate::{Answer, Config, Declined, Order, Unpayable};

/// The longest that an authorization is ever made valid.
const MOST_VALID_SECONDS: u64 = 600;
/// Honest sellers ask for up to an hour, and take less. One that asks for more is refused.
const MOST_ASKED_SECONDS: u64 = 3600;
const USUAL_VALID_SECONDS: u64 = 300;

/// What a seller said to a request without a payment.
#[derive(Debug)]
pub enum Quoted {
    /// Anything but a 402.
    Free(Answer),
    /// A challenge.
    Priced(Box<Quote>),
}

/// A challenge, and what a buyer would do about it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Quote {
    /// The challenge.
    pub challenge: Challenge,
    /// Each entry of its `accepts`, in order, or why it would not be paid.
    pub terms: Vec<Result<Terms, Unpayable>>,
    /// The place of the cheapest terms that could be paid, and what the offers say about them.
    pub choice: Option<(usize, OfferStanding)>,
    offer_required: bool,
}

/// Terms that passed every check.
pub(super) struct Accepted<'a> {
    pub as_written: &'a Value,
    pub terms: &'a Terms,
    pub token: &'static Token,
    pub pay_to: Address,
    pub valid_seconds: u64,
}

/// Makes the request without a payment, and says what a [`Buyer`](crate::Buyer) would pay for it.
pub async fn quote(config: &Config, order: &Order) -> Result<Quoted, Declined> {
    let transport = Transport::new(x402_receipt_net::client())?;
    ask(&transport, config, order, Deadline::after(config.timeout)).await
}

pub(super) async fn ask(
    transport: &Transport,
    config: &Config,
    order: &Order,
    deadline: Deadline,
) -> Result<Quoted, Declined> {
    let sent = transport.send(order, None, config.max_answer_bytes, deadline).await;
    let received = sent.map_err(|failure| Declined::Unreachable(failure.cause))?;
    match (received.cut, received.reply.challenge) {
        (Some(BodyError::TooLarge(limit)), Some(_)) => {
            Err(ReadError::TooLarge { limit, unit: "bytes in its body" }.into())
        }
        (Some(BodyError::TooLarge(limit)), None) => Err(Declined::TooLarge(limit)),
        (Some(BodyError::Broken(cause)), _) => Err(Declined::Unreachable(cause)),
        (None, Some(challenge)) => {
            Ok(Quoted::Priced(Quote::new(challenge?, config, &order.url, now()).into()))
        }
        (None, None) => Ok(Quoted::Free(received.answer)),
    }
}

impl Quote {
    fn new(challenge: Challenge, config: &Config, url: &HttpUrl, now: Timestamp) -> Self {
        let terms: Vec<_> = (challenge.accepts())
            .map(|(as_written, terms)| {
                let terms = terms.map_err(Unpayable::Unreadable)?;
                accept(as_written, &terms)?;
                config.allows(&terms.network, terms.amount).map(|()| terms)
            })
            .collect();
        let payable = terms.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref().ok()?)));
        let choice = payable
            .min_by_key(|(_, terms)| terms.amount)
            .map(|(at, terms)| (at, config.verifier.offer_standing(&challenge, terms, url, now)));
        let offer_required = config.verifier.required().contains(CheckName::Offer);
        Self { challenge, terms, choice, offer_required }
    }

    /// The terms that would be paid, the daily limit aside, or why none would.
    pub fn payable(&self) -> Result<&Terms, Declined> {
        self.accepted().map(|accepted| accepted.terms)
    }

    pub(super) fn accepted(&self) -> Result<Accepted<'_>, Declined> {
        let chosen = self.choice.as_ref().and_then(|(at, offer)| {
            let (as_written, _) = self.challenge.accepts().nth(*at)?;
            Some((accept(as_written, self.terms.get(*at)?.as_ref().ok()?).ok()?, offer))
        });
        let Some((accepted, offer)) = chosen else { return Err(self.nearest_miss().into()) };
        self.challenge.version()?;
        match offer {
            OfferStanding::Contradicted => Err(Declined::OfferContradicted),
            OfferStanding::Signed(_, Standing::Pinned | Standing::Listed) => Ok(accepted),
            OfferStanding::Signed(key, Standing::Unknown)
                if key.address() == Some(accepted.pay_to) =>
            {
                Ok(accepted)
            }
            OfferStanding::Absent | OfferStanding::Signed(_, Standing::Unknown) => {
                if self.offer_required { Err(Declined::OfferRequired) } else { Ok(accepted) }
            }
            OfferStanding::Signed(key, standing) => {
                Err(Declined::OfferSigner { key: key.clone(), standing: *standing })
            }
        }
    }

    /// The refusal that the person buying can do most about.
    fn nearest_miss(&self) -> Unpayable {
        let misses = self.terms.iter().filter_map(|terms| terms.as_ref().err());
        let nearest = misses.min_by_key(|miss| match miss {
            Unpayable::Price { price, .. } => (0, Some(*price)),
            Unpayable::Network(_) => (1, None),
            _ => (2, None),
        });
        nearest.cloned().unwrap_or(Unpayable::NoTerms)
    }
}

fn accept<'a>(as_written: &'a Value, terms: &'a Terms) -> Result<Accepted<'a>, Unpayable> {
    if terms.scheme != Terms::EXACT {
        return Err(Unpayable::Method(terms.scheme.clone()));
    }
    if let Some(method) = terms.transfer_method.as_ref().filter(|method| *method != "eip3009") {
        return Err(Unpayable::Method(method.clone()));
    }
    let token = terms.token().ok_or_else(|| Unpayable::Token(terms.money().to_string()))?;
    if let Some(domain) = terms.domain.as_ref().filter(|it| **it != TokenDomain::from(token)) {
        let [name, version] =
            [&domain.name, &domain.version].map(|it| x402_receipt::text::Quoted(it));
        return Err(Unpayable::Token(format!("a token named {name} in version {version}")));
    }
    let pay_to = terms.pay_to.evm().filter(|payee| !payee.is_zero()).ok_or(Unpayable::Payee)?;
    let valid_seconds = match (terms.max_timeout_seconds, &as_written["maxTimeoutSeconds"]) {
        (Some(asked @ 1..=MOST_ASKED_SECONDS), _) => asked.min(MOST_VALID_SECONDS),
        (None, Value::Null) => USUAL_VALID_SECONDS,
        (_, asked) => return Err(Unpayable::Validity(asked.to_string())),
    };
    Ok(Accepted { as_written, terms, token, pay_to, valid_seconds })
}
