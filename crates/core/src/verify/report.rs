//! What the verifier established about one purchase.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value;

use crate::{Authorized, Check, CheckName, Claims, EvidenceBundle, KeyId, Required, Status};

crate::value::keywords! {
    /// The outcome for a whole purchase.
    Verdict, "verified, unproven or failed" {
        /// No check failed, and every required one passed.
        Verified = "verified",
        /// No check failed, but a required one is unproven.
        Unproven = "unproven",
        /// A check failed.
        Failed = "failed",
    }
}

/// The outcome of every check on one purchase. Only the [`Verifier`](crate::Verifier) makes one.
///
/// It serialises as the report of `receipt verify --json`.
#[derive(Debug, Clone)]
pub struct Report {
    /// In the order of [`CheckName::ALL`].
    pub(super) checks: [Check; CheckName::ALL.len()],
    pub(super) required: Required,
    pub(super) signer: Option<KeyId>,
    pub(super) signed: Option<(Claims, Value)>,
    pub(super) authorized: Option<Authorized>,
    pub(super) evidence_bundle: Option<EvidenceBundle>,
}

/// Proof that a purchase was verified. There is no way to make one but [`Report::verified`].
#[derive(Debug, Clone, Copy)]
pub struct Verified<'a> {
    signer: &'a KeyId,
    claims: &'a Claims,
}

impl<'a> Verified<'a> {
    /// The trusted key that signed.
    pub fn signer(self) -> &'a KeyId {
        self.signer
    }

    /// What it signed.
    pub fn claims(self) -> &'a Claims {
        self.claims
    }
}

impl Report {
    /// The version of the JSON format.
    pub const VERSION: u64 = 1;

    /// The outcome for the whole purchase.
    pub fn verdict(&self) -> Verdict {
        let weight = |(name, check): (CheckName, &Check)| match check.status {
            Status::Fail => Verdict::Failed,
            Status::Unproven if self.required.contains(name) => Verdict::Unproven,
            Status::Unproven | Status::Pass => Verdict::Verified,
        };
        self.checks().map(weight).fold(Verdict::Verified, Verdict::max)
    }

    /// The signer and its claims, if the verdict is [`Verdict::Verified`].
    pub fn verified(&self) -> Option<Verified<'_>> {
        let verified =
            Verified { signer: self.signer.as_ref()?, claims: self.unverified_claims()? };
        (self.verdict() == Verdict::Verified).then_some(verified)
    }

    /// The outcome of one check.
    pub fn check(&self, name: CheckName) -> &Check {
        &self.checks[name as usize]
    }

    /// Every check, in order.
    pub fn checks(&self) -> impl Iterator<Item = (CheckName, &Check)> {
        CheckName::ALL.iter().copied().zip(&self.checks)
    }

    /// The checks that the verdict needed.
    pub fn required(&self) -> Required {
        self.required
    }

    /// The key under which the signature holds, trusted or not.
    pub fn signer(&self) -> Option<&KeyId> {
        self.signer.as_ref()
    }

    /// What the receipt or offer says, whatever the verdict.
    pub fn unverified_claims(&self) -> Option<&Claims> {
        self.signed.as_ref().map(|(claims, _)| claims)
    }

    /// The payment that the receipt was compared with.
    pub fn authorized(&self) -> Option<&Authorized> {
        self.authorized.as_ref()
    }

    /// Whether the answer agrees with its own unsigned `evidence_bundle`, if it has one.
    pub fn evidence_bundle(&self) -> Option<&EvidenceBundle> {
        self.evidence_bundle.as_ref()
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Checks<'a>(&'a Report);

        impl Serialize for Checks<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.checks().map(|(name, check)| (name.as_str(), check)))
            }
        }

        let mut report = serializer.serialize_map(None)?;
        report.serialize_entry("report", &Self::VERSION)?;
        report.serialize_entry("verdict", &self.verdict())?;
        report.serialize_entry("checks", &Checks(self))?;
        report.serialize_entry("signer", &self.signer.as_ref().map(KeyId::as_str))?;
        report.serialize_entry("kind", &self.unverified_claims().map(Claims::kind))?;
        report.serialize_entry("receipt", &self.signed.as_ref().map(|(_, payload)| payload))?;
        if let Some(bundle) = &self.evidence_bundle {
            report.serialize_entry("evidenceBundle", bundle)?;
        }
        report.end()
    }
}
