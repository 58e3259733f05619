//! The 402: the terms in both protocol versions, signed offers, and the means of recovery.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError, RwLock};

use axum::body::Body;
use futures_util::future::join_all;
use http::Response;
use serde_json::{Value, json};
use x402_receipt::extensions::{OFFER_RECEIPT, PAYMENT_IDENTIFIER, RECOVERY};
use x402_receipt::{Digest, HttpUrl, Offer, OperationId, Terms, Timestamp, Version, header};

use super::Shared;
use super::price::Listing;
use crate::facilitator::Supported;
use crate::refusal::Refusal;
use crate::{headers, signing};

/// How long one signed offer is handed out. Unpaid requests cost their senders nothing, so they
/// must not each cost a signature.
const OFFER_REUSE_SECONDS: u64 = 30;
const MOST_OFFERS_KEPT: usize = 4096;
/// More offers than this never fit in the header's budget.
const MOST_OFFERS: usize = 6;

#[derive(Debug, Default)]
pub(super) struct Billing {
    /// What the facilitator settles, once it has said.
    pub supported: RwLock<Vec<Supported>>,
    /// By the hash of what is offered, and until when. `None` is a signature that failed.
    offers: Mutex<HashMap<Digest, Option<Value>>>,
}

impl Billing {
    /// Terms as a challenge shows them and the facilitator is given them; v1 needs a named network.
    pub fn wire_terms(
        &self,
        terms: &Terms,
        version: Version,
        listing: &Listing,
        url: &HttpUrl,
    ) -> Option<Value> {
        let mut json = terms.to_json();
        let supported = self.supported.read().unwrap_or_else(PoisonError::into_inner);
        let kind = supported.iter().find(|kind| {
            (kind.x402_version, &kind.scheme, &kind.network)
                == (version.number(), &terms.scheme, &terms.network)
        });
        for (name, value) in kind.and_then(|kind| kind.extra.as_ref()).into_iter().flatten() {
            // The facilitator may add to the terms, but not change how the token is paid.
            if !["name", "version", "assetTransferMethod"].contains(&name.as_str()) {
                json["extra"][name] = value.clone();
            }
        }
        if version == Version::V1 {
            json["network"] =
                terms.network.v1_name().filter(|_| terms.transfer_method.is_none())?.into();
            json["maxAmountRequired"] = json.as_object_mut()?.remove("amount")?;
            json["resource"] = url.resource().into();
            json["description"] = listing.description.as_str().into();
            json["mimeType"] = listing.mime_type.as_str().into();
        }
        Some(json)
    }
}

impl Shared {
    /// The response to a refusal, with the challenge if it is a 402.
    pub(super) async fn refuse(
        &self,
        refusal: &Refusal,
        listing: &Listing,
        url: &HttpUrl,
    ) -> Response<Body> {
        if !refusal.is_bill() {
            return refusal.respond();
        }
        let accepts = |version| {
            listing
                .terms
                .iter()
                .filter_map(|terms| self.billing.wire_terms(terms, version, listing, url))
                .collect::<Vec<_>>()
        };
        let offers =
            join_all(listing.terms.iter().take(MOST_OFFERS).map(|terms| self.offer(terms, url)))
                .await;
        let mut recovery = json!({ "ttlSeconds": self.recovery.ttl.as_secs(), "maxReplays": self.recovery.max_replays, "excludedKeys": [] });
        // Stock clients echo this unasked, which gives them a retry secret without their knowing.
        if let Ok(token) = OperationId::random() {
            recovery["token"] = token.as_str().into();
        }
        let schema = json!({ "type": "object" });
        let mut challenge = json!({
            "x402Version": 2,
            "error": refusal.error(),
            "resource": { "url": url.resource(), "description": listing.description, "mimeType": listing.mime_type },
            "accepts": accepts(Version::V2),
            "extensions": {
                PAYMENT_IDENTIFIER: { "info": { "required": false }, "schema": schema },
                RECOVERY: { "info": recovery, "schema": schema },
            },
        });
        let indexed = offers.iter().enumerate().filter_map(|(index, offer)| {
            let mut offer = offer.clone()?;
            offer["acceptIndex"] = index.into();
            Some(offer)
        });
        let value = with_offers_within_budget(&mut challenge, indexed.collect());

        let mut body = json!({ "x402Version": 1, "accepts": accepts(Version::V1) });
        let offers: Vec<_> = offers.into_iter().flatten().collect();
        if !offers.is_empty() {
            body["extensions"] = json!({ OFFER_RECEIPT: { "info": { "offers": offers } } });
        }
        let mut response = refusal.respond_with(body);
        headers::set(response.headers_mut(), header::CHALLENGE, value);
        response
    }

    async fn offer(&self, terms: &Terms, url: &HttpUrl) -> Option<Value> {
        let now = Timestamp::from(self.seller.ledger.now());
        let reused_until = Timestamp(now.0.next_multiple_of(OFFER_REUSE_SECONDS));
        let offer = Offer::new(
            url.resource(),
            terms,
            Some(reused_until.plus(terms.max_timeout_seconds.unwrap_or_default())),
        );
        let (name, kept) = (Digest::sha256(format!("{offer:?}")), || {
            self.billing.offers.lock().unwrap_or_else(PoisonError::into_inner)
        });
        if let Some(signed) = kept().get(&name) {
            return signed.clone();
        }
        // An offer that is longer than the budget could never be sent.
        if url.resource().len() > header::BUDGET_BYTES {
            return None;
        }
        let signed = signing::sign(&self.seller.issuer, offer).await.ok().map(Value::from);
        let mut kept = kept();
        if kept.len() == MOST_OFFERS_KEPT {
            kept.clear();
        }
        kept.insert(name, signed.clone());
        signed
    }
}

/// The header value with every offer, or with none if they would pass the budget: a buyer who
/// finds offers for some terms and not for others must suspect the others.
fn with_offers_within_budget(challenge: &mut Value, offers: Vec<Value>) -> String {
    let plain = header::encode(challenge);
    if challenge["accepts"].as_array().is_some_and(|accepts| accepts.len() != offers.len()) {
        return plain;
    }
    challenge["extensions"][OFFER_RECEIPT] =
        json!({ "info": { "offers": offers }, "schema": { "type": "object" } });
    Some(header::encode(challenge))
        .filter(|value| value.len() <= header::BUDGET_BYTES)
        .unwrap_or(plain)
}
