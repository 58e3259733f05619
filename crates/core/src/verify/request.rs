//! The `request` check: is this the question that the receipt is for?

use crate::text::Quoted;
use crate::{Check, Claims, Code, Digest, HttpUrl, Request};

/// `signed_url` is the receipt's `resourceUrl`, if that is an HTTP URL.
pub(super) fn check_request(
    claims: &Claims,
    signed_url: Option<&HttpUrl>,
    request: Option<&Request>,
) -> Check {
    let Some(request) = request else {
        return match claims {
            Claims::Bound(_) => Check::unproven(
                Code::NotSupplied,
                "the request is not held; give it with --url, --method and --request-body",
            ),
            _ => Check::unproven(Code::NotBound, "it names a URL, but no method or body"),
        };
    };
    let url = request.http_url();
    let same_resource = match (claims, signed_url, &url) {
        (Claims::Bound(_), Some(signed), Some(url)) => signed.resource() == url.resource(),
        (_, Some(signed), Some(url)) => signed.same_host_and_path(url),
        _ => claims.resource_url() == request.url,
    };
    if !same_resource {
        let asked = url.as_ref().map_or(request.url.as_str(), HttpUrl::as_str);
        let (signed, asked) = (without_query(claims.resource_url()), without_query(asked));
        return Check::fail(
            Code::OtherResource,
            format!("it is for {signed}, but the request went to {asked}"),
        );
    }
    let (Claims::Bound(receipt), Some(url)) = (claims, url) else {
        return Check::unproven(
            Code::NotBound,
            "host and path agree, but it names no method or body",
        );
    };
    let body_hash = request.body.hash();
    let hash =
        Request::hash_of(&request.method, &url, body_hash.unwrap_or_else(|| Digest::sha256("")));
    if hash == receipt.request_hash {
        Check::pass(format!("method, URL and body give {hash}"))
    } else if body_hash.is_none() {
        Check::unproven(
            Code::NotSupplied,
            "method and URL alone do not give the signed hash; give the body with --request-body",
        )
    } else {
        let signed = receipt.request_hash;
        Check::fail(
            Code::OtherRequest,
            format!(
                "method, URL and body give {hash}, but the receipt has {signed}; the query counts byte for byte"
            ),
        )
    }
}

/// A query may hold secrets, and reports end up in logs.
fn without_query(url: &str) -> Quoted<'_> {
    Quoted(url.split_once('?').map_or(url, |(resource, _)| resource))
}
