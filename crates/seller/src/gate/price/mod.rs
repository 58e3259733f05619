//! What a route costs.

mod matcher;
mod pattern;
mod routes;
mod spelling;

use std::fmt;
use std::sync::Arc;

use http::request::Parts;
pub(super) use routes::Matched;
pub use routes::Routes;
use x402_receipt::{Account, Amount, DecimalError, InvalidValue, Network, Terms, Token};

/// What a request costs: nothing, any one of several terms, or whatever a function says.
///
/// ```
/// use x402_receipt::Network;
/// use x402_receipt_seller::Price;
///
/// let payee = "0x209693Bc6afc0C5328bA36FaF03C514EF312287C";
/// let fixed = Price::usdc("$0.001", &Network::BASE, payee)?.described("Tomorrow's weather");
/// let dear = Price::usdc("$0.05", &Network::BASE, payee)?;
/// let by_query = Price::per_request(move |request| match request.uri.query() {
///     Some(query) if query.contains("hourly") => dear.clone(),
///     _ => fixed.clone(),
/// });
/// # Ok::<(), x402_receipt_seller::PriceError>(())
/// ```
#[derive(Clone)]
pub struct Price(Kind);

#[derive(Clone)]
enum Kind {
    Free,
    Listed(Arc<Listing>),
    PerRequest(Arc<dyn Fn(&Parts) -> Price + Send + Sync>),
}

#[derive(Debug, Clone, Default)]
pub(super) struct Listing {
    pub terms: Vec<Terms>,
    pub description: String,
    pub mime_type: String,
}

/// Why a price or a route cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PriceError {
    /// The amount is in neither form.
    #[error("expected dollars such as \"$0.001\", or atomic units such as \"1000\"")]
    NotAnAmount,
    /// The amount could be meant as dollars.
    #[error("write \"${0}\" for dollars, or \"{0} units\" for atomic units")]
    NoUnit(Amount),
    /// The amount would have to be rounded.
    #[error("the price is finer than the token's {0} decimals")]
    TooFine(u8),
    /// Nobody should have to sign for nothing.
    #[error("the price is zero; write \"free\" for a free route")]
    Zero,
    /// No terms were given.
    #[error("a price needs at least one set of terms")]
    NoTerms,
    /// The payee is not an address, or its checksum is wrong.
    #[error("the payee: {0}")]
    BadPayee(InvalidValue),
    /// The network has no known USDC.
    #[error("no USDC is known on {0}; name the token")]
    NoUsdc(Network),
    /// The gate cannot take payments on these terms.
    #[error("the gate cannot sell on these terms: {0}")]
    Unsupported(&'static str),
    /// Without a node, a settlement whose reply is lost could stay in doubt for good.
    #[error("{0} is priced, but no node is given for it")]
    NoNode(Network),
    /// The pattern cannot be read.
    #[error("bad pattern: {0}")]
    BadPattern(String),
    /// An earlier pattern matches the same requests.
    #[error("the pattern repeats an earlier one")]
    RepeatedPattern,
}

impl Price {
    /// No charge.
    pub const FREE: Self = Self(Kind::Free);

    /// An `amount` of USDC on `network`: see [`Self::amount`].
    pub fn usdc(amount: &str, network: &Network, pay_to: &str) -> Result<Self, PriceError> {
        let token = Token::usdc(network).ok_or_else(|| PriceError::NoUsdc(network.clone()))?;
        let pay_to = Account::parse_typed_address(pay_to).map_err(PriceError::BadPayee)?;
        Self::any_of(vec![Terms::exact(token, Self::amount(amount, token.decimals)?, pay_to)])
    }

