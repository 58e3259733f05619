//! The hook around the real `x402-axum` middleware, which settles with the sandbox over HTTP.

#![allow(clippy::unwrap_used, reason = "a test stops on a fault")]

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, Response};
use axum::routing::get;
use tempfile::TempDir;
use tower::ServiceExt as _;
use x402_axum::X402Middleware;
use x402_chain_eip155::{KnownNetworkEip155 as _, V1Eip155Exact, V2Eip155Exact};
use x402_receipt::testing::{self, Deal};
use x402_receipt::{
    Algorithm, Challenge, Payment, Purchase, Settlement, State, Trust, Verdict, Verifier, header,
};
use x402_receipt_ledger::{Filter, Ledger};
use x402_receipt_sandbox::{Endpoint, Fault, Sandbox, Server};
use x402_receipt_seller::{Hook, Seller};
use x402_types::networks::USDC;

struct Shop {
    app: Router,
    sandbox: Sandbox,
    ledger: Ledger,
    verifier: Verifier,
    _running: (Server, TempDir),
}

impl Shop {
    async fn open() -> Self {
        let (sandbox, folder) = (Sandbox::new(testing::usdc()), tempfile::tempdir().unwrap());
        sandbox.fund_newcomers(1_000_000.into());
        let facilitator = sandbox.serve().await.unwrap();
        let ledger = Ledger::open(folder.path().join("ledger.db")).await.unwrap();
        let key = testing::key(Algorithm::Eip712, "seller");
        let verifier = Verifier::new(Trust::pinning([key.id().clone()]));
        let seller = Seller::new("https://api.example.com".parse().unwrap(), key, ledger.clone());

        let (x402, payee) = (X402Middleware::new(&facilitator.url()), testing::address("payee"));
        let price = || USDC::base().parse("0.001").unwrap();
        let v1 = x402.with_price_tag(V1Eip155Exact::price_tag(payee, price()));
        let v2 = x402.with_price_tag(V2Eip155Exact::price_tag(payee, price()));
        let app = Router::new()
            .route("/v1", get(async || "snow").layer(v1))
            .route("/v2", get(async || "snow").layer(v2))
            .layer(Hook::new(seller));
        Self { app, sandbox, ledger, verifier, _running: (facilitator, folder) }
    }

    /// Asks for the challenge, and then pays it.
    async fn buy(&self, path: &str) -> (Payment, Response<Body>) {
        let ask = || Request::get(path).header("host", "api.example.com");
        let bill = self.app.clone().oneshot(ask().body(Body::empty()).unwrap()).await.unwrap();
        assert_eq!(bill.status(), 402);
        let challenge = match bill.headers().get(header::CHALLENGE) {
            Some(value) => Challenge::from_header(value),
            None => Challenge::from_json(x402_receipt::json::parse(&bytes(bill).await).unwrap()),
        };
        let challenge = challenge.unwrap();
        let (as_written, terms) = challenge.accepts().next().unwrap();
        let deal = Deal { at: self.sandbox.now(), terms: terms.unwrap(), ..Deal::new(path) };
        let payment =
            Payment::answering(&challenge, as_written, deal.payment().payload().clone()).unwrap();
        let paid = ask().header(payment.version().payment_header(), payment.to_header());
        (payment, self.app.clone().oneshot(paid.body(Body::empty()).unwrap()).await.unwrap())
    }

    async fn states(&self) -> Vec<State> {
        let records = self.ledger.scan(Filter::All).next().await.unwrap().unwrap();
        records.iter().map(|record| record.evidence.state).collect()
    }
}

async fn bytes(response: Response<Body>) -> Vec<u8> {
    to_bytes(response.into_body(), 1 << 20).await.unwrap().into()
}

#[tokio::test]
async fn v1_and_v2_sales_get_receipts_that_prove_their_bytes() {
    let shop = Shop::open().await;
    for path in ["/v1", "/v2"] {
        let (payment, answer) = shop.buy(path).await;
        assert_eq!(answer.status(), 200, "{path}");
        let settlement = Settlement::from_header(&answer.headers()[header::SETTLEMENT]).unwrap();
        let verdict = |body: Vec<u8>| {
            let body = x402_receipt::Body::Bytes(body);
            let purchase = Purchase {
                payment: Some(payment.clone()),
                settlement: Some(settlement.clone()),
                response: Some(x402_receipt::Response { status: Some(200), body }),
                ..Purchase::default()
            };
            shop.verifier.verify(&purchase, shop.sandbox.now()).verdict()
        };
        assert_eq!(verdict(bytes(answer).await), Verdict::Verified, "{path}");
        assert_eq!(verdict("rain".into()), Verdict::Failed, "{path}");
    }
    assert_eq!(shop.sandbox.charges().len(), 2);
    assert_eq!(shop.states().await, [State::Settled; 2]);
}

#[tokio::test]
async fn its_402_after_the_money_moved_is_recorded_as_unknown() {
    let shop = Shop::open().await;
    shop.sandbox.script(Endpoint::Settle, [Fault::Drop.after_landing()]);
    let (_, answer) = shop.buy("/v2").await;
    assert_eq!((answer.status().as_u16(), shop.sandbox.charges().len()), (402, 1));
    assert_eq!(shop.states().await, [State::Unknown]);
}
