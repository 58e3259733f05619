//! The server as a reverse proxy.

use crate::common::Home;
use crate::process::{Process, home};
use crate::wire::Upstream;

fn start(more: &str) -> (Upstream, Process, Home) {
    let upstream = Upstream::new();
    let home = home(&upstream.url, more);
    (upstream, Process::serve(&home), home)
}

#[test]
fn the_target_is_passed_byte_for_byte() {
    let (upstream, server, _home) = start("");
    let odd = ["//a/../%2e%2E/b;c=1/?x=%zz&y={z}|", "/?", "/trom\u{f8}/a\\b"].map(|it| (it, it));
    let absolute = [("http://other.example//a?b", "//a?b"), ("http://other.example?b", "/?b")];
    for (sent, passed) in odd.into_iter().chain(absolute) {
        let mut client = server.connect();
        client.ask(&format!("DELETE {sent}"), "");
        assert_eq!(upstream.serve("", "done").start, format!("DELETE {passed} HTTP/1.1"));
        assert_eq!(client.message().text(), "done");
    }
}

#[test]
fn a_client_cannot_speak_for_the_proxy() {
    let (upstream, server, _home) = start("");
    let mut client = server.connect();
    let forged = "X-Forwarded-For: 203.0.113.9\r\nX_Forwarded_For: 203.0.113.9\r\nForwarded: for=x\r\n\
        X-Forwarded-Prefix: /x\r\nX-Original-URL: /report\r\nX_Payer: 0x1\r\nPayment_Signature: e30=\r\n\
        Connection: X-Forwarded-Proto, X-Hop, Upgrade\r\nX-Hop: 1\r\nUpgrade: h2c\r\nTE: trailers\r\n\
        Proxy-Authorization: secret\r\napi_key: kept\r\n";
    client.ask("GET /", forged);
    let mut seen = upstream
        .serve("Connection: X-Inner\r\nX-Inner: 1\r\nKeep-Alive: timeout=5\r\nETag: \"e\"\r\n", "");
    seen.headers.sort();
    let seen: Vec<_> =
        seen.headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    let expected = [
        "api_key: kept",
        "host: api.example.com",
        "x-forwarded-for: 127.0.0.1",
        "x-forwarded-host: api.example.com",
        "x-forwarded-proto: https",
        "x-real-ip: 127.0.0.1",
    ];
    assert_eq!(seen, expected);
    let answer = client.message();
    let passed = ["connection", "x-inner", "keep-alive", "etag"].map(|name| answer.header(name));
    assert_eq!(passed, [None, None, None, Some("\"e\"")]);
}

#[test]
fn a_trusted_proxy_names_the_client() {
    let (upstream, server, _home) =
        start("trusted_proxies = [\"127.0.0.1\"]\nupstream_host = \"inner\"");
    let mut client = server.connect();
    client.ask("GET /", "X-Forwarded-For: 203.0.113.9, 198.51.100.7\r\n");
    let seen = upstream.serve("", "");
    assert_eq!(
        [seen.header("x-forwarded-for"), seen.header("host")],
        [Some("198.51.100.7"), Some("inner")]
    );
}

#[test]
fn unpaid_bodies_are_streamed_both_ways() {
    let (upstream, server, _home) = start("");
    let mut client = server.connect();
    client.ask("GET /", "Transfer-Encoding: chunked\r\n").send("2\r\nup\r\n");
    let mut service = upstream.accept();
    service.head();
    assert_eq!(service.chunk(), b"up");
    service.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\ndown\r\n");
    client.head();
    assert_eq!(client.chunk(), b"down");
    // An answer that breaks off must not look complete.
    drop(service);
    assert_eq!(client.rest(), "");
}

#[test]
fn head_keeps_its_length_and_http_1_0_upstreams_work() {
    let (upstream, server, _home) = start("");
    let mut client = server.connect();
    client.ask("HEAD /", "");
    let mut service = upstream.accept();
    service.head();
    service.send("HTTP/1.0 200 OK\r\nContent-Length: 77\r\n\r\n");
    let answer = client.head();
    assert_eq!((&*answer.start, answer.header("content-length")), ("HTTP/1.1 200 OK", Some("77")));
}

#[test]
fn what_cannot_be_passed_on_is_refused() {
    let (upstream, server, _home) = start("[limits]\nheader_bytes = 2000");
    for (start, headers, status) in [
        ("CONNECT other.example:443", String::new(), 400),
        ("OPTIONS *", String::new(), 400),
        ("POST /", "Transfer-Encoding: gzip, chunked\r\n".into(), 400),
        ("POST /", "Content-Length: 1\r\nContent-Length: 2\r\n".into(), 400),
        ("GET /", format!("Cookie: {}\r\n", "x".repeat(2000)), 431),
        ("GET /", format!("Cookie: {}\r\n", "x".repeat(1 << 20)), 431),
        ("GET /", "A: b\r\n".repeat(101), 431),
    ] {
        assert_eq!(server.connect().ask(start, &headers).message().status(), status, "{start}");
    }
    assert!(!upstream.has_caller());
}

#[test]
fn a_silent_client_is_given_up_on_and_makes_room() {
    let (upstream, server, _home) = start("[limits]\nclient_timeout_ms = 500\nconnections = 1");
    let mut silent = server.connect();
    silent.send("GET / HTTP/1.1\r\n");
    let mut stalling = server.connect();
    stalling.ask("POST /", "Content-Length: 10\r\n").send("half");
    let _service = upstream.accept();
    assert_eq!(silent.rest(), "");
    assert_eq!(stalling.message().status(), 408);
}

#[test]
fn a_silent_upstream_is_given_up_on() {
    let (upstream, server, _home) = start("[limits]\nupstream_timeout_ms = 500");
    let answer = server.get("/", "");
    assert_eq!((answer.status(), &answer.json()["error"]), (502, &"upstream_unavailable".into()));
    drop(upstream.accept());

    let mut client = server.connect();
    client.ask("GET /", "");
    let mut service = upstream.accept();
    service.head();
    service.send("HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf");
    client.head();
    assert_eq!(client.rest(), "half");
}
