//! One request and its answer, from any kind of capture.

use std::cell::LazyCell;

use serde_json::Value;
use x402_receipt::json::Parsed;
use x402_receipt::{
    Body, Challenge, Claims, Digest, Envelope, HttpUrl, Payment, Purchase, ReadError, Request,
    Response, ResponseHash, Settlement, Version, header,
};

use crate::saved::Saved;
use crate::{Cause, Found, Note, Place};

pub const HEADER_NAMES: [&str; 5] = [
    header::PAYMENT,
    header::PAYMENT_V1,
    header::CHALLENGE,
    header::SETTLEMENT,
    header::SETTLEMENT_V1,
];

/// Parsed JSON takes several times the room of its text.
const PARSED_BYTES_PER_BYTE: usize = 8;

/// The headers of one message.
#[derive(Default)]
pub struct Headers(pub Vec<(String, String)>);

impl Headers {
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(held, _)| held.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.trim())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn content_length(&self) -> Option<u64> {
        self.get("content-length")?.parse().ok()
    }

    pub fn content_encoding(&self) -> Option<&str> {
        self.get("content-encoding").filter(|coding| !coding.eq_ignore_ascii_case("identity"))
    }

    pub fn has_settlement(&self) -> bool {
        self.get(header::SETTLEMENT).or(self.get(header::SETTLEMENT_V1)).is_some()
    }

    /// The body of a request that was saved without one: none, unless the request implies one.
    pub fn unsaved_body(&self, method: &str) -> Saved {
        let is_empty = match self.content_length() {
            Some(length) => length == 0,
            None => matches!(method, "GET" | "HEAD") && self.get("transfer-encoding").is_none(),
        };
        if is_empty { Saved::exact([]) } else { Saved::absent() }
    }
}

/// A request as it was captured.
pub struct Asked {
    pub method: String,
    pub url: String,
    /// A request line has no scheme, so that of `url` may be a guess.
    pub scheme_is_guess: bool,
    pub body: Saved,
}

pub struct Exchange {
    pub place: Place,
    /// The x402 messages.
    pub parts: Purchase,
    pub asked: Option<Asked>,
    pub status: Option<u16>,
    pub answer: Saved,
    pub header_bytes: usize,
}

impl Exchange {
    pub fn new(place: Place) -> Self {
        let (parts, answer) = Default::default();
        Self { place, parts, asked: None, status: None, answer, header_bytes: 0 }
    }

    /// Reads the x402 headers of both messages, and returns what is wrong with them.
    pub fn read_headers(&mut self, request: &Headers, response: &Headers) -> Vec<Cause> {
        let mut faults = Vec::new();
        let payments = request.all(header::PAYMENT).chain(request.all(header::PAYMENT_V1));
        let name = if request.get(header::PAYMENT).is_some() {
            header::PAYMENT
        } else {
            header::PAYMENT_V1
        };
        faults.extend(self.read_only_value(name, payments).err());

        // A seller may answer in both versions; the buyer read the one that it paid in.
        let version = self.parts.payment.as_ref().map_or(Version::V2, Payment::version);
        let mut names =
            [version.settlement_header(), header::SETTLEMENT, header::SETTLEMENT_V1].into_iter();
        if let Some(name) = names.find(|name| response.get(name).is_some()) {
            faults.extend(self.read_only_value(name, response.all(name)).err());
        }
        faults
            .extend(self.read_only_value(header::CHALLENGE, response.all(header::CHALLENGE)).err());
        faults
    }

