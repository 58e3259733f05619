//! Servers that the benchmark loads. Each prints its URL when it is ready.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;
use x402_receipt::{Address, Digest, Network, Payment, Settlement, SigningKey, TransactionId};
use x402_receipt_ledger::Ledger;
use x402_receipt_ledger::testing::PostgresServer;
use x402_receipt_seller::{Gate, Hook, HttpFacilitator, Node, Price, Seller};

const ANSWER: &str = r#"{"forecast":"snow"}"#;

/// The tower layers on an axum route, with the handler in the same process.
pub fn sell(
    key: &Path,
    ledger: PathBuf,
    pay_to: Address,
    facilitator: Option<String>,
) -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let key: SigningKey = fs::read_to_string(key)?.parse()?;
        let seller = Seller::new(url.parse()?, key, Ledger::open(ledger).await?);
        let route = match facilitator {
            Some(facilitator) => {
                let gate = Gate::builder(seller, HttpFacilitator::new(facilitator.parse()?)?)
                    .node(Node::new(Network::BASE, facilitator.parse()?))
                    .start()
                    .await;
                let price = Price::usdc("$0.001", &Network::BASE, &pay_to.to_string())?;
                get(async || ANSWER).route_layer(gate.price(price)?)
            }
            None => get(settle_everything).layer(Hook::new(seller)),
        };
        println!("{url}");
        Ok(axum::serve(listener, Router::new().route("/report", route)).await?)
    })
}

/// The least seller that the hook can wrap.
async fn settle_everything(headers: HeaderMap) -> Result<impl IntoResponse, StatusCode> {
    let settle = || -> Result<Settlement> {
        let header = headers.get("payment-signature").context("no payment")?;
        let payer = Payment::from_header(header)?.authorization().payer().context("no payer")?;
        let transaction = TransactionId::Evm(Digest::sha256(header));
        Ok(Settlement::success(&Network::BASE, &payer.into(), &transaction))
    };
    let settlement = settle().map_err(|_| StatusCode::PAYMENT_REQUIRED)?;
    Ok(([("payment-response", settlement.to_header())], ANSWER))
}

pub fn postgres() -> Result<()> {
    let server = PostgresServer::start();
    let postmaster = fs::read_to_string(server.folder().join("data/postmaster.pid"))?;
    println!("{} {}", server.database(), postmaster.lines().next().context("no process id")?);
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}
