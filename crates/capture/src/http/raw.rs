//! Messages one after another, each a head and perhaps its body.
//!
//! curl leaves out the bodies of redirects, and all of them under `-D`. It removes chunking and
//! compression but keeps their headers. So a head says only where its body may end.

use std::io::Read;

use x402_receipt::limits::BODY_BYTES;

use super::Message;
use super::head::{HEAD_BYTES, Head, HeadLines, Start};
use crate::saved::Saved;
use crate::source::Source;
use crate::{Loss, Place, Unreadable};

/// How far past a place is looked at, to tell whether a head starts there.
const AHEAD_BYTES: usize = 64 << 10;

pub fn next(source: &mut Source<impl Read>) -> Option<Result<Message, Unreadable>> {
    skip_to_head(source)?;
    let line = source.line();
    let mut lines = HeadLines::new(source.peek_line(HEAD_BYTES));
    loop {
        source.skip_line();
        match source.peek_line(HEAD_BYTES + 1) {
            text if text.trim_ascii().is_empty() => break source.skip_line(),
            text if Start::is_at(text) => break,
            text => lines.push(text),
        }
    }
    let head = lines.parse().map_err(|cause| cause.at(Place::Line(line)));
    Some(head.map(|head| Message { line, body: read_body(source, &head), head, is_secure: false }))
}

fn skip_to_head(source: &mut Source<impl Read>) -> Option<()> {
    loop {
        let bytes = source.peek(AHEAD_BYTES);
        if let Some(at) = head_in(bytes) {
            source.consume(at);
            return Some(());
        }
        // The last line may be the start of a head.
        let unfinished = bytes.len().checked_sub(AHEAD_BYTES)? + AHEAD_BYTES / 2;
        let searched = memchr::memrchr(b'\n', bytes).map_or(unfinished, |end| end + 1);
        source.consume(searched);
    }
}

/// Looks further and further ahead until the end of the body is in sight.
fn read_body(source: &mut Source<impl Read>, head: &Head) -> Option<Saved> {
    const MOST_BYTES: usize = BODY_BYTES + AHEAD_BYTES;
    let stated = head.headers.content_length().and_then(|length| usize::try_from(length).ok());
    let mut wanted = stated.unwrap_or_default().min(BODY_BYTES) + AHEAD_BYTES;
    loop {
        let rest = source.peek(wanted);
        let is_all = rest.len() < wanted;
        if is_all || head_in(rest).is_some() {
            let (mut body, length) = body_in(rest, head);
            // What looks like more messages may be the body of the last paid answer.
            if is_all
                && length < rest.len()
                && head.headers.has_settlement()
                && !mentions_settlement(rest)
            {
                body = Some(body.unwrap_or_else(Saved::absent).or_else_read(Some(rest)));
            }
            source.consume(length);
            return body;
        }
        if wanted == MOST_BYTES {
            return Some(Saved::lost(Loss::TooLarge));
        }
        wanted = (wanted * 2).min(MOST_BYTES);
    }
}

/// Where the next head starts. A status line may follow a body directly, with no line end.
pub fn head_in(bytes: &[u8]) -> Option<usize> {
    let mut searched = 0;
    for at in memchr::memmem::find_iter(bytes, b"HTTP/") {
        let line_start = memchr::memrchr(b'\n', &bytes[searched..at]).map(|end| searched + end + 1);
        let line_start = line_start.or((searched == 0).then_some(0));
        if let Some(start) = line_start.filter(|start| Start::is_at(&bytes[*start..])) {
            return Some(start);
        }
        if Start::is_at(&bytes[at..]) && ends_its_line(&bytes[at..]) {
            return Some(at);
        }
        searched = at + 1;
    }
    None
}

/// Whether a status line ends as one does, and so is not a quotation in a body.
fn ends_its_line(bytes: &[u8]) -> bool {
    const LONGEST_STATUS_LINE: usize = 64;
    let in_line = |byte: &&u8| byte.is_ascii_alphanumeric() || b" /.-'\r".contains(byte);
    bytes.iter().take(LONGEST_STATUS_LINE).find(|byte| !in_line(byte)) == Some(&b'\n')
}

fn mentions_settlement(bytes: &[u8]) -> bool {
    let name = x402_receipt::header::SETTLEMENT.as_bytes();
    memchr::memchr_iter(b':', bytes)
        .any(|at| bytes[at.saturating_sub(name.len())..at].eq_ignore_ascii_case(name))
}

/// Whether a message can end at `length`: a few blank lines at most, then a head or nothing.
fn ends_at(rest: &[u8], length: usize) -> bool {
    const MOST_SPACE: usize = 256;
    rest.get(length..).is_some_and(|after| {
        let space =
            after.iter().take(MOST_SPACE).take_while(|byte| byte.is_ascii_whitespace()).count();
        space == after.len() || Start::is_at(&after[space..])
    })
}

/// The body that `rest` starts with, if it was saved, and how many bytes it takes there.
fn body_in(rest: &[u8], head: &Head) -> (Option<Saved>, usize) {
    let stated = head.headers.content_length();
    let framed = stated
        .and_then(|length| usize::try_from(length).ok())
        .filter(|length| ends_at(rest, *length));
    if ends_at(rest, 0) && (framed.is_none() || Start::is_at(rest)) {
        return (None, 0);
    }
    if let Some(length) = framed {
        return (Some(Saved::exact(&rest[..length])), length);
    }
    let length = head_in(rest).unwrap_or(rest.len());
    let saved = &rest[..length];
    let is_chunked = head.headers.get("transfer-encoding").is_some();
    let body = if let Some(joined) = is_chunked.then(|| without_chunks(saved)).flatten() {
        Saved::exact(joined).or_else_read(Some(saved))
    } else if stated.is_some() && head.headers.content_encoding().is_none() {
        Saved::exact(saved)
            .doubting(has_chatter(saved).then_some(Loss::Interleaved))
            .perhaps_cut(stated, 0)
            .or_as_before_a_shell()
    } else if length < rest.len() || has_chatter(saved) {
        Saved::exact(saved).doubting(Some(Loss::Interleaved)).or_as_before_a_shell()
    } else {
        Saved::exact(saved)
    };
    (Some(body), length)
}

/// Whether curl's progress meter or one of its errors was saved with the body.
fn has_chatter(bytes: &[u8]) -> bool {
    [&b" --:--:-- "[..], b"curl: ("].iter().any(|sign| memchr::memmem::find(bytes, sign).is_some())
}

/// The body that `bytes` hold in chunks, if they are that to their end.
fn without_chunks(mut bytes: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    loop {
        let httparse::Status::Complete((start, size)) = httparse::parse_chunk_size(bytes).ok()?
        else {
            return None;
        };
        let (chunk, rest) = bytes[start..].split_at_checked(usize::try_from(size).ok()?)?;
        if size == 0 {
            return rest.trim_ascii().is_empty().then_some(body);
        }
        body.extend_from_slice(chunk);
        bytes = rest.strip_prefix(b"\r\n")?;
    }
}
