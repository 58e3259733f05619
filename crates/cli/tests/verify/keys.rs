use std::process::Stdio;

use x402_receipt::TrustFile;

use super::*;

#[test]
fn keygen_prints_what_signer_takes() {
    let home = Home::new();
    for algorithm in ["eip712", "EdDSA", "es256", "es256k"] {
        let printed = run(&home, &format!("keygen --out {algorithm} --alg {algorithm}")).stdout;
        let key: SigningKey = home.read(algorithm).parse().unwrap();
        assert_eq!(key.algorithm().as_str(), algorithm.to_ascii_lowercase());
        home.write("one", Deal::new("a").evidence(&key).to_line());
        for signer in [printed.trim(), home.write("id", &printed)] {
            assert_says(run(&home, &format!("verify one --signer {signer}")), 0, "VERIFIED");
        }
    }
}

#[test]
fn keygen_keeps_the_key_private_and_never_overwrites() {
    let home = Home::new();
    let outcome = run(&home, "keygen --out key");
    let key = home.read("key");
    assert!(!(outcome.stdout + &outcome.stderr).contains(&key[2..20]));
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&home.path("key").metadata().unwrap()) & 0o777,
        0o600
    );
    assert_says(run(&home, "keygen --out key"), 2, "never overwritten");
    assert_eq!(home.read("key"), key);
}

#[test]
fn a_key_is_trusted_then_retired_then_revoked() {
    let (home, key) = (Home::new(), seller().id().to_string());
    home.write("early", honest("a").to_line());
    home.write(
        "late",
        Deal { at: testing::THEN.plus(200), ..Deal::new("b") }.evidence(&seller()).to_line(),
    );
    let codes = || ["early", "late"].map(|file| run(&home, &format!("verify {file}")).code);
    assert_eq!(codes(), [3, 3]);
    assert_says(run(&home, "trust list"), 0, "no origin yet");

    assert_says(run(&home, &format!("trust add API.example.com --key {key}")), 0, ORIGIN);
    assert_eq!(codes(), [0, 0]);

    let retire = |seconds| {
        run(&home, &format!("trust retire {ORIGIN} {key} --at {}", testing::THEN.plus(seconds)))
    };
    assert_says(retire(100), 0, "Retired");
    assert_says(retire(900), 0, "never put off");
    assert_says(run(&home, "trust list"), 0, &format!("retired  {key}"));
    assert_says(
        run(&home, &format!("trust add {ORIGIN} --key {key}")),
        2,
        "cannot be trusted again",
    );
    assert_eq!(codes(), [0, 1]);

    assert_says(run(&home, &format!("trust revoke {ORIGIN} {key}")), 0, "Revoked");
    assert_eq!(codes(), [1, 1]);
    assert_says(verify(&home, "early"), 1, "was revoked");
    assert!(reports(&run(&home, "trust list --json"))[0]["keys"][0]["revokedAt"].is_string());
}

#[test]
fn a_mistake_changes_nothing() {
    let (home, key) = (Home::new(), seller().id().to_string());
    run(&home, &format!("trust --trust keys add {ORIGIN} --key {key}"));
    let before = home.read("keys");
    let other = testing::address("other");
    let mistyped = format!("{}{}", &key[..41], if key.ends_with('1') { 2 } else { 1 });
    for (line, cause) in [
        (format!("add {ORIGIN}/report --key {other}"), "whole origin"),
        (format!("add {ORIGIN} --key {other} --key nonsense"), "--key"),
        (format!("retire {ORIGIN} {other}"), "is not a key of"),
        (format!("revoke {ORIGIN} {mistyped}"), "checksum"),
        ("add http://api.example.com".into(), "plain HTTP"),
        ("list other.example".into(), "does not list"),
    ] {
        assert_says(run(&home, &format!("trust {line} --trust keys")), 2, cause);
        assert_eq!(home.read("keys"), before);
    }
    home.write("keys", &before[..50]);
    assert_says(
        run(&home, &format!("trust add {ORIGIN} --key {other} --trust keys")),
        2,
        "not a trust file",
    );
    assert_eq!(home.read("keys"), before[..50]);
    assert_says(run(&home, "verify one --trust mistyped"), 2, "cannot read mistyped");
}

#[test]
fn edits_at_the_same_moment_all_count() {
    let home = Home::new();
    let edit = |n: usize| {
        let line = format!("trust revoke s{n}.example {}", testing::address(&n.to_string()));
        home.command(line.split(' '))
            .env("RECEIPT_TRUST", "new/keys")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    let editors: Vec<_> = (0..24).map(edit).collect();
    assert!(editors.into_iter().all(|mut editor| editor.wait().unwrap().success()));
    assert_eq!(TrustFile::from_json(&home.read("new/keys")).unwrap().origins().len(), 24);
}
