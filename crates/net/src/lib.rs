//! The TLS and HTTP client settings that the x402-receipt crates share.
//!
//! ```
//! use x402_receipt_net::{SecretUrl, client};
//!
//! let node: SecretUrl = "https://base.example.com/v2/my-api-key".parse()?;
//! assert_eq!(node.to_string(), "https://base.example.com/…");
//! let request = client().build()?.post(node.expose().clone());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod client;
mod tls;
mod url;

pub use client::{BodyError, USER_AGENT, client, describe, read_body, retry_after};
pub use tls::tls_config;
pub use url::{NotHttpUrl, SecretUrl};
