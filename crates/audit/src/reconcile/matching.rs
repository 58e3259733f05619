//! Giving each payment its event, and each leftover event its meaning.

use std::collections::{HashMap, HashSet};

use x402_receipt::{
    Account, Address, Amount, AuthorizationMethod, ChainQuery, Digest, Finality, Network,
    PaymentId, Side, Timestamp, Token, TransactionId,
};
use x402_receipt_chain::{Action, Event, History, Transfer};

use super::{ChainsOfTokens, Parties};
use crate::audit::Stray;
use crate::books::{Row, Rows};
use crate::payment::Joined;
use crate::{Asset, ChainEvidence, Outcome, Period};

/// The question that a payment's rows put to a chain.
pub(super) fn query(joined: &Joined, books: &Rows) -> Option<ChainQuery> {
    let rows = joined.rows_in(books);
    let row = rows.iter().find(|row| row.facts.transaction.is_some()).unwrap_or(&rows[0]);
    Some(ChainQuery {
        id: books.id_of(row),
        pay_to: books.accounts[row.pay_to].clone()?,
        amount: books.amounts[row.amount]?,
        transaction: row.facts.transaction.clone(),
        valid_after: None,
        valid_before: expiry(rows),
        issued_at: Some(row.facts.recorded_at),
    })
}

/// A payer can sign one nonce with several expiries, and it is dead only after the last.
fn expiry(rows: &[Row]) -> Option<Timestamp> {
    rows.iter().filter_map(|row| row.facts.valid_before).max()
}

/// Gives payments their events, and says which events were taken. An event serves one payment.
pub(super) fn match_events(joined: &mut [Joined], books: &Rows, history: &History) -> Vec<bool> {
    let events = history.events();
    let mut taken = vec![false; events.len()];
    let mut nonceless = HashMap::<(Digest, Address, Transfer), Vec<usize>>::new();
    for (place, event) in events.iter().enumerate().rev() {
        if let Action::Transferred(moved) | Action::Listed(moved) = event.action {
            nonceless.entry((event.transaction, event.payer, moved)).or_default().push(place);
        }
    }
    // Where transfers are fewer than their claimants, those recorded as settled come first.
    for claimed in [true, false] {
        for payment in joined.iter_mut() {
            let rows = payment.rows_in(books);
            if rows[0].facts.claims_payment() != claimed {
                continue;
            }
            let id = books.id_of(&rows[0]);
            let mut by_count = |row: &Row| {
                let Some(TransactionId::Evm(transaction)) = row.facts.transaction else {
                    return None;
                };
                let to = books.accounts[row.pay_to].as_ref()?.evm()?;
                let moved = Transfer { to, amount: books.amounts[row.amount]? };
                let left = nonceless.get_mut(&(transaction, id.payer?, moved))?;
                let fitting = left.iter().rposition(|place| events[*place].could_be(&id))?;
                Some(left.remove(fitting))
            };
            let place = history.of_payment(&id).or_else(|| rows.iter().find_map(&mut by_count));
            payment.event = place.map(|place| place as u32);
            let Some(place) = place else { continue };
            taken[place] = true;
            payment.outcome = match events[place].action {
                Action::Paid(..) => Outcome::Confirmed,
                Action::Transferred(_) | Action::Listed(_) => Outcome::MatchedByCount,
                Action::Cancelled(_) => Outcome::Cancelled,
                Action::Used(_) => Outcome::UsedUnseen,
            };
        }
    }
    taken
}

