//! What a fetch brings.

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use x402_receipt::{
    Body, Chain, ChainQuery, Evidence, Held, OnChain, Purchase, ReadError, Report, Response,
    Verifier,
};
use x402_receipt_ledger::{LedgerError, RecordKey};

use super::transport::now;
use crate::decision::{Case, Reply};

/// What a fetch brought.
#[derive(Debug)]
pub enum Fetched {
    /// The seller asked for no payment. The status may be any but 402.
    Free(Answer),
    /// The answer that a payment bought.
    Bought(Box<Bought>),
}

/// An HTTP answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Its status.
    pub status: StatusCode,
    /// Its headers, as they came.
    pub headers: HeaderMap,
    /// Its body, with any `Content-Encoding` removed.
    pub body: Bytes,
    /// Why the `Content-Encoding` could not be removed, if so. `body` is then as it came.
    pub undecoded: Option<String>,
}

/// A paid answer. It is handed over whatever its receipt is worth, so read [`Self::report`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Bought {
    /// The answer.
    pub answer: Answer,
    /// The purchase, with both bodies and no retry secret.
    pub evidence: Evidence,
    /// What the verifier made of it.
    pub report: Report,
    /// What the reply said about the money; `None` if the answer came from the ledger, because
    /// another fetch of the same purchase had got it.
    pub case: Option<Case>,
    /// What a node showed, if one was given for the network.
    pub on_chain: Option<OnChain>,
    /// Why the delivery is not in the ledger, where the purchase then stays open.
    pub unrecorded: Option<LedgerError>,
    pub(super) key: RecordKey,
    pub(super) duplicate_key: Option<String>,
}

impl Answer {
    pub(crate) fn plain_body(&self) -> Option<&[u8]> {
        self.undecoded.is_none().then_some(&self.body)
    }

    /// It, with its whole body, as a part of evidence.
    pub(crate) fn to_response(&self) -> Response {
        let body = self.plain_body().map_or(Body::Missing, |body| Body::Bytes(body.into()));
        Response { status: Some(self.status.as_u16()), body }
    }
}

impl Bought {
    /// Makes [`Self::report`] again, as after learning the seller's keys.
    pub fn verify_with(&mut self, verifier: &Verifier) {
        self.report =
            verify(verifier, &self.evidence, self.duplicate_key.as_ref(), self.on_chain.as_ref());
    }
}

/// The key that a reply's settlement response has twice. It fails the purchase, as it would a file.
pub(crate) fn duplicate_key(reply: &Reply) -> Option<String> {
    match &reply.settlement {
        Some(Err(ReadError::DuplicateKey(key))) => Some(key.clone()),
        _ => None,
    }
}

/// Verifies a purchase that we made, and so vouch for.
pub(crate) fn verify(
    verifier: &Verifier,
    evidence: &Evidence,
    duplicate_key: Option<&String>,
    on_chain: Option<&OnChain>,
) -> Report {
    struct Found<'a>(&'a OnChain);

    impl Chain for Found<'_> {
        fn find(&self, _: &ChainQuery) -> OnChain {
            self.0.clone()
        }
    }

    let ambiguous = duplicate_key
        .map(|key| Purchase { duplicate_key: Some(key.clone()), ..evidence.clone().into() });
    let held = ambiguous.as_ref().map_or_else(|| evidence.into(), Held::from).vouched();
    match on_chain {
        Some(found) => verifier.verify_on(&Found(found), held, now()),
        None => verifier.verify(held, now()),
    }
}