    fn read_only_value<'a>(
        &mut self,
        name: &'static str,
        mut values: impl Iterator<Item = &'a str>,
    ) -> Result<(), Cause> {
        let Some(value) = values.next() else { return Ok(()) };
        if values.any(|other| other != value) {
            return Err(Cause::Header(
                name,
                ReadError::Ambiguous("there are two, and they differ"),
            ));
        }
        self.read_header(name, value.as_bytes())
    }

    /// Reads the header of one of the [`HEADER_NAMES`].
    pub fn read_header(&mut self, name: &'static str, value: &[u8]) -> Result<(), Cause> {
        self.count_header(value);
        let parts = &mut self.parts;
        let read = header::decode(value).and_then(|Parsed { value, duplicate_key }| {
            match name {
                header::PAYMENT | header::PAYMENT_V1 => {
                    parts.payment = Some(Payment::from_json(value)?)
                }
                header::CHALLENGE => parts.challenge = Some(Challenge::from_json(value)?),
                _ => parts.settlement = Some(Settlement::from_json(value)?),
            }
            parts.duplicate_key = parts.duplicate_key.take().or(duplicate_key);
            Ok(())
        });
        read.map_err(|error| Cause::Header(name, error))
    }

    pub fn count_header(&mut self, value: &[u8]) {
        self.header_bytes += value.len();
    }

    /// The exchange of which this and `other` each hold one message.
    pub fn joined_with(mut self, other: Self) -> Self {
        self.header_bytes += other.header_bytes;
        self.parts.payment = self.parts.payment.or(other.parts.payment);
        self.parts.settlement = self.parts.settlement.or(other.parts.settlement);
        self.parts.duplicate_key = self.parts.duplicate_key.or(other.parts.duplicate_key);
        self
    }

    /// Whether the seller treated the request as paid.
    pub fn is_delivered(&self) -> bool {
        let is_paid =
            |settlement: &Settlement| settlement.succeeded() || receipt_in(settlement).is_some();
        self.status.is_some_and(|status| (200..300).contains(&status))
            || self.parts.settlement.as_ref().is_some_and(is_paid)
    }

    /// About how many bytes of memory its purchase takes.
    fn size(&self) -> usize {
        let asked = self.asked.as_ref().map(|asked| asked.url.len() + asked.body.likeliest().len());
        let answer_is_parsed = if self.status == Some(402) { PARSED_BYTES_PER_BYTE } else { 1 };
        size_of::<Found>()
            + self.header_bytes * PARSED_BYTES_PER_BYTE
            + asked.unwrap_or_default()
            + self.answer.likeliest().len() * answer_is_parsed
    }

    /// The purchase, with each body read as its receipt shows to be right, and its size.
    pub fn into_found(self) -> (Found, usize) {
        let (is_delivered, size) = (self.is_delivered(), self.size());
        let Self { place, parts: mut purchase, asked, status, answer, .. } = self;
        let mut notes = Vec::new();
        let receipt = purchase.settlement.as_ref().and_then(receipt_in);
        let claims = LazyCell::new(|| Some(Envelope::peek(receipt?).ok()?.0));

        if let Some(Asked { method, mut url, scheme_is_guess, body }) = asked {
            if scheme_is_guess && let Some(claims) = &*claims {
                url = with_scheme_of(claims, url);
            }
            let (body, loss) = body.choose(|bytes| {
                let signed = claims.as_ref()?.bound()?.request_hash;
                Some(signed == Request::hash_of(&method, &url.parse().ok()?, Digest::sha256(bytes)))
            });
            notes.extend(loss.map(Note::RequestBody));
            purchase.request = Some(Request { method, url, body });
        }
        if is_delivered {
            let (body, loss) = answer.choose(|bytes| {
                let signed = claims.as_ref()?.response_hash()?;
                Some(ResponseHash::under(signed.encoding, bytes) == Ok(signed))
            });
            notes.extend(loss.map(Note::ResponseBody));
            purchase.response =
                (status.is_some() || body != Body::Missing).then_some(Response { status, body });
        } else {
            // A v1 challenge is the body of the 402.
            if status == Some(402) && purchase.challenge.is_none() {
                let body = x402_receipt::json::parse(answer.likeliest()).ok();
                let body = body.filter(|json| json.get("accepts").is_some());
                purchase.challenge = body.and_then(|json| Challenge::from_json(json).ok());
            }
            let reason = (purchase.settlement.as_ref().and_then(Settlement::error_reason))
                .or(purchase.challenge.as_ref().and_then(Challenge::error));
            if purchase.payment.is_some() && (status.is_some() || purchase.request.is_some()) {
                notes.push(Note::NotDelivered { status, reason: reason.map(str::to_owned) });
            }
        }
        (Found { place, purchase, notes }, size)
    }
}

/// The receipt that decides.
pub fn receipt_in(settlement: &Settlement) -> Option<&Value> {
    settlement.bound_receipt().or_else(|| settlement.stock_receipt())
}

fn with_scheme_of(claims: &Claims, url: String) -> String {
    let signed = claims.resource_url().parse::<HttpUrl>().ok();
    match signed.zip(url.split_once("://")) {
        Some((signed, (_, rest))) => {
            format!("{}://{rest}", if signed.origin().is_https() { "https" } else { "http" })
        }
        None => url,
    }
}
