//! Learning a seller's keys on meeting a new one.

use std::sync::Arc;

use x402_receipt::{CheckName, Code, Report, Standing, Verifier};
use x402_receipt_buyer::Declined;

use super::Run;
use crate::commands::trust::learn_keys;

impl Run<'_> {
    /// A verifier that knows more keys, if lacking one may be why an offer was declined.
    pub(super) async fn learn_for_offer(&self, declined: &Declined) -> Option<Arc<Verifier>> {
        match declined {
            Declined::OfferSigner { standing: Standing::NotListed, .. }
            | Declined::OfferRequired
            // A seller may move a `did:web` label to a new key, under which the old one fails.
            | Declined::OfferContradicted => self.learn().await,
            _ => None,
        }
    }

    /// A verifier that knows more keys, if the receipt is by one that the trust file lacks.
    pub(super) async fn learn_for_receipt(&self, report: &Report) -> Option<Arc<Verifier>> {
        let (trust, origin) = (self.config.verifier.trust(), self.order.url().origin());
        let standing = report.signer().map(|key| trust.standing(key, Some(&origin), crate::now()));
        let is_new = matches!(standing, Some(Standing::Unknown | Standing::NotListed))
            || matches!(
                report.check(CheckName::Signature).code,
                Code::UnknownKey | Code::BadSignature
            );
        if is_new { self.learn().await } else { None }
    }

    async fn learn(&self) -> Option<Arc<Verifier>> {
        if !self.config.verifier.trust().pinned.is_empty() {
            return None;
        }
        let origin = self.order.url().origin();
        match learn_keys(&self.args.trust.file, &origin).await {
            Ok(keys) => keys.iter().for_each(|key| {
                self.narrator.say(format_args!("Now trusting {key}, which {origin} publishes."));
            }),
            Err(error) => {
                let cause = format!("{error:#}").replace('\n', "; ");
                self.narrator.note(format_args!("No key was learnt: {cause}"));
            }
        }
        // Even with nothing new to us, another run may have just saved the key.
        let verifier = self.args.verifier().ok()?;
        (verifier.trust().file != self.config.verifier.trust().file).then_some(verifier)
    }
}
