//! Reading and changing headers, for the hook, the gate, and a proxy built around them.

use http::header::{ACCESS_CONTROL_EXPOSE_HEADERS, CACHE_CONTROL, CONNECTION};
use http::{HeaderMap, HeaderName, HeaderValue};
use x402_receipt::header;

/// The response headers that speak of payment.
pub(crate) const OF_PAYMENT: [&str; 4] =
    [header::CHALLENGE, header::SETTLEMENT, header::SETTLEMENT_V1, header::CHARGED];

/// Keeps a paid answer out of shared caches, which would give it away.
pub(crate) fn make_private(headers: &mut HeaderMap) {
    let for_shared_caches = ["public", "private", "s-maxage", "proxy-revalidate"];
    let is_kept = |directive: &&str| {
        let name = directive.split('=').next().unwrap_or_default();
        // A comma within quotes splits a directive. Those that have quotes only name fields to leave out.
        !directive.contains('"')
            && !for_shared_caches.iter().any(|shared| name.trim().eq_ignore_ascii_case(shared))
    };
    let directives: Vec<_> =
        ["private"].into_iter().chain(list(headers, &CACHE_CONTROL).filter(is_kept)).collect();
    let value =
        HeaderValue::try_from(directives.join(", ")).unwrap_or(HeaderValue::from_static("private"));
    headers.insert(CACHE_CONTROL, value);
    // CDNs and nginx obey these before `Cache-Control`.
    remove_where(headers, |name| {
        name.ends_with("-cache-control")
            || ["surrogate-control", "x-accel-expires", "edge-control"].contains(&name)
    });
}

/// Lets scripts in browsers read the x402 headers that a response has.
pub(crate) fn expose_payment_headers(headers: &mut HeaderMap) {
    for name in OF_PAYMENT {
        if headers.contains_key(name) {
            expose(headers, name);
        }
    }
}

/// Lets scripts in browsers read one header.
pub(crate) fn expose(headers: &mut HeaderMap, name: &'static str) {
    let mut exposed: Vec<_> = list(headers, &ACCESS_CONTROL_EXPOSE_HEADERS).collect();
    if !exposed.iter().any(|exposed| exposed.eq_ignore_ascii_case(name)) {
        exposed.push(name);
        if let Ok(value) = HeaderValue::try_from(exposed.join(", ")) {
            headers.insert(ACCESS_CONTROL_EXPOSE_HEADERS, value);
        }
    }
}

/// Removes `Connection` and the headers that it names. A proxy further in would do that later,
/// and so let a client strip a header after we had read it or added it.
pub fn drop_connection_options(headers: &mut HeaderMap) {
    let named: Vec<HeaderName> =
        list(headers, &CONNECTION).filter_map(|name| name.parse().ok()).collect();
    for name in named.iter().chain([&CONNECTION]) {
        headers.remove(name);
    }
}

/// Removes each header whose lower-case name is `unwanted`.
pub fn remove_where(headers: &mut HeaderMap, unwanted: impl Fn(&str) -> bool) {
    let names: Vec<_> = headers.keys().filter(|name| unwanted(name.as_str())).cloned().collect();
    for name in names {
        headers.remove(name);
    }
}

/// Whether these are the headers of server-sent events, which may never end.
pub fn is_event_stream(headers: &HeaderMap) -> bool {
    let media_type = headers
        .get(http::header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next());
    media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case("text/event-stream"))
}

/// Sets a header to text of our own making, which is always a valid value.
pub(crate) fn set(headers: &mut HeaderMap, name: &'static str, value: String) {
    if let Ok(value) = HeaderValue::try_from(value) {
        headers.insert(name, value);
    }
}

/// The items of a comma-separated header, over all of its lines.
pub fn list<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
    let lines = headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or("?"));
    lines.flat_map(|line| line.split(',')).map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(lines: &[(&'static str, &'static str)]) -> HeaderMap {
        lines
            .iter()
            .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
            .collect()
    }

    #[test]
    fn no_shared_cache_may_keep_a_paid_answer() {
        let mut answer = headers(&[
            ("cache-control", "PUBLIC, max-age=60, s-maxage = 9"),
            ("cache-control", "private=\"a, b\", no-store"),
            ("cdn-cache-control", "max-age=600"),
            ("x-accel-expires", "600"),
        ]);
        make_private(&mut answer);
        assert_eq!(answer, headers(&[("cache-control", "private, max-age=60, no-store")]));
    }

    #[test]
    fn exposing_keeps_what_the_upstream_exposed() {
        let mut answer =
            headers(&[("access-control-expose-headers", "ETag"), ("payment-response", "e30=")]);
        expose_payment_headers(&mut answer);
        expose_payment_headers(&mut answer);
        assert_eq!(answer["access-control-expose-headers"], "ETag, payment-response");
    }
}
