//! The log, on standard error.

use std::io;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::config::{Log, LogFormat, LogLevel};

/// The target of lines that are written at every level, because programs wait for them.
pub const ALWAYS: &str = "receipt::lifecycle";

pub fn install(log: Log) -> anyhow::Result<()> {
    let level = match log.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    // Other crates stay silent: they log whole URLs and query parameters.
    let ours = [("receipt", level), ("x402_receipt", level), (ALWAYS, Level::INFO)];
    // A closed standard error must not stop sales.
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match log.format {
        LogFormat::Text => lines.with_target(false).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    Ok(tracing_subscriber::registry().with(lines).with(Targets::from_iter(ours)).try_init()?)
}
