//! An x402 facilitator, a token and a chain, all in memory, that fail when they are told to.
//!
//! The token follows EIP-3009: it checks the signature, both time bounds, the nonce and the
//! balance. The facilitator and the JSON-RPC node are two views of it, so a settlement whose reply
//! was lost can be found on the chain, as it can in life.
//!
//! ```
//! use x402_receipt::testing::{Deal, usdc};
//! use x402_receipt_sandbox::{Endpoint, Fault, Sandbox};
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let sandbox = Sandbox::new(usdc());
//! sandbox.fund_newcomers(1_000_000.into());
//! let server = sandbox.serve().await?;
//! // Give `server.url()` to a seller as its facilitator, and `server.rpc_url()` as its node.
//!
//! // The next settlement moves the money, and then the line drops.
//! sandbox.script(Endpoint::Settle, [Fault::Drop.after_landing()]);
//!
//! let deal = Deal { at: sandbox.now(), ..Deal::new("example") };
//! let request = serde_json::json!({
//!     "x402Version": 2, "paymentPayload": deal.payment(), "paymentRequirements": deal.terms.to_json(),
//! });
//! assert_eq!(sandbox.call(Endpoint::Settle, request).await, None);
//! assert_eq!(sandbox.charges().len(), 1);
//! assert_eq!(sandbox.trail(), [Endpoint::Settle]);
//! # std::io::Result::Ok(()) })?;
//! # std::io::Result::Ok(())
//! ```

mod blocks;
mod chain;
mod facilitator;
mod fault;
mod node;
mod sample;
mod sandbox;
mod server;

pub use chain::{Charge, Revert};
pub use fault::{Call, Endpoint, Fault, Hold, Reply};
pub use sample::SampleService;
pub use sandbox::Sandbox;
pub use server::Server;
