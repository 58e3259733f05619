//! Asking nodes: one scan of the period, then a look-up of each payment that it did not show.
//!
//! Absence is never inferred from a scan. Only the token's own state proves it.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use x402_receipt::{Account, OnChain, Side, Token};
use x402_receipt_chain::{Action, Event, Lookup, Node, NodeError, Scan, Scanned};

use super::{AuditError, Options, Parties, Progress, matching};
use crate::books::Rows;
use crate::payment::Joined;
use crate::{ChainEvidence, Outcome, Period};

const LOOKUPS_AT_ONCE: usize = 8;

pub(super) struct Asking<'a> {
    pub chain: &'a mut ChainEvidence,
    pub rows: &'a mut Rows,
    pub parties: &'a Parties,
    pub period: Period,
}

fn failed(node: &Node, cause: NodeError) -> AuditError {
    AuditError::Node { node: node.url().to_string(), cause }
}

impl Asking<'_> {
    /// Adds each node's events to the history, and says what each scan covered.
    pub async fn scan(
        &mut self,
        options: Options<'_>,
        progress: &mut impl FnMut(Progress<'_>),
    ) -> Result<Vec<Scanned>, AuditError> {
        let [payees, payers] = [Side::Seller, Side::Buyer].map(|side| self.parties.addresses(side));
        let Period { from, to } = self.period;
        let mut scans = Vec::new();
        for node in &self.chain.nodes {
            let network = node.network();
            let assets = self.rows.assets.iter().filter(|asset| asset.network == *network);
            let tokens: BTreeSet<_> = assets
                .filter_map(|asset| asset.token.as_ref().and_then(Account::evm))
                .chain(Token::usdc(network).map(|usdc| usdc.address))
                .collect();
            let (tokens, payees, payers, cache) = (&tokens, &payees, &payers, options.cache);
            let mut collector = std::mem::take(&mut self.chain.files).reopen(|_| true);
            let report = |done, total| progress(Progress { network, unit: "blocks", done, total });
            let scan =
                node.scan(Scan { tokens, payees, payers, from, to, cache }, &mut collector, report);
            scans.push(scan.await.map_err(|cause| failed(node, cause))?);
            self.chain.files = collector.finish();
        }
        Ok(scans)
    }

    /// Asks about each payment of the period that has no event yet.
    pub async fn look_up(
        &mut self,
        joined: &mut [Joined],
        options: Options<'_>,
        scans: &[Scanned],
        progress: &mut impl FnMut(Progress<'_>),
    ) -> Result<(), AuditError> {
        if scans.is_empty() {
            return Ok(());
        }
        matching::match_events(joined, self.rows, &self.chain.files);
        let mut found = Vec::new();
        for (node, scanned) in self.chain.nodes.iter().zip(scans) {
            let network = node.network();
            let is_open = |it: &Joined| {
                let rows = it.rows_in(self.rows);
                (it.event.is_none() || it.outcome == Outcome::UsedUnseen)
                    && options.admits(it.time)
                    && self.rows.assets[rows[0].asset].network == *network
                    && !matching::is_free(rows, self.rows)
            };
            let open: Vec<_> = (joined.iter().enumerate().filter(|(_, it)| is_open(it)))
                .filter_map(|(place, it)| Some((place, matching::query(it, self.rows)?)))
                .collect();
            let (mut done, total) = (0, open.len() as u64);
            let mut answers = stream::iter(open)
                .map(|(place, query)| async move { (place, node.look_up(&query).await) })
                .buffer_unordered(LOOKUPS_AT_ONCE);
            while let Some((place, answer)) = answers.next().await {
                let (outcome, reason) = match answer {
                    Ok(Lookup { event: Some(event), .. }) => {
                        if was_withheld(&event, scanned, self.parties) {
                            scanned.drop_cache();
                            let node = node.url().to_string();
                            return Err(AuditError::MissingLogs { node, block: event.block });
                        }
                        found.push(event);
                        (Outcome::Unknown, None)
                    }
                    Ok(Lookup { outcome: OnChain::NeverSpent, .. }) => (Outcome::NeverSpent, None),
                    Ok(Lookup { outcome: OnChain::Unknown(reason), is_hidden, .. }) => (
                        if is_hidden { Outcome::UsedUnseen } else { Outcome::Unknown },
                        Some(reason),
                    ),
                    Ok(_) => (Outcome::Unknown, None),
                    // One record that names a contract which is no such token must not stop the audit.
                    Err(refused @ NodeError::Refused { .. }) => {
                        (Outcome::UsedUnseen, Some(refused.to_string()))
                    }
                    Err(cause) => return Err(failed(node, cause)),
                };
                joined[place].outcome = outcome;
                joined[place].reason = Some(self.rows.texts.add(reason));
                done += 1;
                progress(Progress { network, unit: "payments", done, total });
            }
        }
        if !found.is_empty() {
            let mut collector = std::mem::take(&mut self.chain.files).reopen(|_| true);
            found.into_iter().for_each(|event| collector.add(event));
            self.chain.files = collector.finish();
        }
        Ok(())
    }
}

/// Whether the scan should have shown `event`. Some nodes answer for pruned blocks with no logs.
fn was_withheld(event: &Event, scanned: &Scanned, parties: &Parties) -> bool {
    matches!(event.action, Action::Paid(_, moved) if parties.concern(event.payer, moved.to))
        && scanned.blocks.contains(&event.block)
}
