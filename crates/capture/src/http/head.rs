//! The start line and headers of a message.

use x402_receipt::limits::HEADER_BYTES;

use crate::Cause;
use crate::exchange::{HEADER_NAMES, Headers};
use crate::header_lines::is_encoded;

pub const HEAD_BYTES: usize = 4 * HEADER_BYTES;
const MOST_HEADERS: usize = 256;
const METHODS: [&str; 9] =
    ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "CONNECT", "QUERY"];

pub struct Head {
    pub start: Start,
    pub headers: Headers,
}

pub enum Start {
    Request { method: String, target: String },
    Response { status: u16 },
}

impl Start {
    /// Whether `bytes` begin with a status line or a request line, of any version of HTTP.
    pub fn is_at(bytes: &[u8]) -> bool {
        let is_version = |word: &[u8]| {
            matches!(word.strip_prefix(b"HTTP/"), Some(b"1.0" | b"1.1" | b"2" | b"2.0" | b"3"))
        };
        let is_method = |word: &[u8]| METHODS.iter().any(|method| method.as_bytes() == word);
        let mut words =
            bytes[..bytes.len().min(HEADER_BYTES)].split(|byte| b" \r\n".contains(byte));
        match words.next() {
            Some(first) if is_version(first) => words
                .next()
                .is_some_and(|status| status.len() == 3 && status.iter().all(u8::is_ascii_digit)),
            Some(first) if is_method(first) => words.nth(1).is_some_and(is_version),
            _ => false,
        }
    }
}

/// The lines of a head, put back as HTTP/1.1 would have sent them.
pub struct HeadLines {
    text: Vec<u8>,
    in_x402_header: bool,
}

impl HeadLines {
    /// `start` is a line that [`Start::is_at`] accepts.
    pub fn new(start: &[u8]) -> Self {
        let mut words: Vec<_> = start.trim_ascii().split(|byte| *byte == b' ').take(3).collect();
        let is_response = start.starts_with(b"HTTP/");
        words.truncate(if is_response { 2 } else { 3 });
        if let Some(version) = words.get_mut(if is_response { 0 } else { 2 }) {
            *version = b"HTTP/1.1";
        }
        Self { text: words.join(&b' '), in_x402_header: false }
    }

    pub fn push(&mut self, line: &[u8]) {
        let line = line.trim_ascii();
        // HTTP/2's pseudo-headers repeat the start line.
        if !self.push_wrapped(line) && !line.starts_with(b":") && self.text.len() <= HEAD_BYTES {
            let name = line.split(|byte| *byte == b':').next().unwrap_or_default();
            self.in_x402_header =
                HEADER_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()));
            self.text.extend_from_slice(b"\r\n");
            self.text.extend_from_slice(line);
        }
    }

    /// Takes `line` if it is the rest of a long x402 header that a console has wrapped.
    pub fn push_wrapped(&mut self, line: &[u8]) -> bool {
        let line = line.trim_ascii();
        let is_rest = self.in_x402_header && line.iter().all(is_encoded);
        if is_rest && self.text.len() <= HEAD_BYTES {
            self.text.extend_from_slice(line);
        }
        is_rest
    }

    pub fn parse(mut self) -> Result<Head, Cause> {
        if self.text.len() > HEAD_BYTES {
            return Err(Cause::too_large(HEAD_BYTES, "bytes of headers"));
        }
        self.text.extend_from_slice(b"\r\n\r\n");
        let mut room = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut config = httparse::ParserConfig::default();
        // A progress meter may have written among the headers.
        config.ignore_invalid_headers_in_requests(true).ignore_invalid_headers_in_responses(true);
        let refused = |error| match error {
            httparse::Error::TooManyHeaders => Cause::too_large(MOST_HEADERS, "headers"),
            error => Cause::Http(error.to_string()),
        };
        let (start, headers) = if self.text.starts_with(b"HTTP/") {
            let mut response = httparse::Response::new(&mut room);
            config.parse_response(&mut response, &self.text).map_err(refused)?;
            (Start::Response { status: response.code.unwrap_or_default() }, response.headers)
        } else {
            let mut request = httparse::Request::new(&mut room);
            config.parse_request(&mut request, &self.text).map_err(refused)?;
            let [method, target] =
                [request.method, request.path].map(|word| word.unwrap_or_default().to_owned());
            (Start::Request { method, target }, request.headers)
        };
        let pair = |header: &httparse::Header<'_>| {
            (header.name.to_owned(), String::from_utf8_lossy(header.value).into_owned())
        };
        Ok(Head { start, headers: Headers(headers.iter().map(pair).collect()) })
    }
}
