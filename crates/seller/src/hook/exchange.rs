//! One paid request through the hook.

use std::sync::Arc;

use axum::body::Body;
use http::{HeaderMap, Request, Response, response};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use x402_receipt::{
    self as core, BindError, BoundReceipt, Checked, Digest, Envelope, Evidence, HttpUrl,
    OperationId, Payment, ResponseHash, Sale, Settlement, Side, State, Version, header,
};
use x402_receipt_ledger::Record;

use super::HookService;
use super::recorder::{Entry, Recorded, Recorder};
use crate::buffer::Buffered;
use crate::{Seller, headers, presented, signing, telemetry};

/// x402-rs answers a v1 payment under the v2 name, so either may hold either.
pub(super) const SETTLEMENT_HEADERS: [&str; 2] = [header::SETTLEMENT, header::SETTLEMENT_V1];

type Reply = oneshot::Sender<Response<Body>>;

pub(super) struct Exchange {
    recorder: Arc<Recorder>,
    entry: Entry,
    record: Record,
    url: HttpUrl,
    operation: OperationId,
    checked: Checked<'static>,
}

impl Exchange {
    pub async fn run(
        HookService { recorder, inner }: HookService,
        request: Request<Body>,
        payment: Payment,
        turn: Option<OwnedSemaphorePermit>,
        reply: Reply,
    ) {
        // The seller has not been asked yet, so giving up here charges nothing.
        let Ok(operation) =
            OperationId::random().inspect_err(|error| telemetry::fault("randomness", error))
        else {
            return;
        };
        telemetry::name_operation(&operation);
        let (seller, (parts, body)) = (&recorder.seller, request.into_parts());
        let body = Buffered::read(
            body,
            seller.limits.request_bytes,
            seller.limits.body_time,
            Some(&seller.request_room),
        )
        .await;
        let (body, request_body, late_hash) = match body.whole().map(Digest::sha256) {
            Ok(hash) => (body.into_body(), core::Body::Hash(hash), None),
            Err(_) => {
                let (body, hash) = body.into_hashed_body();
                (body, core::Body::Missing, Some(hash))
            }
        };

        let (url, checked) =
            (seller.url_of(&parts), what_the_seller_checks(&payment, &parts.headers));
        let purchase_id = presented::keys(&parts.headers, &payment)
            .find(|key| !key.is_empty())
            .map(Digest::sha256);
        let mut evidence =
            Evidence::new(Side::Seller, seller.ledger.now().into(), payment.without_secrets());
        evidence.request = Some(core::Request {
            method: parts.method.to_string(),
            url: url.to_string(),
            body: request_body,
        });
        (evidence.operation_id, evidence.purchase_id) = (Some(operation.clone()), purchase_id);
        evidence.reason =
            Some("the payment was passed on to the seller, which gave no answer".into());
        let record = Record::new(evidence);

        // Recorded first, so that a crash while the money moves leaves a trace.
        let entry = recorder.begin(record.clone()).await;
        let Some(response) = inner.ask(Request::from_parts(parts, body)).await else {
            entry.finish(record).await;
            return;
        };
        drop(turn);
        let mut this = Self { recorder, entry, record, url, operation, checked };
        if let Some((request, Ok(hash))) =
            this.record.evidence.request.as_mut().zip(late_hash.map(|mut hash| hash.try_recv()))
        {
            request.body = core::Body::Hash(hash);
        }
        this.answer(response, reply).await;
    }

    fn seller(&self) -> &Seller {
        &self.recorder.seller
    }

