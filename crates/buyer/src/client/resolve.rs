//! Closing a buyer's open authorizations from the chain.

use std::collections::HashSet;

use x402_receipt::{Authorized, Evidence, OnChain, Side, State, Verifier};
use x402_receipt_chain::Node;
use x402_receipt_ledger::{Filter, Ledger, LedgerError};

use super::entry::Entry;

/// What [`resolve`] found out about one authorization.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Resolution {
    /// The authorization.
    pub authorized: Authorized,
    /// What the chain shows. With no node for its network, or no answer, it is `Unknown`.
    pub found: OnChain,
    /// Its state in the ledger now.
    pub state: State,
    /// Whether its purchase is still open, so that the next fetch of it sends this payment. One
    /// that was paid and not delivered stays open, since only this payment can bring the answer.
    pub open: bool,
}

/// Asks `nodes` about each of a buyer's authorizations that is open or of unknown outcome, and
/// records what the chain proves. A seller's records in the same ledger are left alone.
pub async fn resolve(ledger: &Ledger, nodes: &[Node]) -> Result<Vec<Resolution>, LedgerError> {
    let (mut seen, mut resolutions) = (HashSet::new(), Vec::new());
    for filter in [Filter::Holding, Filter::Unknown] {
        let mut pages = ledger.scan(filter);
        while let Some(page) = pages.next().await? {
            for record in page {
                if record.evidence.recorded_by != Side::Buyer || !seen.insert(record.key()) {
                    continue;
                }
                let mut entry = Entry::read(record)?;
                let network = &entry.authorized.network;
                let no_node = OnChain::Unknown(format!("no node was given for {network}"));
                let found = look_up(nodes, entry.evidence()).await.unwrap_or(no_node);
                record_finding(&mut entry, ledger, &found).await?;
                let (state, hold) = (entry.evidence().state, entry.record.hold);
                let open = hold.is_some() && hold == entry.record.intent;
                resolutions.push(Resolution { authorized: entry.authorized, found, state, open });
            }
        }
    }
    Ok(resolutions)
}

/// What the chain shows of a payment, unless no node is of its network.
pub(super) async fn look_up(nodes: &[Node], evidence: &Evidence) -> Option<OnChain> {
    let node = nodes.iter().find(|node| node.network() == evidence.payment.network())?;
    let found = node.find(&Verifier::chain_query(evidence)?).await;
    Some(found.unwrap_or_else(|error| OnChain::Unknown(error.to_string())))
}

pub(super) async fn record_finding(
    entry: &mut Entry,
    ledger: &Ledger,
    found: &OnChain,
) -> Result<(), LedgerError> {
    let mut attempt = entry.attempt();
    attempt.learn_from_chain(found);
    if attempt.history == entry.attempt().history {
        return Ok(());
    }
    entry.update(ledger, |entry| entry.learn_from_chain(found)).await.1
}
