//! The crate as its users see it. The offline outcomes of each check are in [`vectors`].

#![allow(clippy::unwrap_used, reason = "a fixture that cannot be built should stop its test")]

mod bodies;
mod chain;
mod did;
mod evidence;
mod keys;
mod offers;
mod payments;
mod properties;
mod sale;
mod signers;
mod support;
mod trust;
mod vectors;
