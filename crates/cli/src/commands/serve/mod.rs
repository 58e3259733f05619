//! `receipt serve`.
//!
//! A request goes from the [`listener`] through the [`front`] and the hook or the gate
//! ([`selling`]) to the [`proxy`].

mod admin;
mod check;
pub mod config;
mod front;
mod headers;
pub mod listener;
mod logs;
mod proxy;
mod reply;
mod selling;
pub mod signals;
mod stall;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use x402_receipt_ledger::Ledger;
use x402_receipt_seller::Seller;

use self::admin::Admin;
use self::config::{Config, Limits};
use self::front::Front;

const AFTER_HELP: &str = "\
With [facilitator] and [[route]] in its config it is the gate, which takes the payments. Without \
them it is the hook, which adds receipts to an x402 seller that you already run. \
`receipt init` writes a config to start from.

Examples:
  receipt serve --config receipt.toml --check
  receipt serve --config receipt.toml

Exit codes:
  0  stopped by SIGTERM or Ctrl-C; with --check, all is well
  1  with --check, something that the config names does not work
  2  the config, the key, the ledger or the address cannot be used";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The config file
    #[arg(long, value_name = "FILE", default_value = config::DEFAULT_PATH)]
    config: PathBuf,
    /// Test the config, key, ledger, upstream, facilitator and nodes, and exit
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let config = Config::load(&args.config)?;
    if args.check {
        return crate::small_runtime()?.block_on(check::run(&config));
    }
    logs::install(config.log)?;
    tokio::runtime::Runtime::new()?.block_on(serve(&config))?;
    Ok(ExitCode::SUCCESS)
}

async fn serve(config: &Config) -> Result<()> {
    let stop_requested = signals::stop_requested()?;
    let listener = listener::bind(config.listen).await?;
    let ledger = open_ledger(config).await?;
    let admin = start_admin(config, &ledger).await?;
    let server = Server::new(config, ledger).await?;

    let (mode, signer) = (config.mode(), config.issuer.key().as_str());
    tracing::info!(mode, signer, "selling {} from {}", config.public_url, config.upstream.origin);
    tracing::info!(target: logs::ALWAYS, "listening on {}", listener.local_addr()?);
    let stop = async {
        stop_requested.await;
        admin.inspect(|admin| admin.mark_stopping());
        tracing::info!(target: logs::ALWAYS, "stopping, once the sales under way have finished");
    };
    server.run(listener, stop).await;
    tracing::info!(target: logs::ALWAYS, "stopped");
    Ok(())
}

pub async fn open_ledger(config: &Config) -> Result<Ledger> {
    Ledger::open(config.ledger.clone()).await.context("cannot open the ledger")
}

async fn start_admin(config: &Config, ledger: &Ledger) -> Result<Option<Arc<Admin>>> {
    let Some(address) = config.admin else { return Ok(None) };
    let listener = listener::bind(address).await?;
    let admin = Arc::new(Admin::install(ledger.clone(), config.gate.is_some())?);
    tracing::info!(target: logs::ALWAYS, "admin at {}", listener.local_addr()?);
    let shared = Arc::clone(&admin);
    let answer = move |request, _| {
        let admin = Arc::clone(&shared);
        async move { admin.answer(request).await }
    };
    tokio::spawn(listener::serve(listener, Limits::default(), std::future::pending(), answer));
    Ok(Some(admin))
}

/// The hook or the gate, ready to take connections.
#[derive(Debug)]
pub struct Server {
    front: Arc<Front>,
    seller: Seller,
    limits: Limits,
}

impl Server {
    pub async fn new(config: &Config, ledger: Ledger) -> Result<Self> {
        let (seller, selling) = selling::start(config, ledger).await?;
        Ok(Self { front: Front::new(config, selling)?.into(), seller, limits: config.limits })
    }

    /// Sells until `stop`, and returns when every settlement that has begun has ended.
    pub async fn run(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let Self { front, seller, limits } = self;
        let answer = move |request, peer| {
            let front = Arc::clone(&front);
            async move { front.answer(request, peer).await }
        };
        listener::serve(listener, limits, stop, answer).await;
        seller.drain().await;
    }
}
