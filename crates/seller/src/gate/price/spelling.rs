//! The paths that an upstream might take a request's path for.
//!
//! Servers differ in what they tidy up, and in which order. Unlisted routes are free, so the gate
//! prices every result that any order of these steps can give.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// Bounds the work for one path. An honest path has a handful of readings.
const MOST_READINGS: usize = 200;
const MOST_BYTES: usize = 128 << 10;

const STEPS: [fn(&str) -> String; 7] = [
    decode,
    drop_parameters,
    straighten_slashes,
    merge_slashes,
    drop_host,
    resolve_dots,
    cut_short,
];

/// Every reading of `path`, itself first, unless there are too many to try.
pub(super) fn readings(path: &str) -> Option<Vec<Cow<'_, str>>> {
    let mut readings = vec![Cow::Borrowed(path)];
    if !(path.contains(['%', ';', '\\', '#'])
        || path.contains("//")
        || path.contains("/.")
        || !path.is_ascii())
    {
        return Some(readings);
    }
    let (mut next, mut bytes) = (0, 0);
    while let Some(reading) = readings.get(next) {
        for tidied in STEPS.map(|step| step(reading)) {
            if !readings.iter().any(|known| *known == tidied) {
                bytes += tidied.len();
                readings.push(tidied.into());
            }
        }
        if readings.len() > MOST_READINGS || bytes > MOST_BYTES {
            return None;
        }
        next += 1;
    }
    Some(readings)
}

/// A path as routers that ignore case and a trailing slash see it.
pub(super) fn fold(path: &str) -> String {
    // Through upper case, so that `ſ` meets `s` as it does in Java and .NET.
    let folded = path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path);
    if folded.is_ascii() {
        folded.to_ascii_lowercase()
    } else {
        folded.to_uppercase().to_lowercase()
    }
}

fn decode(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

/// `/report;jsessionid=1`, as servlet containers read it.
fn drop_parameters(path: &str) -> String {
    path.split('/')
        .map(|segment| segment.split(';').next().unwrap_or_default())
        .collect::<Vec<_>>()
        .join("/")
}

fn straighten_slashes(path: &str) -> String {
    path.replace('\\', "/")
}

fn merge_slashes(path: &str) -> String {
    let mut characters: Vec<_> = path.chars().collect();
    characters.dedup_by(|next, last| *next == '/' && *last == '/');
    characters.into_iter().collect()
}

/// To a URL parser that resolves the target against a base, `//x/report` is `/report` on host `x`.
fn drop_host(path: &str) -> String {
    match path.strip_prefix("//").map(|rest| rest.trim_start_matches('/')) {
        Some(rest) => format!("/{}", rest.split_once('/').map_or("", |(_, path)| path)),
        None => path.to_owned(),
    }
}

/// As RFC 3986 does. URL parsers also take `%2e` for a dot while they decode nothing else.
fn resolve_dots(path: &str) -> String {
    let (mut kept, mut ends_in_folder) = (Vec::new(), false);
    for segment in path.split('/').skip(1) {
        let dots = if segment.len() <= "%2e%2e".len() { decode(segment) } else { String::new() };
        ends_in_folder = dots == "." || dots == "..";
        match dots.as_str() {
            "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    kept.extend(ends_in_folder.then_some(""));
    format!("/{}", kept.join("/"))
}

/// Once decoded, a path may be parsed again, trimmed, or handed to C.
fn cut_short(path: &str) -> String {
    path.split(['?', '#', '\0']).next().unwrap_or_default().trim_end().to_owned()
}
