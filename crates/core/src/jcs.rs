//! The RFC 8785 canonical form of a JSON body.

use serde::Serialize;

use crate::ReadError;
use crate::json::Parsed;

/// Why a body has no canonical form.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum JcsError {
    /// It is not JSON, has a duplicate key or is past a limit.
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    /// The canonical form would round an integer, so two different bodies would share it.
    #[error("it holds an integer beyond 2^53")]
    InexactInteger,
}

/// The canonical form of `body`, if that form loses nothing.
pub fn canonicalize(body: &[u8]) -> Result<Vec<u8>, JcsError> {
    Ok(to_vec(&exact(Parsed::body(body)?, body)?))
}

/// The value that was `parsed` from `body`, unless parsing lost a key or a digit.
pub(crate) fn exact(parsed: Parsed, body: &[u8]) -> Result<serde_json::Value, JcsError> {
    let value = parsed.unambiguous()?;
    if number_literals(body).any(is_inexact_integer) {
        return Err(JcsError::InexactInteger);
    }
    Ok(value)
}

#[expect(
    clippy::expect_used,
    reason = "only NaN and non-string keys fail, and no caller has either"
)]
pub(crate) fn to_vec(value: &impl Serialize) -> Vec<u8> {
    serde_jcs::to_vec(value).expect("JSON has a canonical form")
}

/// The numbers of valid JSON as written: a parser hands over `1e21` and its 22 digits alike.
fn number_literals(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut in_string, mut escaped) = (false, false);
    json.split(move |&byte| {
        let was_in_string = in_string;
        in_string ^= byte == b'"' && !escaped;
        escaped = in_string && byte == b'\\' && !escaped;
        was_in_string || !matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')
    })
}

fn is_inexact_integer(literal: &[u8]) -> bool {
    const TWO_TO_THE_53: &[u8] = b"9007199254740992";
    let digits = literal.strip_prefix(b"-").unwrap_or(literal);
    (digits.len(), digits) > (TWO_TO_THE_53.len(), TWO_TO_THE_53)
        && digits.iter().all(u8::is_ascii_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_by_utf16_and_writes_numbers_as_javascript_does() {
        let body = "{\"\u{fb33}\": 0, \"😀\": 1E+21, \"a\": \"\\u00e9\\n\", \"b\": 1.50}\n";
        let canonical = "{\"a\":\"é\\n\",\"b\":1.5,\"😀\":1e+21,\"\u{fb33}\":0}";
        assert_eq!(canonicalize(body.as_bytes()).unwrap(), canonical.as_bytes());
    }

    #[test]
    fn refuses_only_integers_that_it_would_round() {
        for body in
            ["9007199254740993", "[-9007199254740993]", r#"{"a\\":100000000000000000000000}"#]
        {
            assert_eq!(canonicalize(body.as_bytes()), Err(JcsError::InexactInteger), "{body}");
        }
        for body in
            ["9007199254740992", r#""\"9007199254740993""#, "0.12345678901234567", "[true,1e300]"]
        {
            assert!(canonicalize(body.as_bytes()).is_ok(), "{body}");
        }
    }
}
