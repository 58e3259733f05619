//! The `offer` check: did the seller commit to these terms?

use super::Verifier;
use super::signer::Payee;
use crate::signed::{Opened, Slot};
use crate::{
    Challenge, Check, CheckName, Claims, Code, HttpUrl, KeyId, Offer, OpenError, Standing, Terms,
    Timestamp, limits,
};

/// What a challenge's signed offers say about terms that a buyer is about to pay.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OfferStanding {
    /// The challenge has no offer that this release can read.
    Absent,
    /// It has offers, and none is of these terms for this resource, unexpired and soundly signed.
    Contradicted,
    /// This key signed an offer of these terms, and this is what is known of the key.
    Signed(KeyId, Standing),
}

impl Verifier {
    /// Checks the signed offer of `terms` for `url`, before anything is paid.
    pub fn offer_standing(
        &self,
        challenge: &Challenge,
        terms: &Terms,
        url: &HttpUrl,
        now: Timestamp,
    ) -> OfferStanding {
        let wanted = |offer: &Offer| {
            let unexpired =
                offer.valid_until.is_none_or(|until| now <= until.plus(super::CLOCK_SKEW_SECONDS));
            unexpired && *offer == Offer::new(&offer.resource_url, terms, offer.valid_until)
        };
        let mut found = None;
        for (signed_url, signer) in self.offers(challenge, Some(url), wanted) {
            match signer {
                Ok(key) => match self.trust.standing(&key, Some(&signed_url.origin()), now) {
                    trusted @ (Standing::Pinned | Standing::Listed) => {
                        return OfferStanding::Signed(key, trusted);
                    }
                    other => found = found.or(Some(OfferStanding::Signed(key, other))),
                },
                Err(check) if check.code == Code::UnknownKey => {
                    found = found.or(Some(OfferStanding::Absent));
                }
                Err(_) => {}
            }
        }
        let readable = |envelope| {
            !matches!(Opened::read(envelope, Slot::Offer), Err(OpenError::Unsupported(_)))
        };
        found.unwrap_or_else(|| {
            let has_others = challenge.offers().iter().any(readable);
            if has_others { OfferStanding::Contradicted } else { OfferStanding::Absent }
        })
    }

    pub(super) fn check_offer(
        &self,
        challenge: Option<&Challenge>,
        payee: Option<Payee<'_>>,
        url: Option<&HttpUrl>,
        time: Timestamp,
    ) -> Check {
        let (Some(challenge), Some(Payee { authorized, .. })) = (challenge, payee) else {
            return Check::unproven(
                Code::NotSupplied,
                "the challenge and the payment are not both held",
            );
        };
        let mut outcome = Check::unproven(
            Code::NoOffer,
            "the challenge holds no signed offer of these terms for this resource",
        );
        for (signed_url, signer) in
            self.offers(challenge, url, |offer| authorized.pays(&offer.terms()))
        {
            let (name, check) = match signer {
                Ok(key) => (
                    CheckName::Signer,
                    self.check_signer(&key, Some(&signed_url.origin()), time, payee),
                ),
                Err(check) => (CheckName::Signature, check),
            };
            if check.passed() {
                return Check::pass(format!(
                    "the seller signed an offer of these terms: {}",
                    check.message
                ));
            }
            outcome = Check::unproven(
                Code::NoOffer,
                format!("the offer of these terms does not pass `{name}`: {}", check.message),
            );
        }
        outcome
    }

    /// The URL and the signer of each `wanted` offer for `url`.
    fn offers<'a>(
        &'a self,
        challenge: &'a Challenge,
        url: Option<&'a HttpUrl>,
        wanted: impl Fn(&Offer) -> bool + 'a,
    ) -> impl Iterator<Item = (HttpUrl, Result<KeyId, Check>)> + 'a {
        let matching = challenge.offers().iter().filter_map(move |envelope| {
            let opened = Opened::read(envelope, Slot::Offer).ok()?;
            let Claims::Offer(offer) = &opened.claims else { return None };
            let signed_url = offer.resource_url.parse::<HttpUrl>().ok()?;
            (wanted(offer) && url.is_none_or(|url| signed_url.same_host_and_path(url)))
                .then_some((signed_url, opened))
        });
        matching.take(limits::OFFERS_CHECKED).map(|(signed_url, opened)| {
            let signer = self.find_signer(&opened, Some(&signed_url.origin()));
            (signed_url, signer)
        })
    }
}
