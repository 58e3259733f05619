//! The payment: the buyer's signed authorization, and what the buyer says that it is for.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::extensions::{PAYMENT_IDENTIFIER, RECOVERY};
use super::header;
use crate::members::{Members, extension, set_extension};
use crate::{Authorization, Authorized, Challenge, Network, ReadError, Terms};

/// A version of the x402 protocol.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Version {
    /// `X-PAYMENT`, with the challenge in the body and networks by name.
    V1,
    /// `PAYMENT-SIGNATURE`, with the challenge in a header and networks by CAIP-2 id.
    V2,
}

impl Version {
    pub(super) fn of(message: Members<'_>) -> Result<Self, ReadError> {
        match message.integer("x402Version")? {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            version => Err(ReadError::UnsupportedVersion { format: "x402", version }),
        }
    }

    /// The value of `x402Version`.
    pub const fn number(self) -> u8 {
        match self {
            Self::V1 => 1,
            Self::V2 => 2,
        }
    }

    /// The header that carries a payment.
    pub const fn payment_header(self) -> &'static str {
        match self {
            Self::V1 => header::PAYMENT_V1,
            Self::V2 => header::PAYMENT,
        }
    }

    /// The header that carries a settlement response.
    pub const fn settlement_header(self) -> &'static str {
        match self {
            Self::V1 => header::SETTLEMENT_V1,
            Self::V2 => header::SETTLEMENT,
        }
    }
}

/// A `PaymentPayload`, v1 or v2.
#[derive(Clone, PartialEq)]
pub struct Payment {
    json: Value,
    version: Version,
    scheme: String,
    network: Network,
    accepted: Option<Terms>,
    authorization: Authorization,
}

super::message!(Payment, refuse_case_twins);

/// Go and .NET match member names without regard to case. Given both `accepted` and `Accepted`, a
/// seller or facilitator written in them would check one while we signed for the other.
fn refuse_case_twins(json: &Value) -> Result<(), ReadError> {
    let mut seen = HashSet::new();
    for (key, value) in json.as_object().into_iter().flatten() {
        if !seen.insert(key.to_lowercase().to_uppercase()) {
            return Err(ReadError::Ambiguous("two keys of the payment differ only in letter case"));
        }
        // These are the seller's own, echoed, and no receipt rests on them.
        if !["extensions", "extra", "outputSchema"].contains(&key.as_str()) {
            refuse_case_twins(value)?;
        }
    }
    Ok(())
}

impl Payment {
    /// Reads a payment, refusing one that holds two kinds of authorization.
    pub fn from_json(json: Value) -> Result<Self, ReadError> {
        let payment = Members::of("the payment", &json)?;
        let version = Version::of(payment)?;
        // Nothing checks an `accepted` in a v1 payment, so it is not read.
        let accepted = match version {
            Version::V1 => None,
            Version::V2 => Some(Terms::from_json(payment.value("accepted")?)?),
        };
        let (scheme, network) = match &accepted {
            Some(terms) => (terms.scheme.clone(), terms.network.clone()),
            None => (payment.text("scheme")?.to_owned(), payment.parse::<Network>("network")?),
        };
        let payload = payment.object("payload", "the payment's `payload`")?;
        let authorization =
            Authorization::from_payload(payload, &scheme, network.chain_id().is_some())?;
        Ok(Self { json, version, scheme, network, accepted, authorization })
    }

    /// The payment that answers `challenge` with `payload`, for its entry `terms` as written.
    /// A v2 payment echoes the challenge's resource and extensions, as the protocol asks.
    pub fn answering(
        challenge: &Challenge,
        terms: &Value,
        payload: Value,
    ) -> Result<Self, ReadError> {
        let version = challenge.version()?;
        let mut json = json!({ "x402Version": version.number(), "payload": payload });
        let (source, echoed) = match version {
            Version::V1 => (terms, ["scheme", "network"]),
            Version::V2 => {
                json["accepted"] = terms.clone();
                (challenge.json(), ["resource", "extensions"])
            }
        };
        for member in echoed {
            if let Some(value) = source.get(member) {
                json[member] = value.clone();
            }
        }
        Self::from_json(json)
    }

    /// The protocol version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The scheme that the buyer names.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The network that the buyer names.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The terms that a v2 buyer says it accepted. They are not signed.
    pub fn accepted(&self) -> Option<&Terms> {
        self.accepted.as_ref()
    }

    /// The authorization in the payload.
    pub fn authorization(&self) -> &Authorization {
        &self.authorization
    }

    /// The payload as written.
    pub fn payload(&self) -> &Value {
        &self.json["payload"]
    }

    /// What this payment authorizes. A v1 payment names no token, so pass its challenge if you hold it.
    pub fn authorized(&self, challenge: Option<&Challenge>) -> Authorized {
        Authorized::new(
            self,
            challenge.into_iter().flat_map(Challenge::accepts).filter_map(|(_, terms)| terms.ok()),
        )
    }

    /// What this payment authorizes, for a seller who knows which terms it offered.
    pub fn authorized_among(&self, offered: impl IntoIterator<Item = Terms>) -> Authorized {
        Authorized::new(self, offered.into_iter())
    }

    /// The buyer's idempotency key from the `payment-identifier` extension, as written. A secret.
    pub fn identifier(&self) -> Option<&Value> {
        extension(&self.json, PAYMENT_IDENTIFIER, "id")
    }

    /// Sets the buyer's idempotency key.
    pub fn set_identifier(&mut self, key: &str) {
        if extension(&self.json, PAYMENT_IDENTIFIER, "required").is_none() {
            set_extension(&mut self.json, PAYMENT_IDENTIFIER, "required", false.into());
        }
        set_extension(&mut self.json, PAYMENT_IDENTIFIER, "id", key.into());
    }

    /// The challenge's recovery token, as the buyer echoed it. A secret.
    pub fn recovery_token(&self) -> Option<&str> {
        extension(&self.json, RECOVERY, "token")?.as_str()
    }

    /// The payment without its `extensions`, where the retry secrets are.
    #[must_use]
    pub fn without_secrets(mut self) -> Self {
        self.json.as_object_mut().map(|members| members.remove("extensions"));
        self
    }
}

/// Leaves out the JSON, which holds retry secrets and a signature that can still be spent.
impl std::fmt::Debug for Payment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Payment")
            .field("version", &self.version)
            .field("network", &self.network)
            .field("authorization", &self.authorization)
            .finish_non_exhaustive()
    }
}
