//! The client's public face.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use x402_receipt::{Authorized, Digest, Verifier};
use x402_receipt_ledger::{Ledger, LedgerError};

use super::claim::Claim;
use super::entry::Entry;
use super::transport::{Deadline, Transport};
use crate::{Bought, Config, Declined, FetchError, Fetched, Obstacle, Order, Wallet};

/// A client that pays for what it fetches. Clones share their connections.
///
/// Any number of tasks and processes may share its ledger. A fetch can be dropped, or its process
/// killed, at any point: the next fetch of the same order takes over the same authorization.
#[derive(Clone)]
pub struct Buyer {
    pub(super) wallet: Wallet,
    pub(super) ledger: Ledger,
    pub(super) config: Config,
    pub(super) transport: Transport,
    /// Purchases under a daily limit are admitted in turn, or each would count the others and all
    /// would be refused.
    pub(super) admission: Arc<Mutex<()>>,
    observer: Arc<dyn Fn(Step<'_>) + Send + Sync>,
}

/// What a fetch is doing, for showing to a person.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Step<'a> {
    /// Another fetch is making this purchase, and this one waits for it.
    Waiting,
    /// The purchase has an open authorization, which is used in place of a new one.
    Resuming(&'a Authorized),
    /// The payment is being sent.
    Sending(&'a Authorized),
    /// The same payment will be sent again after this pause.
    Pausing(&'a Obstacle, Duration),
}

/// One call of [`Buyer::fetch`].
pub(super) struct Fetch<'a> {
    pub buyer: &'a Buyer,
    pub order: &'a Order,
    /// The hold of the purchase's open record, and the intent of all of its records.
    pub name: Digest,
    pub deadline: Deadline,
}

impl Buyer {
    /// A buyer that pays from `wallet` and records in `ledger`.
    pub fn new(wallet: Wallet, ledger: Ledger, config: Config) -> Result<Self, Declined> {
        let transport = Transport::new(x402_receipt_net::client())?;
        let observer = Arc::new(|_: Step<'_>| {});
        Ok(Self { wallet, ledger, config, transport, admission: Arc::default(), observer })
    }

    /// Connects as `builder` says: through a proxy, say, or with a client certificate. Redirects
    /// and retries are switched off.
    pub fn with_http(self, builder: reqwest::ClientBuilder) -> Result<Self, Declined> {
        Ok(Self { transport: Transport::new(builder)?, ..self })
    }

    /// Checks offers and receipts with `verifier` from now on.
    #[must_use]
    pub fn with_verifier(mut self, verifier: Arc<Verifier>) -> Self {
        self.config.verifier = verifier;
        self
    }

    /// Tells `observer` of each step.
    #[must_use]
    pub fn observed_by(self, observer: impl Fn(Step<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Makes the request, and pays for it if the seller asks and the terms are within the limits.
    pub async fn fetch(&self, order: &Order) -> Result<Fetched, FetchError> {
        let name = order.name(self.wallet.address());
        let deadline = Deadline::after(self.config.timeout);
        let fetch = Fetch { buyer: self, order, name, deadline };
        let bought = match fetch.claim().await? {
            Claim::Free(answer) => return Ok(Fetched::Free(answer)),
            Claim::Stored(entry, answer) => fetch.hand_over(*entry, answer).await,
            Claim::Send(entry) => fetch.pay(*entry).await?,
        };
        Ok(Fetched::Bought(bought.into()))
    }

    /// Closes a purchase that was ordered [until acknowledged](Order::until_acknowledged).
    pub async fn acknowledge(&self, bought: &Bought) -> Result<(), LedgerError> {
        match self.ledger.get(bought.key).await? {
            Some(record) if record.hold.is_some() => {
                Entry::read(record)?.update(&self.ledger, Entry::close).await.1
            }
            _ => Ok(()),
        }
    }

    /// Sees to it that the next fetch of a purchase that was ordered
    /// [until acknowledged](Order::until_acknowledged) gets its answer from the ledger, even one
    /// over [`Config::kept_body_bytes`]. Call it when the answer could not be put to use.
    ///
    /// It returns `false` if the purchase is closed, so that the next fetch would pay again.
    pub async fn keep(&self, bought: &Bought) -> Result<bool, LedgerError> {
        loop {
            let record = self.ledger.get(bought.key).await?;
            let Some(open) = record.filter(|record| record.hold.is_some()) else {
                return Ok(false);
            };
            let mut entry = Entry::read(open)?;
            let written = match &bought.unrecorded {
                Some(error) if entry.evidence().response.is_none() => Err(error.clone()),
                _ if entry.lacks_body() => {
                    match entry.store_answer(&self.ledger, &bought.answer).await {
                        Err(LedgerError::Conflict) => continue,
                        written => written,
                    }
                }
                _ => Ok(()),
            };
            return written.map(|()| true);
        }
    }

    pub(super) fn tell(&self, step: Step<'_>) {
        (self.observer)(step);
    }
}

impl fmt::Debug for Buyer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Buyer").field("wallet", &self.wallet).field("config", &self.config))
            .finish_non_exhaustive()
    }
}
