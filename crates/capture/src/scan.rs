//! Finding where a JSON value ends, without parsing it.
//!
//! Only brackets and strings are followed. Whether the bytes are JSON is for a parser to say
//! later, on another thread.

use std::io::Read;

use x402_receipt::limits::RECORD_BYTES;

use crate::Cause;
use crate::source::Source;

/// What to do with the bytes of a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// Keep them. It may be a line of JSON Lines that was cut, so it ends where another begins.
    Record,
    /// Keep them, with `null` for a string too long to be a body that we read.
    ShortStrings,
    Nothing,
}

const LARGE_BYTES: usize = 4 << 20;
const LONGEST_STRING: usize = RECORD_BYTES / 4 * 3;

/// The bytes of one value, or of as much of it as there was.
pub struct Scanned {
    /// They are absent if there were more than a record may have.
    bytes: Option<Vec<u8>>,
    pub is_whole: bool,
}

impl Scanned {
    pub fn into_bytes(self) -> Result<Vec<u8>, Cause> {
        self.bytes.ok_or_else(|| Cause::too_large(RECORD_BYTES, "bytes in a record"))
    }
}

/// Consumes the value that is next.
pub fn value(source: &mut Source<impl Read>, keep: Keep) -> Scanned {
    source.skip_space();
    let mut scan = Scan { source, keep, kept: (keep != Keep::Nothing).then(Vec::new) };
    let is_whole = scan.value();
    Scanned { bytes: scan.kept, is_whole }
}

/// Consumes the name of an object's next member and its colon, or else the object's end.
pub fn next_member(source: &mut Source<impl Read>) -> Result<Option<Vec<u8>>, Cause> {
    source.eat(b",");
    if source.eat(b"}") {
        return Ok(None);
    }
    let name = (source.skip_space() == Some(b'"')).then(|| value(source, Keep::Record));
    match name {
        Some(name) if name.is_whole && source.eat(b":") => name.into_bytes().map(Some),
        _ => Err(BROKEN),
    }
}

pub const BROKEN: Cause = Cause::Damaged("the JSON is cut short or broken here");

struct Scan<'a, R> {
    source: &'a mut Source<R>,
    keep: Keep,
    kept: Option<Vec<u8>>,
}

impl<R: Read> Scan<'_, R> {
    fn value(&mut self) -> bool {
        match self.source.peek(1).first() {
            Some(b'"') => self.string(),
            Some(b'{' | b'[') => match length_within_line(self.source.buffered()) {
                Some(length) => {
                    self.take(length);
                    true
                }
                None => self.nested(),
            },
            _ => self.scalar(),
        }
    }

    fn nested(&mut self) -> bool {
        let first_line = self.source.line();
        let (mut depth, mut last) = (0_usize, b' ');
        loop {
            let bytes = self.source.peek(1);
            let plain = bytes
                .iter()
                .take_while(|byte| !matches!(byte, b'"' | b'{' | b'}' | b'[' | b']' | b'\n'))
                .count();
            last = bytes[..plain].trim_ascii_end().last().copied().unwrap_or(last);
            match bytes.get(plain).copied() {
                None if plain == 0 => return false,
                None => self.take(plain),
                Some(b'"') => {
                    self.take(plain);
                    last = b'"';
                    if !self.string() {
                        return false;
                    }
                }
                Some(b'\n') => {
                    self.take(plain);
                    let is_one_line = self.source.line() == first_line;
                    if self.keep == Keep::Record && self.another_record_follows(is_one_line, last) {
                        return false;
                    }
                    self.take(1);
                }
                Some(bracket) => {
                    self.take(plain + 1);
                    last = bracket;
                    depth = if matches!(bracket, b'{' | b'[') { depth + 1 } else { depth - 1 };
                    if depth == 0 {
                        return true;
                    }
                }
            }
        }
    }

    /// Whether the next line of text starts in the margin as no part of this value would.
    fn another_record_follows(&mut self, is_one_line: bool, last: u8) -> bool {
        let mut at = 1;
        while at < 64 && matches!(self.source.peek(at + 1).get(at), Some(b'\r' | b'\n')) {
            at += 1;
        }
        match self.source.buffered().get(at) {
            Some(b'{') => is_one_line || !b":[,".contains(&last),
            Some(byte) => is_one_line && byte.is_ascii_alphabetic(),
            None => false,
        }
    }

    /// A string cannot hold a line feed, so one ends it as broken.
    fn string(&mut self) -> bool {
        let start = self.kept.as_ref().map_or(0, Vec::len);
        let mut set_aside = None;
        self.take(1);
        let is_whole = loop {
            let bytes = self.source.peek(1);
            let Some(at) = memchr::memchr3(b'"', b'\\', b'\n', bytes) else {
                match bytes.len() {
                    0 => break false,
                    count => self.take(count),
                }
                self.shorten(start, &mut set_aside);
                continue;
            };
            let found = bytes[at];
            if found == b'"' {
                self.take(at + 1);
                break true;
            }
            let escaped = self.source.peek(at + 1 + usize::from(found == b'\\')).get(at + 1);
            if found == b'\n' || escaped.is_none_or(|byte| *byte == b'\n') {
                self.take(at);
                break false;
            }
            self.take(at + 2);
            self.shorten(start, &mut set_aside);
        };
        self.kept = self.kept.take().or(set_aside);
        is_whole
    }

    /// Once the string at `start` is too long, ends it as `null` and keeps no more of it.
    fn shorten(&mut self, start: usize, set_aside: &mut Option<Vec<u8>>) {
        let is_long = |kept: &mut Vec<u8>| kept.len() - start > LONGEST_STRING;
        if self.keep == Keep::ShortStrings
            && let Some(mut kept) = self.kept.take_if(is_long)
        {
            kept.truncate(start);
            kept.extend_from_slice(b"null");
            *set_aside = Some(kept);
        }
    }

    fn scalar(&mut self) -> bool {
        let mut is_whole = false;
        while self.source.peek(1).first().is_some_and(|byte| !b",]} \t\r\n".contains(byte)) {
            self.take(1);
            is_whole = true;
        }
        is_whole
    }

    fn take(&mut self, count: usize) {
        self.kept.take_if(|kept| kept.len() + count > RECORD_BYTES);
        if let Some(kept) = &mut self.kept {
            // Room that is never written costs nothing, while doubling up to it leaves copies behind.
            if kept.len() > LARGE_BYTES {
                kept.reserve_exact(RECORD_BYTES - kept.len());
            }
            kept.extend_from_slice(&self.source.buffered()[..count]);
        }
        self.source.consume(count);
    }
}

/// The length of the object or array that `bytes` start with, if it ends on that line. Most do,
/// and can then be copied at once instead of string by string.
fn length_within_line(bytes: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match bytes.get(at)? {
            b'"' => loop {
                at += 1 + memchr::memchr3(b'"', b'\\', b'\n', bytes.get(at + 1..)?)?;
                match bytes[at] {
                    b'"' => break,
                    b'\\' if *bytes.get(at + 1)? != b'\n' => at += 1,
                    _ => return None,
                }
            },
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            b'\n' => return None,
            _ => {}
        }
        at += 1;
    }
}
