//! The config of `receipt serve`, checked and with everything that it names read.

mod file;
mod gate;
mod source;
mod terms;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use http::uri::Authority;
use x402_receipt::{Algorithm, DidDocument, HashEncoding, Issuer, KeyId, Origin, SigningKey};
use x402_receipt_ledger::Location;
use x402_receipt_seller::IpNet;

use self::file::File;
pub use self::file::{Limits, Log, LogFormat, LogLevel};
pub use self::gate::GateConfig;
use self::source::Source;
use crate::files;

pub const DEFAULT_PATH: &str = "receipt.toml";
pub const DEFAULT_LISTEN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8402);

#[derive(Debug)]
pub struct Config {
    pub listen: SocketAddr,
    pub public_url: Origin,
    pub upstream: Upstream,
    pub issuer: Issuer,
    pub previous_keys: Vec<KeyId>,
    pub response_hash: HashEncoding,
    pub ledger: Location,
    pub trusted_proxies: Vec<IpNet>,
    pub admin: Option<SocketAddr>,
    pub log: Log,
    pub limits: Limits,
    /// Without it, the server is the hook.
    pub gate: Option<GateConfig>,
}

#[derive(Debug)]
pub struct Upstream {
    pub origin: Origin,
    /// What it is sent as `Host`.
    pub host: Authority,
    /// How long it may be silent.
    pub timeout: Duration,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let source = &Source::read(path)?;
        let file: File = source.parse()?;
        let previous_keys = file.previous_keys.iter().map(|key| source.convert(key, str::parse));
        let proxies = file.trusted_proxies.iter().map(|net| source.convert(net, parse_addresses));
        let listen = file.listen.as_ref().map_or(DEFAULT_LISTEN, |listen| listen.0);
        Ok(Self {
            listen,
            upstream: upstream(source, &file, listen)?,
            gate: GateConfig::read(source, &file)?,
            issuer: issuer(source, &file)?,
            previous_keys: previous_keys.collect::<Result<_>>()?,
            response_hash: file.response_hash.unwrap_or(HashEncoding::Raw),
            ledger: ledger(source, &file)?,
            trusted_proxies: proxies.collect::<Result<_>>()?,
            admin: file.admin.map(|admin| admin.listen.0),
            log: file.log,
            limits: file.limits,
            public_url: file.public_url,
        })
    }

    pub fn mode(&self) -> &'static str {
        if self.gate.is_some() { "gate" } else { "hook" }
    }
}

fn upstream(source: &Source, file: &File, listen: SocketAddr) -> Result<Upstream> {
    let origin = file.upstream.get_ref().clone();
    if origin == file.public_url || origin.authority() == listen.to_string() {
        let message = "this is the server itself; name the service behind it";
        return Err(source.error(&file.upstream, message));
    }
    let host = match &file.upstream_host {
        Some(host) => source.convert(host, |host| host.parse().or(Err("expected a host name")))?,
        // A TLS server expects the name in its certificate.
        None if origin.is_https() => origin.authority().parse()?,
        None => file.public_url.authority().parse()?,
    };
    // The hook's upstream takes the money, so giving up on it may lose a paid answer.
    let usual = Duration::from_secs(if file.facilitator.is_some() { 60 } else { 300 });
    Ok(Upstream { origin, host, timeout: file.limits.upstream_timeout_ms.map_or(usual, |it| it.0) })
}

fn issuer(source: &Source, file: &File) -> Result<Issuer> {
    let key: SigningKey = match (&file.key, &file.key_env) {
        (Some(path), None) if is_key_itself(path.get_ref()) => {
            let message = "expected the name of a key file, not the key; or use `key_env`";
            return Err(source.error(path, message));
        }
        (Some(path), None) => {
            source.convert(path, |path| files::read_key(&source.resolve(path)))?
        }
        (None, Some(name)) => source.variable(name, str::parse)?,
        (Some(_), Some(name)) => {
            return Err(source.error(name, "give `key` or `key_env`, not both"));
        }
        (None, None) => {
            let message = "missing key `key`; make one with `receipt keygen --out seller.key`";
            return Err(source.file_error(message));
        }
    };
    let issuer = Issuer::new(key);
    let Some(kid) = &file.kid else { return Ok(issuer) };
    source.convert(kid, |kid| match kid {
        "did:key" | "did:web" if issuer.algorithm() == Algorithm::Eip712 => {
            Err("an EIP-712 receipt has no kid; remove this line, or use a JWS key")
        }
        "did:key" => Ok(issuer),
        "did:web" => {
            let kid = DidDocument::kid(&file.public_url, issuer.key());
            Ok(issuer.with_kid(&kid))
        }
        _ => Err("expected did:key or did:web"),
    })
}

/// Whether a text looks like a private key, even a mistyped one, which no error may repeat.
fn is_key_itself(text: &str) -> bool {
    let digits = text.trim().trim_start_matches("0x");
    text.contains(['{', '\n'])
        || text.contains("-----")
        || (digits.len() > 48 && digits.bytes().all(|b| b.is_ascii_alphanumeric()))
}

fn ledger(source: &Source, file: &File) -> Result<Location> {
    let locate = |text: &str| match Location::from(text) {
        Location::File(_) if text.is_empty() || text.contains("://") => {
            Err("expected the name of a file, or a postgres:// URL")
        }
        // Each replica would get a file of that name, and sell against the same payments.
        Location::File(_)
            if text.starts_with(['$', '%', '~']) || text.contains("${") || text.contains("{{") =>
        {
            Err("nothing is expanded here; give a whole path, or a variable's name in `ledger_env`")
        }
        Location::File(_) if text.contains(char::is_control) => Err(source::BACKSLASHES),
        Location::File(path) => Ok(Location::File(source.resolve(path))),
        database => Ok(database),
    };
    match (&file.ledger, &file.ledger_env) {
        (Some(text), None) => source.convert(text, locate),
        (None, Some(name)) => source.variable(name, locate),
        (Some(_), Some(name)) => Err(source.error(name, "give `ledger` or `ledger_env`, not both")),
        (None, None) => Ok(source.resolve("ledger.db").into()),
    }
}

fn parse_addresses(text: &str) -> Result<IpNet, &'static str> {
    let one = |_| text.parse::<IpAddr>().map(IpNet::from);
    text.parse().or_else(one).or(Err("expected an IP address, or a range such as 10.0.0.0/8"))
}
