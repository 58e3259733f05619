//! The hook or the gate, put together from the config.

use anyhow::Result;
use tower::Layer as _;
use x402_receipt_ledger::Ledger;
use x402_receipt_seller::{Gate, GateBuilder, GateLayer, Hook, Limits, Seller};

use super::config::{Config, GateConfig};
use super::front::Selling;
use super::proxy::Proxy;

pub async fn start(config: &Config, ledger: Ledger) -> Result<(Seller, Selling)> {
    let seller = Seller::new(config.public_url.clone(), config.issuer.clone(), ledger)
        .hashing(config.response_hash)
        .with_limits(limits(config));
    let proxy = Proxy::new(&config.upstream)?;
    let selling = match &config.gate {
        Some(config) => Selling::new(gate(config, seller.clone()).await?.layer(proxy)),
        None => Selling::new(Hook::new(seller.clone()).layer(proxy)),
    };
    Ok((seller, selling))
}

async fn gate(config: &GateConfig, seller: Seller) -> Result<GateLayer> {
    let gate = Gate::builder(seller, config.facilitator.clone()).recovery(config.recovery);
    let gate = config.nodes.values().cloned().fold(gate, GateBuilder::node);
    let gate = config.allowance.iter().cloned().fold(gate, GateBuilder::allowance);
    Ok(gate.start().await.routes(config.routes.clone())?)
}

fn limits(config: &Config) -> Limits {
    let mut limits = Limits::default();
    limits.request_bytes =
        config.limits.request_body_bytes.map_or(limits.request_bytes, usize::from);
    limits.response_bytes =
        config.limits.response_body_bytes.map_or(limits.response_bytes, usize::from);
    limits.handler_time = config.upstream.timeout;
    limits
}
