//! URLs as receipts need them: the origin normalised, and the rest left byte for byte.
//!
//! A general URL parser rewrites paths (dot segments, percent-encoding) and forgives odd
//! authorities. The first would change the request hash, and the second would let one text name
//! two hosts.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use crate::InvalidValue;
use crate::error::expected;

/// An `http` or `https` origin, in lower case and without a default port.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(Box<str>);

impl Origin {
    /// The origin as text, such as `https://api.example.com`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether the scheme is `https`.
    pub fn is_https(&self) -> bool {
        self.0.starts_with("https:")
    }

    /// The host, with the port unless it is the default.
    pub fn authority(&self) -> &str {
        self.0.split_once("://").map_or("", |(_, authority)| authority)
    }

    /// The host alone; an IPv6 address keeps its brackets.
    pub fn host(&self) -> &str {
        split_port(self.authority()).0
    }

    /// The host as an IP address, if it is one.
    pub fn ip(&self) -> Option<IpAddr> {
        self.host().trim_matches(['[', ']']).parse().ok()
    }

    /// Whether the host is this machine.
    pub fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.ip().is_some_and(|ip| ip.is_loopback())
    }

    /// The same host and port under `https`.
    #[must_use]
    pub fn to_https(&self) -> Self {
        let authority = self.authority();
        Self(format!("https://{}", authority.strip_suffix(":443").unwrap_or(authority)).into())
    }

    /// The URL of a request `target` (path and query) at this origin.
    pub fn join(&self, target: &str) -> HttpUrl {
        let target = target.split_once('#').map_or(target, |(target, _)| target);
        let slash = if target.starts_with('/') { "" } else { "/" };
        HttpUrl { origin_bytes: self.0.len(), text: [&self.0, slash, target].concat() }
    }

    fn new(scheme: &str, authority: &str) -> Option<Self> {
        let (scheme, default_port) = [("https", 443), ("http", 80)]
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(scheme))?;
        let (host, port) = split_port(authority);
        let valid = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(ipv6) => ipv6.parse::<Ipv6Addr>().is_ok(),
            None => {
                (1..=253).contains(&host.len())
                    && host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
            }
        };
        let port = match port {
            "" => default_port,
            digits => digits.parse::<u16>().ok().filter(|_| !digits.starts_with('+'))?,
        };
        let mut text = [scheme, "://", host].concat();
        text.make_ascii_lowercase();
        if port != default_port {
            text = format!("{text}:{port}");
        }
        valid.then(|| Self(text.into()))
    }
}

fn split_port(authority: &str) -> (&str, &str) {
    authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((authority, ""))
}

/// Scheme, authority, and all that follows it.
fn split(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    Some((scheme, authority, tail))
}

impl FromStr for Origin {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let bare = split(text).filter(|(.., tail)| matches!(*tail, "" | "/"));
        bare.and_then(|(scheme, authority, _)| Self::new(scheme, authority))
            .ok_or(expected("an origin such as https://api.example.com, in ASCII and with no path"))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An [`Origin`] and a request target. A fragment is dropped, as it is never sent.
///
/// ```
/// let url: x402_receipt::HttpUrl = "HTTPS://API.example.com:443/a/../%72?Key=1#top".parse()?;
/// assert_eq!(url.as_str(), "https://api.example.com/a/../%72?Key=1");
/// assert_eq!(url.resource(), "https://api.example.com/a/../%72");
/// # Ok::<(), x402_receipt::InvalidValue>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HttpUrl {
    text: String,
    origin_bytes: usize,
}

impl HttpUrl {
    /// The whole URL, as the request hash takes it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Its origin.
    pub fn origin(&self) -> Origin {
        Origin(self.text.split_at(self.origin_bytes).0.into())
    }

    /// The path and the query.
    pub fn target(&self) -> &str {
        self.text.split_at(self.origin_bytes).1
    }

    /// The URL without its query, which may hold secrets: a receipt's `resourceUrl`.
    pub fn resource(&self) -> &str {
        self.text.split_once('?').map_or(&self.text, |(resource, _)| resource)
    }

    /// Whether host and path are the same. Sellers behind a proxy sign stock receipts as `http://`.
    pub fn same_host_and_path(&self, other: &Self) -> bool {
        let rest = |url| Self::resource(url).split_once("://").map(|(_, rest)| rest);
        rest(self) == rest(other)
    }
}

/// A URL with a user name is refused: `https://trusted.example@other.example` misleads a reader.
impl FromStr for HttpUrl {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let url = split(text)
            .filter(|_| !text.bytes().any(|byte| byte.is_ascii_control()))
            .and_then(|(scheme, authority, tail)| Some(Origin::new(scheme, authority)?.join(tail)));
        url.ok_or(expected("an http or https URL with an ASCII host and no user name"))
    }
}

impl fmt::Display for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalises_only_the_origin() {
        for (text, normal) in [
            ("http://Example.com:80", "http://example.com/"),
            ("https://example.com:80?Q", "https://example.com:80/?Q"),
            ("http://[::1]:8402//A;b", "http://[::1]:8402//A;b"),
            ("http://[::1]/", "http://[::1]/"),
        ] {
            assert_eq!(text.parse::<HttpUrl>().unwrap().as_str(), normal);
        }
    }

    #[test]
    fn refuses_a_text_that_could_name_two_hosts() {
        for text in [
            "https://api.example.com@other.example/",
            "https://other.example\\.api.example.com/",
            "https://api.example.com:1:2/",
            "https://api.example.com:99999/",
            "https://аpi.example.com/",
            "https:///api.example.com",
            "https://api.example.com/\n",
            "ftp://api.example.com/",
        ] {
            assert!(text.parse::<HttpUrl>().is_err(), "{text}");
        }
    }

    #[test]
    fn knows_loopback_by_address_and_not_by_prefix() {
        let loopback = |text: &str| text.parse::<Origin>().unwrap().is_loopback();
        assert!(
            loopback("http://127.0.0.9:1")
                && loopback("http://[::1]")
                && loopback("http://LOCALHOST/")
        );
        assert!(
            !loopback("http://127.0.0.1.example.com") && !loopback("http://localhost.example.com")
        );
    }
}
