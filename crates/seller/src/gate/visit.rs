//! The machine's [`Visit`] for real: one HTTP request with a payment.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::request::Parts;
use http::{Method, Request, Response, header};
use serde_json::Value;
use tokio::time::timeout;
use x402_receipt::coding::DecodeError;
use x402_receipt::text::Quoted;
use x402_receipt::{self as core, Account, Authorization, Authorized, OperationId, Settlement};
use x402_receipt_ledger::{Record, StoredAnswer, Watcher};

use super::books::{LedgerBooks, terms_of};
use super::machine::decide::{Arrival, Proof};
use super::machine::sale::{AnswerFacts, Holder, Sale, Settled};
use super::machine::world::{Row, Visit};
use super::presence::Presence;
use super::upstream::{self, Payer, PayerClaim};
use super::{Shared, opaque};
use crate::buffer::{Buffered, Shortfall};
use crate::facilitator::{NoAnswer, Verification};
use crate::inner::Inner;
use crate::refusal::{Charged, Refusal};
use crate::{headers, telemetry};

pub(super) struct HttpVisit {
    pub gate: Arc<Shared>,
    pub arrival: Arrival,
    pub holder: Holder,
    pub operation: OperationId,
    pub authorized: Authorized,
    /// The payment without its secrets, the request, and the terms that it pays.
    pub record: Record,
    pub presence: Arc<Presence>,
    pub handler: Mutex<Option<(Inner, Parts, Bytes)>>,
    /// The operation that the span names.
    pub named: Mutex<Option<OperationId>>,
}

impl Visit<LedgerBooks> for HttpVisit {
    type Failure = Response<Body>;

    fn arrival(&self) -> &Arrival {
        &self.arrival
    }

    fn holder(&self) -> Holder {
        self.holder
    }

    fn fresh_operation(&self) -> OperationId {
        self.operation.clone()
    }

    fn papers(&self, earlier: Option<&Record>) -> Record {
        earlier.into_iter().fold(self.record.clone(), Record::replacing)
    }

    fn buyer_is_waiting(&self) -> bool {
        self.presence.is_waiting()
    }

    fn attended_in(&self) -> Option<Watcher> {
        (!self.gate.departures.includes(self.arrival.request)).then_some(self.holder.process)
    }

    fn signer(&self) -> Option<Account> {
        self.authorized.payer.filter(|_| self.authorized.is_signed_by_payer()).map(Account::from)
    }

    async fn verify(&self) -> Proof {
        let evidence = &self.record.evidence;
        let Some((terms, _)) = terms_of(evidence) else {
            return Proof::Refused(Refusal::TermsMismatch);
        };
        let unavailable = |cause: &dyn std::fmt::Display| {
            telemetry::fault("facilitator", cause);
            Proof::Refused(Refusal::FacilitatorUnavailable)
        };
        // Otherwise forged payments, sent and abandoned, would each hold a connection to the facilitator.
        let asking = ask("verify", self.gate.facilitator.verify(&evidence.payment, terms));
        let Some(verification) = self.presence.while_waiting(asking).await else {
            return Proof::Refused(Refusal::InFlight);
        };
        match verification {
            Ok(Verification::Valid { payer }) => {
                match (self.authorized.payer.map(Account::from), payer) {
                    (Some(signed), Some(named)) if signed != named => {
                        unavailable(&format_args!("it verified {named}, not the payer {signed}"))
                    }
                    (signed, named) => signed.or(named).map_or_else(
                        || unavailable(&"it named no payer for an opaque payment"),
                        Proof::Verified,
                    ),
                }
            }
            Ok(Verification::Invalid { reason }) => {
                tracing::info!("the facilitator refused the payment: {}", Quoted(&reason));
                Proof::Refused(Refusal::Invalid(reason))
            }
            Err(error) => unavailable(&error),
        }
    }

    async fn run(&self, sale: &Sale) -> Result<(StoredAnswer, AnswerFacts), Response<Body>> {
        self.name_operation(&sale.operation);
        let no_answer = || Refusal::UpstreamUnavailable(Charged::No).respond();
        let handler = self.handler.lock().unwrap_or_else(PoisonError::into_inner).take();
        let (inner, mut parts, body) = handler.ok_or_else(no_answer)?;
        let claim = if self.authorized.payer.is_some() {
            PayerClaim::Authorization
        } else {
            PayerClaim::Facilitator
        };
        upstream::introduce(
            &mut parts,
            Payer { account: sale.payer.clone(), claim },
            sale.operation.clone(),
        );
        let is_head = parts.method == Method::HEAD;
        let answering = async {
            let response =
                inner.ask(Request::from_parts(parts, body.into())).await.ok_or_else(no_answer)?;
            // A server drops the body of an answer to HEAD, so that is not what the buyer gets.
            self.buffer(response.map(|body| if is_head { Body::empty() } else { body })).await
        };
        timeout(self.gate.seller.limits.handler_time, answering).await.unwrap_or_else(|_| {
            telemetry::fault("upstream", "the handler's answer took too long");
            Err(no_answer())
        })
    }

