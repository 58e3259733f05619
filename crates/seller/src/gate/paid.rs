//! A request with a payment: reading it for the machine, and turning the machine's reply into HTTP.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use bytes::Bytes;

use http::request::Parts;
use http::{Request, Response};
use serde_json::json;
use tokio::sync::oneshot;
use tracing::Instrument as _;
use x402_receipt::{
    self as core, Authorization, AuthorizationMethod, Authorized, Challenge, Digest, Evidence,
    HttpUrl, OperationId, Payment, Settlement, Side, Terms, Timestamp, Version,
};
use x402_receipt_ledger::{Record, RecordKey, StoredAnswer};

use super::Shared;
use super::books::{LedgerBooks, in_version, plain_settlement};
use super::machine::decide::Arrival;
use super::machine::flow;
use super::machine::sale::{Holder, Secrets};
use super::machine::world::{Down, Reply, Row};
use super::presence::{OnDrop, Presence};
use super::price::Listing;
use super::visit::HttpVisit;
use crate::buffer::{Buffered, Shortfall};
use crate::inner::Inner;
use crate::refusal::{Charged, Refusal};
use crate::{Limits, Seller, headers, presented, telemetry};

/// A readable payment. Its request's hash is filled in once the body has been read.
pub(super) struct Paid {
    arrival: Arrival,
    authorized: Authorized,
    record: Record,
    has_bad_key: bool,
}

impl Paid {
    pub fn read(
        gate: &Shared,
        listing: &Listing,
        url: &HttpUrl,
        parts: &Parts,
    ) -> Result<Self, Refusal> {
        let payment = presented::payment(&parts.headers)
            .map_err(|error| Refusal::MalformedPayment(error.to_string()))?;
        let key = presented::key_hash(&parts.headers, &payment);
        let secrets = Secrets {
            key: key.unwrap_or_default(),
            token: payment
                .recovery_token()
                .filter(|token| token.len() >= presented::SHORTEST_SECRET)
                .map(Digest::sha256),
        };
        let (now, version) = (gate.seller.ledger.now(), payment.version());
        // A v1 payment names no token, and one made at yesterday's price must still be recognised.
        let as_signed = |mut terms: Terms| {
            if let Authorization::Eip3009(transfer) = payment.authorization() {
                (terms.amount, terms.pay_to) = (transfer.value, transfer.to.into());
            }
            terms
        };
        let authorized = payment.authorized_among(listing.terms.iter().cloned().map(as_signed));
        let terms = listing.terms.iter().find(|terms| pays(&payment, &authorized, terms));
        let terms = terms.and_then(|terms| gate.billing.wire_terms(terms, version, listing, url));

        let mut evidence = Evidence::new(Side::Seller, now.into(), payment.without_secrets());
        // Of the challenge, the terms paid are kept: a retry settles under them, whatever today's price.
        evidence.challenge = terms.and_then(|terms| {
            Challenge::from_json(json!({ "x402Version": version.number(), "accepts": [terms] }))
                .ok()
        });
        let is_on_terms = evidence.challenge.is_some();
        let is_expired = authorized.valid_before.is_some_and(|end| end <= Timestamp::from(now));
        let record = Record::new(evidence);
        let arrival = Arrival {
            at: now,
            payment: if is_on_terms {
                record.key()
            } else {
                RecordKey::new(Side::Seller, &authorized.id())
            },
            request: Digest([0; 32]),
            secrets,
            is_on_terms,
            is_expired,
        };
        Ok(Self { arrival, authorized, record, has_bad_key: key.is_err() })
    }

    pub async fn is_retry(&self, gate: &Shared) -> Result<bool, Down> {
        flow::is_retry(&gate.books, &self.arrival, gate.recovery).await
    }

    /// The body, unless the request is refused whatever its payment is worth.
    async fn read_body(
        &self,
        seller: &Seller,
        body: Body,
    ) -> Result<Bytes, fn(Charged) -> Refusal> {
        if self.has_bad_key {
            return Err(Refusal::BadKey);
        }
        let Limits { request_bytes, body_time, .. } = seller.limits;
        let body = Buffered::read(body, request_bytes, body_time, Some(&seller.request_room)).await;
        body.whole().cloned().map_err(|shortfall| match shortfall {
            Shortfall::TooLarge => Refusal::RequestTooLarge,
            Shortfall::TooSlow | Shortfall::Broken => Refusal::RequestTooSlow,
            Shortfall::NoRoom => Refusal::Busy,
        })
    }

