//! `receipt audit`, and `receipt verify` against a chain.

#![allow(clippy::expect_used, clippy::unwrap_used, reason = "a test may stop on a fault")]

#[path = "../common/mod.rs"]
mod common;

mod exports;
mod inputs;
mod planted;
mod reports;
mod world;
