//! What `receipt fetch` says on standard error. Every failure ends with what became of the money.

use std::fmt::Arguments;
use std::io::Write as _;
use std::sync::atomic::{AtomicBool, Ordering};

use http::header::LOCATION;
use x402_receipt::text::{Quoted, printable};
use x402_receipt::{Authorized, State};
use x402_receipt_buyer::decision::{Case, Doubt, Reply, Retry};
use x402_receipt_buyer::{Answer, Bought, Declined, Obstacle, Step, Undelivered, Unpayable};
use x402_receipt_ledger::{LedgerError, Location};

use super::Exit;
use crate::commands::verify::Shown;
use crate::terminal::{BAD, DOUBTFUL};

pub struct Narrator {
    silent: bool,
    /// Whether this run has met or sent an authorization.
    has_authorization: AtomicBool,
}

impl Narrator {
    pub fn new(silent: bool) -> Self {
        Self { silent, has_authorization: false.into() }
    }

    /// Says something that even `--silent` does not hide.
    pub fn say(&self, text: Arguments<'_>) {
        self.labelled(format_args!(""), text);
    }

    pub fn note(&self, text: Arguments<'_>) {
        if !self.silent {
            self.say(text);
        }
    }

    pub fn warn(&self, text: Arguments<'_>) {
        self.labelled(format_args!("{DOUBTFUL}warning:{DOUBTFUL:#} "), text);
    }

    pub fn fail(&self, cause: Arguments<'_>, money_and_next_step: &str) {
        self.labelled(format_args!("{BAD}error:{BAD:#} "), cause);
        self.say(format_args!("{money_and_next_step}"));
    }

    // A closed standard error must not cost the answer, or change the exit code.
    fn labelled(&self, label: Arguments<'_>, text: Arguments<'_>) {
        let _ = writeln!(anstream::stderr(), "{label}{}", printable(&text.to_string()));
    }

    pub fn step(&self, step: Step<'_>) {
        self.has_authorization.store(true, Ordering::Relaxed);
        match step {
            Step::Waiting => self.note(format_args!("Waiting for another run of this purchase.")),
            Step::Resuming(open) => self.note(format_args!(
                "Resuming: the authorization of {} is sent again, and nothing new is signed.",
                price(open)
            )),
            Step::Pausing(obstacle, pause) => self.note(format_args!(
                "Sending the same payment again in {} ms: {obstacle}.",
                pause.as_millis()
            )),
            _ => {}
        }
    }

    pub fn bought(&self, bought: &Bought, exit: Exit) {
        if self.silent && exit == Exit::Delivered {
            return;
        }
        let authorized = bought.evidence.authorized();
        let (price, payee) = (price(&authorized), authorized.pay_to.map(|it| it.to_string()));
        let payment = format!("{price} to {}", payee.unwrap_or_default());
        match (&bought.case, bought.evidence.state) {
            (None, _) => self.say(format_args!(
                "This is the answer that another run bought for {payment} at {}; nothing more was paid.",
                bought.evidence.recorded_at
            )),
            (Some(_), State::Settled) => self.say(format_args!("Paid {payment}.")),
            (Some(case), _) => self.say(format_args!("Authorized {payment}, but {case}.")),
        }
        let _ = write!(anstream::stderr(), "{}", Shown::new(&bought.report).brief());
        if exit != Exit::Delivered {
            self.say(format_args!(
                "The answer was delivered, so the same command would pay again; \
                 `receipt ledger show` gives the evidence of nonce {}.",
                bought.evidence.authorized().id().nonce
            ));
        }
    }

    /// A paid answer could not be written. `kept` is what came of keeping it in the ledger.
    pub fn unwritten(&self, error: &anyhow::Error, kept: Result<bool, LedgerError>) -> Exit {
        let next = match kept {
            Ok(true) => "run the same command again to get it without paying again".into(),
            Ok(false) => {
                "another run has closed the purchase, so the same command would pay again".into()
            }
            Err(cause) => format!(
                "the ledger could not keep it ({cause}). The same command sends the same payment \
                 again, which brings the answer only if the seller has kept it"
            ),
        };
        self.fail(format_args!("{error:#}"), &format!("It was paid for: {next}."));
        Exit::PossiblyCharged
    }

    pub fn evidence_unwritten(&self, error: &anyhow::Error, bought: &Bought, ledger: &Location) {
        let nonce = bought.evidence.authorized().id().nonce;
        let held =
            if bought.unrecorded.is_none() { "the evidence" } else { "only what was recorded" };
        self.warn(format_args!("{error:#}; `receipt ledger show {ledger} {nonce}` gives {held}"));
    }

