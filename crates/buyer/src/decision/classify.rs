//! Reading the reply to a payment: the settlement response first, and then the rest.

use x402_receipt::extensions::PAYMENT_IDENTIFIER;
use x402_receipt::{Account, BoundReceipt, Digest, Envelope, Refusal, Settlement};

use super::{Attempt, Case, Charged, Doubt, Next, Reply, Retry};

/// What sellers say to a request in which they saw no payment. After paying, it is no reason.
const NO_PAYMENT_SEEN: [&str; 4] = [
    "payment_required",
    "Payment required",
    "X-PAYMENT header is required",
    "Payment-Signature header is required",
];

/// What the official SDK and the gate say when they turn a payment away before any facilitator sees it.
const TURNED_AWAY: [&str; 3] =
    ["No matching payment requirements", "extension_echo_mismatch", "terms_mismatch"];

pub(super) fn after_paying(attempt: &Attempt, earlier: &[Attempt], reply: &Reply) -> Case {
    let case = match &reply.settlement {
        Some(Ok(settlement)) => by_settlement(attempt, earlier, settlement),
        Some(Err(_)) => Case::Unknown(Doubt::UnreadableSettlement),
        None => by_notice(reply),
    };
    match case {
        // A seller that hands over the goods, or contradicts itself, has not refused.
        Case::Refused { reason }
            if reply.is_success() || reply.notice.charged.is_some_and(|it| it != Charged::No) =>
        {
            Case::Unknown(Doubt::Reason(reason))
        }
        Case::Settled | Case::Claimed if attempt.history.settled => Case::PresentedAgain,
        case => case,
    }
}

fn by_settlement(attempt: &Attempt, earlier: &[Attempt], settlement: &Settlement) -> Case {
    let claims = settlement.bound_receipt().and_then(|envelope| Envelope::peek(envelope).ok());
    if let Some(receipt) = claims.as_ref().and_then(|(claims, _)| claims.bound()) {
        return match (names(receipt, attempt), settlement.is_replay()) {
            (true, false) => Case::Settled,
            (true, true) => Case::PresentedAgain,
            (false, _) => {
                Case::OtherDispatch { attempt: earlier.iter().position(|it| names(receipt, it)) }
            }
        };
    }
    match (settlement.outcome(), settlement.error_reason()) {
        (Some(true), _) if is_of_another(attempt, settlement) => {
            Case::OtherDispatch { attempt: None }
        }
        (Some(true), _) if rests_on_our_id(attempt, earlier, settlement) => Case::EchoedId,
        (Some(true), _) => Case::Claimed,
        (Some(false), Some(reason)) if settlement.is_definite_refusal() => {
            Case::Refused { reason: reason.to_owned() }
        }
        (Some(false), Some(reason)) => Case::Unknown(Doubt::Reason(reason.to_owned())),
        (Some(false), None) => Case::Unknown(Doubt::NoReason),
        (None, _) => Case::Unknown(Doubt::UnreadableSettlement),
    }
}

fn names(receipt: &BoundReceipt, attempt: &Attempt) -> bool {
    receipt.payment_id() == attempt.authorized.id()
}

fn is_of_another(Attempt { authorized, .. }: &Attempt, settlement: &Settlement) -> bool {
    let payers = settlement.payer().ok().flatten().zip(authorized.payer.map(Account::from));
    let network = settlement.network().ok().flatten();
    payers.is_some_and(|(named, ours)| named != ours)
        || network.is_some_and(|named| named.is_caip2() && named != authorized.network)
}

/// A success that repeats our id could be the stored answer of any dispatch under that id. It is
/// more than that only if it names a transaction, and no other attempt had the id.
fn rests_on_our_id(attempt: &Attempt, earlier: &[Attempt], settlement: &Settlement) -> bool {
    let echoed = settlement.extension(PAYMENT_IDENTIFIER, "id").and_then(|id| id.as_str());
    let is_ours = echoed.is_some_and(|id| Some(Digest::sha256(id)) == attempt.purchase_id);
    let is_shared = earlier.iter().any(|other| other.purchase_id == attempt.purchase_id);
    is_ours && (is_shared || settlement.transaction().is_none())
}

fn by_notice(reply: &Reply) -> Case {
    let is_402 = reply.status == Reply::PAYMENT_REQUIRED;
    let in_challenge = || reply.challenge.as_ref()?.as_ref().ok()?.error();
    let reason = in_challenge().or(reply.notice.error.as_deref()).filter(|reason| {
        !reason.is_empty() && !NO_PAYMENT_SEEN.iter().any(|it| it.eq_ignore_ascii_case(reason))
    });
    let is_definite = |reason| match Refusal::of(reason) {
        Refusal::MaybeSpent => false,
        // Under another status, the body may be the handler's own.
        _ if !is_402 => reply.notice.charged == Some(Charged::No),
        Refusal::Definite => true,
        Refusal::Vague => TURNED_AWAY.contains(&reason),
    };
    match reason {
        _ if reply.notice.charged == Some(Charged::Yes) => Case::Claimed,
        Some(reason) if is_definite(reason) => Case::Refused { reason: reason.to_owned() },
        Some(reason) => Case::Unknown(Doubt::Reason(reason.to_owned())),
        None if is_402 => Case::Unknown(Doubt::NoReason),
        None if reply.notice.charged == Some(Charged::No) && reply.is_error() => {
            Case::NotCharged(reply.status)
        }
        None => Case::Unknown(Doubt::Silent(reply.status)),
    }
}

pub(super) fn next_step(reply: &Reply) -> Next {
    match (reply.status, reply.notice.retry) {
        _ if reply.delivers() => Next::Done,
        (_, Some(Retry::NewPayment | Retry::Never)) => Next::Hold,
        (409, _) if reply.notice.charged == Some(Charged::Yes) => Next::Hold,
        // A cut answer, a timeout, a copy in flight, a rate limit or a server's fault may pass.
        (200..300 | 408 | 409 | 425 | 429 | 500.., _) => Next::Resend,
        _ => Next::Hold,
    }
}
