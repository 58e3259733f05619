//! Tower layers for x402 sellers.
//!
//! - The [`Hook`] wraps an x402 seller that already exists, and adds bound receipts and a ledger.
//! - The [`Gate`] takes the payment itself, and gives one charge and one answer whatever fails.
//!
//! ```
//! use axum::{Extension, Router, routing::get};
//! use x402_receipt::{Algorithm, Network, SigningKey};
//! use x402_receipt_ledger::Ledger;
//! use x402_receipt_seller::{Gate, Hook, HttpFacilitator, Node, Payer, Price, Seller};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let (path, key) = (folder.path().join("ledger.db"), SigningKey::generate(Algorithm::Eip712)?);
//! # let (facilitator_url, node_url) = ("http://127.0.0.1:0".parse()?, "http://127.0.0.1:0".parse()?);
//! # let existing_x402_app: Router = Router::new();
//! let seller = Seller::new("https://api.example.com".parse()?, key, Ledger::open(path).await?);
//!
//! // Either: receipts for a seller that you have.
//! let app = existing_x402_app.layer(Hook::new(seller.clone()));
//!
//! // Or: the gate, with each price beside its route.
//! let gate = Gate::builder(seller.clone(), HttpFacilitator::new(facilitator_url)?)
//!     .node(Node::new(Network::BASE, node_url))
//!     .start()
//!     .await;
//! let price = Price::usdc("$0.001", &Network::BASE, "0x209693Bc6afc0C5328bA36FaF03C514EF312287C")?;
//! let report = get(|Extension(payer): Extension<Payer>| async move { format!("Snow, {}.", payer.account) });
//! let app: Router = Router::new().route("/report", report.route_layer(gate.price(price)?));
//!
//! // Once the server has stopped:
//! seller.drain().await;
//! # Ok(()) }
//! ```

mod buffer;
mod facilitator;
mod gate;
pub mod headers;
mod hook;
mod inner;
pub mod operator;
mod presented;
mod refusal;
mod seller;
mod signing;
pub mod telemetry;

pub use facilitator::{Endpoint, Facilitator, HttpFacilitator, NoAnswer, Supported, Verification};
pub use gate::{
    Allowance, FREE_REMAINING, Gate, GateBuilder, GateLayer, GateService, Payer, PayerClaim, Price,
    PriceError, Recovery, Routes, client_address,
};
pub use hook::{Hook, HookService};
pub use inner::Wrappable;
pub use ipnet::IpNet;
pub use seller::{Limits, Seller};
pub use x402_receipt_chain::Node;