    pub async fn sell(
        self,
        gate: Arc<Shared>,
        listing: Arc<Listing>,
        url: HttpUrl,
        inner: Inner,
        request: Request<Body>,
    ) -> Response<Body> {
        let (seller, (parts, body)) = (&gate.seller, request.into_parts());
        let body = match self.read_body(seller, body).await {
            Ok(body) => body,
            Err(refusal) => {
                let may_be_charged = self.is_retry(&gate).await != Ok(false);
                return refusal(if may_be_charged { Charged::Unknown } else { Charged::No })
                    .respond();
            }
        };
        let Self { mut arrival, authorized, mut record, .. } = self;
        let Ok(operation) = OperationId::random() else {
            return Refusal::Internal(Charged::No).respond();
        };
        let body_hash = Digest::sha256(&body);
        (arrival.request, arrival.at) =
            (core::Request::hash_of(parts.method.as_str(), &url, body_hash), seller.ledger.now());
        record.evidence.request = Some(core::Request {
            method: parts.method.to_string(),
            url: url.to_string(),
            body: core::Body::Hash(body_hash),
        });

        let (version, network, payer) =
            (record.evidence.payment.version(), authorized.network.clone(), authorized.payer);
        let holder =
            Holder { process: gate.process, visit: gate.visits.fetch_add(1, Ordering::Relaxed) };
        let presence = Presence::new(&gate.departures, arrival.request);
        let _leaving = OnDrop(Arc::clone(&presence), Presence::leave);
        let handler = Mutex::new(Some((inner, parts, body)));
        let visit = HttpVisit {
            gate: Arc::clone(&gate),
            arrival,
            holder,
            operation,
            authorized,
            record,
            presence,
            handler,
            named: Mutex::default(),
        };
        let (reply, replied) = oneshot::channel();
        seller.sales.spawn(Box::pin(serve(visit, reply)).instrument(telemetry::sale_span()));

        match replied.await.unwrap_or(Reply::Refuse(Refusal::Internal(Charged::Unknown))) {
            Reply::Fail(response) => response,
            Reply::Deliver { row, answer, is_replay } => deliver(*row, answer, is_replay, version),
            Reply::Refuse(refusal) => {
                let mut response = gate.refuse(&refusal, &listing, &url).await;
                if let Refusal::NotSettled(_) = refusal {
                    let mut failure = json!({ "success": false, "errorReason": refusal.error(), "transaction": "", "network": network });
                    failure["payer"] =
                        payer.map(|payer| payer.to_string()).unwrap_or_default().into();
                    if let Ok(failure) = Settlement::from_json(failure) {
                        set_settlement(
                            &mut response,
                            version,
                            in_version(failure, version).to_header(),
                        );
                    }
                }
                response
            }
        }
    }
}

/// Whether a payment is for exactly these terms, in everything that it signs or claims.
fn pays(payment: &Payment, authorized: &Authorized, terms: &Terms) -> bool {
    let method = match terms.transfer_method {
        _ if terms.network.chain_id().is_none() => AuthorizationMethod::Opaque,
        Some(_) => AuthorizationMethod::Permit2,
        None => AuthorizationMethod::Eip3009,
    };
    let claims_them = |accepted: &Terms| {
        let is_same_domain = method != AuthorizationMethod::Eip3009
            || accepted.domain.clone().or(accepted.token().map(Into::into)) == terms.domain;
        is_same_domain && authorized.pays(accepted)
    };
    authorized.method == method
        && authorized.pays(terms)
        && payment.accepted().is_none_or(claims_them)
}

/// Runs apart from the connection, so that a settlement that has begun is seen to its end.
async fn serve(visit: HttpVisit, reply: oneshot::Sender<Reply<LedgerBooks, Response<Body>>>) {
    let (gate, _finishing) =
        (Arc::clone(&visit.gate), OnDrop(Arc::clone(&visit.presence), Presence::finish));
    let (outcome, unrecorded) = flow::serve(&gate.books, &visit, gate.recovery).await;
    match &outcome {
        Reply::Deliver { row, is_replay, .. } => {
            let outcome = if *is_replay { "replayed" } else { "sold" };
            visit.name_operation(&row.sale.operation);
            telemetry::outcome(outcome);
            tracing::info!(outcome, "paid request");
        }
        Reply::Fail(response) => tracing::info!(
            outcome = "not_charged",
            status = response.status().as_u16(),
            "paid request"
        ),
        Reply::Refuse(refusal) => tracing::info!(outcome = refusal.error(), "paid request"),
    }
    if unrecorded.is_some() {
        visit.presence.leave()
    } else {
        visit.presence.finish()
    }
    drop((visit, reply.send(outcome)));
    if let Some(unrecorded) = unrecorded {
        Box::pin(unrecorded.record(&gate.books)).await;
    }
}

fn deliver(
    mut row: Row<Record>,
    answer: StoredAnswer,
    is_replay: bool,
    version: Version,
) -> Response<Body> {
    let mut response = Response::new(Body::from(answer.body));
    (*response.status_mut(), *response.headers_mut()) = (answer.status, answer.headers);
    if let Some((mut settlement, plain)) =
        row.papers.evidence.settlement.take().zip(plain_settlement(&row))
    {
        if is_replay {
            settlement.mark_replay();
        }
        set_settlement(&mut response, version, settlement.to_header_within_budget(&plain));
    }
    response
}

fn set_settlement(response: &mut Response<Body>, version: Version, value: String) {
    headers::set(response.headers_mut(), version.settlement_header(), value);
}