    async fn settle(&self, row: &Row<Record>) -> Settled {
        self.name_operation(&row.sale.operation);
        let evidence = &row.papers.evidence;
        let Some((json, terms)) = terms_of(evidence) else { return Settled::Unknown };
        let settlement =
            match ask("settle", self.gate.facilitator.settle(&evidence.payment, json)).await {
                Ok(settlement) => settlement,
                Err(error) => {
                    telemetry::fault("facilitator", error);
                    return Settled::Unknown;
                }
            };
        let is_this_payment = settlement.confirms(&evidence.payment).is_ok()
            && settlement
                .payer()
                .is_ok_and(|payer| payer.is_none_or(|payer| payer == row.sale.payer))
            && settlement
                .amount()
                .is_ok_and(|amount| amount.is_none_or(|amount| amount == terms.amount));
        match settlement.transaction().filter(|_| is_this_payment) {
            Some(transaction) if *evidence.payment.authorization() == Authorization::Opaque => {
                opaque::outcome(&self.gate.books, row, transaction).await
            }
            Some(transaction) => Settled::Yes(transaction),
            None => not_a_success(&settlement),
        }
    }
}

fn not_a_success(settlement: &Settlement) -> Settled {
    let reason = settlement.error_reason().unwrap_or_default();
    let named =
        |member| Quoted(settlement.json().get(member).and_then(Value::as_str).unwrap_or_default());
    tracing::warn!(success = settlement.succeeded(), reason = %Quoted(reason), transaction = %named("transaction"), payer = %named("payer"), "no confirmed settlement");
    if settlement.is_definite_refusal() {
        Settled::Refused(reason.to_owned())
    } else if core::Refusal::of(reason) == core::Refusal::MaybeSpent {
        Settled::MaybeSpentElsewhere
    } else {
        // A success for another payer names that payer's transaction.
        settlement
            .transaction()
            .filter(|_| !settlement.succeeded())
            .map_or(Settled::Unknown, Settled::Pending)
    }
}

/// A facilitator has its own time-outs. This one is for an implementation that hangs or panics,
/// which would otherwise keep its sale in flight for good.
async fn ask<T>(
    call: &'static str,
    asking: impl Future<Output = Result<T, NoAnswer>>,
) -> Result<T, NoAnswer> {
    let guarded = futures_util::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(asking));
    match telemetry::time_facilitator(call, timeout(Duration::from_secs(600), guarded)).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_)) | Err(_) => Err(NoAnswer("its client panicked or hung".into())),
    }
}

impl HttpVisit {
    /// A text log shows a field as often as it was recorded, so only a change is recorded.
    pub fn name_operation(&self, operation: &OperationId) {
        let mut named = self.named.lock().unwrap_or_else(PoisonError::into_inner);
        if named.as_ref() != Some(operation) {
            telemetry::name_operation(named.insert(operation.clone()));
        }
    }

    /// The handler's answer if it can be sold, or else what the buyer gets.
    async fn buffer(
        &self,
        response: Response<Body>,
    ) -> Result<(StoredAnswer, AnswerFacts), Response<Body>> {
        let (seller, (mut parts, body)) = (&self.gate.seller, response.into_parts());
        upstream::disown_payment_headers(&mut parts.headers);
        headers::make_private(&mut parts.headers);
        if parts.status.is_client_error() || parts.status.is_server_error() {
            telemetry::outcome("handler_failed");
            headers::set(&mut parts.headers, core::header::CHARGED, "no".into());
            return Err(Response::from_parts(parts, body));
        }
        if !parts.status.is_success() {
            return Err(Refusal::UpstreamRedirect.respond());
        }
        let unusable = |is_too_large: bool, cause: &dyn std::fmt::Display| {
            telemetry::fault("body", cause);
            if is_too_large {
                Refusal::ResponseTooLarge
            } else {
                Refusal::UpstreamUnavailable(Charged::No)
            }
            .respond()
        };
        let body =
            Buffered::read(body, seller.limits.response_bytes, seller.limits.handler_time, None)
                .await;
        let body = body
            .whole()
            .map_err(|shortfall| unusable(shortfall == Shortfall::TooLarge, &shortfall))?
            .clone();
        let hashes = seller
            .hash_answer(&parts.headers, &body)
            .await
            .map_err(|error| unusable(matches!(error, DecodeError::TooLarge(_)), &error))?;
        headers::drop_connection_options(&mut parts.headers);
        for framing in [header::TRANSFER_ENCODING, header::TRAILER] {
            parts.headers.remove(framing);
        }
        let (status, signed) = (parts.status, hashes.signed);
        let facts = AnswerFacts {
            given_at: seller.ledger.now().into(),
            status: status.as_u16(),
            body_hash: hashes.raw,
            signed_hash: signed.digest,
            signed_encoding: signed.encoding,
        };
        Ok((StoredAnswer { status, headers: parts.headers, body }, facts))
    }
}
