//! The join of the ledgers with each other and with the chain.

mod dating;
mod matching;
mod nodes;
mod parties;
mod replays;
mod rules;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;
use x402_receipt::{Account, Address, Network, State, Timestamp};
use x402_receipt_chain::NodeError;

pub(crate) use parties::Parties;

use crate::books::{Row, Rows};
use crate::code::Codes;
use crate::payment::Joined;
use crate::{Audit, Books, ChainEvidence, Outcome, Period};

/// How long before the first record the period starts by default.
const LEAD_SECONDS: u64 = 3600;

/// The choices of an audit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options<'a> {
    /// The period's first second; by default an hour before the first record.
    pub from: Option<Timestamp>,
    /// The period's last second; by default the last `validBefore`.
    pub to: Option<Timestamp>,
    /// A folder in which finalized parts of a node's answers are kept.
    pub cache: Option<&'a Path>,
}

/// How far the work with a node is.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The node's network.
    pub network: &'a Network,
    /// What is counted: `blocks` or `payments`.
    pub unit: &'static str,
    /// How many are done.
    pub done: u64,
    /// How many there are.
    pub total: u64,
}

/// Why there is no audit.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AuditError {
    /// There is nothing to audit.
    #[error("the ledgers hold no record")]
    NoRecords,
    /// The period is empty.
    #[error("the period would start at {} and end before that, at {}", .0.from, .0.to)]
    EmptyPeriod(Period),
    /// A node failed.
    #[error("{node}: {cause}")]
    Node {
        /// Its URL, without the secret parts.
        node: String,
        /// What went wrong.
        cause: NodeError,
    },
    /// A node left out logs that it should have given.
    #[error(
        "{node} gave no logs for a payment in block {block}, so it cannot show what else is there; use a node that keeps the logs of this period"
    )]
    MissingLogs {
        /// Its URL, without the secret parts.
        node: String,
        /// The payment's block.
        block: u64,
    },
    /// A file could be of several of the ledgers' networks.
    #[error(
        "the ledgers use token {0} on several networks, and a chain file does not say which it is of; give it as --chain NETWORK=FILE"
    )]
    AmbiguousChain(Address),
    /// An export lists a token of the ledgers whose decimals are not known.
    #[error("an export lists token {0}, whose decimals are not known; give --token {0}:DECIMALS")]
    UnknownDecimals(Address),
}

impl Books {
    /// Joins the ledgers with each other and with the chain. Nothing is contacted but the nodes
    /// of the [`ChainEvidence`], and only they need a Tokio runtime.
    pub async fn reconcile(
        self,
        options: Options<'_>,
        mut progress: impl FnMut(Progress<'_>),
    ) -> Result<Audit, AuditError> {
        let (at, mut chain, mut rows) = self.into_parts();
        let period = period(&rows.all, options)?;
        let chains_of_tokens = chains_of_tokens(&rows, &chain)?;
        let mut parties = Parties::of(&rows);
        let mut joined = group(&mut rows);

        let mut asking =
            nodes::Asking { chain: &mut chain, rows: &mut rows, parties: &parties, period };
        let scans = asking.scan(options, &mut progress).await?;
        asking.look_up(&mut joined, options, &scans, &mut progress).await?;
        let mut taken = matching::match_events(&mut joined, &rows, &chain.files);
        let payees = parties.add_paid_sellers(&joined, &rows, chain.files.events());
        if let Some(parties) = payees.as_ref().filter(|_| !chain.nodes.is_empty()) {
            let mut asking = nodes::Asking { chain: &mut chain, rows: &mut rows, parties, period };
            asking.scan(options, &mut progress).await?;
            taken = matching::match_events(&mut joined, &rows, &chain.files);
        }
        matching::close_absent(&mut joined, &rows, &chain, &taken, at);
        replays::excuse(&joined, &mut rows, chain.files.events());
        matching::set_times(&mut joined, &chain.files, period);

        let events = chain.files.events();
        joined.par_sort_unstable_by_key(|it| {
            let (row, event) =
                (&it.rows_in(&rows)[0], it.event.map(|place| &events[place as usize]));
            (it.time, event.map(|it| (it.block, it.index)), row.facts.recorded_at, row.nonce)
        });
        rules::apply(&mut joined, &rows, events, &parties);
        let strays = matching::strays(
            &chain,
            &joined,
            &taken,
            &chains_of_tokens,
            &parties,
            period,
            &mut rows,
        );

        let held = joined.len();
        joined.retain(|it| options.admits(it.time));
        let outside_period = held - joined.len();
        Ok(Audit { at, period, outside_period, rows, joined, chain, scans, strays, parties })
    }
}

impl Options<'_> {
    /// Whether a recorded payment at `time` is audited. Only a bound that was asked for excludes one.
    fn admits(self, time: Timestamp) -> bool {
        self.from.is_none_or(|from| from <= time) && self.to.is_none_or(|to| time <= to)
    }
}

