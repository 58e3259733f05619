//! The `authorization` and `payment` checks: did the payer sign this, and is it what the receipt names?

use std::fmt::Display;

use super::Verifier;
use crate::text::Quoted;
use crate::{
    Account, AuthorizationMethod, Authorized, BoundReceipt, Check, Claims, Code, Digest, Held,
    OnChain, Payment, Spend, StockReceipt,
};

const NO_PAYMENT: &str =
    "the payment is not held; give the header that the buyer sent with --payment";

const NOT_BOUND: &str = "this kind of receipt names no nonce or amount, so it fits any payment by its payer; to check only who signed it, use --require signer";

/// The attempt that the receipt names, or else the last one. A buyer can sign two amounts under
/// one nonce, so among those the digest decides.
pub(super) fn matching_attempt(held: &Held<'_>, claims: Option<&Claims>) -> Option<Authorized> {
    let authorize = |payment: &Payment| payment.authorized(held.challenge);
    let is_named = |attempt: &Authorized| match claims {
        Some(Claims::Bound(receipt)) => names(receipt, attempt),
        Some(Claims::Draft3827(_, signed)) => {
            held.authorization_salt().and_then(|salt| commitment(attempt, salt)) == Some(*signed)
        }
        _ => false,
    };
    if held.other_attempts.is_empty() {
        return held.payment.map(authorize);
    }
    let signed_hash = claims.and_then(Claims::bound).map(|receipt| receipt.authorization_hash);
    let attempts = held.other_attempts.iter().chain(held.payment).map(authorize);
    attempts.max_by_key(|attempt| {
        (is_named(attempt), signed_hash.is_some() && attempt.hash == signed_hash)
    })
}

impl Verifier {
    pub(super) fn check_authorization(
        &self,
        authorized: Option<&Authorized>,
        chain: Option<&OnChain>,
    ) -> Check {
        let Some(authorized) = authorized else {
            return Check::unproven(Code::NotSupplied, NO_PAYMENT);
        };
        let Some(payer) = authorized.payer else {
            return Check::unproven(
                Code::Unsupported,
                "the payment is opaque, so its signature cannot be checked here",
            );
        };
        let recover = |signature: &_, digest| self.signatures.recover(signature, digest);
        // The chain comes first because its answer is already at hand, and recovering is slow.
        if matches!(chain, Some(OnChain::Spent(spend)) if is_spent_as_signed(authorized, spend)) {
            Check::pass("the token accepted this nonce for this payee and amount")
        } else if authorized.is_signed_by_payer_with(recover) {
            Check::pass("the payment's signature recovers to its payer")
        } else if authorized.hash.is_none() {
            Check::unproven(Code::UnknownToken, UNKNOWN_TOKEN)
        } else {
            let message = format!(
                "the signature does not recover to {payer}; a contract wallet looks like this offline, so ask the chain with --rpc"
            );
            Check::unproven(Code::NotRecovered, message)
        }
    }
}

fn is_spent_as_signed(paid: &Authorized, spend: &Spend) -> bool {
    paid.pay_to.as_ref() == Some(&spend.pay_to) && paid.amount == Some(spend.amount)
}

const UNKNOWN_TOKEN: &str = "the payment does not show its token, or that token's EIP-712 domain; use evidence that includes the challenge";

pub(super) fn check_payment(
    claims: &Claims,
    authorized: Option<&Authorized>,
    held: &Held<'_>,
    chain: Option<&OnChain>,
) -> Check {
    let Some(receipt) = claims.receipt() else {
        return Check::unproven(
            Code::NotBound,
            "an offer names no payment; to check only who signed it, use --require signer",
        );
    };
    let Some(paid) = authorized else {
        return match claims {
            Claims::Bound(_) | Claims::Draft3827(..) => {
                Check::unproven(Code::NotSupplied, NO_PAYMENT)
            }
            _ => Check::unproven(Code::NotBound, NOT_BOUND),
        };
    };
    if let Some(payer) = paid.payer.map(Account::from).filter(|payer| *payer != receipt.payer) {
        return Check::fail(
            Code::OtherPayment,
            format!("the receipt is for payer {}, but this payment is from {payer}", receipt.payer),
        );
    }
    let networks = [&receipt.network, &paid.network];
    if let Some(name) = networks.iter().find(|it| !it.is_caip2() && networks[0] != networks[1]) {
        return Check::unproven(
            Code::Unsupported,
            format!("this release does not know which chain the x402 v1 name {name} stands for"),
        );
    }
    let outcome = match claims {
        Claims::Bound(receipt) => bound(receipt, paid, held),
        Claims::Draft3827(_, signed) => committed(receipt, *signed, paid, held),
        _ => unbound(receipt, paid, held, chain),
    };
    outcome.unwrap_or_else(|check| check)
}

fn names(receipt: &BoundReceipt, paid: &Authorized) -> bool {
    receipt.nonce == paid.nonce
        && (paid.nonce.is_some() || paid.hash == Some(receipt.authorization_hash))
}

