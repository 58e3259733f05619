//! The log of `curl -v`: `>` marks what was sent, `<` what was received, and `*`, `{` and `}`
//! curl's own remarks. The body of the answer is there only if both streams went to one file.

use std::io::Read;

use memchr::memmem;
use x402_receipt::limits::BODY_BYTES;

use super::Message;
use super::head::{HeadLines, Start};
use crate::saved::Saved;
use crate::source::Source;
use crate::{Loss, Place, Unreadable};

/// What the log has said so far.
#[derive(Default)]
pub struct Log {
    is_secure: bool,
}

impl Log {
    pub fn next(&mut self, source: &mut Source<impl Read>) -> Option<Result<Message, Unreadable>> {
        let mut open: Option<Open> = None;
        while !source.peek(1).is_empty() {
            let (line, length) = (source.line(), source.peek_line(BODY_BYTES).len());
            let text = source.buffered();
            let text = &text[..text.len().min(length + 1)];
            match (marked(text), &mut open) {
                (Some((b'<' | b'>', rest)), Some(_)) if Start::is_at(rest) => break,
                (Some((mark @ (b'<' | b'>'), rest)), None) if Start::is_at(rest) => {
                    let (lines, is_secure) = (HeadLines::new(rest), self.is_secure);
                    open = Some(Open {
                        line,
                        mark,
                        lines,
                        in_head: true,
                        output: Vec::new(),
                        is_secure,
                    });
                }
                (Some((mark, rest)), Some(open)) if open.in_head && mark == open.mark => {
                    if rest.trim_ascii().is_empty() {
                        open.in_head = false;
                    } else {
                        open.lines.push(rest);
                    }
                }
                (Some((b'*', remark)), _) => {
                    self.is_secure = shows_tls(remark).unwrap_or(self.is_secure)
                }
                (Some((b'{' | b'}', _)), _) | (_, None) => {}
                (_, Some(open)) if open.in_head => drop(open.lines.push_wrapped(text)),
                (_, Some(open)) if open.output.len() + text.len() > BODY_BYTES => {}
                (_, Some(open)) => open.output.extend_from_slice(without_chatter(text)),
            }
            source.skip_line();
        }
        open.map(Open::close)
    }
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
    fn close(self) -> Result<Message, Unreadable> {
        let Self { line, mark, lines, output, is_secure, .. } = self;
        let head = lines.parse().map_err(|cause| cause.at(Place::Line(line)))?;
        let body = (mark == b'<' && !output.trim_ascii().is_empty()).then(|| {
            // Output is buffered, so that of `-i`, or of an earlier request, may come before it.
            let length =
                head.headers.content_length().and_then(|length| usize::try_from(length).ok());
            let last = length.and_then(|length| output.get(output.len().checked_sub(length)?..));
            let body = Saved::exact(output.as_slice()).doubting(Some(Loss::Interleaved));
            body.or_as_before_a_shell().or_else_read(last)
        });
        Ok(Message { line, head, body, is_secure })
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
