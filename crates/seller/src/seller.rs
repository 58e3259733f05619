//! What the hook and the gate share: who is selling, with which key, into which ledger.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, header};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use x402_receipt::coding::{self, DecodeError};
use x402_receipt::{Digest, HashEncoding, HttpUrl, Issuer, Origin, ResponseHash, limits};
use x402_receipt_ledger::Ledger;

/// A seller: its public origin, its signing key and its ledger. Clones share them.
#[derive(Debug, Clone)]
pub struct Seller {
    pub(crate) origin: Origin,
    pub(crate) issuer: Issuer,
    pub(crate) ledger: Ledger,
    pub(crate) limits: Limits,
    /// Bytes of request bodies that may yet be buffered.
    pub(crate) request_room: Arc<Semaphore>,
    /// Sales run here, apart from their connections, so that a buyer who leaves stops none midway.
    pub(crate) sales: TaskTracker,
    hash_encoding: HashEncoding,
}

/// How much is buffered, and for how long.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of a paid request's body: 8 MiB. Past it the gate answers 413 and the hook streams.
    pub request_bytes: usize,
    /// Bytes of a paid answer, encoded or decoded: 16 MiB. Past it the gate charges nothing, and
    /// the hook sends the answer without a receipt.
    pub response_bytes: usize,
    /// How long a paid request's body may take to arrive, and in the hook an answer's: 10 s.
    pub body_time: Duration,
    /// How long the gate waits for a handler's whole answer: 2 minutes.
    pub handler_time: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 8 << 20,
            response_bytes: limits::BODY_BYTES,
            body_time: Duration::from_secs(10),
            handler_time: Duration::from_secs(120),
        }
    }
}

/// The hashes of an answer's body, without its content encoding.
#[derive(Debug, Clone, Copy)]
pub(crate) struct BodyHashes {
    /// What evidence records.
    pub raw: Digest,
    /// What the receipt says.
    pub signed: ResponseHash,
}

impl Seller {
    /// `origin` is where buyers reach the service. Receipts name it, and never the `Host` header.
    pub fn new(origin: Origin, issuer: impl Into<Issuer>, ledger: Ledger) -> Self {
        let limits = Limits::default();
        let (issuer, sales, hash_encoding) = (issuer.into(), TaskTracker::new(), HashEncoding::Raw);
        Self {
            origin,
            issuer,
            ledger,
            limits,
            request_room: room_for(limits),
            sales,
            hash_encoding,
        }
    }

    /// Signs the hash of JSON answers in this form. Other answers are always hashed raw.
    #[must_use]
    pub fn hashing(self, hash_encoding: HashEncoding) -> Self {
        Self { hash_encoding, ..self }
    }

    /// Changes how much is buffered.
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, request_room: room_for(limits), ..self }
    }

    /// Waits until the sales under way are settled and recorded. Call it before the process
    /// exits, once the server has stopped accepting requests.
    pub async fn drain(&self) {
        self.sales.close();
        self.sales.wait().await;
    }

    /// The public URL of a request. A nested axum router has cut its prefix off `parts.uri`.
    pub(crate) fn url_of(&self, parts: &Parts) -> HttpUrl {
        let uri = parts
            .extensions
            .get::<axum::extract::OriginalUri>()
            .map_or(&parts.uri, |original| &original.0);
        self.origin.join(uri.path_and_query().map_or("/", |target| target.as_str()))
    }

    pub(crate) async fn hash_answer(
        &self,
        headers: &HeaderMap,
        body: &Bytes,
    ) -> Result<BodyHashes, DecodeError> {
        const QUICK_BYTES: usize = 64 << 10;
        let codings = headers
            .get_all(header::CONTENT_ENCODING)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        let (coding, body) = (codings.collect::<Vec<_>>().join(","), body.clone());
        let is_quick = coding.is_empty() && body.len() <= QUICK_BYTES;
        let (encoding, most_bytes) = (self.hash_encoding, self.limits.response_bytes);
        let hash = move || {
            let decoded = coding::decode(&coding, &body, most_bytes)?;
            let signed = ResponseHash::preferring(encoding, &decoded);
            let raw = if signed.encoding == HashEncoding::Raw {
                signed.digest
            } else {
                Digest::sha256(&decoded)
            };
            Ok(BodyHashes { raw, signed })
        };
        if is_quick {
            hash()
        } else {
            tokio::task::spawn_blocking(hash).await.map_err(std::io::Error::other)?
        }
    }
}

/// Anyone can attach a payment-shaped header to a large body, so all of them share one bound.
fn room_for(limits: Limits) -> Arc<Semaphore> {
    const LARGEST_BODIES: usize = 16;
    Arc::new(Semaphore::new(
        limits.request_bytes.saturating_mul(LARGEST_BODIES).clamp(64 << 20, Semaphore::MAX_PERMITS),
    ))
}
