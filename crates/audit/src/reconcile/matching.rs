//! Giving each payment its event, and each leftover event its meaning.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use x402_receipt::{
    Account, Address, Amount, AuthorizationMethod, ChainQuery, Digest, Finality, Network,
    PaymentId, Side, Timestamp, Token, TransactionId,
};
use x402_receipt_chain::{Action, Event, History};

use super::dating::Landmarks;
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
    let mut nonceless = HashMap::<((Digest, Address, Address), Amount), Vec<usize>>::new();
    for (place, event) in events.iter().enumerate().rev() {
        if let Action::Transferred(moved) | Action::Listed(moved) = event.action {
            let parties = (event.transaction, event.payer, moved.to);
            nonceless.entry((parties, moved.amount)).or_default().push(place);
        }
    }
    let mut order: Vec<_> = joined.iter_mut().collect();
    // Where transfers are fewer than their claimants, those recorded as settled come first, and
    // last those that may only repeat another payment's transaction or were charged nothing.
    order.sort_by_cached_key(|payment| {
        let rows = payment.rows_in(books);
        let is_marked = rows[0].facts.is_marked_replay;
        (is_marked, is_free(rows, books), !rows[0].facts.claims_payment())
    });
    // A payment takes the last of the places under its key that could be it.
    let take = |left: &mut Vec<usize>, id: &PaymentId| {
        let fitting = left.iter().rposition(|place| events[*place].could_be(id))?;
        Some(left.remove(fitting))
    };
    let named = |row: &Row, id: &PaymentId| {
        let Some(TransactionId::Evm(transaction)) = row.facts.transaction else { return None };
        Some((transaction, id.payer?, books.accounts[row.pay_to].as_ref()?.evm()?))
    };
    let mut give = |payment: &mut Joined, place: usize| {
        taken[place] = true;
        payment.event = Some(place as u32);
        payment.outcome = match events[place].action {
            Action::Paid(..) => Outcome::Confirmed,
            Action::Transferred(_) | Action::Listed(_) => Outcome::MatchedByCount,
            Action::Cancelled(_) => Outcome::Cancelled,
            Action::Used(_) => Outcome::UsedUnseen,
        };
    };
    for payment in &mut order {
        if payment.event.take().is_some() && payment.outcome.is_paid() {
            payment.outcome = Outcome::Unknown;
        }
        let rows = payment.rows_in(books);
        let id = books.id_of(&rows[0]);
        let by_count = |row: &Row| {
            take(nonceless.get_mut(&(named(row, &id)?, books.amounts[row.amount]?))?, &id)
        };
        if let Some(place) = history.of_payment(&id).or_else(|| rows.iter().find_map(by_count)) {
            give(payment, place);
        }
    }

    // What is left between the same parties in the same transaction was paid at another amount.
    let mut left = HashMap::<_, Vec<usize>>::new();
    for ((parties, _), places) in nonceless.into_iter().filter(|(_, places)| !places.is_empty()) {
        left.entry(parties).or_default().extend(places);
    }
    left.values_mut().for_each(|places| places.sort_unstable_by(|a, b| b.cmp(a)));
    for payment in order.into_iter().filter(|payment| payment.event.is_none()) {
        let rows = payment.rows_in(books);
        let id = books.id_of(&rows[0]);
        if let Some(place) = rows.iter().find_map(|row| take(left.get_mut(&named(row, &id)?)?, &id))
        {
            give(payment, place);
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
    let is_use = |event: &&Event| matches!(event.action, Action::Paid(..) | Action::Used(_));
    let mut tokens_with_uses = BTreeSet::new();
    tokens_with_uses.extend(chain.files.events().iter().filter(is_use).map(|event| event.token));
    for payment in joined.iter_mut().filter(|payment| payment.event.is_none()) {
        let rows = payment.rows_in(books);
        let id = books.id_of(&rows[0]);
        // Files with no `AuthorizationUsed` of a token may have been saved without that kind.
        let may_lack_its_use = |event: &Event| {
            let token = id.network.chain_id().zip(id.asset);
            token.is_some_and(|(chain_id, token)| event.is_of(chain_id, token))
                && !tokens_with_uses.contains(&event.token)
        };
        let may_be_spare = |row: &Row| {
            let to = books.accounts[row.pay_to].as_ref().and_then(Account::evm);
            let amount = books.amounts[row.amount].filter(|_| !row.facts.is_cap);
            let alike = id.payer.zip(to).and_then(|(payer, to)| spare.get(&(payer, to, amount)));
            alike.is_some_and(|alike| {
                alike.iter().any(|it| it.could_be(&id) || may_lack_its_use(it))
            })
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
    joined: &[Joined],
    taken: &[bool],
    chains_of_tokens: &ChainsOfTokens,
    parties: &Parties,
    period: Period,
    books: &mut Rows,
) -> Vec<Stray> {
    let (events, mut strays) = (chain.files.events(), Vec::new());
    let chain_of = |event: &Event| {
        event.chain_id.or_else(|| chains_of_tokens.get(&event.token)?.first().copied())
    };
    let dated = events.iter().filter_map(|event| Some((event, event.time?)));
    let matched = joined.iter().filter_map(|it| Some((&events[it.event? as usize], it.time)));
    let blocks =
        dated.chain(matched).filter_map(|(it, time)| Some((chain_of(it)?, it.block, time)));
    let landmarks = LazyCell::new(|| Landmarks::new(period, blocks));
    for (place, event) in events.iter().enumerate().filter(|(place, _)| !taken[*place]) {
        let in_ledgers = chains_of_tokens.get(&event.token);
        let Some(chain_id) = chain_of(event) else {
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
        let is_in_period = match event.time {
            Some(time) => Some(period.contains(time)),
            // A scan keeps to the period's blocks.
            None if event.finality != Finality::Unstated => Some(true),
            None => landmarks.contains(chain_id, event.block),
        };
        if counts && concerns && !is_replaced && is_in_period != Some(false) {
            let asset = books.assets.add(Asset::new(network, Some(token), &chain.tokens));
            strays.push(Stray { event: place, asset, is_undated: is_in_period.is_none() });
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
