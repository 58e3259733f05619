//! Reading a route's pattern, such as `GET /cities/{city}/*`.

use http::Method;
use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};

use super::PriceError;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Pattern {
    /// `None` is any method.
    pub method: Option<Method>,
    /// In `matchit`'s syntax, decoded, with parameters named by their place.
    pub path: String,
}

/// `matchit` panics on a path with more parameters than there are letters.
const MOST_SEGMENTS: usize = 24;

/// What every trailing wildcard becomes.
pub(super) const WILDCARD: &str = "/{*rest}";

/// Not `<int:id>` and its kind: read as any segment, they would take paths from dearer routes.
const FLASK_PARAMETERS: [&str; 3] = ["<", "<str:", "<string:"];

impl Pattern {
    /// Takes the syntax of Express, Flask, Django and the official SDK too, and refuses that of
    /// others: as plain text, `:id` would match nothing, and the route would be free without a word.
    pub fn parse(text: &str) -> Result<Self, PriceError> {
        let bad = |problem: &str| PriceError::BadPattern(problem.to_owned());
        let (method, path) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [path] | ["*", path] => (None, path),
            [method, path] => (
                Some(parse_method(method).ok_or_else(|| bad("the method is not one of HTTP's"))?),
                path,
            ),
            _ => return Err(bad("expected a method and a path, as in \"GET /report\"")),
        };
        let rest = path.strip_prefix('/').ok_or_else(|| bad("the path must start with `/`"))?;
        if path.contains(['?', '#', ';', '\\', '(', ')']) || path.contains("//") {
            return Err(bad(
                "the path must have no query, `;`, `\\`, parentheses or empty segment",
            ));
        }
        let (segments, mut path) = (rest.split('/').collect::<Vec<_>>(), String::new());
        if segments.len() > MOST_SEGMENTS {
            return Err(bad("the path has more than 24 segments"));
        }
        for (place, segment) in segments.iter().enumerate() {
            let is_name = |name: &str| {
                !name.is_empty()
                    && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
            };
            let inside = |open, close| {
                segment
                    .strip_prefix(open)
                    .and_then(|rest: &str| rest.strip_suffix(close))
                    .is_some_and(is_name)
            };
            if *segment == "*" || inside("{*", "}") || inside("*", "") || inside("<path:", ">") {
                if place + 1 != segments.len() {
                    return Err(bad("a wildcard must come last; use {name} for one segment"));
                }
                path.push_str(WILDCARD);
            } else if inside("{", "}")
                || inside(":", "")
                || inside("[", "]")
                || FLASK_PARAMETERS.into_iter().any(|open| inside(open, ">"))
            {
                path.push_str(&format!("/{{p{place}}}"));
            } else {
                let literal = percent_decode_str(segment)
                    .decode_utf8()
                    .map_err(|_| bad("the path is not UTF-8"))?;
                if literal.contains(['{', '}', '*', '[', ']', '/'])
                    || looks_like_a_pattern(segment)
                    || [".", ".."].contains(&&*literal)
                {
                    return Err(bad(
                        "a segment must be plain text with its signs percent-encoded (%3A for a colon), a whole {name}, or a last {*name}",
                    ));
                }
                path.extend(["/", &literal]);
            }
        }
        Ok(Self { method, path })
    }

    /// The path as clients send it.
    pub fn encoded_path(&self) -> String {
        utf8_percent_encode(&self.path, &const { CONTROLS.add(b' ') }).to_string()
    }
}

/// Whether a segment may be meant as a parameter or a regular expression. Percent-encoding says
/// that it is not.
fn looks_like_a_pattern(segment: &str) -> bool {
    segment.contains([':', '<', '>', '^', '$', '|']) || segment.contains(".+")
}

/// A mistyped method would leave the route unpriced, so only known ones are taken.
fn parse_method(text: &str) -> Option<Method> {
    const KNOWN: [&str; 8] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY"];
    KNOWN.iter().find(|known| known.eq_ignore_ascii_case(text))?.parse().ok()
}