fn bound(receipt: &BoundReceipt, paid: &Authorized, held: &Held<'_>) -> Result<Check, Check> {
    let (named, this) = (receipt.payment_id().nonce, paid.id().nonce);
    if !names(receipt, paid) {
        return Err(other_payment(
            held,
            format!("the receipt is for nonce {named}, but this payment's is {this}"),
        ));
    }
    same("network", &receipt.stock.network, &paid.network)?;
    same("authorization method", &receipt.authorization_method, &paid.method)?;
    if receipt.scheme != paid.scheme {
        return Err(mismatch("scheme", Quoted(&receipt.scheme), Quoted(&paid.scheme)));
    }
    let unknown = || Check::unproven(Code::UnknownToken, UNKNOWN_TOKEN);
    same("payee", &receipt.pay_to, paid.pay_to.as_ref().ok_or_else(unknown)?)?;
    let amount = paid.amount.ok_or_else(unknown)?;
    if receipt.amount > amount || (receipt.amount < amount && !paid.is_cap) {
        return Err(mismatch("amount", receipt.amount, amount));
    }
    let digest = paid.hash.ok_or_else(unknown);
    (same("asset", &receipt.asset, paid.asset.as_ref().ok_or_else(unknown)?))
        .and_then(|()| same("authorization hash", &receipt.authorization_hash, &digest?))
        .map_err(|check| if paid.asset_is_guess() { unknown() } else { check })?;
    let label = if paid.nonce.is_some() { "nonce" } else { "payload hash" };
    Ok(Check::pass(format!(
        "the receipt names this authorization: {label} {this}, {}",
        receipt.money()
    )))
}

/// Draft 3827: `SHA-256(tag 00 method 00 asset from nonce salt)`.
fn commitment(paid: &Authorized, salt: Digest) -> Option<Digest> {
    let (asset, payer, nonce) = (paid.asset.as_ref()?.evm()?, paid.payer?, paid.nonce?);
    let parts = [
        b"x402-receipt-authorization/0\0eip3009\0",
        asset.as_slice(),
        payer.as_slice(),
        &nonce.0,
        &salt.0,
    ];
    (paid.method == AuthorizationMethod::Eip3009).then(|| Digest::sha256_of_parts(&parts))
}

fn committed(
    receipt: &StockReceipt,
    signed: Digest,
    paid: &Authorized,
    held: &Held<'_>,
) -> Result<Check, Check> {
    same("network", &receipt.network, &paid.network)?;
    let no_salt =
        "the draft receipt's `authorizationSalt` is not held; use the whole settlement response";
    let salt =
        held.authorization_salt().ok_or_else(|| Check::unproven(Code::NotSupplied, no_salt))?;
    if commitment(paid, salt) == Some(signed) {
        Ok(Check::pass(format!(
            "the draft receipt commits to nonce {}; it names no amount or payee",
            paid.id().nonce
        )))
    } else if paid.asset_is_guess() {
        Err(Check::unproven(Code::UnknownToken, UNKNOWN_TOKEN))
    } else {
        Err(other_payment(
            held,
            format!(
                "the commitment {signed} does not open to this payment's nonce {}",
                paid.id().nonce
            ),
        ))
    }
}

/// A receipt with no nonce can still be tied to a payment through the transaction that it names.
fn unbound(
    receipt: &StockReceipt,
    paid: &Authorized,
    held: &Held<'_>,
    chain: Option<&OnChain>,
) -> Result<Check, Check> {
    same("network", &receipt.network, &paid.network)?;
    let not_bound = |message| Check::unproven(Code::NotBound, message);
    let Some(named) = &receipt.transaction else {
        return Err(not_bound(NOT_BOUND.into()));
    };
    let Some(OnChain::Spent(spend)) = chain else {
        return Err(not_bound(format!(
            "the receipt names only transaction {named}; --rpc or --chain can show which payment that holds"
        )));
    };
    if spend.transaction != *named {
        let difference = format!(
            "the receipt names transaction {named}, but this payment is in {}",
            spend.transaction
        );
        return Err(match held.other_attempts {
            [] => other_payment(held, difference),
            _ => not_bound(format!("{difference}; it may be for one of the other attempts")),
        });
    }
    match spend.payments_of_payer {
        1 if is_spent_as_signed(paid, spend) => Ok(Check::pass(format!(
            "the receipt names transaction {named}, whose only payment by this payer is this one"
        ))),
        1 => Err(not_bound(format!("transaction {named} spent this nonce on other terms"))),
        count => Err(not_bound(format!(
            "the receipt names transaction {named}, which holds {count} payments by this payer"
        ))),
    }
}

/// The mark of a replay is not signed, so it can soften a failure but never make a pass.
fn other_payment(held: &Held<'_>, difference: String) -> Check {
    if held.is_replay() {
        Check::unproven(
            Code::Replayed,
            format!(
                "{difference}; the answer is marked as a replay, so check it against the first payment"
            ),
        )
    } else {
        Check::fail(Code::OtherPayment, difference)
    }
}

fn same<T: PartialEq + Display>(what: &str, in_receipt: &T, in_payment: &T) -> Result<(), Check> {
    if in_receipt == in_payment { Ok(()) } else { Err(mismatch(what, in_receipt, in_payment)) }
}

fn mismatch(what: &str, in_receipt: impl Display, in_payment: impl Display) -> Check {
    Check::fail(
        Code::TermsMismatch,
        format!("the receipt's {what} is {in_receipt}, but the payment's is {in_payment}"),
    )
}
