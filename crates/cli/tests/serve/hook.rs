//! The server as the hook, and what the hook and the gate share: keys, logs, admin and shutdown.

use serde_json::Value;
use x402_receipt::testing::{self, Deal};
use x402_receipt::{
    Algorithm, Body, DidDocument, Purchase, Response, Settlement, Trust, Verdict, Verifier,
};

use crate::process::{ORIGIN, Process, edit_config, home, seller_key};
use crate::wire::{Line, Message, Upstream};

const ANSWER: &str = r#"{"forecast": "snow"}"#;

pub fn pay(server: &Process, deal: &Deal, target: &str) -> Line {
    let mut client = server.connect();
    let payment = format!("Payment-Signature: {}\r\n", deal.payment().to_header());
    client.ask(&format!("GET {target}"), &payment);
    client
}

fn settled(deal: &Deal) -> String {
    format!("Payment-Response: {}\r\n", deal.unreceipted().settlement.unwrap().to_header())
}

/// The verdict on a purchase, for a buyer who trusts the seller's usual key.
pub fn verdict(deal: &Deal, answer: &Message) -> Verdict {
    let purchase = Purchase {
        payment: Some(deal.payment()),
        settlement: Settlement::from_header(answer.header("payment-response").unwrap()).ok(),
        response: Some(Response {
            status: Some(answer.status()),
            body: Body::Bytes(answer.body.clone()),
        }),
        ..Purchase::default()
    };
    let verifier = Verifier::new(Trust::pinning([seller_key().id().clone()]));
    verifier.verify(&purchase, std::time::SystemTime::now().into()).verdict()
}

#[test]
fn a_sale_gets_a_receipt_a_record_a_count_and_a_log_line_with_no_secret() {
    let (upstream, deal) = (Upstream::new(), Deal::new("sale"));
    let more = "[admin]\nlisten = \"127.0.0.1:0\"\n[log]\nformat = \"json\"\nlevel = \"debug\"";
    let home = home(&upstream.url, more);
    let mut server = Process::serve(&home);
    let mut client = pay(&server, &deal, "/report?token=hunter2");
    upstream.serve(&settled(&deal), ANSWER);
    assert_eq!(verdict(&deal, &client.message()), Verdict::Verified);

    let metrics = server.admin("/metrics");
    for line in [
        "x402_sales_total{outcome=\"sold\"} 1",
        "x402_signing_seconds_bucket",
        "x402_receipts_owed 0",
    ] {
        assert!(metrics.text().contains(line), "{}", metrics.text());
    }
    assert_eq!(
        ["/healthz", "/readyz", "/"].map(|path| server.admin(path).status()),
        [200, 200, 404]
    );
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));

    let record: Value =
        serde_json::from_str(&home.run(["ledger", "export", "ledger.db"]).stdout).unwrap();
    let lines: Vec<Value> =
        server.log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(record["operationId"].is_string());
    assert!(lines.iter().any(|line| line["span"]["operationId"] == record["operationId"]));
    assert!(lines.iter().any(|line| line["path"] == "/report"));
    for secret in ["hunter2", seller_key().to_file_text().trim(), &deal.payment().to_header()] {
        assert!(!server.log.contains(secret), "{}", server.log);
    }
}

#[test]
fn a_paid_request_is_never_sent_twice() {
    let (upstream, deal) = (Upstream::new(), Deal::new("once"));
    let home = home(&upstream.url, "");
    let server = Process::serve(&home);
    let mut client = server.connect();
    client.ask("GET /", "");
    let mut pooled = upstream.accept();
    pooled.message();
    pooled.answer("", "free");
    client.message();

    let mut client = pay(&server, &deal, "/report");
    assert!(pooled.message().header("payment-signature").is_some());
    drop(pooled);
    let answer = client.message();
    assert_eq!((answer.status(), &answer.json()["charged"]), (502, &"unknown".into()));
    assert!(!upstream.has_caller());
}

#[test]
fn sigterm_stops_accepting_and_finishes_the_sale_under_way() {
    let (upstream, deal) = (Upstream::new(), Deal::new("last"));
    let home = home(&upstream.url, "[admin]\nlisten = \"127.0.0.1:0\"\n[log]\nlevel = \"error\"");
    let mut server = Process::serve(&home);
    let (mut idle, mut client) = (server.connect(), pay(&server, &deal, "/report"));
    let mut service = upstream.accept();
    service.message();

    server.terminate();
    assert_eq!(idle.rest(), "");
    assert!(std::net::TcpStream::connect(server.address).is_err());
    assert_eq!(["/healthz", "/readyz"].map(|path| server.admin(path).status()), [200, 503]);
    service.answer(&settled(&deal), ANSWER);
    assert_eq!(verdict(&deal, &client.message()), Verdict::Verified);
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn an_endless_stream_does_not_keep_the_server_from_stopping() {
    let upstream = Upstream::new();
    let home = home(&upstream.url, "[limits]\nshutdown_timeout_ms = 100");
    let mut server = Process::serve(&home);
    let mut client = pay(&server, &Deal::new("stream"), "/events");
    let mut service = upstream.accept();
    service.message();
    service.send(format!(
        "HTTP/1.1 200 OK\r\n{}Content-Type: text/event-stream\r\n\r\ndata: 1\n\n",
        settled(&Deal::new("stream"))
    ));
    client.head();
    assert_eq!(client.chunk(), b"data: 1\n\n");
    server.terminate();
    assert_eq!(server.exit_code(), Some(0));
}

#[test]
fn a_rotated_key_from_the_environment_signs_under_its_published_kid() {
    let (upstream, deal) = (Upstream::new(), Deal::new("rotated"));
    let (old, new) = (seller_key(), testing::key(Algorithm::EdDsa, "new"));
    let more =
        format!("previous_keys = [\"{}\"]\nkid = \"did:web\"\nresponse_hash = \"jcs\"", old.id());
    let home = home(&upstream.url, &more);
    edit_config(&home, "key = \"seller.key\"", "key_env = \"SELLER_KEY\"");
    let mut command = home.command(["serve"]);
    command.env("SELLER_KEY", &*new.to_file_text());
    let server = Process::start(command);

    let document =
        DidDocument::read(&ORIGIN.parse().unwrap(), &server.get(DidDocument::PATH, "").body);
    let published = document.unwrap().into_keys();
    assert_eq!(published.iter().map(|it| &it.key).collect::<Vec<_>>(), [new.id(), old.id()]);

    let mut client = pay(&server, &deal, "/report");
    upstream.serve(&settled(&deal), ANSWER);
    let settlement =
        Settlement::from_header(client.message().header("payment-response").unwrap()).unwrap();
    let jws = settlement.bound_receipt().unwrap()["signature"].as_str().unwrap();
    let part = |at| x402_receipt::header::decode(jws.split('.').nth(at).unwrap().as_bytes());
    let [header, payload] = [0, 1].map(|at| part(at).unwrap().unambiguous().unwrap());
    assert_eq!(header["kid"].as_str(), published[0].kid.as_deref());
    assert_eq!(payload["responseHashEncoding"], "jcs");
}
