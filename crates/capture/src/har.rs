//! HTTP archives, read entry by entry.

use std::io::Read;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::Deserialize;
use serde_json::value::RawValue;
use x402_receipt::header;

use crate::exchange::{Asked, Exchange, Headers};
use crate::pairing::Pairing;
use crate::saved::Saved;
use crate::scan::{self, BROKEN, Keep, Scanned};
use crate::source::Source;
use crate::{Cause, Loss, Place};

/// No browser cuts a body to fewer bytes than this.
const SHORTEST_CUT: usize = 64 << 10;

/// A reader's place in a HAR.
#[derive(Default)]
pub struct Har {
    /// How many entries have been read, once their list has been found.
    entries: Option<u64>,
}

impl Har {
    /// Whether the object that is next has a `log` with `entries`, for all that has been read of it.
    pub fn is_next(source: &mut Source<impl Read>) -> bool {
        let mut ahead = Source::new(source.peek(32));
        matches!(enter(&mut ahead, b"\"log\""), Ok(true))
            && ahead.eat(b"{")
            && !matches!(seek(&mut ahead, b"\"entries\""), Ok(false))
    }

    /// Reads one entry, and returns whether there was one.
    pub fn advance(
        &mut self,
        source: &mut Source<impl Read>,
        out: &mut Pairing,
    ) -> Result<bool, Cause> {
        if self.entries.is_none()
            && !(enter(source, b"\"log\"")? && enter(source, b"\"entries\"")? && source.eat(b"["))
        {
            return Err(Cause::Damaged("this HAR has no list of `entries`"));
        }
        let count = self.entries.get_or_insert(0);
        source.eat(b",");
        if source.eat(b"]") {
            // The rest of the log, and then of the object around it.
            if seek(source, b"\"entries\"")? || seek(source, b"\"log\"")? {
                return Err(Cause::Damaged("this HAR has two lists of entries"));
            }
            return Ok(false);
        }
        *count += 1;
        let place = Place::Entry(*count);
        if let Err(cause) = read_entry(place, split_entry(source)?, out) {
            out.add_fault(cause.at(place));
        }
        Ok(true)
    }
}

/// Goes into the object that is next, up to the value of the member `name` (in its quotes).
fn enter(source: &mut Source<impl Read>, name: &[u8]) -> Result<bool, Cause> {
    if source.eat(b"{") { seek(source, name) } else { Err(BROKEN) }
}

/// Skips to the value of the member `name`, or past the end of the object.
fn seek(source: &mut Source<impl Read>, name: &[u8]) -> Result<bool, Cause> {
    while let Some(member) = scan::next_member(source)? {
        if member == name {
            return Ok(true);
        }
        whole(scan::value(source, Keep::Nothing))?;
    }
    Ok(false)
}

fn whole(scanned: Scanned) -> Result<Scanned, Cause> {
    if scanned.is_whole { Ok(scanned) } else { Err(BROKEN) }
}

/// An entry's request and response. Its other members, such as call stacks, may be of any size.
fn split_entry(source: &mut Source<impl Read>) -> Result<[Option<Scanned>; 2], Cause> {
    if !source.eat(b"{") {
        return Err(BROKEN);
    }
    let mut messages = [None, None];
    while let Some(member) = scan::next_member(source)? {
        match [&b"\"request\""[..], b"\"response\""].iter().position(|name| member == *name) {
            Some(at) if messages[at].is_some() => {
                return Err(Cause::Damaged("this entry has two requests or two responses"));
            }
            Some(at) => messages[at] = Some(whole(scan::value(source, Keep::ShortStrings))?),
            None => drop(whole(scan::value(source, Keep::Nothing))?),
        }
    }
    Ok(messages)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    method: String,
    url: String,
    #[serde(borrow)]
    headers: Option<Vec<Header<'a>>>,
    #[serde(borrow)]
    post_data: Option<Content<'a>>,
    body_size: Option<i64>,
}

#[derive(Default, Deserialize)]
struct Response<'a> {
    status: Option<i64>,
    #[serde(borrow)]
    headers: Option<Vec<Header<'a>>>,
    #[serde(borrow)]
    content: Option<Content<'a>>,
    /// Chrome's word for a transfer that broke.
    #[serde(rename = "_error")]
    error: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Header<'a> {
    name: String,
    /// It may be a number, or text that no `String` can hold.
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

