//! What can be asked of the sandbox, and the ways in which it can be told to fail.

use std::sync::Arc;

use http::HeaderMap;
use serde_json::Value;
use tokio::sync::watch;
use x402_receipt::Address;

/// Something that the sandbox answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Endpoint {
    /// The facilitator's `POST /verify`.
    Verify,
    /// The facilitator's `POST /settle`.
    Settle,
    /// The facilitator's `GET /supported`.
    Supported,
    /// The node's `POST /rpc`.
    Rpc,
}

/// A call that the sandbox got.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Call {
    /// What was called.
    pub endpoint: Endpoint,
    /// Its HTTP headers.
    pub headers: HeaderMap,
    /// Its body, or `null` if that was not JSON.
    pub body: Value,
}

/// An HTTP answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Its body. A JSON string is sent as plain text, without quotes.
    pub body: Value,
}

impl Reply {
    pub(crate) fn ok(body: Value) -> Self {
        Self { status: 200, body }
    }
}

/// How one call goes. No money moves unless a variant says so.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Fault {
    /// No fault: a place in a script for a call that goes well.
    Honest,
    /// A well-formed refusal with this reason. From the node, a JSON-RPC error with this message.
    Refuse(String),
    /// This HTTP status, with a body that is not JSON.
    Status(u16),
    /// Exactly this answer.
    Reply(Reply),
    /// The connection closes with no answer.
    Drop,
    /// No answer, for as long as the caller waits.
    Hang,
    /// `/settle` answers `settlement_pending` with the hash of a transaction that is not mined yet.
    Pending {
        /// After how long, by the sandbox's clock, it is mined. With `None` it waits for
        /// [`Sandbox::land_pending`](crate::Sandbox::land_pending).
        lands_after_seconds: Option<u64>,
    },
    /// `/settle` claims success, with no transaction.
    NoTransaction,
    /// `/settle` claims success for this payer, with a transaction that does not exist.
    OtherPayer(Address),
    /// The call does its honest work, so `/settle` moves the money, and is then answered thus.
    AfterLanding(Box<Fault>),
    /// The call waits for the [`Hold`] to be released and then goes thus, even if its caller left.
    Held(Hold, Box<Fault>),
}

impl Fault {
    /// A [`Fault::Refuse`].
    pub fn refuse(reason: &str) -> Self {
        Self::Refuse(reason.to_owned())
    }

    /// A [`Fault::Reply`].
    pub fn reply(status: u16, body: impl Into<Value>) -> Self {
        Self::Reply(Reply { status, body: body.into() })
    }

    /// This fault as a [`Fault::AfterLanding`].
    #[must_use]
    pub fn after_landing(self) -> Self {
        Self::AfterLanding(self.into())
    }

    /// This fault as a [`Fault::Held`].
    #[must_use]
    pub fn held_by(self, hold: &Hold) -> Self {
        Self::Held(hold.clone(), self.into())
    }
}

/// Keeps calls waiting, so that a test can act in the middle of one without sleeping.
#[derive(Debug, Clone, Default)]
pub struct Hold(Arc<watch::Sender<Stage>>);

#[derive(Debug, Default)]
struct Stage {
    reached: bool,
    released: bool,
}

impl Hold {
    /// A hold that is not released.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until a call has come to this hold.
    pub async fn reached(&self) {
        self.until(|stage| stage.reached).await;
    }

    /// Lets the waiting calls, and any later ones, go on.
    pub fn release(&self) {
        self.0.send_modify(|stage| stage.released = true);
    }

    pub(crate) async fn wait(&self) {
        self.0.send_modify(|stage| stage.reached = true);
        self.until(|stage| stage.released).await;
    }

    async fn until(&self, condition: fn(&Stage) -> bool) {
        // It fails only without a sender, and `self` is one.
        let _ = self.0.subscribe().wait_for(condition).await;
    }
}
