//! The one verifier. Each check has a file; this one runs them in order.

mod bundle;
mod cause;
mod check;
mod memo;
mod offer;
mod payment;
mod report;
mod request;
mod response;
mod settlement;
mod signature;
mod signer;

pub use bundle::{Consistency, EvidenceBundle};
pub use check::{Check, CheckName, Code, Required, Status};
use memo::Signatures;
pub use offer::OfferStanding;
pub use report::{Report, Verdict, Verified};
use signer::Payee;

use crate::signed::Opened;
use crate::{
    BoundReceipt, Chain, ChainQuery, Claims, Held, HttpUrl, ReadError, Request, Timestamp, Trust,
};

/// How far ahead of our clock a seller's may be.
const CLOCK_SKEW_SECONDS: u64 = 300;
const OFFERS_REMEMBERED: usize = 2048;

/// Checks purchases. It reads no clock and contacts nothing, and threads may share it.
#[derive(Debug)]
pub struct Verifier {
    trust: Trust,
    required: Required,
    signatures: Signatures,
    /// A buyer meets each offer twice, and sellers give many buyers the same one.
    offer_signatures: Signatures,
}

impl Verifier {
    /// A verifier that needs the [default checks](Required::default).
    pub fn new(trust: Trust) -> Self {
        Self {
            trust,
            required: Required::default(),
            signatures: Signatures::default(),
            offer_signatures: Signatures::remembering(OFFERS_REMEMBERED),
        }
    }

    /// Sets the checks that must pass. All are run either way, and any failure fails the purchase.
    #[must_use]
    pub fn requiring(self, required: Required) -> Self {
        Self { required, ..self }
    }

    /// Checks each distinct signature once, at about 100 bytes of memory for each. This pays when
    /// purchases repeat, as they do in the ledgers of a seller and its buyer.
    #[must_use]
    pub fn remembering_signatures(self) -> Self {
        Self { signatures: Signatures::remembering(usize::MAX), ..self }
    }

    /// What it trusts.
    pub fn trust(&self) -> &Trust {
        &self.trust
    }

    /// The checks that must pass.
    pub fn required(&self) -> Required {
        self.required
    }

