//! What a buyer may spend, whom it trusts, and how long it tries.

use std::sync::Arc;
use std::time::Duration;

use x402_receipt::{Amount, Network, Trust, Verifier};
use x402_receipt_chain::Node;

use crate::Unpayable;

/// How a [`Buyer`](crate::Buyer) buys. Amounts are atomic units of USDC, which has six decimals.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Config {
    /// The most to pay for one purchase.
    pub max_price: Amount,
    /// The most that the wallet may authorize in any 24 hours, on all networks together. It is
    /// counted from the ledger, and only the chain takes an authorization out of the count.
    pub max_per_day: Option<Amount>,
    /// The networks to pay on. If there are none, any with a known USDC will do.
    pub networks: Vec<Network>,
    /// Checks offers before paying, and receipts after.
    pub verifier: Arc<Verifier>,
    /// Nodes to ask what became of a payment.
    pub nodes: Vec<Node>,
    /// How long one fetch may take, resends included.
    pub timeout: Duration,
    /// The most bytes of an answer, both before and after it is decompressed.
    pub max_answer_bytes: usize,
    /// The largest body that the ledger keeps. Of a larger one it keeps the hash.
    pub kept_body_bytes: usize,
}

impl Config {
    /// The default of [`Self::timeout`].
    pub const TIMEOUT: Duration = Duration::from_secs(60);
    /// The default of [`Self::max_answer_bytes`].
    pub const MAX_ANSWER_BYTES: usize = 64 << 20;
    /// The default of [`Self::kept_body_bytes`].
    pub const KEPT_BODY_BYTES: usize = 1 << 20;

    /// Pays up to `max_price` for a purchase, and trusts only a receipt signed by its payee.
    pub fn new(max_price: Amount) -> Self {
        Self {
            max_price,
            max_per_day: None,
            networks: Vec::new(),
            verifier: Arc::new(Verifier::new(Trust::default())),
            nodes: Vec::new(),
            timeout: Self::TIMEOUT,
            max_answer_bytes: Self::MAX_ANSWER_BYTES,
            kept_body_bytes: Self::KEPT_BODY_BYTES,
        }
    }

    pub(super) fn allows(&self, network: &Network, price: Amount) -> Result<(), Unpayable> {
        if !self.networks.is_empty() && !self.networks.contains(network) {
            Err(Unpayable::Network(network.clone()))
        } else if price > self.max_price {
            Err(Unpayable::Price { price, limit: self.max_price })
        } else {
            Ok(())
        }
    }
}
