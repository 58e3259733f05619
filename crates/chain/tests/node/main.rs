//! A [`x402_receipt_chain::Node`] against providers with the limits and faults of real ones.

#![allow(clippy::unwrap_used, reason = "a test may stop on a fault")]

mod lookups;
mod provider;
mod scans;
