//! The parties of the demo: a seller that can be broken, a buyer, and the sandbox between them.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::body::Body;
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use bytes::Bytes;
use tempfile::TempDir;
use tokio::net::TcpListener;
use x402_receipt::{
    Address, Algorithm, Amount, Issuer, KeyId, Network, SignError, Signer, SigningKey, Terms,
    Token, Trust, Verifier,
};
use x402_receipt_buyer::{Bought, Buyer, Config, Fetched, Order, Wallet};
use x402_receipt_ledger::Ledger;
use x402_receipt_sandbox::{Sandbox, Server};
use x402_receipt_seller::{Gate, HttpFacilitator, Node, Price, Seller};

use super::story::Surprise;

const FORECAST: &str = r#"{"city":"Oslo","forecast":"snow"}"#;
const PRICE_UNITS: u64 = 1000;

/// What the demo switches and counts inside the seller.
#[derive(Debug, Default)]
pub struct Workings {
    pub signer_is_down: AtomicBool,
    /// Goes back to false once an answer has been lost.
    pub lose_next_answer: AtomicBool,
    pub handler_runs: AtomicUsize,
}

pub struct Market {
    pub sandbox: Sandbox,
    pub workings: Arc<Workings>,
    pub issuer: Issuer,
    /// The buyer's, which trusts the seller's key.
    pub verifier: Arc<Verifier>,
    pub seller_ledger: Ledger,
    pub buyer_ledger: Ledger,
    buyer: Buyer,
    order: Order,
    _sandbox_server: Server,
    _ledgers: TempDir,
}

impl Market {
    pub async fn open() -> Result<Self> {
        let token = Token::usdc(&Network::BASE_SEPOLIA).context("no USDC on the test network")?;
        let sandbox = Sandbox::new(token);
        sandbox.fund_newcomers(Amount::from_decimal("1", token.decimals)?);
        let sandbox_server = sandbox.serve().await?;
        let ledgers = tempfile::tempdir()?;
        let seller_ledger = Ledger::open(ledgers.path().join("seller.db")).await?;
        let buyer_ledger = Ledger::open(ledgers.path().join("buyer.db")).await?;

        let workings = Arc::<Workings>::default();
        let issuer =
            Issuer::remote(KeyService { key: new_key()?, workings: Arc::clone(&workings) });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let seller = Seller::new(origin.parse()?, issuer.clone(), seller_ledger.clone());
        let shop = shop(seller, token, &sandbox_server, Arc::clone(&workings)).await?;
        tokio::spawn(axum::serve(listener, shop).into_future());

        let verifier = Arc::new(Verifier::new(Trust::pinning([issuer.key().clone()])));
        let mut config = Config::new(PRICE_UNITS.into());
        config.verifier = Arc::clone(&verifier);
        Ok(Self {
            buyer: Buyer::new(Wallet::local(new_key()?)?, buyer_ledger.clone(), config)?,
            order: Order::get(&format!("{origin}/report"))?,
            sandbox,
            workings,
            issuer,
            verifier,
            seller_ledger,
            buyer_ledger,
            _sandbox_server: sandbox_server,
            _ledgers: ledgers,
        })
    }

    pub async fn buy(&self) -> Result<Bought, Surprise> {
        match self.buyer.fetch(&self.order).await {
            Ok(Fetched::Bought(bought)) if bought.answer.body == FORECAST => Ok(*bought),
            Ok(_) => Err(Surprise("the answer was free, or not the forecast".into())),
            Err(error) => Err(Surprise(format!("the purchase failed: {error}"))),
        }
    }
}

/// The gate as a library user mounts it, and outside it a line that can be cut.
async fn shop(
    seller: Seller,
    token: &Token,
    sandbox: &Server,
    workings: Arc<Workings>,
) -> Result<Router> {
    let gate = Gate::builder(seller, HttpFacilitator::new(sandbox.url().parse()?)?)
        .node(Node::new(token.network(), sandbox.rpc_url().parse()?))
        .start()
        .await;
    let payee: Address = new_key()?.id().address().context("an EIP-712 key has an address")?;
    let price = Price::any_of(vec![Terms::exact(token, PRICE_UNITS.into(), payee)])?;
    let counted = Arc::clone(&workings);
    let report = get(async move || {
        counted.handler_runs.fetch_add(1, SeqCst);
        FORECAST
    });
    let line = map_response(move |response: Response| {
        let is_lost =
            response.status().is_success() && workings.lose_next_answer.swap(false, SeqCst);
        let cut = futures_util::stream::iter([Err::<Bytes, _>(anyhow!("the line is cut"))]);
        std::future::ready(if is_lost { Response::new(Body::from_stream(cut)) } else { response })
    });
    Ok(Router::new().route("/report", report.route_layer(gate.price(price)?)).layer(line))
}

fn new_key() -> Result<SigningKey> {
    Ok(SigningKey::generate(Algorithm::Eip712)?)
}

struct KeyService {
    key: SigningKey,
    workings: Arc<Workings>,
}

#[async_trait::async_trait]
impl Signer for KeyService {
    fn algorithm(&self) -> Algorithm {
        self.key.algorithm()
    }

    fn key(&self) -> KeyId {
        self.key.id().clone()
    }

    async fn sign(&self, message: &[u8]) -> Result<Vec<u8>, SignError> {
        if self.workings.signer_is_down.load(SeqCst) {
            return Err(SignError::new("the key service is down"));
        }
        self.key.sign_message(message)
    }
}
