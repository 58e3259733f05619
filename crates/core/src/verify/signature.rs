//! The `signature` check: which key, if any, signed this?

use super::Verifier;
use crate::signed::{Jws, Opened, Proof};
use crate::text::Quoted;
use crate::{Check, Claims, Code, KeyId, OpenError, Origin};

pub(super) fn unopened(error: OpenError) -> Check {
    match error {
        OpenError::Malformed(cause) => {
            Check::fail(Code::Malformed, format!("{cause}; ask the seller for a sound receipt"))
        }
        OpenError::Unsupported(cause) => Check::unproven(Code::Unsupported, cause),
    }
}

impl Verifier {
    /// The key under which the signature holds, or the check that says why there is none.
    pub(super) fn find_signer(
        &self,
        opened: &Opened<'_>,
        origin: Option<&Origin>,
    ) -> Result<KeyId, Check> {
        let signatures = match opened.claims {
            Claims::Offer(_) => &self.offer_signatures,
            _ => &self.signatures,
        };
        let holds =
            |key: &KeyId, jws: &Jws<'_>| signatures.verify(key, jws.signed_bytes, &jws.signature);
        match &opened.proof {
            Proof::Eip712 { digest, signature } => {
                let address = signatures.recover(signature, *digest);
                address.map(KeyId::from).ok_or_else(|| {
                    Check::fail(Code::BadSignature, "the signature recovers to no key")
                })
            }
            Proof::Jws(jws) => match &jws.header.key {
                Some(key) if holds(key, jws) => Ok(key.clone()),
                Some(key) => Err(does_not_hold(key, "")),
                None => self.find_named_key(jws, origin, |key| holds(key, jws)),
            },
        }
    }

    /// A `kid` such as `did:web:…#key-1` is a label, which a seller may move to a new key. So
    /// each key that we hold is tried, and nothing is ever fetched.
    fn find_named_key(
        &self,
        jws: &Jws<'_>,
        origin: Option<&Origin>,
        holds: impl Fn(&KeyId) -> bool,
    ) -> Result<KeyId, Check> {
        let (algorithm, kid) = (jws.header.algorithm, &jws.header.kid);
        let listed = || {
            origin
                .into_iter()
                .flat_map(|origin| self.trust.file.speaking_for(origin))
                .flat_map(|listed| listed.keys.iter().rev())
        };
        let labelled =
            listed().filter(|trusted| trusted.kids.contains(kid)).map(|trusted| &trusted.key);
        let expected = self.trust.pinned.iter().chain(labelled).filter(|key| key.suits(algorithm));
        let others =
            listed().filter(|trusted| !trusted.kids.contains(kid)).map(|trusted| &trusted.key);
        if let Some(key) =
            expected.clone().chain(others.filter(|key| key.suits(algorithm))).find(|key| holds(key))
        {
            return Ok(key.clone());
        }
        let origin = origin.map_or("ORIGIN", Origin::as_str);
        let next_step = format!("run `receipt trust add {origin}`, or give the key with --signer");
        Err(match expected.clone().next() {
            Some(key) => does_not_hold(key, &format!("; if the seller has a new key, {next_step}")),
            None => Check::unproven(
                Code::UnknownKey,
                format!("no key is held for {}; {next_step}", Quoted(kid)),
            ),
        })
    }
}

fn does_not_hold(key: &KeyId, advice: &str) -> Check {
    Check::fail(
        Code::BadSignature,
        format!(
            "the signature does not hold under {key}: the content was changed, or another key signed it{advice}"
        ),
    )
}

pub(super) fn passed(opened: &Opened<'_>) -> Check {
    let format = match &opened.proof {
        Proof::Eip712 { .. } => "EIP-712",
        Proof::Jws(jws) => jws.header.algorithm.jws_name().unwrap_or_default(),
    };
    Check::pass([opened.claims.kind().title(), " with a sound ", format, " signature"].concat())
}
