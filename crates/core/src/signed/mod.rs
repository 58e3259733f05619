//! What sellers sign (offers and receipts), and the envelope that carries the signature.

mod bound;
mod claims;
mod envelope;
mod jws;
mod schema;
mod stock;

pub use bound::{BoundReceipt, HashEncoding, ResponseHash};
pub use claims::{Claims, Kind};
pub use envelope::{Envelope, OpenError};
pub(crate) use envelope::{Opened, Proof, Slot, Unsigned};
pub(crate) use jws::Jws;
pub(crate) use schema::eip712_digest;
pub use stock::{Offer, StockReceipt};
