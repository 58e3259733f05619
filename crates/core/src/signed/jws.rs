//! The compact serialisation of a JSON Web Signature.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::members::Members;
use crate::text::Quoted;
use crate::{Algorithm, BoundReceipt, KeyId, OpenError, jcs, json, limits};

/// A JWS taken apart. The signature covers the bytes received, never a re-encoding.
pub(crate) struct Jws<'a> {
    pub header: Rc<Header>,
    pub signed_bytes: &'a [u8],
    pub signature: [u8; 64],
}

pub(crate) struct Header {
    pub algorithm: Algorithm,
    pub kid: String,
    /// The key, if `kid` spells it out. That says nothing about whose it is.
    pub key: Option<KeyId>,
    pub is_bound_receipt: bool,
}

impl<'a> Jws<'a> {
    /// The JWS and its payload.
    pub(super) fn read(compact: &'a str) -> Result<(Self, Value), OpenError> {
        limits::at_most(compact.as_bytes(), limits::HEADER_BYTES, "bytes in a JWS")?;
        let not_three_parts = || OpenError::Malformed("the JWS does not have three parts".into());
        let (signed, signature) = compact.rsplit_once('.').ok_or_else(not_three_parts)?;
        let (header, payload) = signed.split_once('.').ok_or_else(not_three_parts)?;
        let header = Header::read_remembered(header)?;
        let signature = decode("signature", signature)?.try_into();
        let signature = signature
            .map_err(|_| OpenError::Malformed("the JWS signature is not 64 bytes".into()))?;
        let payload = json::parse(&decode("payload", payload)?)?;
        Ok((Self { header, signed_bytes: signed.as_bytes(), signature }, payload))
    }

    /// The first two parts of a JWS, which are what is signed.
    pub(super) fn signing_input(
        alg: &str,
        kid: &str,
        is_bound_receipt: bool,
        payload: &Value,
    ) -> String {
        let mut header = json!({ "alg": alg, "kid": kid });
        if is_bound_receipt {
            header["typ"] = BoundReceipt::JWS_TYPE.into();
        }
        [&header, payload].map(|part| URL_SAFE_NO_PAD.encode(jcs::to_vec(part))).join(".")
    }

    pub(super) fn compact(signing_input: &str, signature: &[u8]) -> String {
        format!("{signing_input}.{}", URL_SAFE_NO_PAD.encode(signature))
    }
}

impl Header {
    /// A seller's receipts all have one header, and unpacking its key costs a tenth of a verification.
    fn read_remembered(encoded: &str) -> Result<Rc<Self>, OpenError> {
        const MOST_HEADERS: usize = 512;
        const MOST_BYTES: usize = 1024;
        thread_local!(static SEEN: RefCell<HashMap<String, Rc<Header>>> = RefCell::default());
        SEEN.with_borrow_mut(|seen| {
            if let Some(header) = seen.get(encoded) {
                return Ok(Rc::clone(header));
            }
            let header = Rc::new(Self::read(encoded)?);
            if seen.len() == MOST_HEADERS {
                seen.clear();
            }
            if encoded.len() <= MOST_BYTES {
                seen.insert(encoded.to_owned(), Rc::clone(&header));
            }
            Ok(header)
        })
    }

    fn read(encoded: &str) -> Result<Self, OpenError> {
        let json = json::parse(&decode("header", encoded)?)?;
        let header = Members::of("the JWS header", &json)?;
        let (alg, kid) = (header.text("alg")?, header.text("kid")?);
        if json.get("crit").is_some() || kid.is_empty() {
            return Err(OpenError::Malformed("the JWS header has `crit` or an empty `kid`".into()));
        }
        let algorithm = Algorithm::from_jws_name(alg).ok_or_else(|| {
            let other_public_key_algorithms =
                ["ES384", "ES512", "Ed448", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512"];
            let problem =
                format!("the JWS algorithm {} is not EdDSA, ES256 or ES256K", Quoted(alg));
            if other_public_key_algorithms.contains(&alg) {
                OpenError::Unsupported(problem)
            } else {
                OpenError::Malformed(problem)
            }
        })?;
        let key = kid.parse::<KeyId>().ok();
        if key.as_ref().is_some_and(|key| !key.suits(algorithm)) {
            return Err(OpenError::Malformed(format!(
                "the JWS says {alg}, but its `kid` is a key on another curve"
            )));
        }
        let is_bound_receipt =
            header.optional("typ", Members::text)? == Some(BoundReceipt::JWS_TYPE);
        Ok(Self { algorithm, kid: kid.to_owned(), key, is_bound_receipt })
    }
}

fn decode(part: &str, text: &str) -> Result<Vec<u8>, OpenError> {
    URL_SAFE_NO_PAD
        .decode(text)
        .map_err(|_| OpenError::Malformed(format!("the JWS {part} is not unpadded base64url")))
}
