//! Messages one after another, each a head and perhaps its body.
//!
//! curl leaves out the bodies of redirects, and all of them under `-D`. It removes chunking and
//! compression but keeps their headers. So a head says only where its body may end.

use super::head::{Head, HeadLines, Start};
use super::{Conversation, Message};
use crate::Loss;
use crate::saved::Saved;

pub fn read(bytes: &[u8], mut line: u64, conversation: &mut Conversation<'_>) {
    let last_settlement = last_mention_of_settlement(bytes);
    let (mut at, mut counted) = (0, 0);
    while let Some(skipped) = head_in(&bytes[at..]) {
        at += skipped;
        line += memchr::memchr_iter(b'\n', &bytes[counted..at]).count() as u64;
        counted = at;
        let (lines, length) = head_lines(&bytes[at..]);
        at += length;
        let head = match lines.parse() {
            Ok(head) => head,
            Err(cause) => {
                conversation.add_fault(line, cause);
                continue;
            }
        };
        let rest = &bytes[at..];
        let (mut body, length) = body_in(rest, &head);
        // What looked like more messages may be the body of the last paid answer.
        if head.headers.has_settlement() && last_settlement < Some(at) && length < rest.len() {
            body = Some(body.unwrap_or_else(Saved::absent).or_else_read(Some(rest)));
        }
        at += length;
        conversation.add(Message { line, head, body, is_secure: false });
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

fn last_mention_of_settlement(bytes: &[u8]) -> Option<usize> {
    let name = x402_receipt::header::SETTLEMENT.as_bytes();
    memchr::memrchr_iter(b':', bytes)
        .find(|at| bytes[at.saturating_sub(name.len())..*at].eq_ignore_ascii_case(name))
}

/// The head that `bytes` start with, and its length with the empty line after it.
fn head_lines(bytes: &[u8]) -> (HeadLines, usize) {
    let mut lines = bytes.split_inclusive(|byte| *byte == b'\n');
    let start = lines.next().unwrap_or_default();
    let (mut head, mut length) = (HeadLines::new(start), start.len());
    for line in lines {
        length += line.len();
        if line.trim_ascii().is_empty() {
            break;
        }
        head.push(line);
    }
    (head, length)
}

/// The body that `rest` starts with, if it was saved, and how many bytes it takes there.
fn body_in(rest: &[u8], head: &Head) -> (Option<Saved>, usize) {
    let ends_at = |length: usize| {
        let after = rest.get(length..).map(<[u8]>::trim_ascii_start);
        after.is_some_and(|after| after.is_empty() || Start::is_at(after))
    };
    let stated = head.headers.content_length();
    let framed =
        stated.and_then(|length| usize::try_from(length).ok()).filter(|length| ends_at(*length));
    if ends_at(0) && (framed.is_none() || Start::is_at(rest)) {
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
        Saved::exact(saved).of_size(stated).or_as_before_a_shell()
    } else if length < rest.len() || has_progress_meter(saved) {
        Saved::exact(saved).doubting(Some(Loss::Interleaved)).or_as_before_a_shell()
    } else {
        Saved::exact(saved)
    };
    (Some(body), length)
}

fn has_progress_meter(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b" --:--:-- ").is_some()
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
