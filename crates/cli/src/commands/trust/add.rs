//! `receipt trust add`.

use std::io::{self, IsTerminal as _, Write as _};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use x402_receipt::{KeyId, KeySource, Origin, TrustFile};

use super::discover::{Discovery, Published, discover};
use super::dns::DnsFlags;
use super::{origin_named, store};
use crate::flags::trust::{Retired, TrustFileFlag, keys_named};
use crate::terminal::{DOUBTFUL, FAINT, GOOD};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The seller, such as `https://api.example.com`
    origin: String,
    /// Trust this key and ask nobody: an address, a DID or a JWK file (repeatable). `fetch` then
    /// never adds another
    #[arg(long = "key", value_name = "KEY", conflicts_with_all = ["only", "accept_unvalidated_dns"])]
    keys: Vec<String>,
    /// Read one source instead of both
    #[arg(long, value_name = "SOURCE")]
    only: Option<Source>,
    /// Confirm the keys of a DNS record that DNSSEC does not validate
    #[arg(long)]
    accept_unvalidated_dns: bool,
    #[command(flatten)]
    dns: DnsFlags,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Source {
    /// The origin's /.well-known/did.json
    Did,
    /// The host's _controllers TXT record
    Dns,
}

/// Changes the trust file, and returns what to tell the person.
pub fn run(args: &Args, flag: &TrustFileFlag) -> Result<String> {
    let origin = origin_named(&args.origin)?;
    if !args.keys.is_empty() {
        return store::edit(flag, |file| pin(&origin, &args.keys, file));
    }
    let known = flag.read_or_start()?;
    let only = args.only.map(|source| match source {
        Source::Did => KeySource::DidDocument,
        Source::Dns => KeySource::Dns,
    });
    let Discovery { found, failures } =
        crate::small_runtime()?.block_on(discover(&origin, only, &args.dns, PATIENCE))?;

    let mut accepted = Discovery { found: Vec::new(), failures };
    for published in found {
        let is_trusted = |key: &KeyId| {
            let mut in_document = accepted.found.iter().flat_map(|published| &published.keys);
            known.origin(&origin).is_some_and(|listed| listed.key(key).is_some())
                || in_document.any(|other| other.key == *key)
        };
        let has_news = !published.keys.iter().all(|published| is_trusted(&published.key));
        match published.doubt {
            Some(doubt)
                if has_news && !confirm(&published, doubt, args.accept_unvalidated_dns)? =>
            {
                let next_step =
                    "check its keys with the seller, then pass --accept-unvalidated-dns";
                accepted.failures.push(anyhow!("{}: not confirmed; {next_step}", published.place));
            }
            _ => accepted.found.push(published),
        }
    }
    if accepted.found.is_empty() {
        return Err(accepted.into_error(&origin));
    }
    store::edit(flag, |file| Ok(record(&origin, accepted, file)))
}

fn pin(origin: &Origin, names: &[String], file: &mut TrustFile) -> Result<String> {
    let mut said = String::new();
    for name in names {
        for key in keys_named(name, file, Retired::Exclude).context("--key")? {
            said += &format!("Trusted {key} for {origin}.\n");
            file.add(origin, key, crate::now())?;
        }
    }
    Ok(said)
}

/// Shows a doubtful answer, and asks about it unless a flag has answered.
fn confirm(published: &Published, doubt: &str, is_accepted: bool) -> Result<bool> {
    let mut err = anstream::stderr();
    writeln!(err, "{DOUBTFUL}{} names these keys, but {doubt}:{DOUBTFUL:#}", published.place)?;
    published.keys.iter().try_for_each(|published| writeln!(err, "  {}", published.key))?;
    if is_accepted || !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return Ok(is_accepted);
    }
    write!(err, "Have you checked them with the seller, and do you trust them? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}

fn record(
    origin: &Origin,
    Discovery { found, failures }: Discovery,
    file: &mut TrustFile,
) -> String {
    let mut said = String::new();
    for Published { place, reading, keys, .. } in found {
        let (source, published) = (
            reading.source,
            keys.iter().map(|published| published.key.clone()).collect::<Vec<_>>(),
        );
        let added = file.add_discovered(origin, reading, keys);
        let listed = file.origin(origin).map_or(&[][..], |listed| &listed.keys);
        let in_service = |key: &KeyId| {
            file.revoked_at(key).is_none()
                && listed.iter().any(|trusted| trusted.key == *key && trusted.retired_at.is_none())
        };
        said += &format!("Read {place}\n");
        for key in &published {
            said += &match (added.contains(key), in_service(key)) {
                (true, _) => format!("  {GOOD}added{GOOD:#}    {key}\n"),
                (false, true) => format!("  known    {key}\n"),
                (false, false) => {
                    format!("  {DOUBTFUL}ignored{DOUBTFUL:#}  {key}: it was retired or revoked\n")
                }
            };
        }
        let gone = listed
            .iter()
            .filter(|trusted| trusted.source == source && !published.contains(&trusted.key));
        for key in gone.map(|trusted| &trusted.key).filter(|key| in_service(key)) {
            said += &format!(
                "  {DOUBTFUL}kept{DOUBTFUL:#}     {key}: it is no longer published; `receipt trust retire` or `revoke` ends it\n"
            );
        }
    }
    for cause in failures {
        said += &format!(
            "{FAINT}Nothing from {}{FAINT:#}\n",
            x402_receipt::text::printable(&format!("{cause:#}"))
        );
    }
    said
}
