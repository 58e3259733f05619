//! The log of `curl -v`: `>` marks what was sent, `<` what was received, and `*`, `{` and `}`
//! curl's own remarks. The body of the answer is there only if both streams went to one file.

use memchr::memmem;

use super::head::{HeadLines, Start};
use super::{Conversation, Message};
use crate::Loss;
use crate::saved::Saved;

pub fn read(bytes: &[u8], first_line: u64, conversation: &mut Conversation<'_>) {
    let mut open: Option<Open> = None;
    let mut is_secure = false;
    for (line, text) in (first_line..).zip(bytes.split_inclusive(|byte| *byte == b'\n')) {
        match (marked(text), &mut open) {
            (Some((mark @ (b'<' | b'>'), rest)), _) if Start::is_at(rest) => {
                let lines = HeadLines::new(rest);
                let next = Open { line, mark, lines, in_head: true, output: Vec::new(), is_secure };
                open.replace(next).into_iter().for_each(|done| done.close(conversation));
            }
            (Some((mark, rest)), Some(open)) if open.in_head && mark == open.mark => {
                if rest.trim_ascii().is_empty() {
                    open.in_head = false;
                } else {
                    open.lines.push(rest);
                }
            }
            (Some((b'*', remark)), _) => is_secure = shows_tls(remark).unwrap_or(is_secure),
            (Some((b'{' | b'}', _)), _) | (_, None) => {}
            (_, Some(open)) if open.in_head => drop(open.lines.push_wrapped(text)),
            (_, Some(open)) => open.output.extend_from_slice(without_chatter(text)),
        }
    }
    open.into_iter().for_each(|done| done.close(conversation));
}

/// The message that is being read.
struct Open {
    line: u64,
    mark: u8,
    lines: HeadLines,
    in_head: bool,
    /// What came after its head and was not curl's.
    output: Vec<u8>,
    is_secure: bool,
}

impl Open {
    fn close(self, conversation: &mut Conversation<'_>) {
        let Self { line, mark, lines, output, is_secure, .. } = self;
        let head = match lines.parse() {
            Ok(head) => head,
            Err(cause) => return conversation.add_fault(line, cause),
        };
        let body = (mark == b'<' && !output.trim_ascii().is_empty()).then(|| {
            // Output is buffered, so that of `-i`, or of an earlier request, may come before it.
            let length =
                head.headers.content_length().and_then(|length| usize::try_from(length).ok());
            let last = length.and_then(|length| output.get(output.len().checked_sub(length)?..));
            let body = Saved::exact(output.as_slice()).doubting(Some(Loss::Interleaved));
            body.or_as_before_a_shell().or_else_read(last)
        });
        conversation.add(Message { line, head, body, is_secure });
    }
}

/// The mark of one of curl's lines, and the text after it.
pub fn marked(line: &[u8]) -> Option<(u8, &[u8])> {
    // The progress meter ends in no line feed, and `--trace-time` and `-vv` put a stamp first.
    let is_stamp = |byte: &u8| byte.is_ascii_digit() || b"\r :.-[]xkMG".contains(byte);
    let is_stamped =
        line.first().is_some_and(|first| first.is_ascii_digit() || b"\r[".contains(first));
    let stamp = if is_stamped { line.iter().take_while(|byte| is_stamp(byte)).count() } else { 0 };
    match &line[stamp..] {
        [mark @ (b'{' | b'}'), b' ', b'[', rest @ ..]
            if rest.trim_ascii_end().ends_with(b"data]") =>
        {
            Some((*mark, rest))
        }
        [mark @ (b'<' | b'>' | b'*'), b' ', rest @ ..] => Some((*mark, rest)),
        [mark @ (b'<' | b'>'), rest @ ..] if rest.trim_ascii().is_empty() => Some((*mark, rest)),
        _ => None,
    }
}

/// A line of output without what curl wrote onto its end.
fn without_chatter(line: &[u8]) -> &[u8] {
    let meter =
        memmem::find(line, b" --:--:-- ").map(|at| memchr::memchr(b'\r', &line[..at]).unwrap_or(0));
    let remarks = [&b"* Connection #"[..], b"* Closing connection", b"* shutting down connection"];
    let remark = remarks.iter().filter_map(|remark| memmem::find(line, remark));
    &line[..remark.chain(meter).min().unwrap_or(line.len())]
}

/// What a remark says about the connection's being TLS, if anything.
fn shows_tls(remark: &[u8]) -> Option<bool> {
    let has = |words: &str| memmem::find(remark, words.as_bytes()).is_some();
    if has("SSL connection using") || has(":scheme: https") {
        return Some(true);
    }
    remark
        .starts_with(b"Connected to ")
        .then(|| has(" port 443 ") || remark.trim_ascii_end().ends_with(b" port 443"))
}