    /// Reads dollars (`$0.001`) of a dollar token with `decimals`, or atomic units (`1000`, or
    /// `5 units`). A bare number under 1000 is refused: the official SDK reads it as dollars.
    pub fn amount(text: &str, decimals: u8) -> Result<Amount, PriceError> {
        match text.trim().strip_prefix('$').map(|dollars| Amount::from_decimal(dollars, decimals)) {
            Some(Ok(amount)) => Ok(amount),
            Some(Err(DecimalError::TooFine(decimals))) => Err(PriceError::TooFine(decimals)),
            Some(Err(DecimalError::NotDecimal)) => Err(PriceError::NotAnAmount),
            None => match text.trim().strip_suffix("units") {
                Some(units) => units.trim_end().parse().map_err(|_| PriceError::NotAnAmount),
                None => match text.trim().parse() {
                    Ok(small) if small < Amount::from(1000) => Err(PriceError::NoUnit(small)),
                    units => units.map_err(|_| PriceError::NotAnAmount),
                },
            },
        }
    }

    /// Whichever of these `exact` terms the buyer chooses.
    pub fn any_of(mut terms: Vec<Terms>) -> Result<Self, PriceError> {
        if terms.is_empty() {
            return Err(PriceError::NoTerms);
        }
        terms.iter_mut().try_for_each(complete)?;
        Ok(Self(Kind::Listed(Listing { terms, ..Listing::default() }.into())))
    }

    /// Whatever `price` says for each request. It must give a paid request the price that it gave
    /// the unpaid one before it.
    pub fn per_request(price: impl Fn(&Parts) -> Self + Send + Sync + 'static) -> Self {
        Self(Kind::PerRequest(Arc::new(price)))
    }

    /// Says in the challenge what is for sale.
    #[must_use]
    pub fn described(self, description: &str) -> Self {
        self.editing(|listing| listing.description = description.to_owned())
    }

    /// Says in the challenge which media type the answer has.
    #[must_use]
    pub fn with_mime_type(self, mime_type: &str) -> Self {
        self.editing(|listing| listing.mime_type = mime_type.to_owned())
    }

    fn editing(mut self, edit: impl FnOnce(&mut Listing)) -> Self {
        if let Kind::Listed(listing) = &mut self.0 {
            edit(Arc::make_mut(listing));
        }
        self
    }

    fn is_free(&self) -> bool {
        matches!(self.0, Kind::Free)
    }

    /// The terms that are known before any request.
    pub(super) fn fixed_terms(&self) -> &[Terms] {
        if let Kind::Listed(listing) = &self.0 { &listing.terms } else { &[] }
    }

    /// What this request costs, unless it is free.
    pub(super) fn for_request(&self, request: &Parts) -> Option<Arc<Listing>> {
        match &self.0 {
            Kind::Free => None,
            Kind::Listed(listing) => Some(Arc::clone(listing)),
            Kind::PerRequest(price) => price(request).for_request(request),
        }
    }
}

/// Checks terms, and fills in what clients need and a seller may leave out.
fn complete(terms: &mut Terms) -> Result<(), PriceError> {
    terms.max_timeout_seconds.get_or_insert(300);
    terms.domain = terms.domain.take().or_else(|| terms.token().map(Into::into));
    terms.transfer_method.take_if(|method| method == "eip3009");
    let on_evm = terms.network.chain_id().is_some();
    let problem = match terms.transfer_method.as_deref() {
        _ if terms.amount == Amount::ZERO => return Err(PriceError::Zero),
        _ if terms.scheme != Terms::EXACT => "only the `exact` scheme is sold",
        _ if !terms.network.is_caip2() => "the network has no CAIP-2 id",
        _ if on_evm && terms.asset.evm().zip(terms.pay_to.evm()).is_none() => {
            "the token and the payee must be addresses"
        }
        _ if terms.pay_to.evm().is_some_and(|payee| payee.is_zero()) => {
            "the payee is the zero address"
        }
        None if on_evm && terms.domain.is_none() => {
            "an unknown token needs the name and version of its EIP-712 domain"
        }
        None | Some("permit2") => return Ok(()),
        Some(_) => "the transfer method is neither eip3009 nor permit2",
    };
    Err(PriceError::Unsupported(problem))
}

impl fmt::Debug for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Free => f.write_str("Free"),
            Kind::Listed(listing) => listing.fmt(f),
            Kind::PerRequest(_) => f.write_str("PerRequest"),
        }
    }
}
