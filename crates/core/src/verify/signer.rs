//! The `signer` check: may that key sign for this origin?

use super::Verifier;
use crate::{Account, Authorized, Check, Code, KeyId, Origin, Standing, Timestamp};

/// The payment, as far as it can make its payee a trusted signer.
#[derive(Clone, Copy)]
pub(super) struct Payee<'a> {
    pub authorized: &'a Authorized,
    pub vouched: bool,
}

impl Verifier {
    pub(super) fn check_signer(
        &self,
        key: &KeyId,
        origin: Option<&Origin>,
        time: Timestamp,
        payee: Option<Payee<'_>>,
    ) -> Check {
        let place = origin.map_or("this resource", Origin::as_str);
        let wrong = |message| Check::fail(Code::WrongSigner, message);
        match self.trust.standing(key, origin, time) {
            Standing::Pinned => Check::pass([key.as_str(), " is pinned"].concat()),
            Standing::Listed => Check::pass([key.as_str(), " is a trusted key of ", place].concat()),
            Standing::Revoked(at) => wrong(format!("{key} was revoked at {at}, and proves no receipt of any date")),
            Standing::Retired(at) => wrong(format!("{key} was retired at {at}, and this is dated {time}")),
            Standing::NotPinned => wrong(format!(
                "signed by {key}, not by {}: another key signed it, or its content was changed",
                self.pinned_keys()
            )),
            Standing::NotListed => wrong(format!(
                "{key} is not among the trusted keys of {place}; if the seller has a new key, run `receipt trust add {place}`"
            )),
            Standing::Unknown => as_payee(key, payee).unwrap_or_else(|| {
                let or_trust = origin.map(|origin| format!("run `receipt trust add {origin}`, or ")).unwrap_or_default();
                let message = format!("nothing says that {key} may sign for {place}; {or_trust}pin the seller's key with --signer");
                Check::unproven(Code::UnknownSigner, message)
            }),
        }
    }

    /// The check when the `kid` names a key that is not held. It cannot be a pinned one, since
    /// those were tried.
    pub(super) fn check_unknown_signer(&self) -> Check {
        if self.trust.pinned.is_empty() {
            return Check::unproven(Code::UnknownSigner, "the key is not known");
        }
        Check::fail(
            Code::WrongSigner,
            format!("signed on another curve than that of {}", self.pinned_keys()),
        )
    }

    fn pinned_keys(&self) -> String {
        match self.trust.pinned.as_slice() {
            [only] => format!("the pinned key {only}"),
            several => format!("any of the {} pinned keys", several.len()),
        }
    }
}

/// Anyone can pay themselves and sign for any URL, so the payee counts only in a payment that
/// the person checking stands behind. An opaque payment signs no payee that we can read.
fn as_payee(key: &KeyId, payee: Option<Payee<'_>>) -> Option<Check> {
    let Payee { authorized, vouched } = payee?;
    let payer = authorized.payer.filter(|_| {
        authorized.pay_to.is_some() && authorized.pay_to == key.address().map(Account::Evm)
    })?;
    Some(if vouched {
        Check::pass(format!("{key} is the payee of a payment that you vouch for"))
    } else {
        let next_step =
            format!("if you know {payer} to have paid the real seller, pass --payer {payer}");
        Check::unproven(
            Code::PayeeOnly,
            format!("{key} is the payee, but anyone can pay themselves; {next_step}"),
        )
    })
}
