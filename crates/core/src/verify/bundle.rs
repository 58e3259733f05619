//! The recovery draft's `evidence_bundle`: a hash that a JSON body carries of itself.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::Serialize;
use serde_json::Value;

use crate::json::Parsed;
use crate::members::extension;
use crate::text::Quoted;
use crate::wire::extensions::RECOVERY;
use crate::{Body, Challenge, Digest, Held, Payment, jcs};

crate::value::keywords! {
    /// Whether a body agrees with the hash in its own `evidence_bundle`.
    Consistency, "consistent, inconsistent or unchecked" {
        /// It does.
        Consistent = "consistent",
        /// It does not.
        Inconsistent = "inconsistent",
        /// The hash could not be recomputed.
        Unchecked = "unchecked",
    }
}

/// What recomputing the `responseHash` of a body's `evidence_bundle` showed.
///
/// Nobody signs a bundle, and whoever changes the body can change the hash with it. So it is no
/// [`Check`](crate::Check), and has no part in the verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct EvidenceBundle {
    /// The outcome.
    pub status: Consistency,
    /// The values compared. It is safe to print on a terminal.
    pub message: String,
}

const MEMBER: &str = "evidence_bundle";

impl EvidenceBundle {
    /// `None` unless the answer is a JSON object with a bundle in it.
    pub(super) fn recompute(held: &Held<'_>) -> Option<Self> {
        static NAME: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(MEMBER));
        let Body::Bytes(bytes) = &held.response?.body else { return None };
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return None;
        }
        NAME.find(bytes)?;
        let body = Parsed::body(bytes).ok()?;
        let stated = body.value.get(MEMBER).filter(|bundle| bundle.is_object())?;
        let stated = stated["responseHash"].as_str().unwrap_or_default().to_owned();

        let (status, finding) = match projection_hash(body, bytes, held) {
            Err(obstacle) => (Consistency::Unchecked, obstacle),
            Ok((hash, left_out)) => {
                let computed = format!("the body, less {left_out}, hashes to {hash}");
                if stated.strip_prefix("0x").unwrap_or(&stated).eq_ignore_ascii_case(&hash) {
                    (Consistency::Consistent, format!("{computed}, as its bundle says"))
                } else {
                    let finding = format!("{computed}, but its bundle says {}", Quoted(&stated));
                    (Consistency::Inconsistent, finding)
                }
            }
        };
        let message =
            format!("{finding}; a bundle is unsigned, and never shows who wrote the body");
        Some(Self { status, message })
    }
}

/// The bare hex hash of the body without its excluded keys, and those keys for a message.
fn projection_hash(
    body: Parsed,
    bytes: &[u8],
    held: &Held<'_>,
) -> Result<(String, String), String> {
    let excluded = excluded_keys(held).ok_or(
        "no `excludedKeys` are declared in what is held; use a capture that includes the challenge",
    )?;
    let mut body = jcs::exact(body, bytes)
        .map_err(|error| format!("the body has no canonical form ({error})"))?;
    if let Some(members) = body.as_object_mut() {
        for key in &excluded {
            members.remove(*key);
        }
    }
    let hash = hex::encode(Digest::sha256(jcs::to_vec(&body)).0);
    Ok((hash, format!("the keys {}", Quoted(&excluded.join(", ")))))
}

/// The projection that the challenge declares. A v2 payment echoes the declaration.
fn excluded_keys<'a>(held: &Held<'a>) -> Option<Vec<&'a str>> {
    let messages = [held.challenge.map(Challenge::json), held.payment.map(Payment::json)];
    let declared = messages
        .into_iter()
        .flatten()
        .find_map(|message| extension(message, RECOVERY, "excludedKeys"))?;
    declared.as_array()?.iter().map(Value::as_str).collect()
}
