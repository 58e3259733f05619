//! The token authorizations that a buyer signs, and their EIP-712 digests.

use std::sync::LazyLock;

use alloy_primitives::{Address, B256, U256, address, keccak256};
use alloy_sol_types::{Eip712Domain, SolStruct};
use serde_json::{Value, json};

use crate::error::expected;
use crate::members::Members;
use crate::value::{from_hex, keywords};
use crate::{Amount, Digest, Nonce, ReadError, Terms, Timestamp, Token, TokenDomain};

keywords! {
    /// How a payment authorizes the transfer.
    AuthorizationMethod, "eip3009, permit2 or opaque" {
        /// `transferWithAuthorization` on the token itself.
        Eip3009 = "eip3009",
        /// A witnessed transfer through Uniswap's Permit2.
        Permit2 = "permit2",
        /// Any other payload, such as a Solana transaction.
        Opaque = "opaque",
    }
}

/// What is in a payment's `payload`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Authorization {
    /// An EIP-3009 authorization.
    Eip3009(Eip3009),
    /// A Permit2 authorization, for `exact` or `upto`.
    Permit2(Permit2),
    /// A payload that this crate can hash but not read.
    Opaque,
}

/// The members of an EIP-3009 `TransferWithAuthorization`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Eip3009 {
    /// The payer.
    pub from: Address,
    /// The payee.
    pub to: Address,
    /// The amount.
    pub value: Amount,
    /// It is valid strictly after this Unix time.
    pub valid_after: U256,
    /// It is valid strictly before this Unix time.
    pub valid_before: U256,
    /// The token takes it once.
    pub nonce: Nonce,
}

/// The members of x402's `PermitWitnessTransferFrom`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Permit2 {
    /// The payer.
    pub from: Address,
    /// The token.
    pub token: Address,
    /// The amount; for `upto`, the cap.
    pub amount: Amount,
    /// The contract that may spend it.
    pub spender: Address,
    /// Permit2 takes it once. It is decimal on the wire.
    pub nonce: Nonce,
    /// It is valid up to and including this Unix time.
    pub deadline: U256,
    /// The payee.
    pub to: Address,
    /// The one facilitator that may settle it. Only `upto` has one.
    pub facilitator: Option<Address>,
    /// It is valid from this Unix time.
    pub valid_after: U256,
}

mod typed {
    alloy_sol_types::sol! {
        struct TransferWithAuthorization {
            address from; address to; uint256 value; uint256 validAfter; uint256 validBefore; bytes32 nonce;
        }
    }

    pub mod exact {
        alloy_sol_types::sol! {
            struct TokenPermissions { address token; uint256 amount; }
            struct Witness { address to; uint256 validAfter; }
            struct PermitWitnessTransferFrom {
                TokenPermissions permitted; address spender; uint256 nonce; uint256 deadline; Witness witness;
            }
        }
    }

    pub mod upto {
        alloy_sol_types::sol! {
            struct TokenPermissions { address token; uint256 amount; }
            struct Witness { address to; address facilitator; uint256 validAfter; }
            struct PermitWitnessTransferFrom {
                TokenPermissions permitted; address spender; uint256 nonce; uint256 deadline; Witness witness;
            }
        }
    }
}

impl Authorization {
    pub(super) fn from_payload(
        payload: Members<'_>,
        scheme: &str,
        on_evm: bool,
    ) -> Result<Self, ReadError> {
        let readable = on_evm && [Terms::EXACT, Terms::UPTO].contains(&scheme);
        match (payload.has("authorization"), payload.has("permit2Authorization")) {
            (true, true) => Err(ReadError::Ambiguous(
                "the payment holds both an EIP-3009 and a Permit2 authorization",
            )),
            (true, false) if readable => {
                Eip3009::read(payload.object("authorization", "the authorization")?)
                    .map(Self::Eip3009)
            }
            (false, true) if readable => {
                Permit2::read(payload.object("permit2Authorization", "the authorization")?, scheme)
                    .map(Self::Permit2)
            }
            _ => Ok(Self::Opaque),
        }
    }

    /// Which kind it is.
    pub fn method(&self) -> AuthorizationMethod {
        match self {
            Self::Eip3009(_) => AuthorizationMethod::Eip3009,
            Self::Permit2(_) => AuthorizationMethod::Permit2,
            Self::Opaque => AuthorizationMethod::Opaque,
        }
    }

    /// Its nonce, unless it is opaque.
    pub fn nonce(&self) -> Option<Nonce> {
        match self {
            Self::Eip3009(Eip3009 { nonce, .. }) | Self::Permit2(Permit2 { nonce, .. }) => {
                Some(*nonce)
            }
            Self::Opaque => None,
        }
    }

    /// Its `from`, unless it is opaque. This is a claim until the signature is checked.
    pub fn payer(&self) -> Option<Address> {
        match self {
            Self::Eip3009(Eip3009 { from, .. }) | Self::Permit2(Permit2 { from, .. }) => {
                Some(*from)
            }
            Self::Opaque => None,
        }
    }
}

impl Eip3009 {
    /// An authorization of `value` that is valid at once, and until just before `valid_before`.
    pub fn new(
        from: Address,
        to: Address,
        value: Amount,
        valid_before: Timestamp,
        nonce: Nonce,
    ) -> Self {
        Self {
            from,
            to,
            value,
            valid_after: U256::ZERO,
            valid_before: U256::from(valid_before.0),
            nonce,
        }
    }

