//! `receipt trust list`.

use anyhow::{Result, ensure};
use x402_receipt::text::printable;
use x402_receipt::{Origin, TrustFile, TrustedKey, TrustedOrigin};

use crate::commands::verify::write_json_line;
use crate::flags::trust::TrustFileFlag;
use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, STRONG};

/// The listing of one origin, or of all.
pub fn run(only: Option<Origin>, as_json: bool, flag: &TrustFileFlag) -> Result<String> {
    let file = flag.read()?;
    let origins: Vec<_> = match &only {
        Some(origin) => file.speaking_for(origin).collect(),
        None => file.origins().iter().collect(),
    };
    let path = flag.path()?;
    let path = printable(&path.to_string_lossy()).into_owned();
    ensure!(only.is_none() || !origins.is_empty(), "{path} does not list this origin");
    if as_json {
        let mut lines = Vec::new();
        origins.iter().for_each(|listed| write_json_line(&mut lines, listed));
        return Ok(String::from_utf8(lines)?);
    }
    if origins.is_empty() {
        return Ok(format!(
            "{path} lists no origin yet. Add one with `receipt trust add ORIGIN`.\n"
        ));
    }
    Ok(origins.into_iter().map(|listed| origin(listed, &file)).collect::<Vec<_>>().join("\n"))
}

fn origin(listed: &TrustedOrigin, file: &TrustFile) -> String {
    let pinned = if listed.is_pinned() { " (pinned)" } else { "" };
    let keys: String = listed.keys.iter().map(|trusted| key(trusted, file)).collect();
    format!("{STRONG}{}{STRONG:#}{pinned}\n{keys}", listed.origin)
}

fn key(trusted: &TrustedKey, file: &TrustFile) -> String {
    let TrustedKey { key, source, added_at, retired_at, .. } = trusted;
    // A key that was revoked under another origin is revoked here too.
    let (style, state, ended) = match (file.revoked_at(key), retired_at) {
        (Some(at), _) => (BAD, "revoked", format!(", revoked {at}")),
        (None, Some(at)) => (DOUBTFUL, "retired", format!(", retired {at}")),
        (None, None) => (GOOD, "trusted", String::new()),
    };
    format!(
        "  {style}{state}{style:#}  {key}\n           {FAINT}added {added_at} ({source}){ended}{FAINT:#}\n"
    )
}
