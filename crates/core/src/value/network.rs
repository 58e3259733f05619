//! Networks, by their CAIP-2 ids and their x402 v1 names.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use crate::InvalidValue;
use crate::error::expected;

/// A chain. It reads from a CAIP-2 id or a v1 name, and displays as CAIP-2.
///
/// ```
/// use x402_receipt::Network;
/// assert_eq!("base".parse(), Ok(Network::BASE));
/// assert_eq!(Network::BASE.to_string(), "eip155:8453");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Network {
    /// An EVM chain, by its chain id.
    Evm(u64),
    /// Any other CAIP-2 id, or a v1 name that this release does not know.
    Other(Cow<'static, str>),
}

const fn other(id: &'static str) -> Network {
    Network::Other(Cow::Borrowed(id))
}

/// Network, v1 name and title. The names are those of the official SDK and of x402-rs.
static KNOWN: &[(Network, Option<&str>, &str)] = &[
    (Network::BASE, Some("base"), "Base"),
    (Network::BASE_SEPOLIA, Some("base-sepolia"), "Base Sepolia"),
    (Network::Evm(1), Some("ethereum"), "Ethereum"),
    (Network::Evm(11_155_111), Some("sepolia"), "Sepolia"),
    (Network::Evm(2741), Some("abstract"), "Abstract"),
    (Network::Evm(11_124), Some("abstract-testnet"), "Abstract Testnet"),
    (Network::Evm(42_161), None, "Arbitrum One"),
    (Network::Evm(421_614), None, "Arbitrum Sepolia"),
    (Network::Evm(43_114), Some("avalanche"), "Avalanche"),
    (Network::Evm(43_113), Some("avalanche-fuji"), "Avalanche Fuji"),
    (Network::Evm(42_220), Some("celo"), "Celo"),
    (Network::Evm(11_142_220), Some("celo-sepolia"), "Celo Sepolia"),
    (Network::Evm(41_923), Some("educhain"), "EDU Chain"),
    (Network::Evm(14), Some("flare"), "Flare"),
    (Network::Evm(4689), Some("iotex"), "IoTeX"),
    (Network::Evm(4326), Some("megaeth"), "MegaETH"),
    (Network::Evm(143), Some("monad"), "Monad"),
    (Network::Evm(3338), Some("peaq"), "peaq"),
    (Network::Evm(137), Some("polygon"), "Polygon"),
    (Network::Evm(80_002), Some("polygon-amoy"), "Polygon Amoy"),
    (Network::Evm(1329), Some("sei"), "Sei"),
    (Network::Evm(1328), Some("sei-testnet"), "Sei Testnet"),
    (Network::Evm(324_705_682), Some("skale-base-sepolia"), "SKALE Base Sepolia"),
    (Network::Evm(988), Some("stable"), "Stable"),
    (Network::Evm(2201), Some("stable-testnet"), "Stable Testnet"),
    (Network::Evm(1514), Some("story"), "Story"),
    (Network::Evm(50), Some("xdc"), "XDC"),
    (Network::Evm(51), None, "XDC Apothem"),
    (other("solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp"), Some("solana"), "Solana"),
    (other("solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1"), Some("solana-devnet"), "Solana Devnet"),
];

impl Network {
    /// Base, `eip155:8453`.
    pub const BASE: Self = Self::Evm(8453);
    /// Base's test network, `eip155:84532`.
    pub const BASE_SEPOLIA: Self = Self::Evm(84_532);

    /// The chain id, if this is an EVM chain.
    pub fn chain_id(&self) -> Option<u64> {
        match self {
            Self::Evm(chain_id) => Some(*chain_id),
            Self::Other(_) => None,
        }
    }

    /// Whether it has a CAIP-2 id. An unknown v1 name has none, and so cannot go in a receipt.
    pub fn is_caip2(&self) -> bool {
        !matches!(self, Self::Other(name) if !name.contains(':'))
    }

    /// Its name in x402 v1, such as `base`.
    pub fn v1_name(&self) -> Option<&'static str> {
        KNOWN.iter().find(|(network, ..)| network == self)?.1
    }

    /// Its name for people, such as `Base`, or else its id.
    pub fn title(&self) -> Cow<'static, str> {
        let known = KNOWN.iter().find(|(network, ..)| network == self);
        known.map_or_else(|| self.to_string().into(), |(.., title)| (*title).into())
    }
}

impl FromStr for Network {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let word = |word: &str| {
            (1..=64).contains(&word.len())
                && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
        };
        let as_written = || Self::Other(text.to_owned().into());
        let network = match text.split_once(':') {
            Some((namespace, id)) if namespace.eq_ignore_ascii_case("eip155") => {
                id.parse().ok().filter(|_| word(id)).map(Self::Evm)
            }
            Some((namespace, reference)) => (word(namespace) && word(reference)).then(as_written),
            None => {
                let known = KNOWN
                    .iter()
                    .find(|(_, name, _)| name.is_some_and(|name| name.eq_ignore_ascii_case(text)));
                known.map(|(network, ..)| network.clone()).or_else(|| word(text).then(as_written))
            }
        };
        network.ok_or(expected("a network such as eip155:8453 or base"))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Evm(chain_id) => write!(f, "eip155:{chain_id}"),
            Self::Other(id) => f.write_str(id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_known_network_reads_by_id_and_by_name() {
        for (network, name, _) in KNOWN {
            assert_eq!(network.to_string().parse().as_ref(), Ok(network));
            assert_eq!(name.map(|name| name.parse().unwrap()), name.map(|_| network.clone()));
        }
    }

    #[test]
    fn an_unknown_name_is_kept_but_is_not_caip2() {
        assert!(!"moonchain".parse::<Network>().unwrap().is_caip2());
        for text in ["", "eip155:", "eip155:+1", "eip155:base", "a:b:c", "base\n"] {
            assert!(text.parse::<Network>().is_err(), "{text}");
        }
    }
}
