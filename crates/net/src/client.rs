//! An HTTP client with safe defaults, and bounded reading of what it gets.

use std::env;
use std::error::Error;

use std::time::{Duration, SystemTime};

use bytes::{Bytes, BytesMut};
use http::HeaderMap;
use http::header::RETRY_AFTER;
use reqwest::{NoProxy, Proxy};

/// How our requests name their sender. Some RPC providers refuse requests without one.
pub const USER_AGENT: &str = concat!("x402-receipt/", env!("CARGO_PKG_VERSION"));

/// A client that follows no redirect, decodes no body and repeats no request, so that nothing is
/// sent anywhere, or twice, unless the caller decides it.
pub fn client() -> reqwest::ClientBuilder {
    let mut tls = crate::tls_config();
    tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    proxies()
        .fold(reqwest::Client::builder().no_proxy(), reqwest::ClientBuilder::proxy)
        .tls_backend_preconfigured(tls)
        .user_agent(USER_AGENT)
        .connect_timeout(Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_gzip()
        .no_deflate()
        .no_brotli()
        .no_zstd()
}

/// The proxies that the environment names, as curl reads it, but never for this machine: a
/// company's proxy cannot reach a local facilitator or node, and must not be handed its payments.
fn proxies() -> impl Iterator<Item = Proxy> {
    let variable = |name: &str| env::var(name).or_else(|_| env::var(name.to_uppercase())).ok();
    let direct = NoProxy::from_string(&format!(
        "{},localhost,127.0.0.0/8,::1",
        variable("no_proxy").unwrap_or_default()
    ));
    let named = [
        variable("http_proxy").map(Proxy::http),
        variable("https_proxy").map(Proxy::https),
        variable("all_proxy").map(Proxy::all),
    ];
    named.into_iter().flatten().flatten().map(move |proxy| proxy.no_proxy(direct.clone()))
}

/// Why a body was not read to its end.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    /// It is longer than the caller allows.
    #[error("the body is over the limit of {0} bytes")]
    TooLarge(usize),
    /// The connection broke or timed out.
    #[error("{0}")]
    Broken(String),
}

/// Reads a whole body of at most `most_bytes`.
pub async fn read_body(
    response: &mut reqwest::Response,
    most_bytes: usize,
) -> Result<Bytes, BodyError> {
    if response.content_length().is_some_and(|length| length > most_bytes as u64) {
        return Err(BodyError::TooLarge(most_bytes));
    }
    let mut body = BytesMut::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|error| BodyError::Broken(describe(&error.without_url())))?
    {
        if body.len() + chunk.len() > most_bytes {
            return Err(BodyError::TooLarge(most_bytes));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

/// An error with its causes, on one line. Take the URL out of a `reqwest` error first.
pub fn describe(error: &dyn Error) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// How long a `Retry-After` header asks us to wait, whether it gives seconds or a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    text.parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
        Some(SystemTime::try_from(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let wait =
            |text: &str| retry_after(&HeaderMap::from_iter([(RETRY_AFTER, text.parse().unwrap())]));
        assert_eq!(wait("7"), Some(Duration::from_secs(7)));
        assert_eq!(wait("Sun, 06 Nov 1994 08:49:37 GMT"), Some(Duration::ZERO));
        assert_eq!(wait("soon"), None);
    }
}
