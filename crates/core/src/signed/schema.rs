//! The members of each signed payload, and its EIP-712 digest.

use std::cell::RefCell;
use std::sync::OnceLock;

use alloy_primitives::{B256, U256, keccak256};
use alloy_sol_types::{Eip712Domain, SolType, sol_data};
use serde_json::Value;

use crate::members::whole_number;
use crate::{Digest, Kind};

/// The EIP-712 type of a payload. Every member is a `string`, but for the [`NUMBERS`].
pub(super) struct Schema {
    domain: &'static str,
    primary_type: &'static str,
    members: [&'static [&'static str]; 2],
    /// The domain separator and the type hash.
    hashes: OnceLock<(B256, B256)>,
}

const NUMBERS: [&str; 4] = ["version", "issuedAt", "status", "validUntil"];
const STOCK: &[&str] = &["version", "network", "resourceUrl", "payer", "issuedAt", "transaction"];
const BINDINGS: &[&str] = &[
    "scheme",
    "asset",
    "payTo",
    "amount",
    "operationId",
    "authorizationMethod",
    "nonce",
    "authorizationHash",
    "requestHash",
    "status",
    "responseHash",
    "responseHashEncoding",
];
const OFFER: &[&str] =
    &["version", "resourceUrl", "scheme", "network", "asset", "payTo", "amount", "validUntil"];
pub(super) const DRAFT_3186: &[&str] = &["responseHash", "responseHashAlg", "responseHashEncoding"];
pub(super) const DRAFT_3827: &[&str] = &["authorizationMethod", "authorizationCommitment"];
const MOST_MEMBERS: usize = STOCK.len() + BINDINGS.len();

impl Schema {
    const fn new(
        domain: &'static str,
        primary_type: &'static str,
        members: [&'static [&'static str]; 2],
    ) -> Self {
        Self { domain, primary_type, members, hashes: OnceLock::new() }
    }

    pub fn of(kind: Kind) -> &'static Self {
        static SCHEMAS: [Schema; 5] = [
            Schema::new("x402 bound receipt", "BoundReceipt", [STOCK, BINDINGS]),
            Schema::new("x402 receipt", "Receipt", [STOCK, &[]]),
            Schema::new("x402 receipt", "Receipt", [STOCK, DRAFT_3186]),
            Schema::new("x402 receipt", "Receipt", [STOCK, DRAFT_3827]),
            Schema::new("x402 offer", "Offer", [OFFER, &[]]),
        ];
        match kind {
            Kind::Bound => &SCHEMAS[0],
            Kind::Stock => &SCHEMAS[1],
            Kind::Draft3186 => &SCHEMAS[2],
            Kind::Draft3827 => &SCHEMAS[3],
            Kind::Offer => &SCHEMAS[4],
        }
    }

    fn members(&self) -> impl Iterator<Item = &'static str> {
        self.members.into_iter().flatten().copied()
    }

    /// A member of `payload` that the type lacks.
    pub fn stranger<'a>(&self, payload: &'a Value) -> Option<&'a str> {
        payload
            .as_object()?
            .keys()
            .map(String::as_str)
            .find(|key| !self.members().any(|member| member == *key))
    }

    /// The digest of a payload that has been read as its kind, so that its members have their types.
    /// An absent optional member is signed as `""` or `0`.
    pub fn digest(&self, payload: &Value) -> Digest {
        let (separator, type_hash) = *self.hashes.get_or_init(|| {
            let typed = |member| {
                format!("{} {member}", if NUMBERS.contains(&member) { "uint256" } else { "string" })
            };
            let members = self.members().map(typed).collect::<Vec<_>>().join(",");
            let domain = Eip712Domain::new(
                Some(self.domain.into()),
                Some("1".into()),
                Some(U256::ONE),
                None,
                None,
            );
            (domain.separator(), keccak256(format!("{}({members})", self.primary_type)))
        });
        let mut encoded = Vec::with_capacity(32 * (1 + MOST_MEMBERS));
        encoded.extend_from_slice(type_hash.as_slice());
        LAST_TEXTS.with_borrow_mut(|last_texts| {
            for (member, last) in self.members().zip(last_texts) {
                let word = if NUMBERS.contains(&member) {
                    let number = whole_number(&payload[member]).unwrap_or_default();
                    sol_data::Uint::<256>::eip712_data_word(&U256::from(number))
                } else {
                    last.word_of(payload[member].as_str().unwrap_or_default())
                };
                encoded.extend_from_slice(word.as_slice());
            }
        });
        eip712_digest(separator, &encoded)
    }
}

/// The last string that was hashed for one member. From one receipt to the next half of them stay
/// the same, and hashing is the largest cost after the signatures.
#[derive(Default)]
struct LastText {
    text: String,
    word: Option<B256>,
}

thread_local!(static LAST_TEXTS: RefCell<[LastText; MOST_MEMBERS]> = RefCell::default());

impl LastText {
    fn word_of(&mut self, text: &str) -> B256 {
        const MOST_BYTES: usize = 1024;
        let hash = || sol_data::String::eip712_data_word(text);
        if text.len() > MOST_BYTES {
            return hash();
        }
        if self.text != text {
            text.clone_into(&mut self.text);
            self.word = None;
        }
        *self.word.get_or_insert_with(hash)
    }
}

/// The digest of a struct, given as its type hash followed by its encoded members.
pub(crate) fn eip712_digest(domain_separator: B256, encoded_struct: &[u8]) -> Digest {
    Digest(
        keccak256(
            [b"\x19\x01", domain_separator.as_slice(), keccak256(encoded_struct).as_slice()]
                .concat(),
        )
        .0,
    )
}
