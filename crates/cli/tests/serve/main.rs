//! `receipt serve`, `init`, `sandbox` and `demo`, run as processes on loopback.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::panic, reason = "a test stops on a fault")]

#[path = "../common/mod.rs"]
mod common;
mod config;
mod demo;
mod gate;
mod hook;
mod init;
mod nginx;
mod process;
mod proxy;
mod wire;
