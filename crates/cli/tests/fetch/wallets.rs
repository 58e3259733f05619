//! Where the paying key comes from.

use serde_json::Value;

use crate::*;

/// The key of `testing::key(Eip712, "buyer")` under the password `pässword`, as ethers 6 writes it.
const KEYSTORE: &str = include_str!("keystore.json");

#[test]
fn a_hex_key_is_read_however_it_was_saved() {
    let scene = Scene::new();
    let hex = scene.home.read("wallet.key").trim().to_owned();
    let utf16 = format!("\u{feff}{hex}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in
        [format!("\u{feff}{hex}\r\n\r\n").into_bytes(), hex[2..].to_uppercase().into(), utf16]
    {
        scene.home.write("wallet.key", saved);
        scene.fetch(&[], 0, "Paid");
    }
}

#[test]
fn the_key_may_be_in_the_environment_but_not_in_an_argument() {
    let scene = Scene::new();
    let hex = scene.home.read("wallet.key").trim().to_owned();
    let bare = ["fetch", &scene.seller.url(), "--max-price", "1"];
    expect(scene.home.run(bare), 2, "no wallet");
    let outcome = scene.home.run([&bare[..], &["--wallet", &hex]].concat());
    assert!(!expect(outcome, 2, "never a key").stderr.contains(&hex[2..]));
    let output = scene.home.command(bare).env("RECEIPT_WALLET_KEY", hex).output().unwrap();
    assert_eq!(output.stdout, b"sale 1");
}

#[test]
fn a_keystore_needs_its_password() {
    let scene = Scene::new();
    scene.home.write("wallet.key", KEYSTORE);
    scene.fetch(&[], 2, "it is encrypted");
    scene.fetch(
        &["--password-file", scene.home.write("password", "wrong")],
        2,
        "password is wrong",
    );
    scene.fetch(&["--password-file", scene.home.write("password", "pässword\r\n")], 0, "Paid");
    let mut command = scene.home.command(scene.arguments(&[]));
    assert!(command.env("RECEIPT_WALLET_PASSWORD", "pässword").output().unwrap().status.success());
    let balance = scene.seller.sandbox().balance(x402_receipt::testing::address("buyer"));
    assert_eq!(balance, (1_000_000_000 - 2000).into());
}

#[test]
fn a_damaged_keystore_or_another_kind_of_key_is_refused() {
    let scene = Scene::new();
    for (place, value) in [
        ("/kdfparams/dklen", Value::from(8)),
        ("/kdfparams/n", (1u32 << 31).into()),
        ("/cipherparams/iv", "00".into()),
    ] {
        let mut keystore: Value = serde_json::from_str(KEYSTORE).unwrap();
        *keystore["Crypto"].pointer_mut(place).unwrap() = value;
        scene.home.write("wallet.key", keystore.to_string());
        scene.fetch(&[], 2, "not one that wallets use");
    }
    scene.home.write("wallet.key", key(Algorithm::EdDsa, "seller").to_file_text());
    scene.fetch(&[], 2, "signs JWS receipts");
}