fn period(rows: &[Row], options: Options<'_>) -> Result<Period, AuditError> {
    let first = rows.iter().map(|row| row.facts.recorded_at).min().ok_or(AuditError::NoRecords)?;
    let last = |row: &Row| row.facts.recorded_at.max(row.facts.valid_before.unwrap_or_default());
    let period = Period {
        from: options.from.unwrap_or(first.minus(LEAD_SECONDS)),
        to: options.to.or(rows.iter().map(last).max()).unwrap_or(first),
    };
    if period.from <= period.to { Ok(period) } else { Err(AuditError::EmptyPeriod(period)) }
}

/// The chains on which the ledgers use each token.
type ChainsOfTokens = BTreeMap<Address, BTreeSet<u64>>;

fn chains_of_tokens(rows: &Rows, chain: &ChainEvidence) -> Result<ChainsOfTokens, AuditError> {
    let mut chains = ChainsOfTokens::new();
    for asset in rows.assets.iter() {
        if let (Some(Account::Evm(token)), Network::Evm(chain_id)) = (&asset.token, &asset.network)
        {
            if chain.files.passed_over(*token) {
                return Err(AuditError::UnknownDecimals(*token));
            }
            chains.entry(*token).or_default().insert(*chain_id);
        }
    }
    let mut unplaced = chain.files.events().iter().filter(|event| event.chain_id.is_none());
    match unplaced.find(|event| chains.get(&event.token).is_some_and(|on| on.len() > 1)) {
        Some(event) => Err(AuditError::AmbiguousChain(event.token)),
        None => Ok(chains),
    }
}

/// Sorts the rows by payment. Within one, the order does not depend on that of the input.
fn group(rows: &mut Rows) -> Vec<Joined> {
    let Rows { all, amounts, accounts, .. } = rows;
    let rank = |row: &Row| {
        let facts = &row.facts;
        let claim =
            (!facts.claims_payment(), facts.state != State::Settled, facts.state != State::Unknown);
        let terms = (facts.is_cap, amounts[row.amount], &accounts[row.pay_to]);
        (
            claim,
            facts.is_marked_replay,
            facts.valid_before.is_none(),
            facts.side,
            terms,
            row.ledger,
            row.line,
        )
    };
    all.par_sort_unstable_by(|a, b| {
        (&a.nonce, a.wallet.0).cmp(&(&b.nonce, b.wallet.0)).then_with(|| rank(a).cmp(&rank(b)))
    });
    let mut end = 0;
    let payments = all.chunk_by(|a, b| (a.nonce, a.wallet) == (b.nonce, b.wallet)).map(|rows| {
        let start = end;
        end += rows.len() as u32;
        Joined {
            rows: start..end,
            outcome: Outcome::Unknown,
            event: None,
            time: rows.iter().map(|row| row.facts.recorded_at).min().unwrap_or_default(),
            reason: None,
            repeats: None,
            codes: Codes::default(),
        }
    });
    payments.collect()
}
