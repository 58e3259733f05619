//! EVM logs as nodes and tools write them, and the three kinds that matter here.

use alloy_primitives::{B256, b256};
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize};
use x402_receipt::{Account, Address, Amount, Digest, Finality, Nonce, Timestamp, U256};

use crate::{Action, Event, Transfer};

/// `AuthorizationUsed(address,bytes32)`.
pub(crate) const USED: Digest =
    Digest(b256!("0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5").0);
/// `AuthorizationCanceled(address,bytes32)`.
pub(crate) const CANCELED: Digest =
    Digest(b256!("0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81").0);
/// `Transfer(address,address,uint256)`.
pub(crate) const TRANSFER: Digest =
    Digest(b256!("0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef").0);

/// An address as a topic or a call's argument.
pub(crate) fn word(address: Address) -> Digest {
    Digest(address.into_word().0)
}

fn address_in(word: Digest) -> Address {
    Address::from_word(B256::new(word.0))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Log {
    pub address: Account,
    pub topics: Vec<Digest>,
    pub data: String,
    pub block_hash: Option<Digest>,
    pub block_number: Option<Quantity>,
    pub block_timestamp: Option<Quantity>,
    pub transaction_hash: Option<Digest>,
    pub log_index: Option<Quantity>,
    pub removed: Option<bool>,
}

impl Log {
    /// The hash of its block, unless it is pending or only preconfirmed.
    pub fn sealed_in(&self) -> Option<Digest> {
        self.block_hash.filter(|hash| hash.0 != [0; 32])
    }

    pub fn is_removed(&self) -> bool {
        self.removed == Some(true)
    }

    /// What it says, if it is in a block and of a kind that matters, whether removed or not.
    pub fn event(&self, chain_id: Option<u64>, finality: Finality) -> Option<Event> {
        let (payer, action) = match self.topics[..] {
            [USED, payer, nonce] => (payer, Action::Used(Nonce(nonce.0))),
            [CANCELED, payer, nonce] => (payer, Action::Cancelled(Nonce(nonce.0))),
            [TRANSFER, from, to] => {
                let amount = Amount(U256::from_be_bytes(self.data.parse::<Digest>().ok()?.0));
                (from, Action::Transferred(Transfer { to: address_in(to), amount }))
            }
            _ => return None,
        };
        Some(Event {
            chain_id,
            token: self.address.evm()?,
            payer: address_in(payer),
            action,
            transaction: self.transaction_hash?,
            block: self.block_number?.0,
            index: self.log_index?.0.try_into().ok()?,
            time: self.block_timestamp.map(|seconds| Timestamp(seconds.0)),
            finality,
            fork: u64::from_be_bytes(*self.sealed_in()?.0.first_chunk()?)
                ^ u64::from_be_bytes(*self.sealed_in()?.0.last_chunk()?),
        })
    }
}

/// A number, which nodes write in hex and libraries often save in decimal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Quantity(pub u64);

impl Serialize for Quantity {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Number;

        impl Visitor<'_> for Number {
            type Value = u64;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a whole number, in decimal or after 0x")
            }

            fn visit_u64<E>(self, number: u64) -> Result<u64, E> {
                Ok(number)
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<u64, E> {
                let number = match text.strip_prefix("0x") {
                    // Etherscan's API writes zero like this.
                    Some("") => Ok(0),
                    Some(digits) => u64::from_str_radix(digits, 16),
                    None => text.parse(),
                };
                number.map_err(|_| E::invalid_value(de::Unexpected::Other("other text"), &self))
            }
        }

        deserializer.deserialize_any(Number).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_are_the_hashes_of_their_signatures() {
        let topic = |signature: &str| Digest(alloy_primitives::keccak256(signature).0);
        assert_eq!(USED, topic("AuthorizationUsed(address,bytes32)"));
        assert_eq!(CANCELED, topic("AuthorizationCanceled(address,bytes32)"));
        assert_eq!(TRANSFER, topic("Transfer(address,address,uint256)"));
    }
}
