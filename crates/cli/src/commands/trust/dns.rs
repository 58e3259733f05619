//! A host's `_controllers` TXT record, validated here by DNSSEC and not on a resolver's word.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args as _, FromArgMatches as _};
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::dnssec::{Proof, TrustAnchors};
use hickory_resolver::proto::rr::{Name, RData, Record};
use hickory_resolver::{ResolverBuilder, TokioResolver};
use tokio::time::{Instant, timeout_at};
use x402_receipt::{KeySource, Origin, PublishedKey, Reading};

use super::discover::Published;
use crate::files;

const ANCHOR_FILE_BYTES: usize = 64 << 10;
const UNSIGNED: &str = "it is not signed with DNSSEC, so anyone on the way could have forged it";
const NOT_VALID: &str =
    "it fails DNSSEC validation: it is forged, or the resolver drops signatures";

#[derive(Debug, clap::Args)]
pub struct DnsFlags {
    /// Ask this DNS resolver instead of the system's
    #[arg(long, value_name = "IP[:PORT]", env = "RECEIPT_DNS_SERVER", value_parser = server)]
    dns_server: Option<SocketAddr>,
    /// Validate DNSSEC from the DNSKEY records in this file instead of the root's, for a private zone
    #[arg(long, value_name = "FILE", env = "RECEIPT_DNS_ANCHOR")]
    dns_anchor: Option<PathBuf>,
}

fn server(text: &str) -> Result<SocketAddr, std::net::AddrParseError> {
    text.parse::<IpAddr>().map(|ip| (ip, 53).into()).or_else(|_| text.parse())
}

impl DnsFlags {
    /// For a command that has no such flags.
    pub fn from_environment() -> Result<Self> {
        let matches =
            Self::augment_args(clap::Command::new("receipt")).try_get_matches_from(["receipt"])?;
        Ok(Self::from_arg_matches(&matches)?)
    }

    fn resolver(&self) -> Result<ResolverBuilder<TokioRuntimeProvider>> {
        let mut builder = match self.dns_server {
            None => TokioResolver::builder_tokio().context("cannot find the system's resolver")?,
            Some(address) => {
                let mut server = NameServerConfig::udp_and_tcp(address.ip());
                server
                    .connections
                    .iter_mut()
                    .for_each(|connection| connection.port = address.port());
                let config = ResolverConfig::from_name_servers(vec![server]);
                TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
            }
        };
        let options = builder.options_mut();
        options.use_hosts_file = ResolveHosts::Never;
        options.edns0 = true;
        // An alias must be validated as well as what it points to.
        options.preserve_intermediates = true;
        Ok(builder)
    }

    fn anchors(&self) -> Result<TrustAnchors> {
        let Some(path) = &self.dns_anchor else { return Ok(TrustAnchors::default()) };
        files::read_text(path, ANCHOR_FILE_BYTES)?
            .parse()
            .with_context(|| path.display().to_string())
    }
}

pub async fn record(origin: &Origin, flags: &DnsFlags, patience: Duration) -> Result<Published> {
    let name = format!("_controllers.{}", origin.host().trim_end_matches('.'));
    let place = format!("DNS TXT {name}");
    let (texts, doubt) =
        look_up(&name, flags, Instant::now() + patience).await.with_context(|| place.clone())?;
    let keys = texts.iter().flat_map(|text| PublishedKey::from_dns_record(text)).collect();
    let reading = Reading { source: KeySource::Dns, at: crate::now(), text: texts.join("\n") };
    Ok(Published { place, reading, keys, doubt })
}

/// The records that name keys, and why to doubt them.
async fn look_up(
    name: &str,
    flags: &DnsFlags,
    deadline: Instant,
) -> Result<(Vec<String>, Option<&'static str>)> {
    // The final dot keeps the system's search domains from being tried.
    let name = Name::from_ascii(format!("{name}."))?;
    let validating = flags.resolver()?.with_trust_anchor(Arc::new(flags.anchors()?)).build()?;

    // Most hosts have no such record, which one query shows; validating takes several.
    let plain = texts_at(&name, &ask(&flags.resolver()?.build()?, &name, deadline).await?);
    ensure!(!plain.is_empty(), "there is no record with a key");
    let Ok(answers) = ask(&validating, &name, deadline).await else {
        return Ok((plain, Some(NOT_VALID)));
    };
    let mut needed =
        answers.iter().filter(|record| matches!(record.data, RData::TXT(_) | RData::CNAME(_)));
    let texts = texts_at(&name, &answers);
    Ok(match needed.find(|record| record.proof != Proof::Secure).map(|record| record.proof) {
        _ if texts.is_empty() => (plain, Some(NOT_VALID)),
        None => (texts, None),
        Some(Proof::Insecure) => (texts, Some(UNSIGNED)),
        Some(_) => (texts, Some(NOT_VALID)),
    })
}

async fn ask(resolver: &TokioResolver, name: &Name, deadline: Instant) -> Result<Vec<Record>> {
    match timeout_at(deadline, resolver.txt_lookup(name.clone())).await {
        Ok(Ok(lookup)) => Ok(lookup.answers().to_vec()),
        Ok(Err(error)) if error.is_no_records_found() => Ok(Vec::new()),
        Ok(Err(error)) => Err(anyhow!("{error}")),
        Err(_) => Err(anyhow!("the resolver gave no answer in time")),
    }
}

/// The texts that name keys, at `name` or its alias. An answer may hold records of other names.
fn texts_at(name: &Name, answers: &[Record]) -> Vec<String> {
    let alias = |name: &&Name| {
        answers.iter().find_map(|record| match &record.data {
            RData::CNAME(target) if record.name == **name => Some(&target.0),
            _ => None,
        })
    };
    const MOST_ALIASES: usize = 8;
    let owner = std::iter::successors(Some(name), alias).take(MOST_ALIASES).last();
    let texts = answers.iter().filter(|record| Some(&record.name) == owner).filter_map(|record| {
        match &record.data {
            // A long record comes in strings of 255 bytes.
            RData::TXT(txt) => String::from_utf8(txt.txt_data.concat()).ok(),
            _ => None,
        }
    });
    let mut texts: Vec<_> =
        texts.filter(|text| !PublishedKey::from_dns_record(text).is_empty()).collect();
    // Servers rotate their answers, which must not look like a change.
    texts.sort_unstable();
    texts
}
