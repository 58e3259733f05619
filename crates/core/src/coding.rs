//! Removing an HTTP `Content-Encoding`, with a bound on the result.

use std::borrow::Cow;
use std::io::{self, Read};

use crate::text::Quoted;

/// Why a body could not be decoded.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The coding is none of `gzip`, `deflate`, `br` and `zstd`.
    #[error("unknown content encoding {}", Quoted(.0))]
    UnknownCoding(String),
    /// The decoded body would be larger than the caller allows.
    #[error("the body decodes to more than {0} bytes")]
    TooLarge(usize),
    /// The bytes are not in the coding named.
    #[error("the body is not in its content encoding: {0}")]
    Corrupt(io::Error),
}

// Not `#[from]`: that would make it the source too, and a chain of errors would say it twice.
impl From<io::Error> for DecodeError {
    fn from(cause: io::Error) -> Self {
        Self::Corrupt(cause)
    }
}

/// `body` with the codings of a `Content-Encoding` value removed, at most `most_bytes` long.
pub fn decode<'a>(
    content_encoding: &str,
    body: &'a [u8],
    most_bytes: usize,
) -> Result<Cow<'a, [u8]>, DecodeError> {
    const MOST_CODINGS: usize = 4;
    let codings = content_encoding.rsplit(',').map(str::trim);
    let codings =
        codings.filter(|coding| !coding.is_empty() && !coding.eq_ignore_ascii_case("identity"));
    let mut body = Cow::Borrowed(body);
    for (count, coding) in codings.enumerate() {
        if count == MOST_CODINGS {
            return Err(DecodeError::UnknownCoding(content_encoding.to_owned()));
        }
        // The answer to HEAD, or a 204, names a coding and has no bytes.
        if !body.is_empty() {
            body = Cow::Owned(decode_once(coding, &body, most_bytes)?);
        }
    }
    Ok(body)
}

fn decode_once(coding: &str, mut body: &[u8], most_bytes: usize) -> Result<Vec<u8>, DecodeError> {
    let mut decoded = Vec::new();
    let mut drain = |decoder: &mut dyn Read| {
        let room = most_bytes.saturating_sub(decoded.len()).saturating_add(1);
        decoder.take(room as u64).read_to_end(&mut decoded)?;
        if decoded.len() > most_bytes { Err(DecodeError::TooLarge(most_bytes)) } else { Ok(()) }
    };
    match coding.to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" => drain(&mut flate2::bufread::MultiGzDecoder::new(body))?,
        "deflate" => drain(&mut flate2::bufread::ZlibDecoder::new(body))?,
        // The library also reads "large window" Brotli, which is no content encoding, and in which
        // a few bytes fill a gigabyte before the first one comes out.
        "br" if body.starts_with(&[0x11]) => return Err(io::Error::other("a large window").into()),
        "br" => drain(&mut brotli_decompressor::Decompressor::new(body, 4096))?,
        "zstd" => {
            // RFC 9659 caps the window of this content encoding. A body may hold several frames.
            const MOST_WINDOW_BYTES: u64 = 8 << 20;
            while !body.is_empty() {
                let frame = ruzstd::decoding::StreamingDecoder::new_with_max_window_size(
                    &mut body,
                    MOST_WINDOW_BYTES,
                );
                drain(&mut frame.map_err(io::Error::other)?)?;
            }
        }
        _ => return Err(DecodeError::UnknownCoding(coding.to_owned())),
    }
    Ok(decoded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(bytes, Default::default()).read_to_end(&mut packed).unwrap();
        packed
    }

    #[test]
    fn decodes_each_coding() {
        // "plain" in each coding.
        let zstd = "28b52ffd0058290000706c61696e";
        for (coding, packed, plain) in [
            ("deflate", "789c2bc849cccc030006480215".to_owned(), "plain"),
            ("br", "0b0280706c61696e03".into(), "plain"),
            ("zstd", zstd.repeat(2), "plainplain"),
        ] {
            let packed = hex::decode(packed).unwrap();
            assert_eq!(decode(coding, &packed, 100).unwrap(), plain.as_bytes(), "{coding}");
        }
        assert_eq!(
            decode("GZIP, identity, gzip", &gzip(&gzip(b"plain")), 100).unwrap(),
            &b"plain"[..]
        );
    }

    #[test]
    fn stops_just_past_the_cap() {
        let packed = gzip(&[0; 1000]);
        assert_eq!(decode("gzip", &packed, 1000).unwrap().len(), 1000);
        assert!(matches!(decode("gzip", &packed, 999), Err(DecodeError::TooLarge(999))));
    }

    #[test]
    fn removes_four_codings_and_no_more() {
        let decoded = |count| {
            let packed = (0..count).fold(b"plain".to_vec(), |body, _| gzip(&body));
            decode(&vec!["gzip"; count].join(","), &packed, 1000)
                .is_ok_and(|body| *body == *b"plain")
        };
        assert_eq!([4, 5].map(decoded), [true, false]);
    }

    #[test]
    fn refuses_a_brotli_window_past_the_standard() {
        // "plain" behind a header that asks for a window of 2^30 bytes.
        let packed = hex::decode("111e080002706c61696e03").unwrap();
        let mut by_library = Vec::new();
        brotli_decompressor::Decompressor::new(&packed[..], 64)
            .read_to_end(&mut by_library)
            .unwrap();
        assert_eq!(by_library, b"plain");
        assert!(matches!(decode("br", &packed, 100), Err(DecodeError::Corrupt(_))));
    }

    #[test]
    fn refuses_what_it_cannot_decode() {
        assert!(matches!(decode("compress", b"x", 9), Err(DecodeError::UnknownCoding(_))));
        assert!(matches!(decode("gzip", &gzip(b"plain")[..12], 9), Err(DecodeError::Corrupt(_))));
    }
}
