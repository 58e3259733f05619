//! The tables that make the server a gate.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::Result;
use http::{HeaderMap, HeaderName, HeaderValue};
use toml::Spanned;
use x402_receipt::Network;
use x402_receipt_net::SecretUrl;
use x402_receipt_seller::{Allowance, HttpFacilitator, Node, Price, Recovery, Routes};

use super::file::{self, File};
use super::source::Source;
use super::terms;

#[derive(Debug)]
pub struct GateConfig {
    pub facilitator: HttpFacilitator,
    pub facilitator_url: SecretUrl,
    pub nodes: BTreeMap<Network, Node>,
    pub routes: Routes,
    /// Those on which some route can be paid.
    pub networks: BTreeSet<Network>,
    pub recovery: Recovery,
    pub allowance: Option<Allowance>,
}

impl GateConfig {
    /// Half a gate is refused: run as the hook, it would give the upstream's answers away.
    pub fn read(source: &Source, file: &File) -> Result<Option<Self>> {
        let Some(table) = &file.facilitator else {
            let mut gate_only = (file.route.iter().map(Spanned::span))
                .chain(file.chain.keys().chain(file.chain_env.keys()).map(Spanned::span))
                .chain(file.recovery.iter().map(Spanned::span))
                .chain(file.allowance.iter().map(Spanned::span));
            let message = "this is for the gate, which needs a [facilitator] table";
            return gate_only.next().map_or(Ok(None), |span| Err(source.error_in(span, message)));
        };
        let facilitator_url: SecretUrl = source.convert(&table.get_ref().url, str::parse)?;
        let mut gate = Self {
            facilitator: facilitator(source, table.get_ref(), facilitator_url.clone())?,
            facilitator_url,
            nodes: nodes(source, file)?,
            routes: Routes::new(),
            networks: BTreeSet::new(),
            recovery: file.recovery.as_ref().map(|it| recovery(it.get_ref())).unwrap_or_default(),
            allowance: file.allowance.as_ref().map(|it| allowance(it.get_ref())),
        };
        for route in &file.route {
            let price = gate.price(source, route)?;
            source.convert(&route.get_ref().pattern, |pattern| gate.routes.add(pattern, price))?;
        }
        if gate.networks.is_empty() {
            return Err(
                source.error(table, "no [[route]] has a price, so everything would be free")
            );
        }
        Ok(Some(gate))
    }

    fn price(&mut self, source: &Source, route: &Spanned<file::Route>) -> Result<Price> {
        let mut accepted = Vec::new();
        for (terms, line) in terms::read(source, route)? {
            let network = &terms.network;
            if network.chain_id().is_some() && !self.nodes.contains_key(network) {
                let message = format!(
                    "the gate needs a node of this network to find out about lost settlements; \
                     add \"{network}\" = \"URL\" under [chain]"
                );
                return Err(source.error(line, message));
            }
            self.networks.insert(network.clone());
            accepted.push(terms);
        }
        if accepted.is_empty() {
            return Ok(Price::FREE);
        }
        let price = Price::any_of(accepted).map_err(|error| source.error(route, error))?;
        Ok(price.described(&route.get_ref().description).with_mime_type(&route.get_ref().mime_type))
    }
}

fn facilitator(
    source: &Source,
    table: &file::Facilitator,
    url: SecretUrl,
) -> Result<HttpFacilitator> {
    let mut headers = HeaderMap::new();
    for (name, variable) in &table.headers_env {
        let name = source.convert(name, str::parse::<HeaderName>)?;
        headers.append(name, source.variable(variable, HeaderValue::from_str)?);
    }
    let client = HttpFacilitator::new(url)?.with_headers(headers);
    Ok(match table.timeout_ms {
        Some(timeout) => client.with_timeout(timeout.0),
        None => client,
    })
}

fn nodes(source: &Source, file: &File) -> Result<BTreeMap<Network, Node>> {
    let written = file.chain.iter().map(|(name, url)| (name, source.convert(url, str::parse)));
    let named = file.chain_env.iter().map(|(name, it)| (name, source.variable(it, str::parse)));
    let mut nodes = BTreeMap::new();
    for (name, url) in written.chain(named) {
        let network = terms::parse_network(source, name)?;
        if network.chain_id().is_none() {
            return Err(source.error(name, "only EVM networks take a node"));
        }
        if nodes.insert(network.clone(), Node::new(network, url?)).is_some() {
            return Err(source.error(name, "this network has two nodes"));
        }
    }
    Ok(nodes)
}

fn recovery(table: &file::Recovery) -> Recovery {
    let usual = Recovery::default();
    Recovery {
        ttl: table.ttl_seconds.map_or(usual.ttl, seconds),
        max_replays: table.max_replays.unwrap_or(usual.max_replays),
    }
}

/// The address that the gate is given is already the client's, behind any trusted proxies.
fn allowance(table: &file::Allowance) -> Allowance {
    Allowance::per_address(table.requests.get(), seconds(table.period_seconds))
}

fn seconds(count: NonZeroU32) -> Duration {
    Duration::from_secs(count.get().into())
}