    pub fn declined(&self, declined: &Declined) -> Exit {
        let next = match declined {
            Declined::Terms(Unpayable::Price { .. }) => "to pay this price, raise --max-price",
            Declined::Terms(Unpayable::Network(_)) => "to pay there, add it with --network",
            Declined::Terms(_) => "--dry-run shows the seller's terms",
            Declined::OfferContradicted => {
                "check that the URL has the host that the seller publishes (its `public_url`)"
            }
            Declined::Unreachable(cause) if cause.contains("certificate") => {
                "to trust a private authority, name its certificate in SSL_CERT_FILE"
            }
            Declined::OfferSigner { .. } | Declined::OfferRequired => {
                "check --signer and `receipt trust list`"
            }
            Declined::DailyLimit { .. } => {
                "wait, raise --max-per-day, or free unspent authorizations with `receipt ledger resolve`"
            }
            Declined::Ledger(_) => "mend the ledger, and run the same command again",
            Declined::TooLarge(_) => "raise --max-filesize",
            Declined::Challenge(_) => "check that the URL is an x402 resource",
            _ => "run the same command again",
        };
        self.fail(format_args!("{declined}"), &format!("This run sent no payment; {next}."));
        Exit::NotCharged
    }

    /// An answer to a request without a payment that is neither a 2xx nor a 402.
    pub fn not_served(&self, answer: &Answer) -> Exit {
        let next = match answer.headers.get(LOCATION).and_then(|to| to.to_str().ok()) {
            Some(to) => {
                format!("redirects are not followed, so fetch {} if you trust it", Quoted(to))
            }
            None if answer.status.is_server_error() => "run the same command again later".into(),
            None => "check the request, and run it again".into(),
        };
        let cause = format_args!("the seller answered {}{}", answer.status, excerpt(answer));
        self.fail(cause, &format!("This run sent no payment; {next}."));
        Exit::NotCharged
    }

    pub fn undelivered(&self, Undelivered { obstacle, evidence, answer, .. }: &Undelivered) {
        let authorized = evidence.authorized();
        let (price, network) = (price(&authorized), &authorized.network);
        let expiry = authorized.valid_before.unwrap_or_default();
        let again = match obstacle {
            Obstacle::TooLarge(_) => "run it again with a larger --max-filesize",
            _ => "run the same command again",
        };
        let is_claim =
            matches!(obstacle, Obstacle::Seller(Case::Refused { .. } | Case::NotCharged(_)));
        let unpaid = if is_claim { "No money moved, says the seller" } else { "No money moved" };
        let next = match evidence.state {
            State::Unpaid if expiry <= crate::now() => {
                format!("{unpaid}; run the same command again to sign a new authorization.")
            }
            State::Unpaid => format!(
                "{unpaid}; {again}, which sends the same authorization until it expires at {expiry}."
            ),
            State::Settled if answer.as_ref().is_some_and(is_final) => format!(
                "{price} was charged, and the seller will not send the answer unless it releases \
                 it; take `receipt ledger show` of nonce {} to the seller, or pay again with --new.",
                authorized.id().nonce
            ),
            State::Settled => format!(
                "{price} was charged; {again} to ask for the answer without paying twice, \
                 or take `receipt ledger show` of nonce {} to the seller.",
                authorized.id().nonce
            ),
            State::Unknown => format!(
                "{price} may have been charged; {again}, which cannot pay twice \
                 (with --rpc {network}=URL it also asks the chain, and --new pays afresh)."
            ),
        };
        let detail = match (obstacle, answer) {
            (
                Obstacle::Seller(Case::Unknown(Doubt::Silent(_)) | Case::NotCharged(_)),
                Some(answer),
            ) => excerpt(answer),
            (Obstacle::Seller(_), Some(answer)) => format!(" (status {})", answer.status.as_u16()),
            _ => String::new(),
        };
        self.fail(format_args!("no answer was delivered: {obstacle}{detail}"), &next);
    }

    pub fn interrupted(&self) -> Exit {
        let (next, exit) = if self.has_authorization.load(Ordering::Relaxed) {
            let next = "The payment may have been charged; run the same command again to resume.";
            (next, Exit::PossiblyCharged)
        } else {
            ("This run sent no payment; run the same command again.", Exit::NotCharged)
        };
        self.fail(format_args!("interrupted"), next);
        exit
    }
}

fn price(authorized: &Authorized) -> String {
    authorized.money().map_or_else(|| "the price".into(), |money| money.to_string())
}

/// Whether the seller says that sending the same payment again will not help.
fn is_final(answer: &Answer) -> bool {
    let retry = Reply::read(answer.status.as_u16(), [], &answer.body).notice.retry;
    matches!(retry, Some(Retry::Never | Retry::NewPayment))
}

fn excerpt(answer: &Answer) -> String {
    let start = String::from_utf8_lossy(answer.body.get(..1024).unwrap_or(&answer.body));
    if start.trim().is_empty() { String::new() } else { format!(": {}", Quoted(start.trim())) }
}