impl Header<'_> {
    fn into_pair(self) -> (String, String) {
        let raw = self.value.map_or("", RawValue::get);
        (self.name, serde_json::from_str(raw).unwrap_or_else(|_| raw.to_owned()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content<'a> {
    /// It is decoded only in the few entries that are purchases.
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    encoding: Option<String>,
    size: Option<i64>,
    mime_type: Option<String>,
}

fn read_entry(
    place: Place,
    messages: [Option<Scanned>; 2],
    out: &mut Pairing,
) -> Result<(), Cause> {
    let [request, response] = messages.map(|message| message.map(Scanned::into_bytes).transpose());
    let (request, response) = (request?.unwrap_or_default(), response?.unwrap_or_default());
    if !(mentions_payment(&request) || mentions_payment(&response) || has_402(&response)) {
        return Ok(());
    }
    let request: Request<'_> =
        parse(&request)?.ok_or(Cause::HarEntry("it has no request".into()))?;
    let response: Response<'_> = parse(&response)?.unwrap_or_default();
    let [sent, received] = [request.headers, response.headers]
        .map(|list| Headers(list.into_iter().flatten().map(Header::into_pair).collect()));
    let has_payment = sent.get(header::PAYMENT).or(sent.get(header::PAYMENT_V1)).is_some();
    if !(has_payment || received.has_settlement() || response.status == Some(402)) {
        return Ok(());
    }

    let mut exchange = Exchange::new(place);
    for cause in exchange.read_headers(&sent, &received) {
        out.add_fault(cause.at(place));
    }
    let size = |stated: Option<i64>| u64::try_from(stated?).ok();
    let body = match request.post_data.as_ref().and_then(Content::saved) {
        Some(body) => {
            body.perhaps_cut(sent.content_length().or(size(request.body_size)), SHORTEST_CUT)
        }
        None if request.post_data.is_some() || size(request.body_size) > Some(0) => Saved::absent(),
        None => sent.unsaved_body(&request.method),
    };
    let url = without_user(request.url);
    exchange.asked = Some(Asked { method: request.method, url, scheme_is_guess: false, body });

    // A browser gives a 304 the headers and the body that it had cached, and 0 to a lost answer.
    let status = response.status.and_then(|status| u16::try_from(status).ok());
    exchange.status = status.filter(|status| *status >= 200 && *status != 304);
    let coding = received.content_encoding();
    let content = response.content.as_ref();
    exchange.answer = (content.and_then(Content::saved).unwrap_or_else(Saved::absent))
        .perhaps_cut(size(content.and_then(|content| content.size)), SHORTEST_CUT)
        .perhaps_cut(received.content_length().filter(|_| coding.is_none()), SHORTEST_CUT)
        .doubting((response.error.is_some() || exchange.status.is_none()).then_some(Loss::Damaged))
        .decoded(coding);
    out.add(exchange);
    Ok(())
}

fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<Option<T>, Cause> {
    if bytes.is_empty() {
        return Ok(None);
    }
    // The parser's own message may quote a cookie.
    serde_json::from_slice(bytes).map_err(|error| {
        let cause = if error.is_data() {
            "a member is missing, repeated or of the wrong type"
        } else {
            "its JSON is broken"
        };
        Cause::HarEntry(cause.into())
    })
}

/// Whether the name of an x402 header may be in `bytes`. Each has "payment" beside a hyphen.
fn mentions_payment(bytes: &[u8]) -> bool {
    let is_payment =
        |word: Option<&[u8]>| word.is_some_and(|word| word.eq_ignore_ascii_case(b"payment"));
    memchr::memchr_iter(b'-', bytes).any(|at| {
        is_payment(bytes.get(at + 1..at + 8)) || is_payment(bytes.get(at.saturating_sub(7)..at))
    })
}

/// Whether `bytes` may hold a v1 challenge, which has no header.
fn has_402(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"402").is_some()
}

/// A user name in a URL is sent as a header, so it is no part of what the seller saw.
fn without_user(url: String) -> String {
    let stripped = url.split_once("://").and_then(|(scheme, rest)| {
        let at = rest.split(['/', '\\', '?', '#']).next()?.rfind('@')?;
        Some(format!("{scheme}://{}", &rest[at + 1..]))
    });
    stripped.unwrap_or(url)
}

impl Content<'_> {
    fn saved(&self) -> Option<Saved> {
        // Text with half of a surrogate pair was binary, and is beyond repair.
        let Ok(text) = serde_json::from_str::<String>(self.text?.get()) else {
            return Some(Saved::lost(Loss::Converted));
        };
        if text.is_empty() {
            return None;
        }
        if self.encoding.as_ref().is_some_and(|encoding| encoding.eq_ignore_ascii_case("base64")) {
            let mut digits = text.into_bytes();
            digits.retain(|digit| !digit.is_ascii_whitespace());
            return Some(
                STANDARD_PAD_INDIFFERENT
                    .decode(digits)
                    .map_or(Saved::lost(Loss::Damaged), Saved::exact),
            );
        }
        // Browsers drop the files from a form, and write other character sets as Unicode.
        let mime_type = self.mime_type.as_deref().unwrap_or_default().to_ascii_lowercase();
        let is_other_charset = mime_type.contains("charset=") && !mime_type.contains("utf-8");
        // Text that names no character set may have been read as one with a byte to a character.
        let size = self.size.and_then(|size| usize::try_from(size).ok());
        let is_guessed_charset = mime_type.starts_with("text/")
            && !mime_type.contains("charset=")
            && !text.is_ascii()
            && size == Some(text.chars().count());
        let is_converted = mime_type.starts_with("multipart/")
            || is_guessed_charset
            || text.contains(char::REPLACEMENT_CHARACTER)
            || (is_other_charset && (!text.is_ascii() || mime_type.contains("utf-16")));
        // Some tools write each byte as the character of that number.
        let bytewise = || text.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>().ok();
        let bytewise = (!text.is_ascii()).then(bytewise).flatten();
        // Decoding drops a byte-order mark, which the size still counts.
        let marked =
            (size == Some(text.len() + '\u{feff}'.len_utf8())).then(|| format!("\u{feff}{text}"));
        Some(
            Saved::exact(text)
                .or_else_read(bytewise)
                .or_else_read(marked)
                .doubting(is_converted.then_some(Loss::Converted)),
        )
    }
}
