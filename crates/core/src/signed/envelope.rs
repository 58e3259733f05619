//! The `{format, payload?, signature}` envelope: sealing claims in one, and opening one.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::Jws;
use super::schema::Schema;
use crate::error::expected;
use crate::key::Recoverable;
use crate::members::Members;
use crate::text::Quoted;
use crate::value::from_hex;
use crate::{Algorithm, BoundReceipt, Claims, Digest, KeyId, Kind, ReadError, SignError};

/// A signed receipt or offer, as it goes on the wire.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[serde(transparent)]
pub struct Envelope(Value);

impl Envelope {
    /// The envelope of a compact JWS.
    pub fn from_jws(compact: &str) -> Self {
        Self(json!({ "format": "jws", "signature": compact }))
    }

    /// The envelope as JSON.
    pub fn json(&self) -> &Value {
        &self.0
    }

    /// What an envelope says, typed and as written, **without checking its signature**.
    pub fn peek(envelope: &Value) -> Result<(Claims, Value), OpenError> {
        Opened::read(envelope, Slot::Bare)
            .map(|opened| (opened.claims, opened.payload.into_owned()))
    }
}

impl From<Envelope> for Value {
    fn from(envelope: Envelope) -> Self {
        envelope.0
    }
}

/// Why an envelope could not be opened.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// It breaks the rules of its format.
    #[error("{0}")]
    Malformed(String),
    /// It may be sound, in a format or version that this release does not know.
    #[error("{0}")]
    Unsupported(String),
}

impl OpenError {
    pub(super) fn version(version: u64) -> Self {
        Self::Unsupported(format!(
            "version {version} with these members is no format that this release knows"
        ))
    }
}

impl From<ReadError> for OpenError {
    fn from(error: ReadError) -> Self {
        Self::Malformed(error.to_string())
    }
}

/// Where an envelope was found, which limits what it may be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    BoundReceipt,
    StockReceipt,
    Offer,
    Bare,
}

/// A well-formed envelope whose signature is yet to be checked.
pub(crate) struct Opened<'a> {
    pub claims: Claims,
    pub payload: Cow<'a, Value>,
    pub proof: Proof<'a>,
}

pub(crate) enum Proof<'a> {
    Eip712 { digest: Digest, signature: Recoverable },
    Jws(Jws<'a>),
}

impl<'a> Opened<'a> {
    pub fn read(envelope: &'a Value, slot: Slot) -> Result<Self, OpenError> {
        let envelope = Members::of("the envelope", envelope)?;
        match envelope.text("format")? {
            "eip712" => {
                let payload = envelope.value("payload")?;
                let claims = read_claims(payload, slot, None)?;
                let signature = from_hex(envelope.text("signature")?).map(Recoverable);
                let signature = signature
                    .ok_or(envelope.invalid("signature", expected("0x and 65 bytes of hex")))?;
                let digest = Schema::of(claims.kind()).digest(payload);
                Ok(Self {
                    claims,
                    payload: Cow::Borrowed(payload),
                    proof: Proof::Eip712 { digest, signature },
                })
            }
            // A `payload` beside a JWS is not what was signed, so it is never read.
            "jws" => {
                let (jws, payload) = Jws::read(envelope.text("signature")?)?;
                let claims = read_claims(&payload, slot, Some(&jws))?;
                Ok(Self { claims, payload: Cow::Owned(payload), proof: Proof::Jws(jws) })
            }
            other => Err(OpenError::Unsupported(format!(
                "the format {} is neither eip712 nor jws",
                Quoted(other)
            ))),
        }
    }
}

fn read_claims(payload: &Value, slot: Slot, jws: Option<&Jws<'_>>) -> Result<Claims, OpenError> {
    let members = Members::of("the signed payload", payload)?;
    let typed_as_bound = jws.map(|jws| jws.header.is_bound_receipt);
    let kind = if slot == Slot::BoundReceipt || typed_as_bound == Some(true) {
        match members.integer("version")? {
            1 => Kind::Bound,
            version => return Err(OpenError::version(version)),
        }
    } else {
        Kind::of(members)?
    };
    if slot != Slot::Bare && (slot == Slot::Offer) != (kind == Kind::Offer) {
        return Err(OpenError::Malformed(format!(
            "this is no place for a signed {}",
            kind.title()
        )));
    }
    if kind == Kind::Bound && typed_as_bound == Some(false) {
        return Err(OpenError::Malformed(format!(
            "the JWS of a bound receipt must have the `typ` {}",
            BoundReceipt::JWS_TYPE
        )));
    }
    // EIP-712 signs only the members of its type. A JWS signs them all, and only ours forbids more.
    if (jws.is_none() || kind == Kind::Bound)
        && let Some(member) = Schema::of(kind).stranger(payload)
    {
        return Err(OpenError::Malformed(format!(
            "{} is not a member of the {}",
            Quoted(member),
            kind.title()
        )));
    }
    Claims::read(kind, members)
}

/// Claims that are ready for a signer.
pub(crate) enum Unsigned {
    Eip712 { payload: Value, digest: Digest },
    Jws { signing_input: String },
}

impl Unsigned {
    pub fn new(claims: &Claims, algorithm: Algorithm, kid: &str) -> Self {
        let payload = claims.to_payload();
        match algorithm.jws_name() {
            None => Self::Eip712 { digest: Schema::of(claims.kind()).digest(&payload), payload },
            Some(alg) => Self::Jws {
                signing_input: Jws::signing_input(alg, kid, claims.kind() == Kind::Bound, &payload),
            },
        }
    }

    pub fn message(&self) -> &[u8] {
        match self {
            Self::Eip712 { digest, .. } => &digest.0,
            Self::Jws { signing_input } => signing_input.as_bytes(),
        }
    }

    /// A key service may answer with another key's signature, or with DER.
    pub fn check(&self, key: &KeyId, signature: &[u8]) -> Result<(), SignError> {
        let holds = match self {
            Self::Eip712 { digest, .. } => {
                let signer =
                    signature.try_into().ok().and_then(|bytes| Recoverable(bytes).recover(*digest));
                signer.is_some() && signer == key.address()
            }
            Self::Jws { .. } => {
                signature.try_into().is_ok_and(|signature| key.verifies(self.message(), signature))
            }
        };
        if holds {
            Ok(())
        } else {
            Err(SignError::new(format!("the signer's answer is not a signature by {key}")))
        }
    }

    pub fn seal(self, signature: &[u8]) -> Envelope {
        match self {
            Self::Eip712 { payload, .. } => {
                let mut envelope = json!({ "format": "eip712", "signature": alloy_primitives::hex::encode_prefixed(signature) });
                envelope["payload"] = payload;
                Envelope(envelope)
            }
            Self::Jws { signing_input } => {
                Envelope::from_jws(&Jws::compact(&signing_input, signature))
            }
        }
    }
}