    async fn answer(mut self, response: Response<Body>, reply: Reply) {
        let (mut parts, body) = response.into_parts();
        let original = settlement_in(&parts.headers);
        self.judge(original.as_ref(), parts.status);
        let Some(original) = original.filter(|_| parts.status.is_success()) else {
            self.note_release(&parts, core::Body::Missing, &reply);
            self.finish("unsigned").await;
            return drop(reply.send(Response::from_parts(parts, body)));
        };

        let limits = self.seller().limits;
        // A server drops the body of an answer to HEAD, so that is not what the buyer gets.
        let is_head =
            self.record.evidence.request.as_ref().is_some_and(|request| request.method == "HEAD");
        let body = if is_head { Body::empty() } else { body };
        let body = if headers::is_event_stream(&parts.headers) {
            Buffered::unread(body)
        } else {
            Buffered::read(body, limits.response_bytes, limits.body_time, None).await
        };
        let hashes = match body.whole() {
            Ok(bytes) => self.seller().hash_answer(&parts.headers, bytes).await,
            Err(shortfall) => {
                self.explain("body", format!("no receipt went out: {shortfall}"));
                return self.stream(parts, body, reply).await;
            }
        };
        match &hashes {
            Ok(hashes) => self.sign(parts.status.as_u16(), hashes.signed).await,
            Err(error) => self.explain("body", format!("no receipt: {error}")),
        }
        self.note_release(
            &parts,
            hashes.map_or(core::Body::Missing, |hashes| core::Body::Hash(hashes.raw)),
            &reply,
        );
        if let Some(signed) = self.finish("sold").await.filter(|signed| *signed != original) {
            let value = signed.to_header_within_budget(&original);
            for name in SETTLEMENT_HEADERS
                .into_iter()
                .filter(|name| parts.headers.contains_key(*name))
                .collect::<Vec<_>>()
            {
                headers::set(&mut parts.headers, name, value.clone());
            }
        }
        drop(reply.send(Response::from_parts(parts, body.into_body())));
    }

    /// Sends an answer that could not be buffered. If it ends well, its receipt is owed.
    async fn stream(mut self, parts: response::Parts, body: Buffered, reply: Reply) {
        self.note_release(&parts, core::Body::Missing, &reply);
        let (status, is_encoded) =
            (parts.status.as_u16(), parts.headers.contains_key(http::header::CONTENT_ENCODING));
        let (body, hash) = body.into_hashed_body();
        drop(reply.send(Response::from_parts(parts, body)));
        self.finish("streamed").await;
        if let (Ok(hash), false, Some(response)) =
            (hash.await, is_encoded, &mut self.record.evidence.response)
        {
            response.body = core::Body::Hash(hash);
            self.record.unsigned_receipt =
                self.bind(status, ResponseHash { encoding: core::HashEncoding::Raw, digest: hash });
            self.entry.finish(self.record).await;
        }
    }

    /// What the seller's answer says about the money. The official sellers answer 402 when their
    /// facilitator is down, even after the money moved, so a bare refusal proves nothing.
    fn judge(&mut self, settlement: Option<&Settlement>, status: http::StatusCode) {
        let evidence = &mut self.record.evidence;
        let id = evidence.authorized().id();
        let names_this = |settlement: &Settlement| {
            let receipt =
                settlement.bound_receipt().and_then(|envelope| Envelope::peek(envelope).ok());
            receipt.is_some_and(|(claims, _)| {
                claims.bound().is_some_and(|receipt| receipt.payment_id() == id)
            })
        };
        (evidence.state, evidence.reason) = match settlement {
            Some(it) if it.is_definite_refusal() => {
                (State::Unpaid, it.error_reason().map(str::to_owned))
            }
            Some(it) if it.is_replay() && !names_this(it) => {
                (State::Unknown, Some(BindError::Replay.to_string()))
            }
            Some(it) => match it.confirms(&evidence.payment) {
                Ok(()) => (
                    State::Settled,
                    (!status.is_success())
                        .then(|| BindError::NotDelivered(status.as_u16()).to_string()),
                ),
                Err(doubt) => (State::Unknown, Some(doubt.to_string())),
            },
            None => (
                State::Unknown,
                Some(format!(
                    "the seller answered {} with no settlement response",
                    status.as_u16()
                )),
            ),
        };
        evidence.settlement = settlement.cloned();
        // One key and one transaction are one payment, so a second record with both is a replay.
        let transaction = settlement
            .and_then(Settlement::transaction)
            .filter(|_| evidence.state == State::Settled);
        self.record.hold = evidence
            .purchase_id
            .zip(transaction)
            .map(|(key, id)| Digest::sha256(format!("{key} {id}")));
    }

