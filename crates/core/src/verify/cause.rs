//! Why a body may not match its hash. A cause is named only when undoing it gives the signed hash.

use std::io;

use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use crate::{ResponseHash, coding, jcs, limits};

type Undo = fn(&[u8]) -> Option<Vec<u8>>;

const ADDED_NEWLINE: &str =
    "a trailing newline was added to it; save it with `curl -o`, not through an editor or `echo`";
const LOST_NEWLINE: &str =
    "it lost its trailing newline; save it with `curl -o`, not through `$(…)`";
const COMPRESSED: &str = "it is still compressed; save it with `curl --compressed`";
const RESERIALISED: &str = "its JSON was re-serialised; keep the bytes as they arrived";

const CAUSES: &[(Undo, &str)] = &[
    (|body| Some(body.strip_suffix(b"\n")?.to_vec()), ADDED_NEWLINE),
    (|body| Some(body.strip_suffix(b"\r\n")?.to_vec()), ADDED_NEWLINE),
    (|body| Some([body, b"\n"].concat()), LOST_NEWLINE),
    (|body| Some([body, b"\r\n"].concat()), LOST_NEWLINE),
    (|body| replace(body, "\r\n", "\n"), "its line ends were changed to CRLF; save it as binary"),
    (
        |body| replace(body.strip_suffix(b"\r\n")?, "\r\n", "\n"),
        "its line ends were changed to CRLF and a newline was added; save it as binary",
    ),
    (
        |body| replace(body, "\n", "\r\n"),
        "its CRLF line ends were changed to LF; save it as binary",
    ),
    (
        |body| Some(body.strip_prefix("\u{feff}".as_bytes())?.to_vec()),
        "a byte-order mark was added to it; save it as binary",
    ),
    (|body| decompress("gzip", body), COMPRESSED),
    (|body| decompress("deflate", body), COMPRESSED),
    (|body| decompress("zstd", body), COMPRESSED),
    (|body| decompress("br", body), COMPRESSED),
    (|body| rewrite(body, CompactFormatter, ""), RESERIALISED),
    (|body| rewrite(body, CompactFormatter, "\n"), RESERIALISED),
    (|body| rewrite(body, PrettyFormatter::new(), ""), RESERIALISED),
    (|body| rewrite(body, PrettyFormatter::new(), "\n"), RESERIALISED),
    (sort_keys, RESERIALISED),
];

pub(super) fn likely_cause(signed: ResponseHash, body: &[u8]) -> Option<&'static str> {
    let undone = |undo: &Undo| {
        undo(body)
            .is_some_and(|original| ResponseHash::under(signed.encoding, &original) == Ok(signed))
    };
    CAUSES.iter().find(|(undo, _)| undone(undo)).map(|(_, cause)| *cause)
}

fn replace(body: &[u8], from: &str, to: &str) -> Option<Vec<u8>> {
    Some(std::str::from_utf8(body).ok()?.replace(from, to).into_bytes())
}

fn decompress(coding: &str, body: &[u8]) -> Option<Vec<u8>> {
    // A hint is not worth more work than gzip's best ratio can cause.
    let most_bytes = body.len().saturating_mul(1032).min(limits::BODY_BYTES);
    coding::decode(coding, body, most_bytes).ok().map(Into::into)
}

/// Sorting holds the parsed body, which can take a hundred times its bytes.
fn sort_keys(body: &[u8]) -> Option<Vec<u8>> {
    const MOST_BYTES: usize = 256 << 10;
    (body.len() <= MOST_BYTES).then(|| jcs::canonicalize(body).ok())?
}

/// The same JSON, members in the same order, in another layout.
fn rewrite(body: &[u8], formatter: impl Formatter, end: &str) -> Option<Vec<u8>> {
    let most_bytes = body.len().saturating_mul(8).min(limits::BODY_BYTES);
    let mut written = Capped { bytes: Vec::new(), most_bytes };
    let mut serializer = serde_json::Serializer::with_formatter(&mut written, formatter);
    serde_transcode::transcode(&mut serde_json::Deserializer::from_slice(body), &mut serializer)
        .ok()?;
    written.bytes.extend_from_slice(end.as_bytes());
    Some(written.bytes)
}

/// Output with a cap, since indenting multiplies deeply nested input.
struct Capped {
    bytes: Vec<u8>,
    most_bytes: usize,
}

impl io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.most_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write as _;

    use super::*;

    #[test]
    fn rewritten_output_stops_at_its_cap() {
        let fits =
            |more: usize| Capped { bytes: vec![0; 1], most_bytes: 4 }.write(&vec![0; more]).is_ok();
        assert_eq!([3, 4, 5].map(fits), [true, false, false]);
    }
}
