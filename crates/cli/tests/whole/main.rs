//! What holds for the command as a whole.

#![allow(clippy::unwrap_used, reason = "a test's helpers may stop on a fault")]

#[path = "../common/mod.rs"]
mod common;
mod help;
#[cfg(target_os = "linux")]
mod limits;
