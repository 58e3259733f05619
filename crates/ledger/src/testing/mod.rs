//! The real things that a ledger lives on, for tests to start, break and mend.

#![expect(clippy::expect_used, reason = "a fixture that cannot be built should stop its test")]

mod disk;
mod postgres;

use std::process::Command;

pub use disk::SmallDisk;
pub use postgres::PostgresServer;

/// Runs a program that has to succeed, and returns what it printed.
fn run(command: &mut Command) -> String {
    let output = command.output().expect("a program that this test needs is not installed");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
