//! URLs that may hold an API key.

use std::fmt;
use std::str::FromStr;

use reqwest::Url;

/// An `http` or `https` URL of which `Display` and `Debug` show only the origin. Providers put
/// API keys in the path, the query and the user name.
#[derive(Clone, PartialEq, Eq)]
pub struct SecretUrl(Url);

/// A text is not an HTTP URL. It is not repeated, since it may hold a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("expected an http or https URL")]
pub struct NotHttpUrl;

impl SecretUrl {
    /// The whole URL, for a request. Never log it.
    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// `text` without the secret parts of this URL, which a server may repeat in its errors.
    pub fn redact(&self, text: &str) -> String {
        const SHORTEST_SECRET: usize = 6;
        let url = &self.0;
        let in_query = url.query().into_iter().flat_map(|query| query.split(['&', '=']));
        let parts = url
            .path()
            .split('/')
            .chain(in_query)
            .chain([url.username()])
            .filter(|part| part.len() >= SHORTEST_SECRET);
        parts
            .chain(url.password().filter(|word| !word.is_empty()))
            .fold(text.to_owned(), |text, secret| text.replace(secret, "…"))
    }
}

impl FromStr for SecretUrl {
    type Err = NotHttpUrl;

    fn from_str(text: &str) -> Result<Self, NotHttpUrl> {
        Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .map(Self)
            .ok_or(NotHttpUrl)
    }
}

impl<'de> serde::Deserialize<'de> for SecretUrl {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hidden = self.0.path() != "/" || self.0.query().is_some();
        write!(f, "{}{}", self.0.origin().ascii_serialization(), if hidden { "/…" } else { "" })
    }
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_no_part_that_could_be_a_key() {
        let url: SecretUrl =
            "https://me:pw@node.example:8545/v2/hunter2?apikey=abcdef12".parse().unwrap();
        assert_eq!(
            format!("{url} {url:?}"),
            "https://node.example:8545/… https://node.example:8545/…"
        );
        assert_eq!(url.redact("v2: bad key hunter2 or abcdef12 or pw"), "v2: bad key … or … or …");
    }
}
