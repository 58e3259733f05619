//! curl's flags.

use crate::seller::Asked;
use crate::*;

fn paid_request(scene: &Scene, flags: &[&str]) -> Asked {
    scene.fetch(&[flags, &["--require", "request"]].concat(), 0, "");
    scene.seller.shop().requests.last().unwrap().clone()
}

#[test]
fn data_makes_a_post_and_a_file_is_sent_byte_for_byte() {
    let scene = Scene::new();
    scene.home.write("body", b"\xef\xbb\xbf\xff\r\n");
    let asked = paid_request(&scene, &["-d", "a=1", "-d", "@body"]);
    assert_eq!((&*asked.method, &*asked.body), ("POST", &b"a=1&\xef\xbb\xbf\xff\r\n"[..]));
    assert_eq!(asked.headers["content-type"], "application/x-www-form-urlencoded");

    let asked = paid_request(&scene, &["-X", "put", "--json", "{}", "--compressed"]);
    assert_eq!((&*asked.method, &*asked.headers["content-type"]), ("PUT", "application/json"));
    assert!(asked.headers["accept-encoding"].contains("gzip"));

    expect(scene.home.run_with_input(scene.arguments(&["-d", "@-"]), "piped"), 0, "");
    assert_eq!(scene.seller.shop().requests.last().unwrap().body, b"piped");
}

#[test]
fn headers_replace_implied_ones_and_stay_out_of_the_evidence() {
    let scene = Scene::new();
    scene.home.write("headers", "\u{feff}Authorization: Bearer hunter2\r\n\r\nUser-Agent:mine\r\n");
    let flags =
        ["-H", "@headers", "-H", "Content-Type: text/csv", "-d", "a", "--evidence", "e.json"];
    let asked = paid_request(&scene, &flags);
    let sent = ["authorization", "user-agent", "content-type"].map(|name| &*asked.headers[name]);
    assert_eq!(sent, ["Bearer hunter2", "mine", "text/csv"]);
    assert!(!scene.home.read("e.json").contains("hunter2"));
}

#[test]
fn include_puts_the_head_first() {
    let shown = Scene::new().fetch(&["-i"], 0, "").stdout;
    assert!(
        shown.starts_with("HTTP/1.1 200 OK\r\n") && shown.ends_with("\r\n\r\nsale 1"),
        "{shown}"
    );
}

#[test]
fn bad_usage_sends_nothing_and_repeats_no_secret() {
    let scene = Scene::new();
    for (flags, said) in [
        (&["-H", "Bearer hunter2"][..], "expected 'Name: value'"),
        (&["-H", "Idempotency-Key: hunter2"], "the buyer sets it"),
        (&["-X", "G T"], "--request"),
        (&["-d", "@missing"], "cannot read missing"),
        (&["--max-per-day", "0.0000001"], "finer than"),
        (&["--timeout", "0"], "above zero"),
        (&["--network", "eip155:7"], "no USDC"),
        (&["--require", "settlement"], "--rpc"),
    ] {
        assert!(!scene.fetch(flags, 2, said).stderr.contains("hunter2"));
    }
    let with_password = scene.seller.url().replace("//", "//me:hunter2@");
    let outcome = scene.home.run(["fetch", &with_password, "--dry-run"]);
    assert!(!expect(outcome, 2, "no user name").stderr.contains("hunter2"));
    assert_eq!(scene.seller.shop().requests.len(), 0);
}
