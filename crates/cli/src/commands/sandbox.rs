//! `receipt sandbox`.

use std::io::Write as _;
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::{Context, Result};
use x402_receipt::{Amount, Money, Network, Token};
use x402_receipt_sandbox::{Charge, SampleService, Sandbox};

use super::serve::signals::stop_requested;
use crate::terminal::STRONG;

pub const DEFAULT_LISTEN: &str = "127.0.0.1:8403";
pub const DEFAULT_SERVICE: &str = "127.0.0.1:8404";
/// A test network, so that what is signed for the sandbox is worth nothing anywhere else.
pub const DEFAULT_NETWORK: &str = "base-sepolia";

const AFTER_HELP: &str = "\
It checks signatures, times, nonces and balances as USDC does, prints each charge, and forgets \
everything when it stops. Its defaults are those of the config that `receipt init` writes.

Example:
  receipt sandbox --funds 5

Exit codes:
  0  stopped by SIGTERM or Ctrl-C
  2  bad usage, or an address cannot be used";

#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Where the facilitator and the JSON-RPC node listen
    #[arg(long, value_name = "ADDRESS", default_value = DEFAULT_LISTEN)]
    listen: SocketAddr,
    /// Where a sample service listens, which answers every request with a forecast
    #[arg(long, value_name = "ADDRESS", default_value = DEFAULT_SERVICE)]
    service: SocketAddr,
    /// The network whose USDC it imitates
    #[arg(long, default_value = DEFAULT_NETWORK)]
    network: Network,
    /// The dollars that each wallet starts with
    #[arg(long, value_name = "DOLLARS", default_value = "100")]
    funds: String,
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::small_runtime()?.block_on(serve(args))?;
    Ok(ExitCode::SUCCESS)
}

async fn serve(Args { listen, service, network, funds }: Args) -> Result<()> {
    let token = Token::usdc(&network).with_context(|| format!("no USDC is known on {network}"))?;
    let funds =
        Amount::from_decimal(funds.trim_start_matches('$'), token.decimals).context("--funds")?;
    let asset = token.address.into();
    let money = |amount| Money { amount, asset: &asset, network: &network };

    let mut stop = std::pin::pin!(stop_requested()?);
    let sandbox = Sandbox::new(token);
    sandbox.fund_newcomers(funds);
    let mut charges = sandbox.watch_charges();
    let cannot_listen = |address| format!("cannot listen at {address}");
    let server = sandbox.serve_on(listen).await.with_context(|| cannot_listen(listen))?;
    let sample = SampleService::serve_on(service).await.with_context(|| cannot_listen(service))?;

    let mut out = anstream::stdout();
    writeln!(out, "Every wallet starts with {}. None of it is real.", money(funds))?;
    writeln!(out, "  facilitator     {STRONG}{}{STRONG:#}", server.url())?;
    writeln!(out, "  JSON-RPC node   {STRONG}{}{STRONG:#}", server.rpc_url())?;
    writeln!(out, "  sample service  {STRONG}{}{STRONG:#}", sample.url())?;
    writeln!(out, "listening on {}", server.address())?;
    loop {
        tokio::select! {
            () = &mut stop => return Ok(()),
            charge = charges.recv() => match charge {
                Ok(Charge { at, payer, pay_to, amount, transaction, .. }) => {
                    writeln!(out, "{at} {payer} paid {pay_to} {} in {transaction}", money(amount))?;
                }
                Err(missed) => writeln!(out, "some charges are not shown: {missed}")?,
            },
        }
    }
}
