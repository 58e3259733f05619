//! `receipt trust`: edits the trust file, which says which keys may sign for which origin.

mod add;
mod discover;
mod dns;
mod list;
mod store;

use std::io::Write as _;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
pub(crate) use discover::learn_keys;
use x402_receipt::{HttpUrl, KeyId, Origin, Timestamp, TrustFile, did_web_origin};

use crate::flags::trust::{Retired, TrustFileFlag, keys_named};

const EXIT_CODES: &str = "\
Exit codes:
  0  done
  2  bad usage, or nothing could be read or written; the trust file is as it was";

fn after_help(examples: &[&str]) -> String {
    let lines: String =
        examples.iter().map(|example| format!("  receipt trust {example}\n")).collect();
    format!("Example{}:\n{lines}\n{EXIT_CODES}", if examples.len() > 1 { "s" } else { "" })
}

const ADD: &str = "add https://api.example.com";
const PIN: &str = "add https://api.example.com --key seller.jwk";
const RETIRE: &str = "retire https://api.example.com old.jwk --at 2027-01-02";
const REVOKE: &str = "revoke https://api.example.com stolen.jwk";

#[derive(Debug, clap::Args)]
#[command(after_help = after_help(&[ADD, RETIRE, "list"]))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    file: TrustFileFlag,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Trust the keys that an origin publishes, or the ones that you name
    #[command(after_help = after_help(&[ADD, PIN]))]
    Add(add::Args),
    /// Show the trusted keys
    #[command(after_help = after_help(&["list https://api.example.com"]))]
    List {
        /// Show only this origin
        origin: Option<String>,
        /// Print a line of JSON for each origin
        #[arg(long)]
        json: bool,
    },
    /// End a key's service. It still proves the receipts dated up to then
    #[command(after_help = after_help(&[RETIRE]))]
    Retire {
        #[command(flatten)]
        key: OneKey,
        /// When it ended, in Unix seconds or RFC 3339 [default: now]
        #[arg(long, value_name = "TIME")]
        at: Option<Timestamp>,
    },
    /// Distrust a stolen key for good. It then proves no receipt, since a thief can backdate
    #[command(after_help = after_help(&[REVOKE]))]
    Revoke(OneKey),
}

#[derive(Debug, clap::Args)]
struct OneKey {
    /// The seller, such as `https://api.example.com`
    origin: String,
    /// An address, a DID or a JWK file
    key: String,
}

impl OneKey {
    fn in_file(&self, file: &TrustFile) -> Result<(Origin, KeyId)> {
        let origin = origin_named(&self.origin)?;
        match <[KeyId; 1]>::try_from(keys_named(&self.key, file, Retired::Include).context("KEY")?)
        {
            Ok([key]) => Ok((origin, key)),
            Err(keys) => bail!(
                "KEY stands for {} keys; name one as `receipt trust list` shows it",
                keys.len()
            ),
        }
    }
}

pub fn run(Args { action, file: flag }: Args) -> Result<ExitCode> {
    if matches!(action, Action::Revoke(_)) {
        flag.warn_if_new();
    }
    let said = match action {
        Action::Add(args) => add::run(&args, &flag)?,
        Action::List { origin, json } => {
            list::run(origin.as_deref().map(origin_named).transpose()?, json, &flag)?
        }
        Action::Retire { key, at } => store::edit(&flag, |file| {
            let (origin, key) = key.in_file(file)?;
            let asked = at.unwrap_or_else(crate::now);
            let end = file.retire(&origin, &key, asked)?;
            let earlier =
                if end < asked { ", as before: a retirement is never put off" } else { "" };
            Ok(format!(
                "Retired {key} of {origin} at {end}{earlier}.\nIt proves no receipt dated after that.\n"
            ))
        })?,
        Action::Revoke(key) => store::edit(&flag, |file| {
            let (origin, key) = key.in_file(file)?;
            let was_listed = file.speaking_for(&origin).any(|listed| listed.key(&key).is_some());
            file.revoke(&origin, key.clone(), crate::now());
            let unlisted = if was_listed {
                ""
            } else {
                "It was not listed for this origin, so make sure that it is the key you meant.\n"
            };
            Ok(format!(
                "Revoked {key}.\nIt proves no receipt of any date, for {origin} or any other origin.\n{unlisted}"
            ))
        })?,
    };
    write!(anstream::stdout(), "{said}")?;
    Ok(ExitCode::SUCCESS)
}

/// An origin, a `did:web`, or a bare host, which stands for `https`.
fn origin_named(text: &str) -> Result<Origin> {
    if let Some(origin) = did_web_origin(text) {
        return Ok(origin);
    }
    let text = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    text.parse().map_err(|cause| match text.parse::<HttpUrl>() {
        Ok(url) => anyhow!("a key is trusted for a whole origin, so name that: {}", url.origin()),
        Err(_) => anyhow!("ORIGIN: {cause}"),
    })
}
