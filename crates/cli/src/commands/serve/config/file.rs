//! The keys of a config file, and their defaults.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs as _};
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;
use x402_receipt::{HashEncoding, Origin, limits};

pub type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub listen: Option<Listen>,
    pub public_url: Origin,
    pub upstream: Spanned<Origin>,
    pub upstream_host: Option<Text>,
    pub key: Option<Text>,
    pub key_env: Option<Text>,
    #[serde(default)]
    pub previous_keys: Vec<Text>,
    pub kid: Option<Text>,
    pub response_hash: Option<HashEncoding>,
    pub ledger: Option<Text>,
    pub ledger_env: Option<Text>,
    #[serde(default)]
    pub trusted_proxies: Vec<Text>,
    pub admin: Option<Admin>,
    #[serde(default)]
    pub log: Log,
    #[serde(default)]
    pub limits: Limits,
    pub facilitator: Option<Spanned<Facilitator>>,
    #[serde(default)]
    pub chain: BTreeMap<Text, Text>,
    #[serde(default)]
    pub chain_env: BTreeMap<Text, Text>,
    pub recovery: Option<Spanned<Recovery>>,
    pub allowance: Option<Spanned<Allowance>>,
    #[serde(default)]
    pub route: Vec<Spanned<Route>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Admin {
    pub listen: Listen,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Log {
    pub format: LogFormat,
    pub level: LogLevel,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "a table")]
pub struct Limits {
    pub request_body_bytes: Option<NonZeroUsize>,
    pub response_body_bytes: Option<NonZeroUsize>,
    pub header_bytes: NonZeroUsize,
    pub connections: NonZeroUsize,
    pub client_timeout_ms: Timeout,
    pub upstream_timeout_ms: Option<Timeout>,
    pub shutdown_timeout_ms: Timeout,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN);
        Self {
            request_body_bytes: None,
            response_body_bytes: None,
            header_bytes: count(limits::HEADER_BYTES),
            connections: count(1024),
            client_timeout_ms: Timeout(Duration::from_secs(10)),
            upstream_timeout_ms: None,
            shutdown_timeout_ms: Timeout(Duration::from_secs(60)),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Facilitator {
    pub url: Text,
    pub timeout_ms: Option<Timeout>,
    #[serde(default)]
    pub headers_env: BTreeMap<Text, Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Recovery {
    pub ttl_seconds: Option<NonZeroU32>,
    pub max_replays: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Allowance {
    pub requests: NonZeroU32,
    pub period_seconds: NonZeroU32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table that starts with [[route]]")]
pub struct Route {
    #[serde(rename = "match")]
    pub pattern: Text,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub mime_type: String,
    pub price: Option<Spanned<toml::Value>>,
    pub network: Option<Text>,
    pub pay_to: Option<Text>,
    pub token: Option<Spanned<Token>>,
    pub max_timeout_seconds: Option<NonZeroU32>,
    #[serde(default)]
    pub accepts: Vec<Spanned<Accepted>>,
}

/// One way to pay for a route. What it leaves out is the route's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Accepted {
    pub price: Option<Spanned<toml::Value>>,
    pub network: Option<Text>,
    pub pay_to: Option<Text>,
    pub token: Option<Spanned<Token>>,
}

/// A token other than the network's USDC.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with address, name and version")]
pub struct Token {
    pub address: Text,
    pub name: Option<String>,
    pub version: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub struct Timeout(pub Duration);

impl TryFrom<i64> for Timeout {
    type Error = &'static str;

    fn try_from(milliseconds: i64) -> Result<Self, Self::Error> {
        (1..=86_400_000)
            .contains(&milliseconds)
            .then(|| Self(Duration::from_millis(milliseconds.unsigned_abs())))
            .ok_or("expected milliseconds from 1 to 86400000")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Listen(pub SocketAddr);

impl TryFrom<String> for Listen {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let address = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
        address.map(Self).ok_or("expected an address and a port, such as 127.0.0.1:8402")
    }
}