/// Decides the payments that have no event, where the auditor says that the files are complete.
pub(super) fn close_absent(
    joined: &mut [Joined],
    books: &Rows,
    chain: &ChainEvidence,
    taken: &[bool],
    at: Timestamp,
) {
    // A transfer with no nonce that nobody claimed may be a payment whose transaction is misnamed.
    let mut spare = HashMap::<(Address, Address, Option<Amount>), Vec<&Event>>::new();
    let mut kinds_seen = HashSet::new();
    for (event, _) in chain.files.events().iter().zip(taken).filter(|(_, taken)| !**taken) {
        if let Action::Transferred(moved) | Action::Listed(moved) = event.action {
            for amount in [Some(moved.amount), None] {
                let key = (event.payer, moved.to, amount);
                let kind = (event.chain_id, event.token, matches!(event.action, Action::Listed(_)));
                if chain.complete && kinds_seen.insert((key, kind)) {
                    spare.entry(key).or_default().push(event);
                }
            }
        }
    }
    for payment in joined.iter_mut().filter(|payment| payment.event.is_none()) {
        let rows = payment.rows_in(books);
        let id = books.id_of(&rows[0]);
        let may_be_spare = |row: &Row| {
            let to = books.accounts[row.pay_to].as_ref().and_then(Account::evm);
            let amount = books.amounts[row.amount].filter(|_| !row.facts.is_cap);
            let alike = id.payer.zip(to).and_then(|(payer, to)| spare.get(&(payer, to, amount)));
            alike.is_some_and(|alike| alike.iter().any(|event| event.could_be(&id)))
        };
        if is_free(rows, books) {
            payment.outcome = Outcome::Free;
        } else if chain.is_complete_on(&id.network)
            && id.asset.is_some()
            && expiry(rows).is_some_and(|expiry| expiry <= at)
            && !rows.iter().any(may_be_spare)
        {
            payment.outcome = Outcome::NeverSpent;
        }
    }
}

/// A charge of zero under `upto` succeeds with no transaction.
pub(super) fn is_free(rows: &[Row], books: &Rows) -> bool {
    books.wallets[rows[0].wallet].method != AuthorizationMethod::Eip3009
        && rows
            .iter()
            .all(|row| row.facts.is_cap || books.amounts[row.amount] == Some(Amount::ZERO))
        && !rows[0].facts.is_cap
}

pub(super) fn set_times(joined: &mut [Joined], history: &History, period: Period) {
    for payment in joined {
        if let Some(event) = payment.event.map(|place| &history.events()[place as usize]) {
            payment.time = match event.time {
                Some(time) => time,
                // Only a scan gives a node's event no time, and it keeps to the period's blocks.
                None if event.finality != Finality::Unstated => {
                    payment.time.clamp(period.from, period.to)
                }
                None => payment.time,
            };
        }
    }
}

/// The period's transfers to a seller or from a buyer that no ledger holds, in order of time.
/// Only the ledgers' tokens and known ones count, since any contract can log anything.
pub(super) fn strays(
    chain: &ChainEvidence,
    taken: &[bool],
    chains_of_tokens: &ChainsOfTokens,
    parties: &Parties,
    period: Period,
    books: &mut Rows,
) -> Vec<Stray> {
    let (events, mut strays) = (chain.files.events(), Vec::new());
    for (place, event) in events.iter().enumerate().filter(|(place, _)| !taken[*place]) {
        let in_ledgers = chains_of_tokens.get(&event.token);
        let Some(chain_id) = event.chain_id.or_else(|| in_ledgers?.first().copied()) else {
            continue;
        };
        let (network, token) = (Network::Evm(chain_id), Account::from(event.token));
        let counts = in_ledgers.is_some_and(|chains| chains.contains(&chain_id))
            || Token::find(&network, &token).is_some();
        let concerns = match event.action {
            Action::Used(_) => parties.has(Side::Buyer, &event.payer.into()),
            _ => event.transfer().is_some_and(|moved| parties.concern(event.payer, moved.to)),
        };
        // Files from before and after a reorganisation can show one nonce in two transactions.
        let is_replaced = event.nonce().is_some_and(|nonce| {
            let (asset, payer) = (Some(event.token), Some(event.payer));
            let method = AuthorizationMethod::Eip3009;
            let id = PaymentId { network: network.clone(), asset, payer, method, nonce };
            chain.files.of_payment(&id) != Some(place)
        });
        if counts && concerns && !is_replaced && event.time.is_none_or(|time| period.contains(time))
        {
            let asset = books.assets.add(Asset::new(network, Some(token), &chain.tokens));
            strays.push(Stray { event: place, asset });
        }
    }
    strays.sort_by_key(|stray| {
        let event = &events[stray.event];
        (event.time, event.block, event.index)
    });
    strays
}

impl ChainEvidence {
    pub(crate) fn has_node_for(&self, network: &Network) -> bool {
        self.nodes.iter().any(|node| node.network() == network)
    }

    pub(crate) fn has_files_for(&self, network: &Network) -> bool {
        let may_be_of = |file: &Option<u64>| file.is_none() || *file == network.chain_id();
        network.chain_id().is_some()
            && !self.has_node_for(network)
            && self.chains_of_files.iter().any(may_be_of)
    }

    pub(crate) fn is_complete_on(&self, network: &Network) -> bool {
        self.complete && self.has_files_for(network)
    }
}
