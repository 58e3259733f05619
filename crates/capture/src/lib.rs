//! Reads x402 purchases from whatever people have saved: evidence, JSON Lines, a HAR, curl's
//! output, or a header pasted from a log. The [forms](FORMS) are told apart by content.
//!
//! [`read`] only splits its input into [`Record`]s, in bounded memory. The costly part is
//! [`Record::parse`], which any thread may do.
//!
//! ```
//! use x402_receipt::{Algorithm, testing};
//! use x402_receipt_capture::{Place, read};
//!
//! let seller = testing::key(Algorithm::Eip712, "seller");
//! let line = testing::Deal::new("first").evidence(&seller).to_line();
//! let export = format!("{}\n{line}\n", &line[..100]);
//!
//! let results: Vec<_> = read(export.as_bytes()).map(|record| record.parse()).collect();
//! assert_eq!(results[0].as_ref().unwrap_err().place, Place::Line(1));
//! assert!(results[1].as_ref().unwrap().purchase.payment.is_some());
//! ```
//!
//! # Lossy captures
//!
//! Tools cut bodies short, turn them into text, or mix them with their own chatter. Where a
//! capture shows a sign of that, its body is kept only if it has the hash that the receipt signs.
//! Otherwise it is left out, with a [`Note`], so that the loss is not taken for a seller's lie.

mod error;
mod exchange;
mod found;
mod har;
mod header_lines;
mod http;
mod pairing;
mod record;
mod saved;
mod scan;
mod source;
mod split;

pub use error::{Cause, Unreadable};
pub use found::{Found, Loss, Note, Place};
pub use record::Record;
pub use split::{Records, read};

/// The forms that [`read`] takes, as a message may list them.
pub const FORMS: &[&str] = &[
    "evidence or receipts: one JSON object, JSON Lines or a JSON array",
    "a HAR from a browser or a proxy",
    "saved HTTP, or the output of curl -i, -iL, -D or -v",
    "x402 header lines, or their values in base64 or JSON",
    "a signed receipt or offer: an envelope or a compact JWS",
];
