//! What to buy.

use std::fmt;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use reqwest::Url;
use x402_receipt::{Address, Body, Digest, HttpUrl, InvalidValue, Request, header};

/// A request to make, and to pay for if the seller asks.
///
/// The wallet, method, URL, body and [label](Self::label) name the purchase. Fetches of one
/// purchase that overlap share one authorization, and a fetch after a failure resumes it.
#[derive(Clone)]
pub struct Order {
    pub(super) method: Method,
    pub(super) target: Url,
    /// `target` as receipts name it.
    pub(super) url: HttpUrl,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    label: String,
    pub(super) anew: bool,
    pub(super) until_acknowledged: bool,
}

/// Why an order could not be made. It never repeats a URL or a header's value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OrderError {
    /// The URL is not one that can be paid for.
    #[error(transparent)]
    Url(#[from] InvalidValue),
    /// The header is one that only the buyer may set.
    #[error("the header {0} cannot be given: the buyer sets it for each payment")]
    ReservedHeader(HeaderName),
}

impl Order {
    /// A request with no body.
    pub fn new(method: Method, url: &str) -> Result<Self, OrderError> {
        // The receipt is over the target as it is sent, which is as `reqwest` normalises it.
        let target = Url::parse(url).or(Err(InvalidValue { expected: "an http or https URL" }))?;
        Ok(Self {
            method,
            url: target.as_str().parse()?,
            target,
            headers: HeaderMap::new(),
            body: Bytes::new(),
            label: String::new(),
            anew: false,
            until_acknowledged: false,
        })
    }

    /// A `GET`.
    pub fn get(url: &str) -> Result<Self, OrderError> {
        Self::new(Method::GET, url)
    }

    /// Adds a header. Headers are sent, but never stored.
    pub fn header(mut self, name: HeaderName, value: HeaderValue) -> Result<Self, OrderError> {
        let reserved = [header::PAYMENT, header::PAYMENT_V1].into_iter();
        if reserved.chain(header::IDEMPOTENCY_KEYS).any(|reserved| name == reserved) {
            return Err(OrderError::ReservedHeader(name));
        }
        self.headers.append(name, value);
        Ok(self)
    }

    /// Sets the body.
    #[must_use]
    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Makes it a purchase apart from identical requests with other labels, so that several can
    /// be bought at once. Use a name that survives a restart, such as a job's id. It is not sent.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Signs a new authorization even if one is open. Both may then be charged.
    #[must_use]
    pub fn anew(self) -> Self {
        Self { anew: true, ..self }
    }

    /// Keeps the purchase open after delivery, until [`Buyer::acknowledge`](crate::Buyer::acknowledge).
    /// A program that fails before it has put the answer to use then gets it again without paying.
    /// For an answer too large for the ledger's evidence, that takes [`Buyer::keep`](crate::Buyer::keep).
    #[must_use]
    pub fn until_acknowledged(self) -> Self {
        Self { until_acknowledged: true, ..self }
    }

    /// Its URL, as it is sent.
    pub fn url(&self) -> &HttpUrl {
        &self.url
    }

    /// The name of the purchase. Ledgers store it, so it never changes.
    pub(super) fn name(&self, payer: Address) -> Digest {
        let request = Request::hash_of(self.method.as_str(), &self.url, Digest::sha256(&self.body));
        Digest::sha256_of_parts(&[b"purchase", payer.as_slice(), &request.0, self.label.as_bytes()])
    }

    /// Tells apart two orders of one purchase whose answers may differ, as by `Authorization`.
    pub(super) fn headers_hash(&self) -> Digest {
        let mut lines: Vec<_> = (self.headers.iter())
            .map(|(name, value)| [name.as_str().as_bytes(), b":", value.as_bytes(), b"\n"].concat())
            .collect();
        lines.sort_unstable();
        Digest::sha256(lines.concat())
    }

    pub(super) fn to_request(&self, body: Body) -> Request {
        Request { method: self.method.to_string(), url: self.url.to_string(), body }
    }
}

/// Leaves out the query, the headers and the body, which may hold secrets.
impl fmt::Debug for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Order({} {})", self.method, self.url.resource())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_name_of_a_purchase_never_changes() {
        let order = Order::get("HTTPS://API.example.com:443/report?city=oslo#top").unwrap();
        assert_eq!(
            order.name(Address::repeat_byte(1)).to_string(),
            "0xbad54ef802e312638bb86421204f6d803a6ec11cbc91c770e2139cc92f165918"
        );
    }

    #[test]
    fn wallet_method_url_body_and_label_each_make_another_purchase() {
        let (url, payer) = ("https://api.example.com/report", Address::ZERO);
        let order = || Order::get(url).unwrap();
        let names = std::collections::HashSet::from([
            order().name(payer),
            order().name(Address::repeat_byte(1)),
            Order::new(Method::POST, url).unwrap().name(payer),
            Order::get(&format!("{url}?a")).unwrap().name(payer),
            order().body("a").name(payer),
            order().label("a").name(payer),
        ]);
        assert_eq!(names.len(), 6);
    }
}
