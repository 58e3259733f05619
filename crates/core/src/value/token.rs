//! The USDC deployments that this release knows.

use std::fmt;

use alloy_primitives::{Address, address};

use super::{Account, Amount, Network};

/// A known deployment of USDC, with the EIP-712 domain under which its authorizations are signed.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Token {
    /// The chain that it is on.
    pub chain_id: u64,
    /// Its contract.
    pub address: Address,
    /// The `name` of its EIP-712 domain.
    pub name: &'static str,
    /// The `version` of its EIP-712 domain.
    pub version: &'static str,
    /// Its ticker.
    pub symbol: &'static str,
    /// How many decimal places an atomic unit is.
    pub decimals: u8,
}

const fn usdc(chain_id: u64, address: Address, name: &'static str) -> Token {
    Token { chain_id, address, name, version: "2", symbol: "USDC", decimals: 6 }
}

/// As in the official SDK's `DEFAULT_ASSETS`; Fuji and Amoy are from x402-rs.
static KNOWN: [Token; 16] = [
    usdc(8453, address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"), "USD Coin"),
    usdc(84_532, address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e"), "USDC"),
    usdc(1, address!("0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"), "USD Coin"),
    usdc(42_161, address!("0xaf88d065e77c8cC2239327C5EDb3A432268e5831"), "USD Coin"),
    usdc(421_614, address!("0x75faf114eafb1BDbe2F0316DF893fd58CE46AA4d"), "USD Coin"),
    usdc(43_114, address!("0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E"), "USD Coin"),
    usdc(43_113, address!("0x5425890298aed601595a70AB815c96711a31Bc65"), "USD Coin"),
    usdc(42_220, address!("0xcebA9300f2b948710d2653dD7B07f33A8B32118C"), "USDC"),
    usdc(11_142_220, address!("0x01C5C0122039549AD1493B8220cABEdD739BC44E"), "USDC"),
    usdc(143, address!("0x754704Bc059F8C67012fEd69BC8A327a5aafb603"), "USDC"),
    usdc(137, address!("0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359"), "USD Coin"),
    usdc(80_002, address!("0x41E94Eb019C0762f9Bfcf9Fb1E58725BfB0e7582"), "USDC"),
    usdc(1329, address!("0xe15fC38F6D8c56aF07bbCBe3BAf5708A2Bf42392"), "USDC"),
    usdc(1328, address!("0x4fCF1784B31630811181f670Aea7A7bEF803eaED"), "USDC"),
    usdc(50, address!("0xfA2958CB79b0491CC627c1557F441eF849Ca8eb1"), "USDC"),
    usdc(51, address!("0xb5AB69F7bBada22B28e79C8FFAECe55eF1c771D4"), "USDC"),
];

impl Token {
    /// Every known token.
    pub fn all() -> &'static [Self] {
        &KNOWN
    }

    /// The USDC of `network`.
    pub fn usdc(network: &Network) -> Option<&'static Self> {
        let chain_id = network.chain_id()?;
        KNOWN.iter().find(|token| token.chain_id == chain_id)
    }

    /// The known token at `asset` on `network`.
    pub fn find(network: &Network, asset: &Account) -> Option<&'static Self> {
        Self::usdc(network).filter(|token| Some(token.address) == asset.evm())
    }

    /// The chain that it is on.
    pub fn network(&self) -> Network {
        Network::Evm(self.chain_id)
    }
}

/// Displays an amount for people: `0.001 USDC on Base`, or atomic units of an unknown token.
#[derive(Debug, Clone, Copy)]
pub struct Money<'a> {
    /// How much.
    pub amount: Amount,
    /// Of which token.
    pub asset: &'a Account,
    /// On which chain.
    pub network: &'a Network,
}

impl fmt::Display for Money<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { amount, asset, network } = *self;
        match Token::find(network, asset) {
            Some(token) => write!(
                f,
                "{} {} on {}",
                amount.to_decimal(token.decimals),
                token.symbol,
                network.title()
            ),
            None => write!(f, "{amount} atomic units of {asset} on {}", network.title()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_usdc_only_on_its_own_network() {
        let asset = &Account::Evm(KNOWN[0].address);
        let shown = |network| Money { amount: 1000.into(), asset, network }.to_string();
        assert_eq!(shown(&Network::BASE), "0.001 USDC on Base");
        assert_eq!(shown(&Network::Evm(7)), format!("1000 atomic units of {asset} on eip155:7"));
    }
}