    /// Checks a [`Purchase`](crate::Purchase) or [`Evidence`](crate::Evidence) offline.
    pub fn verify<'a>(&self, purchase: impl Into<Held<'a>>, now: Timestamp) -> Report {
        self.run(&purchase.into(), now, None)
    }

    /// Checks a purchase, and also asks `chain` whether its money moved.
    pub fn verify_on<'a>(
        &self,
        chain: &dyn Chain,
        purchase: impl Into<Held<'a>>,
        now: Timestamp,
    ) -> Report {
        self.run(&purchase.into(), now, Some(chain))
    }

    /// What [`Self::verify_on`] will ask about this purchase, for a caller who fetches it first.
    pub fn chain_query<'a>(purchase: impl Into<Held<'a>>) -> Option<ChainQuery> {
        let held = purchase.into();
        let claims = open(&held).ok().map(|opened| opened.claims);
        settlement::query(
            &held,
            claims.as_ref(),
            payment::matching_attempt(&held, claims.as_ref()).as_ref(),
        )
    }

    fn run(&self, held: &Held<'_>, now: Timestamp, chain: Option<&dyn Chain>) -> Report {
        let opened = open(held);
        let claims = opened.as_ref().ok().map(|opened| &opened.claims);
        let signed_url = claims.and_then(|claims| claims.resource_url().parse::<HttpUrl>().ok());
        let origin = signed_url.as_ref().map(HttpUrl::origin);
        let (signature, key) =
            match opened.as_ref().map(|opened| (opened, self.find_signer(opened, origin.as_ref())))
            {
                Ok((opened, Ok(key))) => (signature::passed(opened), Some(key)),
                Ok((_, Err(check))) => (check, None),
                Err(check) => (check.clone(), None),
            };

        let authorized = payment::matching_attempt(held, claims);
        let query = chain.and_then(|_| settlement::query(held, claims, authorized.as_ref()));
        let on_chain = chain.zip(query.as_ref()).map(|(chain, query)| chain.find(query));
        let authorization = self.check_authorization(authorized.as_ref(), on_chain.as_ref());
        let payee = authorized.as_ref().map(|authorized| {
            let known_payer =
                authorized.payer.is_some_and(|payer| self.trust.payers.contains(&payer));
            // Anyone can deploy a token that logs a payment from any payer.
            let credible = || authorized.token().is_some() || authorized.is_signed_by_payer();
            let by_known_payer = known_payer && authorization.passed() && credible();
            Payee { authorized, vouched: held.vouched || by_known_payer }
        });

        // Claims under a broken signature are nobody's, and must not be seen to agree with anything.
        let claims = claims.filter(|_| signature.status != Status::Fail);
        let compare = |check: &dyn Fn(&Claims) -> Check| claims.map_or(NOT_CHECKED, check);
        let signed_at = claims.map_or(now, |claims| signing_time(claims, now));
        let signer = compare(&|_| match &key {
            Some(key) => self.check_signer(key, origin.as_ref(), signed_at, payee),
            None => self.check_unknown_signer(),
        });
        let payment = compare(&|claims| {
            payment::check_payment(claims, authorized.as_ref(), held, on_chain.as_ref())
        });
        let request =
            compare(&|claims| request::check_request(claims, signed_url.as_ref(), held.request));
        let response = compare(&|claims| response::check_response(claims, held.response));
        let time = compare(&|claims| check_time(claims, now));
        let asked_url = held.challenge.and(held.request).and_then(Request::http_url);
        let offer = self.check_offer(
            held.challenge,
            payee,
            asked_url.as_ref().or(signed_url.as_ref()),
            signed_at,
        );
        let settlement = match (query.as_ref().zip(on_chain.as_ref()), chain) {
            (Some((query, found)), _) => {
                // The mark of a replay is unsigned, and cannot excuse the payment that was signed for.
                let names_it = |receipt: &BoundReceipt| receipt.payment_id() == query.id;
                let is_replay = held.is_replay()
                    && !payment.passed()
                    && !claims.and_then(Claims::bound).is_some_and(names_it);
                settlement::check_settlement(is_replay, query, found)
            }
            (None, Some(_)) => Check::unproven(
                Code::NotSupplied,
                "no nonce, payee and amount are held to look for; give the payment with --payment",
            ),
            (None, None) => {
                Check::unproven(Code::NotSupplied, "the chain was not asked; use --rpc or --chain")
            }
        };

        Report {
            checks: [
                signature,
                signer,
                authorization,
                payment,
                request,
                response,
                offer,
                time,
                settlement,
            ],
            required: self.required,
            signer: key,
            signed: opened.ok().map(|opened| (opened.claims, opened.payload.into_owned())),
            authorized,
            evidence_bundle: EvidenceBundle::recompute(held),
        }
    }
}

const NOT_CHECKED: Check = Check {
    status: Status::Unproven,
    code: Code::NotChecked,
    message: std::borrow::Cow::Borrowed("there is no sound receipt to check this against"),
};

/// The envelope that decides, or the `signature` check that says why there is none.
fn open<'a>(held: &Held<'a>) -> Result<Opened<'a>, Check> {
    if let Some(key) = held.duplicate_key {
        return Err(signature::unopened(ReadError::DuplicateKey(key.to_owned()).into()));
    }
    let Some((envelope, slot)) = held.envelope() else {
        let missing = if held.settlement.is_some() {
            "the settlement response holds no receipt"
        } else {
            "no settlement response is held"
        };
        return Err(Check::unproven(Code::NoReceipt, missing));
    };
    Opened::read(envelope, slot).map_err(signature::unopened)
}

/// The latest time at which the claims can have been signed, by their own word.
fn signing_time(claims: &Claims, now: Timestamp) -> Timestamp {
    match claims {
        Claims::Offer(offer) => offer.valid_until.map_or(now, |until| until.min(now)),
        _ => claims.receipt().map_or(now, |receipt| receipt.issued_at),
    }
}

fn check_time(claims: &Claims, now: Timestamp) -> Check {
    match claims.receipt().map(|receipt| receipt.issued_at) {
        None => Check::unproven(Code::NotBound, "an offer has no date of issue"),
        Some(issued_at) if issued_at <= now.plus(CLOCK_SKEW_SECONDS) => {
            Check::pass(format!("issued at {issued_at}"))
        }
        Some(issued_at) => Check::fail(
            Code::FutureDate,
            format!(
                "issued at {issued_at}, more than 5 minutes after {now}; check the clock, or --at"
            ),
        ),
    }
}
