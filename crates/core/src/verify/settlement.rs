//! The `settlement` check: did the money move?

use crate::{
    Amount, Authorized, ChainQuery, Check, Claims, Code, Held, OnChain, Settlement, Spend,
};

/// The payment to look for: the one held, or else the one that a bound receipt names.
pub(super) fn query(
    held: &Held<'_>,
    claims: Option<&Claims>,
    authorized: Option<&Authorized>,
) -> Option<ChainQuery> {
    let (receipt, bound) = (claims.and_then(Claims::receipt), claims.and_then(Claims::bound));
    let transaction = receipt
        .and_then(|receipt| receipt.transaction.clone())
        .or_else(|| held.settlement?.transaction());
    let issued_at = receipt.map(|receipt| receipt.issued_at);
    let Some(paid) = authorized else {
        let (id, pay_to, amount) =
            bound.map(|bound| (bound.payment_id(), bound.pay_to.clone(), bound.amount))?;
        return Some(ChainQuery {
            id,
            pay_to,
            amount,
            transaction,
            valid_after: None,
            valid_before: None,
            issued_at,
        });
    };
    let charged = || {
        bound.map(|bound| bound.amount).or_else(|| held.settlement.map(Settlement::amount)?.ok()?)
    };
    Some(ChainQuery {
        id: paid.id(),
        pay_to: paid.pay_to.clone()?,
        amount: if paid.is_cap { charged() } else { paid.amount }?,
        transaction,
        valid_after: paid.valid_after,
        // Absence from a token that is only a guess proves nothing.
        valid_before: paid.valid_before.filter(|_| {
            !paid.asset_is_guess() || bound.is_some_and(|bound| bound.payment_id() == paid.id())
        }),
        issued_at,
    })
}

/// `is_replay` is whether the answer is that of an earlier payment than the one in `query`.
pub(super) fn check_settlement(is_replay: bool, query: &ChainQuery, found: &OnChain) -> Check {
    let ChainQuery { pay_to, amount, .. } = query;
    let unspent = |fact: String| {
        if is_replay {
            Check::unproven(
                Code::Replayed,
                format!("{fact}, as is right for a replay; check the first payment"),
            )
        } else if *amount == Amount::ZERO {
            Check::unproven(
                Code::Unconfirmed,
                format!("{fact}, as is right when nothing is charged"),
            )
        } else {
            Check::fail(Code::NotSettled, fact)
        }
    };
    match found {
        OnChain::Spent(spend @ Spend { transaction, finality, .. })
            if (&spend.pay_to, &spend.amount) == (pay_to, amount) =>
        {
            Check::pass(format!(
                "transaction {transaction} moved {amount} units to {pay_to} under this nonce, {finality}"
            ))
        }
        OnChain::Spent(spend) => Check::fail(
            Code::TermsMismatch,
            format!(
                "transaction {} spent this nonce on {} units to {}, not {amount} to {pay_to}",
                spend.transaction, spend.amount, spend.pay_to
            ),
        ),
        OnChain::TransferOnly(Spend { transaction, finality, .. }) => Check::unproven(
            Code::TransferOnly,
            format!(
                "transaction {transaction} moved {amount} units from this payer to {pay_to}, {finality}; no nonce shows that it is this payment"
            ),
        ),
        OnChain::Cancelled { transaction, finality } => unspent(format!(
            "the payer cancelled this nonce in transaction {transaction}, {finality}"
        )),
        OnChain::NeverSpent => {
            unspent("the authorization expired unspent on the finalized chain".into())
        }
        OnChain::Unknown(reason) => Check::unproven(Code::Unconfirmed, reason.clone()),
    }
}
