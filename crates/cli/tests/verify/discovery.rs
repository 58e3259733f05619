use std::io::{BufRead as _, BufReader, Write as _};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use x402_receipt::{DidDocument, Origin, did_web};

use super::*;

/// A web server on loopback with one answer.
struct Site {
    origin: Origin,
    answer: Arc<Mutex<String>>,
    requests: Arc<AtomicUsize>,
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let site = Self { origin, answer: Arc::default(), requests: Arc::default() };
        let (answer, requests) = (site.answer.clone(), site.requests.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                requests.fetch_add(1, Ordering::SeqCst);
                let _ = stream.write_all(answer.lock().unwrap().as_bytes());
            }
        });
        site
    }

    fn answer(&self, status: &str, body: &str) {
        *self.answer.lock().unwrap() =
            format!("HTTP/1.1 {status}\r\nconnection: close\r\n\r\n{body}");
    }

    fn publish(&self, key: &SigningKey) {
        self.answer(
            "200 OK",
            &DidDocument::new(&self.origin, [key.id().clone()]).to_json().to_string(),
        );
    }

    fn sale(&self, key: &SigningKey) -> String {
        let mut deal = Deal::new("a");
        deal.request.url = format!("{}/report", self.origin);
        deal.evidence(key).to_line() + "\n"
    }
}

#[test]
fn published_keys_outlive_a_rotation_and_never_come_back() {
    let (home, site) = (Home::new(), Site::start());
    let [old, new] =
        [Algorithm::EdDsa, Algorithm::Es256].map(|algorithm| testing::key(algorithm, "site"));
    let add = || run(&home, &format!("trust add {}", site.origin));
    home.write("all", site.sale(&old) + &site.sale(&new));
    site.publish(&old);
    assert_eq!((run(&home, "verify all").code, site.requests.load(Ordering::SeqCst)), (3, 0));

    assert_says(add(), 0, &format!("added    {}", old.id()));
    assert_says(run(&home, "verify all"), 1, "1 verified, 1 failed");
    site.publish(&new);
    assert_says(add(), 0, &format!("kept     {}", old.id()));
    assert_says(run(&home, "verify all"), 0, "2 verified");
    assert_says(
        run(&home, &format!("verify all --signer {}", did_web(&site.origin))),
        0,
        "2 verified",
    );
    assert_eq!(
        reports(&run(&home, "trust list --json"))[0]["readings"].as_array().unwrap().len(),
        2
    );

    assert_says(
        run(&home, &format!("trust revoke {} {}", site.origin, did_web(&site.origin))),
        2,
        "2 keys",
    );
    assert_says(
        run(
            &home,
            &format!("trust revoke {} {}", site.origin, DidDocument::kid(&site.origin, old.id())),
        ),
        0,
        "Revoked",
    );
    site.publish(&old);
    assert_says(add(), 0, "ignored");
    assert_says(run(&home, "verify all"), 1, "was revoked");
}

#[test]
fn only_the_origins_own_small_document_is_believed() {
    let (home, site, other) = (Home::new(), Site::start(), Site::start());
    let document = |origin| DidDocument::new(origin, [seller().id().clone()]).to_json().to_string();
    other.answer("200 OK", &document(&site.origin));
    for (status, body, cause) in [
        (
            format!("302 Found\r\nlocation: {}", other.origin.join(DidDocument::PATH)),
            String::new(),
            "redirect",
        ),
        ("404 Not Found".into(), document(&site.origin), "404"),
        ("200 OK".into(), document(&other.origin), "the document's id"),
        (
            "200 OK".into(),
            document(&site.origin) + &" ".repeat(DidDocument::MOST_BYTES),
            "over the limit",
        ),
        ("200 OK".into(), format!(r#"{{"id":"{}"}}"#, did_web(&site.origin)), "no Ed25519"),
        ("200 OK".into(), "<html>".into(), "not valid JSON"),
    ] {
        site.answer(&status, &body);
        assert_says(run(&home, &format!("trust add {} --trust keys", site.origin)), 2, cause);
        assert!(!home.path("keys").exists());
    }
    assert_eq!(other.requests.load(Ordering::SeqCst), 0);
}
