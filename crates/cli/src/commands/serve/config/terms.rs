//! What a route costs.

use anyhow::{Result, bail, ensure};
use toml::{Spanned, Value};
use x402_receipt::{Account, Amount, Network, Terms, Token, TokenDomain};
use x402_receipt_seller::{Price, PriceError};

use super::file::{self, Accepted, Route, Text};
use super::source::Source;
use crate::commands::init::PLACEHOLDER_PAYEE;

/// Each way to pay for `route`, with the line that names its network. A free route has none.
pub fn read<'a>(source: &Source, route: &'a Spanned<Route>) -> Result<Vec<(Terms, &'a Text)>> {
    let Route { price, accepts, .. } = route.get_ref();
    if let Some(price) = price
        && price.get_ref().as_str() == Some("free")
    {
        if !accepts.is_empty() {
            return Err(source.error(price, "a free route has no `accepts`"));
        }
        return Ok(Vec::new());
    }
    if accepts.is_empty() {
        static NOTHING: Accepted =
            Accepted { price: None, network: None, pay_to: None, token: None };
        return Ok(vec![one(source, route.get_ref(), Spanned::new(route.span(), &NOTHING))?]);
    }
    let mut all: Vec<(Terms, &Text)> = Vec::new();
    for entry in accepts {
        let (terms, line) =
            one(source, route.get_ref(), Spanned::new(entry.span(), entry.get_ref()))?;
        if all.iter().any(|(it, _)| (&it.network, &it.asset) == (&terms.network, &terms.asset)) {
            return Err(
                source.error(entry, "this route already accepts that token on that network")
            );
        }
        all.push((terms, line));
    }
    Ok(all)
}

fn one<'a>(
    source: &Source,
    route: &'a Route,
    at: Spanned<&'a Accepted>,
) -> Result<(Terms, &'a Text)> {
    let entry = *at.get_ref();
    let missing = |key: &str| source.error(&at, format!("missing key `{key}`"));
    let required = |own: &'a Option<Text>, shared: &'a Option<Text>, key: &str| {
        own.as_ref().or(shared.as_ref()).ok_or_else(|| missing(key))
    };
    let network_line = required(&entry.network, &route.network, "network")?;
    let network = parse_network(source, network_line)?;
    let pay_to = account(source, &network, required(&entry.pay_to, &route.pay_to, "pay_to")?)?;
    let (asset, domain) = match entry.token.as_ref().or(route.token.as_ref()) {
        Some(token) => other_token(source, &network, token)?,
        None => Token::usdc(&network).map(|it| (it.address.into(), Some(it.into()))).ok_or_else(
            || source.error(network_line, "no USDC is known on this network; give a `token`"),
        )?,
    };
    let price = entry.price.as_ref().or(route.price.as_ref()).ok_or_else(|| missing("price"))?;
    let amount = amount(price.get_ref(), Token::find(&network, &asset))
        .map_err(|error| source.error(price, error))?;
    let terms = Terms {
        scheme: Terms::EXACT.into(),
        network,
        asset,
        pay_to,
        amount,
        max_timeout_seconds: route.max_timeout_seconds.map(|seconds| seconds.get().into()),
        domain,
        transfer_method: None,
    };
    Ok((terms, network_line))
}

pub fn parse_network(source: &Source, text: &Text) -> Result<Network> {
    let network = text.get_ref().parse().ok().filter(Network::is_caip2);
    network.ok_or_else(|| source.error(text, "expected a network such as eip155:8453 or base"))
}

fn account(source: &Source, network: &Network, text: &Text) -> Result<Account> {
    let account = source.convert(text, |text| match network {
        Network::Evm(_) => Account::parse_typed_address(text).map(Account::from),
        Network::Other(_) => text.parse(),
    })?;
    match (network, account.evm()) {
        (Network::Other(_), Some(_)) => Err(source.error(
            text,
            format!("this is an EVM address, and {} is not an EVM network", network.title()),
        )),
        (_, Some(address)) if address.is_zero() => {
            Err(source.error(text, "nobody owns the zero address"))
        }
        (_, Some(PLACEHOLDER_PAYEE)) if *network != Network::BASE_SEPOLIA => Err(source
            .error(text, "this is the placeholder of `receipt init`; put in your own address")),
        _ => Ok(account),
    }
}

fn other_token(
    source: &Source,
    network: &Network,
    token: &Spanned<file::Token>,
) -> Result<(Account, Option<TokenDomain>)> {
    let file::Token { address, name, version } = token.get_ref();
    let asset = account(source, network, address)?;
    let given =
        name.clone().zip(version.clone()).map(|(name, version)| TokenDomain { name, version });
    let domain = given.or_else(|| Token::find(network, &asset).map(TokenDomain::from));
    if domain.is_none() && network.chain_id().is_some() {
        return Err(source.error(token, "give the `name` and `version` of its EIP-712 domain"));
    }
    Ok((asset, domain))
}

fn amount(price: &Value, token: Option<&Token>) -> Result<Amount> {
    let text = match price {
        Value::String(text) => text.clone(),
        Value::Integer(units) => units.to_string(),
        _ => bail!("expected dollars in quotes, such as \"$0.001\""),
    };
    ensure!(token.is_some() || !text.contains('$'), "dollars are for USDC; give atomic units");
    let amount = Price::amount(&text, token.map_or(0, |token| token.decimals))?;
    ensure!(amount != Amount::ZERO, PriceError::Zero);
    Ok(amount)
}
