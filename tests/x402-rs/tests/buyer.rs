//! Buying with and from x402-rs: the recorder under `x402-reqwest`, and our client at `x402-axum`.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test stops on a fault")]

use std::sync::Arc;

use alloy_signer_local::PrivateKeySigner;
use axum::Router;
use axum::routing::any;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware};
use tempfile::TempDir;
use tokio::net::TcpListener;
use x402_axum::X402Middleware;
use x402_chain_eip155::{
    KnownNetworkEip155 as _, V1Eip155Exact, V1Eip155ExactClient, V2Eip155Exact, V2Eip155ExactClient,
};
use x402_receipt::{Algorithm, CheckName, Evidence, State, Trust, Verdict, Verifier, testing};
use x402_receipt_buyer::decision::Next;
use x402_receipt_buyer::{Buyer, Config, Fetched, Order, Recorded, Recorder, Wallet};
use x402_receipt_ledger::{Filter, Ledger};
use x402_receipt_sandbox::{Endpoint, Fault, Sandbox, Server};
use x402_receipt_seller::{Hook, Seller};
use x402_reqwest::X402Client;
use x402_types::networks::USDC;

/// `x402-axum` inside our hook, selling `/v1` and `/v2`, and a buyer's ledger.
struct Market {
    origin: String,
    sandbox: Sandbox,
    bought: Ledger,
    _running: (Server, TempDir),
}

impl Market {
    async fn open() -> Self {
        let (sandbox, folder) = (Sandbox::new(testing::usdc()), tempfile::tempdir().unwrap());
        sandbox.fund_newcomers(1_000_000.into());
        let facilitator = sandbox.serve().await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let ledger = async |name| Ledger::open(folder.path().join(name)).await.unwrap();
        let key = testing::key(Algorithm::Eip712, "payee");
        let hook = Hook::new(Seller::new(origin.parse().unwrap(), key, ledger("sold.db").await));

        let (x402, payee) = (X402Middleware::new(&facilitator.url()), testing::address("payee"));
        let price = || USDC::base().parse("0.001").unwrap();
        let snow = || any(async || "snow");
        let app = Router::new()
            .route(
                "/v1",
                snow().layer(x402.with_price_tag(V1Eip155Exact::price_tag(payee, price()))),
            )
            .route(
                "/v2",
                snow().layer(x402.with_price_tag(V2Eip155Exact::price_tag(payee, price()))),
            );
        tokio::spawn(axum::serve(listener, app.layer(hook)).into_future());
        Self { origin, sandbox, bought: ledger("bought.db").await, _running: (facilitator, folder) }
    }

    fn recorded_client(&self) -> ClientWithMiddleware {
        let signer = Arc::new(PrivateKeySigner::from_slice(&[7; 32]).unwrap());
        let payer = X402Client::new()
            .register(V1Eip155ExactClient::new(Arc::clone(&signer)))
            .register(V2Eip155ExactClient::new(signer));
        let recorder = Recorder::new(self.bought.clone(), Verifier::new(Trust::default()));
        let http = x402_receipt_net::client().build().unwrap();
        ClientBuilder::new(http).with(payer).with(recorder).build()
    }

    async fn last_record(&self) -> Evidence {
        self.bought.scan(Filter::All).next().await.unwrap().unwrap().pop().unwrap().evidence
    }
}

#[tokio::test]
async fn what_x402_reqwest_buys_is_recorded_and_verified() {
    let market = Market::open().await;
    for path in ["/v1", "/v2"] {
        let request = market.recorded_client().post(format!("{}{path}?city=oslo", market.origin));
        let response = request.body("days=3").send().await.unwrap();
        let Recorded { evidence, report, .. } = Recorded::of(&response).unwrap();
        assert_eq!(
            (report.verdict(), evidence.state),
            (Verdict::Verified, State::Settled),
            "{path}"
        );
        assert!(report.check(CheckName::Request).passed() && evidence.challenge.is_some());
        assert_eq!(market.last_record().await, *evidence);
        assert_eq!(response.text().await.unwrap(), "snow");
    }
    assert_eq!(market.sandbox.charges().len(), 2);
}

#[tokio::test]
async fn the_402_that_x402_reqwest_gets_after_a_charge_is_recorded_as_unknown() {
    let market = Market::open().await;
    market.sandbox.script(Endpoint::Settle, [Fault::Drop.after_landing()]);
    let request = market.recorded_client().get(format!("{}/v2", market.origin));
    let response = request.send().await.unwrap();
    assert_eq!((response.status().as_u16(), market.sandbox.charges().len()), (402, 1));
    assert_eq!(Recorded::of(&response).unwrap().decision.next, Next::Hold);
    assert_eq!(market.last_record().await.state, State::Unknown);
}

#[tokio::test]
async fn our_client_buys_from_x402_axum_and_does_not_pay_its_402_twice() {
    for path in ["/v1", "/v2"] {
        let market = Market::open().await;
        let wallet = Wallet::local(testing::key(Algorithm::Eip712, "buyer")).unwrap();
        let buyer = Buyer::new(wallet, market.bought.clone(), Config::new(1000.into())).unwrap();
        let order = Order::get(&format!("{}{path}", market.origin)).unwrap();
        match buyer.fetch(&order).await {
            Ok(Fetched::Bought(bought)) => assert_eq!(bought.report.verdict(), Verdict::Verified),
            other => panic!("{path}: {other:?}"),
        }

        market.sandbox.script(Endpoint::Settle, [Fault::Drop.after_landing()]);
        for _ in ["the first run", "the next"] {
            assert_eq!(buyer.fetch(&order).await.unwrap_err().money(), State::Unknown, "{path}");
        }
        assert_eq!(market.sandbox.charges().len(), 2);
    }
}
