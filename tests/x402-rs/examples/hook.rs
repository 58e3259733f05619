//! Receipts for a seller that is built on `x402-axum`: one more layer around its router.
//!
//! ```sh
//! receipt sandbox &
//! cargo run -p x402-receipt-x402-rs --example hook &
//! receipt keygen --out wallet.key
//! receipt fetch http://127.0.0.1:8402/report --wallet wallet.key --max-price 0.01 --signer SIGNER
//! ```

use std::error::Error;

use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;
use x402_axum::X402Middleware;
use x402_chain_eip155::{KnownNetworkEip155 as _, V2Eip155Exact};
use x402_receipt::{Address, Algorithm, SigningKey};
use x402_receipt_ledger::Ledger;
use x402_receipt_seller::{Hook, Seller};
use x402_types::networks::USDC;

const LISTEN: &str = "127.0.0.1:8402";
const FACILITATOR: &str = "http://127.0.0.1:8403";
const PAY_TO: Address = Address::repeat_byte(0x11);

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    // The seller as it was.
    let price = V2Eip155Exact::price_tag(PAY_TO, USDC::base_sepolia().parse("0.001")?);
    let paywall = X402Middleware::try_new(FACILITATOR)?.with_price_tag(price);
    let app = Router::new().route("/report", get(async || "snow\n").layer(paywall));

    // The hook. A real seller reads its key from a file, so that buyers can go on trusting it.
    let key = SigningKey::generate(Algorithm::Eip712)?;
    let signer = key.id().clone();
    let ledger = Ledger::open("ledger.db").await?;
    let seller = Seller::new(format!("http://{LISTEN}").parse()?, key, ledger);
    let app = app.layer(Hook::new(seller.clone()));

    let listener = TcpListener::bind(LISTEN).await?;
    println!("listening on {LISTEN}; SIGNER is {signer}");
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    axum::serve(listener, app).with_graceful_shutdown(interrupted).await?;
    seller.drain().await;
    Ok(())
}