    fn read(members: Members<'_>) -> Result<Self, ReadError> {
        Ok(Self {
            from: read_address(members, "from")?,
            to: read_address(members, "to")?,
            value: Amount(read_uint(members, "value")?),
            valid_after: read_uint(members, "validAfter")?,
            valid_before: read_uint(members, "validBefore")?,
            nonce: members.parse("nonce")?,
        })
    }

    /// The `payload` of a payment that carries this authorization with `signature`.
    pub fn to_payload(&self, signature: &[u8]) -> Value {
        json!({
            "signature": format!("0x{}", hex::encode(signature)),
            "authorization": {
                "from": self.from.to_string(), "to": self.to.to_string(), "value": self.value, "nonce": self.nonce,
                "validAfter": self.valid_after.to_string(), "validBefore": self.valid_before.to_string(),
            },
        })
    }

    /// The digest that the payer signs for the token at `asset`.
    pub fn digest(&self, chain_id: u64, asset: Address, domain: &TokenDomain) -> Digest {
        // Neither the type's hash nor a known token's domain changes, and they are most of the work.
        static TYPE_HASH: LazyLock<B256> = LazyLock::new(|| {
            keccak256(typed::TransferWithAuthorization::eip712_encode_type().as_bytes())
        });
        static KNOWN_SEPARATORS: LazyLock<Vec<B256>> = LazyLock::new(|| {
            Token::all()
                .iter()
                .map(|token| token_separator(token.chain_id, token.address, &token.into()))
                .collect()
        });
        let known = Token::all().iter().zip(&*KNOWN_SEPARATORS).find(|(token, _)| {
            (token.chain_id, token.address, token.name, token.version)
                == (chain_id, asset, &domain.name, &domain.version)
        });
        let message = typed::TransferWithAuthorization {
            from: self.from,
            to: self.to,
            value: self.value.0,
            validAfter: self.valid_after,
            validBefore: self.valid_before,
            nonce: self.nonce.0.into(),
        };
        let separator = known
            .map_or_else(|| token_separator(chain_id, asset, domain), |(_, separator)| *separator);
        crate::signed::eip712_digest(
            separator,
            &[TYPE_HASH.as_slice(), &message.eip712_encode_data()].concat(),
        )
    }
}

fn token_separator(
    chain_id: u64,
    asset: Address,
    TokenDomain { name, version }: &TokenDomain,
) -> B256 {
    let (name, version) = (name.clone().into(), version.clone().into());
    Eip712Domain::new(Some(name), Some(version), Some(U256::from(chain_id)), Some(asset), None)
        .separator()
}

impl Permit2 {
    /// The Permit2 contract, at one address on every chain.
    pub const CONTRACT: Address = address!("0x000000000022D473030F116dDEE9F6B43aC78BA3");

    fn read(members: Members<'_>, scheme: &str) -> Result<Self, ReadError> {
        let permitted = members.object("permitted", "the authorization's `permitted`")?;
        let witness = members.object("witness", "the authorization's `witness`")?;
        Ok(Self {
            from: read_address(members, "from")?,
            token: read_address(permitted, "token")?,
            amount: Amount(read_uint(permitted, "amount")?),
            spender: read_address(members, "spender")?,
            nonce: Nonce(read_uint(members, "nonce")?.to_be_bytes()),
            deadline: read_uint(members, "deadline")?,
            to: read_address(witness, "to")?,
            facilitator: (scheme == Terms::UPTO)
                .then(|| read_address(witness, "facilitator"))
                .transpose()?,
            valid_after: read_uint(witness, "validAfter")?,
        })
    }

    /// The digest that the payer signs.
    pub fn digest(&self, chain_id: u64) -> Digest {
        let domain = Eip712Domain::new(
            Some("Permit2".into()),
            None,
            Some(U256::from(chain_id)),
            Some(Self::CONTRACT),
            None,
        );
        macro_rules! digest {
            ($scheme:ident $(, $facilitator:ident)?) => {
                typed::$scheme::PermitWitnessTransferFrom {
                    permitted: typed::$scheme::TokenPermissions { token: self.token, amount: self.amount.0 },
                    spender: self.spender,
                    nonce: U256::from_be_bytes(self.nonce.0),
                    deadline: self.deadline,
                    witness: typed::$scheme::Witness { to: self.to, validAfter: self.valid_after $(, $facilitator)? },
                }
                .eip712_signing_hash(&domain)
            };
        }
        Digest(
            self.facilitator
                .map_or_else(|| digest!(exact), |facilitator| digest!(upto, facilitator))
                .0,
        )
    }
}

fn read_address(members: Members<'_>, member: &'static str) -> Result<Address, ReadError> {
    let address = from_hex(members.text(member)?).map(Address::new);
    address.ok_or(members.invalid(member, expected("an address: 0x and 40 hex digits")))
}

/// The forms on which clients agree: decimal text, hex text, or a JSON number that no parser rounds.
fn read_uint(members: Members<'_>, member: &'static str) -> Result<U256, ReadError> {
    let value = match members.value(member)? {
        Value::Number(number) => {
            number.as_u64().filter(|number| *number <= 1 << 53).map(U256::from)
        }
        Value::String(text) => match text.strip_prefix("0x") {
            Some(hex) if !hex.is_empty() && hex.bytes().all(|b| b.is_ascii_hexdigit()) => {
                U256::from_str_radix(hex, 16).ok()
            }
            _ => text.parse::<Amount>().ok().map(|amount| amount.0),
        },
        _ => None,
    };
    value.ok_or(members.invalid(member, expected("a whole number in decimal digits, below 2^256")))
}
