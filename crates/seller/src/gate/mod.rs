//! The gate: one charge and one answer, whatever fails.

mod allowance;
mod background;
mod bill;
pub(crate) mod books;
pub(crate) mod machine;
mod opaque;
mod paid;
mod presence;
mod price;
mod service;
mod upstream;
mod visit;

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher as _, RandomState};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub use allowance::{Allowance, FREE_REMAINING, client_address};
use books::LedgerBooks;
pub use machine::sale::Recovery;
pub use price::{Price, PriceError, Routes};
use service::Pricing;
pub use service::{GateLayer, GateService};
pub use upstream::{Payer, PayerClaim};
use x402_receipt::{Network, Terms};
use x402_receipt_chain::Node;
use x402_receipt_ledger::Watcher;

use crate::{Facilitator, Seller};

/// Takes x402 payments itself: it verifies, runs the handler into a buffer, stores the answer,
/// settles, signs and delivers.
///
/// A buyer is charged only for a 2xx answer that has been stored, gets it only once the payment
/// has settled, and can get it again, with no second charge, if it was lost. Clones share one gate.
#[derive(Debug, Clone)]
pub struct Gate(Arc<Shared>);

/// The settings of a [`Gate`] that is yet to start.
pub struct GateBuilder {
    seller: Seller,
    facilitator: Box<dyn Facilitator>,
    nodes: HashMap<Network, Node>,
    recovery: Recovery,
    allowance: Option<Allowance>,
}

struct Shared {
    seller: Seller,
    facilitator: Box<dyn Facilitator>,
    books: LedgerBooks,
    recovery: Recovery,
    allowance: Option<Allowance>,
    billing: bill::Billing,
    departures: Arc<presence::Departures>,
    /// Tells this gate's claims from those of the others on its ledger.
    process: Watcher,
    visits: AtomicU64,
}

impl Gate {
    /// Begins a gate that sells as `seller` and settles through `facilitator`.
    pub fn builder(seller: Seller, facilitator: impl Facilitator) -> GateBuilder {
        GateBuilder {
            seller,
            facilitator: Box::new(facilitator),
            nodes: HashMap::new(),
            recovery: Recovery::default(),
            allowance: None,
        }
    }

    /// A layer that charges `price` for every request to the route that it is put on.
    pub fn price(&self, price: Price) -> Result<GateLayer, PriceError> {
        self.check(&price)?;
        Ok(GateLayer { gate: Arc::clone(&self.0), pricing: Pricing::One(price).into() })
    }

    /// A layer for a whole service, which charges by a price list.
    pub fn routes(&self, routes: Routes) -> Result<GateLayer, PriceError> {
        routes.prices()?.try_for_each(|price| self.check(price))?;
        Ok(GateLayer { gate: Arc::clone(&self.0), pricing: Pricing::ByRoute(routes).into() })
    }

    fn check(&self, price: &Price) -> Result<(), PriceError> {
        self.0.check_nodes(price.fixed_terms())
    }
}

impl GateBuilder {
    /// Reads a chain through `node`, to learn what became of a settlement whose reply was lost.
    /// Each EVM network that is priced needs one. Sales go on while it is down.
    #[must_use]
    pub fn node(mut self, node: Node) -> Self {
        self.nodes.insert(node.network().clone(), node);
        self
    }

    /// Sets for how long, and how often, a delivered answer can be had again.
    #[must_use]
    pub fn recovery(self, recovery: Recovery) -> Self {
        Self { recovery, ..self }
    }

    /// Gives some requests away before any payment is asked for.
    #[must_use]
    pub fn allowance(self, allowance: Allowance) -> Self {
        Self { allowance: Some(allowance), ..self }
    }

    /// Starts the gate's background work, which ends when the gate and its layers are dropped.
    /// It waits for nothing, and is `async` because it needs a Tokio runtime.
    pub async fn start(self) -> Gate {
        let Self { seller, facilitator, nodes, recovery, allowance } = self;
        let books = LedgerBooks {
            ledger: seller.ledger.clone(),
            issuer: Some(seller.issuer.clone()),
            nodes,
        };
        // Random, and never zero, which stands for no process.
        let process = Watcher(RandomState::new().hash_one(std::process::id()).cast_signed() | 1);
        let (billing, departures, visits) = Default::default();
        let shared = Arc::new(Shared {
            seller,
            facilitator,
            books,
            recovery,
            allowance,
            billing,
            departures,
            process,
            visits,
        });
        background::start(&shared);
        Gate(shared)
    }
}

impl Shared {
    fn check_nodes(&self, terms: &[Terms]) -> Result<(), PriceError> {
        let unread = terms.iter().find(|terms| {
            terms.network.chain_id().is_some() && !self.books.nodes.contains_key(&terms.network)
        });
        unread.map_or(Ok(()), |terms| Err(PriceError::NoNode(terms.network.clone())))
    }
}

impl fmt::Debug for GateBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateBuilder").field("seller", &self.seller).finish_non_exhaustive()
    }
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared")
            .field("seller", &self.seller)
            .field("recovery", &self.recovery)
            .finish_non_exhaustive()
    }
}
