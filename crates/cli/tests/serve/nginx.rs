//! The gate behind a real nginx, configured as the manual says, and in front of one that speaks TLS.

use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use x402_receipt::{Algorithm, Challenge, Payment, Settlement, Verdict, testing};

use crate::common::Home;
use crate::gate::Shop;
use crate::hook::verdict;
use crate::process::{Process, edit_config, free_address, home};
use crate::wire::{Line, PATIENCE};

struct Nginx(Child);

#[derive(Clone, Copy, PartialEq)]
enum Buffers {
    Default,
    AsInTheManual,
}

impl Nginx {
    /// Runs `servers` with every other setting, the buffer sizes included, at nginx's default.
    fn start(home: &Home, address: SocketAddr, servers: &str) -> Self {
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|it| format!("{it}_temp_path {it};"));
        let process = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
        home.write(
            "nginx.conf",
            format!("{process} http {{ access_log off; {} {servers} }}", folders.concat()),
        );
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(home.path(""));
        let (mut nginx, started) = (Self(command.spawn().unwrap()), Instant::now());
        while TcpStream::connect(address).is_err() {
            assert!(nginx.0.try_wait().unwrap().is_none() && started.elapsed() < PATIENCE);
            std::thread::sleep(Duration::from_millis(10));
        }
        nginx
    }

    /// Runs the manual's configuration in front of `server`, on loopback and without TLS.
    fn in_front_of(home: &Home, server: &Process, buffers: Buffers) -> (Self, SocketAddr) {
        let manual = std::fs::read_to_string(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../docs/deployment.md"
        ))
        .unwrap();
        let block = manual.split("```nginx").nth(1).unwrap().split("```").next().unwrap();
        let address = free_address();
        let is_left_out = |line: &str| {
            let sizes_buffers =
                line.contains("proxy_buffer_size") || line.contains("proxy_buffers");
            line.contains("ssl_certificate") || (sizes_buffers && buffers == Buffers::Default)
        };
        let lines: Vec<_> = block.lines().filter(|line| !is_left_out(line)).collect();
        let servers = lines.join("\n").replace("443 ssl", &address.to_string());
        assert!(servers.contains("127.0.0.1:8402") && servers.contains(&address.to_string()));
        let servers = servers.replace("127.0.0.1:8402", &server.address.to_string());
        (Self::start(home, address, &servers), address)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Buys as a stock client does, echoing the whole challenge, and returns the settlement.
fn buy(shop: &Shop, nginx: SocketAddr, target: &str, headers: &str) -> (Settlement, Verdict) {
    let (start, deal) = (format!("GET {target}"), shop.deal(target));
    let bill = Line::to(nginx).ask(&start, "").message();
    assert_eq!(bill.status(), 402, "{target}");
    let challenge = Challenge::from_header(bill.header("payment-required").unwrap()).unwrap();
    let terms = challenge.accepts().next().unwrap().0;
    let payment = Payment::answering(&challenge, terms, deal.payment().payload().clone()).unwrap();

    let mut client = Line::to(nginx);
    client.ask(
        &start,
        &format!("X-Forwarded-For: 203.0.113.9\r\nPayment-Signature: {}\r\n", payment.to_header()),
    );
    let seen = shop.upstream.serve(headers, "snow");
    assert_eq!(seen.start, format!("{start} HTTP/1.1"));
    assert_eq!(seen.header("x-forwarded-for"), Some("127.0.0.1"));
    let answer = client.message();
    assert_eq!(answer.status(), 200, "{target}");
    (
        Settlement::from_header(answer.header("payment-response").unwrap()).unwrap(),
        verdict(&deal, &answer),
    )
}

const TRUST_NGINX: &str = "trusted_proxies = [\"127.0.0.1\"]";

#[test]
#[ignore = "needs nginx"]
fn both_receipts_pass_through_nginx_under_every_algorithm() {
    for &algorithm in Algorithm::ALL {
        let shop = Shop::new(TRUST_NGINX, "");
        shop.home.write("seller.key", testing::key(algorithm, "seller").to_file_text().as_bytes());
        let server = Process::serve(&shop.home);
        let (_nginx, address) = Nginx::in_front_of(&shop.home, &server, Buffers::Default);
        let (settlement, verdict) = buy(&shop, address, "//%72eport?city=troms%C3%B8", "");
        assert!(settlement.bound_receipt().is_some() && settlement.stock_receipt().is_some());
        assert!(algorithm != Algorithm::Eip712 || verdict == Verdict::Verified);
    }
}

#[test]
#[ignore = "needs nginx"]
fn no_length_of_path_makes_a_receipt_cost_the_answer() {
    let shop = Shop::new(TRUST_NGINX, "");
    edit_config(&shop.home, "GET /report", "GET /*");
    let server = Process::serve(&shop.home);
    let (_nginx, address) = Nginx::in_front_of(&shop.home, &server, Buffers::Default);
    // As many bytes of its own headers as the manual allows a service.
    let own = format!("Set-Cookie: {}\r\n", "c".repeat(400 - "Set-Cookie: \r\n".len()));
    let receipts = |length: usize| {
        let (settlement, _) = buy(&shop, address, &format!("/{}", "a".repeat(length)), &own);
        (settlement.bound_receipt().is_some(), settlement.stock_receipt().is_some())
    };
    let mut seen: Vec<_> = (50..2000).step_by(50).map(receipts).collect();
    seen.dedup();
    assert_eq!(seen, [(true, true), (true, false), (false, false)]);
}

#[test]
#[ignore = "needs nginx"]
fn the_manuals_buffers_take_a_services_long_headers() {
    let shop = Shop::new(TRUST_NGINX, "");
    let server = Process::serve(&shop.home);
    let (_nginx, address) = Nginx::in_front_of(&shop.home, &server, Buffers::AsInTheManual);
    let own = format!("Content-Security-Policy: {}\r\n", "c".repeat(30_000));
    assert_eq!(buy(&shop, address, "/report", &own).1, Verdict::Verified);
}

#[test]
#[ignore = "needs nginx and openssl"]
fn an_https_upstream_is_reached_only_with_a_certificate_that_is_trusted() {
    let address = free_address();
    let home = home(&format!("https://{address}"), "");
    for name in ["upstream", "stranger"] {
        let request = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key \
             -out {name}.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        );
        let made =
            Command::new("openssl").args(request.split(' ')).current_dir(home.path("")).output();
        assert!(made.unwrap().status.success());
    }
    let servers = format!(
        "server {{ listen {address} ssl; ssl_certificate upstream.pem; ssl_certificate_key upstream.key; \
         return 200 $http_host$request_uri; }}"
    );
    let _nginx = Nginx::start(&home, address, &servers);
    let trusting = |roots: &str, args: &[&str]| {
        let mut command = home.command(args);
        command.env("SSL_CERT_FILE", roots);
        command
    };
    let get = |roots| Process::start(trusting(roots, &["serve"])).get("/a?b", "");
    assert_eq!(get("upstream.pem").text(), format!("{address}/a?b"));
    assert_eq!(get("stranger.pem").status(), 502);
    let check = |roots| trusting(roots, &["serve", "--check"]).output().unwrap().status.code();
    assert_eq!(["upstream.pem", "stranger.pem"].map(check), [Some(0), Some(1)]);
}
