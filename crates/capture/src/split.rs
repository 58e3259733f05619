//! Telling the forms apart, and splitting the input into records.

use std::fmt;
use std::io::Read;

use crate::har::Har;
use crate::header_lines::{self, HeaderLines};
use crate::http::Http;
use crate::pairing::Pairing;
use crate::scan::{self, Keep};
use crate::source::{Decoded, Source};
use crate::{Cause, Place, Record};

/// How much of an input that does not start as JSON is looked at to tell its form.
const WINDOW_BYTES: usize = 64 << 10;

/// Splits `input`, in any of the [forms](crate::FORMS), into its records, in order.
pub fn read<R: Read>(input: R) -> Records<R> {
    Records {
        source: Source::decoding(input),
        state: State::Start,
        header_lines: HeaderLines::default(),
        out: Pairing::default(),
    }
}

/// The records of one input: see [`read`].
pub struct Records<R> {
    source: Source<Decoded<R>>,
    state: State,
    header_lines: HeaderLines,
    out: Pairing,
}

enum State {
    Start,
    /// Between JSON values or lines of text.
    Top,
    /// In the array that opened on this line.
    Array(u64),
    Har(Har),
    Http(Box<Http>),
    Ended,
}

impl<R: Read> Iterator for Records<R> {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        loop {
            if let Some(record) = self.out.pop() {
                return Some(record);
            }
            self.state = match std::mem::replace(&mut self.state, State::Ended) {
                State::Start => self.start(),
                State::Top => self.top(),
                State::Array(line) => self.element(line),
                State::Har(mut har) => match har.advance(&mut self.source, &mut self.out) {
                    Ok(true) => State::Har(har),
                    Ok(false) => self.start(),
                    Err(cause) => self.end_with(cause),
                },
                State::Http(mut http) => {
                    if http.advance(&mut self.source, &mut self.out) {
                        State::Http(http)
                    } else {
                        self.end()
                    }
                }
                State::Ended => return None,
            };
        }
    }
}

impl<R: Read> Records<R> {
    /// Whether the next record must come from the reader, which may wait. A caller who gathers
    /// records from a pipe should deal with those that it has first.
    pub fn is_drained(&self) -> bool {
        !self.out.has_ready() && self.source.buffered().trim_ascii_start().is_empty()
    }

    fn start(&mut self) -> State {
        let first = self.source.skip_space();
        if first == Some(b'{') && Har::is_next(&mut self.source) {
            return State::Har(Har::default());
        }
        if first.is_none() || self.json_is_next() {
            return State::Top;
        }
        let is_text = self.source.had_mark();
        let window = self.source.peek(WINDOW_BYTES);
        let window = &window[..window.len().min(WINDOW_BYTES)];
        if let Some(http) = Http::of(window, is_text) {
            return State::Http(http.into());
        }
        match binary_kind(window) {
            Some(kind) => self.end_with(Cause::Binary(kind)),
            None => State::Top,
        }
    }

    /// Logs and curl also start lines with brackets: `[12:00:01] …` and `{ [5 bytes data]`.
    fn json_is_next(&mut self) -> bool {
        let line = self.source.peek_line(32);
        match line.split_first().map(|(first, rest)| (first, rest.trim_ascii_start().first())) {
            Some((b'{', second)) => second != Some(&b'['),
            Some((b'[', second)) => second.is_none_or(|second| b"{[]\"".contains(second)),
            _ => false,
        }
    }

    fn top(&mut self) -> State {
        // Records copied out of an array keep their commas, and joined files their marks.
        self.source.eat(b",");
        self.source.eat("\u{feff}".as_bytes());
        let Some(first) = self.source.skip_space() else { return self.end() };
        if !self.json_is_next() {
            self.header_lines.read_line(&mut self.source, &mut self.out);
            return State::Top;
        }
        self.header_lines.finish(&mut self.out);
        let line = self.source.line();
        if first == b'[' {
            self.source.consume(1);
            return State::Array(line);
        }
        self.value();

        State::Top
    }

    fn element(&mut self, opened: u64) -> State {
        while self.source.eat(b",") {}
        match self.source.skip_space() {
            Some(b']') => {
                self.source.consume(1);
                State::Top
            }
            Some(_) if self.value() => State::Array(opened),
            // After a broken element, brackets no longer say where the others are.
            Some(_) if self.source.skip_space() == Some(b'{') => State::Array(opened),
            Some(_) => State::Top,
            None => {
                let unclosed = Cause::Damaged("this array is never closed: the input is cut short");
                self.out.push(unclosed.at(Place::Line(opened)).into());
                self.end()
            }
        }
    }

    /// Splits off the JSON value that is next, and returns whether it was whole.
    fn value(&mut self) -> bool {
        let line = self.source.line();
        let scanned = scan::value(&mut self.source, Keep::Record);
        let is_whole = scanned.is_whole;
        self.out.push(match scanned.into_bytes() {
            Ok(bytes) => Record::json(line, bytes),
            Err(cause) => cause.at(Place::Line(line)).into(),
        });
        if !is_whole {
            self.skip_wreckage();
        }
        is_whole
    }

    /// Skips what is left of a broken value: its line, and the lines that are indented under it.
    fn skip_wreckage(&mut self) {
        loop {
            self.source.skip_line();
            let next = self.source.peek_line(header_lines::LINE_BYTES);
            let is_record = next.trim_ascii_start().starts_with(b"{\"");
            if is_record || !self.source.peek(1).first().is_some_and(|b| b" \t\r\n}]".contains(b)) {
                return;
            }
        }
    }

    fn end_with(&mut self, cause: Cause) -> State {
        let cause = self.source.take_error().map_or(cause, Cause::Io);
        self.out.push(cause.at(Place::Line(self.source.line())).into());
        State::Ended
    }

    fn end(&mut self) -> State {
        self.header_lines.finish(&mut self.out);
        self.out.flush();
        match self.source.take_error() {
            Some(error) => self.end_with(error.into()),
            None => State::Ended,
        }
    }
}

/// What a file is, if it is not text. A crash may leave zeros among good lines, which is text.
fn binary_kind(window: &[u8]) -> Option<&'static str> {
    if window.starts_with(b"SQLite format 3\0") {
        return Some("this is a database; pipe `receipt ledger export` of it to this command");
    }
    if window.starts_with(b"\x1f\x8b") || window.starts_with(b"PK\x03\x04") {
        return Some("this is a compressed file; unpack it first");
    }
    let has_records = memchr::memmem::find(window, b"\n{\"").is_some();
    (window.contains(&0) && !has_records)
        .then_some("this is not text in UTF-8, or in UTF-16 with a byte-order mark")
}

impl<R> fmt::Debug for Records<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Records").finish_non_exhaustive()
    }
}