    async fn sign(&mut self, status: u16, response_hash: ResponseHash) {
        let Some(receipt) = self.bind(status, response_hash) else { return };
        let Some(settlement) = &mut self.record.evidence.settlement else { return };
        if let Err(error) =
            signing::add_receipts(&self.recorder.seller.issuer, &receipt, settlement).await
        {
            self.record.evidence.reason =
                Some("the receipt is owed, because signing failed".into());
            self.record.unsigned_receipt = Some(receipt);
            tracing::warn!(%error, "the answer goes out without its receipt; run `receipt ledger reissue`");
        }
    }

    /// The receipt to sign, unless the seller has made its own or the sale may have none.
    fn bind(&mut self, status: u16, response_hash: ResponseHash) -> Option<BoundReceipt> {
        let evidence = &self.record.evidence;
        let settlement = evidence
            .settlement
            .as_ref()
            .filter(|settlement| settlement.bound_receipt().is_none())?;
        let Some(request_hash) = evidence.request.as_ref().and_then(core::Request::hash) else {
            self.explain(
                "body",
                "no receipt: the seller answered before it had read the request's body".into(),
            );
            return None;
        };
        let receipt = BoundReceipt::for_sale(Sale {
            payment: &evidence.payment,
            checked: self.checked,
            settlement,
            url: &self.url,
            request_hash,
            status,
            response_hash,
            operation_id: self.operation.clone(),
            issued_at: self.seller().ledger.now().into(),
        });
        receipt.map_err(|error| self.explain("unbound", format!("no receipt: {error}"))).ok()
    }

    fn explain(&mut self, fault: &'static str, reason: String) {
        telemetry::fault(fault, &reason);
        self.record.evidence.reason = Some(reason);
    }

    fn note_release(&mut self, parts: &response::Parts, body: core::Body, reply: &Reply) {
        if reply.is_closed() {
            self.record
                .evidence
                .reason
                .get_or_insert_with(|| "the buyer left before the answer".into());
        } else if parts.status.is_success() {
            self.record.evidence.response =
                Some(core::Response { status: Some(parts.status.as_u16()), body });
        }
    }

    /// Records the outcome, and returns the settlement whose receipts may go out.
    async fn finish(&mut self, if_settled: &'static str) -> Option<Settlement> {
        let Evidence { state, settlement, request, response, .. } = &self.record.evidence;
        let outcome = match state {
            State::Settled => if_settled,
            State::Unpaid => "settlement_refused",
            State::Unknown => "settlement_unknown",
        };
        telemetry::outcome(outcome);
        tracing::info!(outcome, "paid exchange");
        match self.entry.finish(self.record.clone()).await {
            Recorded::Yes => settlement.clone(),
            // Without the ledger, a payment with a key may be a replay that we cannot see.
            Recorded::NotYet => settlement.clone().filter(|_| self.record.hold.is_none()),
            Recorded::AsReplay => None,
            // A payment has one receipt. It goes out again only beside the same answer.
            Recorded::Earlier(earlier) => earlier
                .settlement
                .filter(|_| earlier.request == *request && earlier.response == *response),
        }
    }
}

/// A v1 seller reads `scheme` from `X-PAYMENT` and ignores `accepted`, whatever version is claimed.
fn what_the_seller_checks(payment: &Payment, headers: &HeaderMap) -> Checked<'static> {
    let may_be_read_as_v1 =
        headers.contains_key(header::PAYMENT_V1) && payment.json().get("scheme").is_some();
    if payment.version() == Version::V2 && !may_be_read_as_v1 {
        Checked::Accepted
    } else {
        Checked::SignatureOnly
    }
}

/// The seller's settlement response, if it gave exactly one and that can be read.
fn settlement_in(headers: &HeaderMap) -> Option<Settlement> {
    let mut values = SETTLEMENT_HEADERS.into_iter().flat_map(|name| headers.get_all(name));
    let first = values.next()?;
    if values.any(|other| other != first) {
        telemetry::fault("settlement", "the seller gave two different settlement responses");
        return None;
    }
    Settlement::from_header(first).inspect_err(|error| telemetry::fault("settlement", error)).ok()
}
