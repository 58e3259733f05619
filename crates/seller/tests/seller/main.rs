//! The hook and the gate as their users mount them, against the sandbox and a real SQLite ledger.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test's helpers may stop on a fault")]

mod allowance;
mod gate_answers;
mod gate_doubt;
mod hook;
mod opaque;
mod recovery;
mod shop;
mod signers;
