//! What the chain evidence covered, and how final it is.

use std::collections::BTreeMap;

use serde::Serialize;
use x402_receipt::{Finality, Network};

use crate::{Audit, Outcome};

/// What the evidence of one network covered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Coverage {
    /// The network.
    pub network: Network,
    /// `node`, `complete_files`, `files` or `none`.
    pub source: &'static str,
    /// The first and last blocks that a node was asked for.
    pub blocks: Option<[u64; 2]>,
    /// The node's finalized block.
    pub finalized_block: Option<u64>,
    /// Confirmed payments in blocks that a reorganisation could still undo.
    pub not_finalized: u64,
    /// Confirmed payments that were matched without a nonce.
    pub matched_by_count: u64,
    /// All of this in sentences.
    pub statement: String,
}

impl Audit {
    /// What was covered, for each network of the ledgers or the nodes.
    pub fn coverage(&self) -> Vec<Coverage> {
        let asked = self.chain.nodes.iter().map(|node| (node.network(), [0; 3]));
        let mut counts: BTreeMap<_, _> = asked.collect();
        for payment in self.payments() {
            let [not_finalized, by_count, _] = counts.entry(&payment.asset().network).or_default();
            let is_sealed = payment.event().is_some_and(|event| event.finality == Finality::Sealed);
            *not_finalized += u64::from(is_sealed && payment.outcome().is_paid());
            *by_count += u64::from(payment.outcome() == Outcome::MatchedByCount);
        }
        for stray in self.strays.iter().filter(|stray| stray.is_undated) {
            let [.., undated] = counts.entry(&self.rows.assets[stray.asset].network).or_default();
            *undated += 1;
        }
        counts.into_iter().map(|(network, counts)| self.coverage_of(network, counts)).collect()
    }

    /// [`Self::coverage`], and whatever was left out, in sentences.
    pub fn coverage_notes(&self) -> Vec<String> {
        let of_networks = self.coverage().into_iter();
        let left_out = [
            ("Recorded payments outside the period", self.outside_period as u64),
            ("Logs left out as removed, pending or only preconfirmed", self.distrusted_logs()),
        ];
        let left_out = left_out.into_iter().filter(|(_, count)| *count > 0);
        (of_networks.map(|it| format!("{}: {}", it.network.title(), it.statement)))
            .chain(left_out.map(|(what, count)| format!("{what}: {count}.")))
            .collect()
    }

    /// How many logs in the files were left out as removed, pending or only preconfirmed.
    pub fn distrusted_logs(&self) -> u64 {
        self.chain.files.distrusted()
    }

    fn coverage_of(
        &self,
        network: &Network,
        [not_finalized, by_count, undated]: [u64; 3],
    ) -> Coverage {
        let mut scans = self.chain.nodes.iter().zip(&self.scans);
        let scan = scans.find(|(node, _)| node.network() == network);
        let blocks = scan.map(|(_, it)| &it.blocks).filter(|blocks| !blocks.is_empty());
        let blocks = blocks.map(|blocks| [*blocks.start(), *blocks.end()]);
        let (source, mut statement) = match scan {
            Some((node, scanned)) => {
                let read = blocks.map_or("no block is in the period".into(), |[first, last]| {
                    format!("blocks {first} to {last} were read")
                });
                let finality =
                    scanned.finalized.map_or("It names no finalized block".into(), |it| {
                        format!("The chain is finalized up to block {} ({})", it.number, it.time)
                    });
                let mut statement = format!("From the node at {}, {read}. {finality}.", node.url());
                if scanned.latest.time < self.period.to {
                    statement += &format!(
                        " Its latest block is of {}, before the period ends.",
                        scanned.latest.time
                    );
                }
                if !self.chain.chains_of_files.is_empty() {
                    statement += " Chain files were not used on this network.";
                }
                ("node", statement)
            }
            None if self.chain.is_complete_on(network) => (
                "complete_files",
                format!(
                    "From files that the auditor states to be complete up to {}. Files do not say how final they are.",
                    self.at
                ),
            ),
            None if self.chain.has_files_for(network) => (
                "files",
                "From files, which prove presence only and do not say how final they are.".into(),
            ),
            None => ("none", "There is no evidence of this chain, so nothing is confirmed.".into()),
        };
        if not_finalized > 0 {
            statement +=
                &format!(" Confirmed payments that are not finalized yet: {not_finalized}.");
        }
        if by_count > 0 {
            statement += &format!(
                " Payments with no nonce on the chain's side, matched by count of (transaction, payer, payee, amount): {by_count}."
            );
        }
        if undated > 0 {
            statement += &format!(
                " Transfers in no ledger that could not be dated, and may be outside the period: {undated}."
            );
        }
        Coverage {
            network: network.clone(),
            source,
            blocks,
            finalized_block: scan.and_then(|(_, scanned)| Some(scanned.finalized?.number)),
            not_finalized,
            matched_by_count: by_count,
            statement,
        }
    }
}
