//! The headers that a proxy must not pass on as it got them.

use std::net::IpAddr;

use anyhow::Result;
use http::header::{
    CONTENT_LENGTH, EXPECT, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, TE, TRAILER,
    TRANSFER_ENCODING, UPGRADE,
};
use http::{HeaderMap, HeaderName, HeaderValue};
use x402_receipt::Origin;
use x402_receipt_seller::headers::{drop_connection_options, list, remove_where};
use x402_receipt_seller::{IpNet, client_address};

/// Removes what describes one connection rather than the message (RFC 9110, section 7.6.1).
pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    drop_connection_options(headers);
    let standard = [
        EXPECT,
        PROXY_AUTHENTICATE,
        PROXY_AUTHORIZATION,
        TE,
        TRAILER,
        TRANSFER_ENCODING,
        UPGRADE,
        HeaderName::from_static("keep-alive"),
        HeaderName::from_static("proxy-connection"),
    ];
    for name in standard {
        headers.remove(name);
    }
}

/// Whether the body is in a transfer coding that hyper has not removed, such as `gzip, chunked`.
pub fn is_transfer_coded(headers: &HeaderMap) -> bool {
    list(headers, &TRANSFER_ENCODING).any(|coding| !coding.eq_ignore_ascii_case("chunked"))
}

/// Tells the upstream who asked and at what origin, in a way that the client has no say in.
#[derive(Debug)]
pub struct Forwarding {
    trusted_proxies: Vec<IpNet>,
    host: HeaderValue,
    scheme: HeaderValue,
}

impl Forwarding {
    pub fn new(public_url: &Origin, trusted_proxies: Vec<IpNet>) -> Result<Self> {
        let scheme = HeaderValue::from_static(if public_url.is_https() { "https" } else { "http" });
        Ok(Self { trusted_proxies, host: public_url.authority().parse()?, scheme })
    }

    /// Replaces the client's claims with what we know, and returns the client's address.
    pub fn rewrite(&self, headers: &mut HeaderMap, peer: IpAddr) -> IpAddr {
        let client = client_address(peer, headers, &self.trusted_proxies);
        remove_where(headers, is_ours);
        if let Ok(address) = HeaderValue::try_from(client.to_string()) {
            headers.insert("x-forwarded-for", address.clone());
            headers.insert("x-real-ip", address);
        }
        headers.insert("x-forwarded-host", self.host.clone());
        headers.insert("x-forwarded-proto", self.scheme.clone());
        client
    }
}

/// Whether an upstream may take this header for the word of its proxy.
fn is_ours(name: &str) -> bool {
    // With the last two, some frameworks route by another path than the one that was priced.
    ["forwarded", "x-real-ip", "x-original-url", "x-rewrite-url"].contains(&name)
        || name.starts_with("x-forwarded-")
        // CGI and WSGI read `X_Payer` as `X-Payer`, and no layer in between would.
        || name.contains('_')
            && name.split(['-', '_']).next().is_some_and(|it| ["x", "payment"].contains(&it))
}
