//! The request that curl's flags describe.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result};
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE};
use http::{HeaderName, HeaderValue, Method};
use x402_receipt::limits;
use x402_receipt_buyer::{Config, Order};

use super::Args;
use crate::files;

pub fn order(args: &Args) -> Result<Order> {
    let parts = args.data.iter().chain(&args.json).map(|data| body_part(data));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let method = match &args.method {
        Some(name) => name.to_ascii_uppercase().parse().context("--request")?,
        None if parts.is_empty() => Method::GET,
        None => Method::POST,
    };
    let mut order = Order::new(method, &args.url).context("the URL")?;
    order = order.body(parts.join(&b'&')).until_acknowledged();

    let given = headers(&args.headers).context("--header")?;
    let implied = [
        (args.json.is_some(), CONTENT_TYPE, "application/json"),
        (args.json.is_some(), ACCEPT, "application/json"),
        (!args.data.is_empty(), CONTENT_TYPE, "application/x-www-form-urlencoded"),
        (args.compressed, ACCEPT_ENCODING, "gzip, deflate, br, zstd"),
    ];
    for (applies, name, value) in implied {
        if applies && given.iter().all(|(given, _)| *given != name) {
            order = order.header(name, HeaderValue::from_static(value))?;
        }
    }
    // As in curl, `Name:` with no value takes away a header that would be implied.
    for (name, value) in given.into_iter().filter(|(_, value)| !value.is_empty()) {
        order = order.header(name, value)?;
    }
    Ok(if args.new { order.anew() } else { order })
}

fn body_part(data: &OsStr) -> Result<Vec<u8>> {
    match data.to_str().and_then(|data| data.strip_prefix('@')) {
        Some(path) => files::read_bytes(Path::new(path), Config::MAX_ANSWER_BYTES),
        None => Ok(data.as_encoded_bytes().to_vec()),
    }
}

fn headers(flags: &[String]) -> Result<Vec<(HeaderName, HeaderValue)>> {
    let mut headers = Vec::new();
    for flag in flags {
        let Some(path) = flag.strip_prefix('@') else {
            headers.push(header(flag)?);
            continue;
        };
        let text = files::read_text(Path::new(path), limits::HEADER_BYTES)?;
        for line in text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()) {
            headers.push(header(line).context(path.to_owned())?);
        }
    }
    Ok(headers)
}

/// Errors never repeat the header, which may hold a password.
fn header(line: &str) -> Result<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':').context("expected 'Name: value'")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}
