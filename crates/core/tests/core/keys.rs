//! The forms of private keys, and the names of public ones.

use std::io::Write as _;
use std::process::{Command, Stdio};

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use x402_receipt::testing;
use x402_receipt::*;

use crate::support::*;

fn parsed(text: &str) -> (Algorithm, KeyId) {
    let key: SigningKey = text.parse().unwrap();
    (key.algorithm(), key.id().clone())
}

fn private_jwk(algorithm: Algorithm, label: &str) -> Value {
    testing::key(algorithm, label).to_file_text().parse().unwrap()
}

#[test]
fn a_new_key_reads_back_from_its_file() {
    for &algorithm in Algorithm::ALL {
        let key = SigningKey::generate(algorithm).unwrap();
        assert_eq!(parsed(&key.to_file_text()), (algorithm, key.id().clone()));
        assert_ne!(key.id(), SigningKey::generate(algorithm).unwrap().id());
    }
}

#[test]
fn hex_reads_as_wallets_write_it() {
    // The address of the scalar 1 is that of the curve's generator.
    let address = "0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf";
    let digits = format!("{:064x}", 1);
    for text in [format!("0x{digits}"), format!(" 0X{digits}\r\n"), digits] {
        assert_eq!(parsed(&text).1.as_str(), address);
    }
}

#[test]
fn ed25519_signs_the_example_of_rfc_8037() {
    let jwk = json!({
        "kty": "OKP", "crv": "Ed25519",
        "d": "nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A",
        "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo",
    });
    let key: SigningKey = jwk.to_string().parse().unwrap();
    let input = b"eyJhbGciOiJFZERTQSJ9.RXhhbXBsZSBvZiBFZDI1NTE5IHNpZ25pbmc";
    assert_eq!(
        URL_SAFE_NO_PAD.encode(key.sign_message(input).unwrap()),
        "hgyY0il_MGCjP0JzlnLWG1PPOt7-09PGcvMg3AIbQR6dWbhijcNR4ki4iylGjg5BhVsPt9g7sVvpAr_MuM0KAg"
    );
}

#[test]
fn a_pem_is_read_on_its_own_curve_with_either_line_end() {
    // The DER around the secret. With no public key in it, only the named curve tells them apart.
    let p256 = "3041020100301306072a8648ce3d020106082a8648ce3d030107042730250201010420";
    let k256 = "303e020100301006072a8648ce3d020106052b8104000a042730250201010420";
    for (algorithm, label, before, after) in [
        (Algorithm::EdDsa, "PRIVATE KEY", "302e020100300506032b657004220420", ""),
        (Algorithm::Es256, "PRIVATE KEY", p256, ""),
        (Algorithm::Es256k, "PRIVATE KEY", k256, ""),
        (Algorithm::Es256, "EC PRIVATE KEY", "30310201010420", "a00a06082a8648ce3d030107"),
        (Algorithm::Es256k, "EC PRIVATE KEY", "302e0201010420", "a00706052b8104000a"),
    ] {
        let secret = hex::encode(Digest::sha256("seller").0);
        let body = STANDARD.encode(hex::decode([before, &secret, after].concat()).unwrap());
        let (first, second) = body.split_at(64);
        let body = format!("{first}\n{second}");
        let pem = format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", body.trim_end());
        let expected = (algorithm, testing::key(algorithm, "seller").id().clone());
        let with_more =
            format!("{pem}-----BEGIN PUBLIC KEY-----\nAA==\n-----END PUBLIC KEY-----\n");
        for text in [pem.replace('\n', "\r\n"), format!("Bag Attributes\n{pem}"), with_more] {
            assert_eq!(parsed(&text), expected, "{text}");
        }
    }
}

fn openssl(args: &str, input: &[u8]) -> Vec<u8> {
    let mut command = Command::new("openssl");
    command.args(args.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "openssl {args}");
    output.stdout
}

#[test]
#[ignore = "needs openssl"]
fn reads_the_keys_that_openssl_writes() {
    for (algorithm, command) in [
        (Algorithm::EdDsa, "genpkey -algorithm ed25519"),
        (Algorithm::EdDsa, "genpkey -algorithm ed25519 -text"),
        (Algorithm::Es256, "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256"),
        (Algorithm::Es256k, "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:secp256k1"),
        (Algorithm::Es256, "ecparam -genkey -name prime256v1"),
        (Algorithm::Es256k, "ecparam -genkey -name secp256k1 -noout"),
    ] {
        let pem = String::from_utf8(openssl(command, b"")).unwrap();
        let public = openssl("pkey -pubout -outform DER", pem.as_bytes());
        let last = |count: usize| &public[public.len() - count..];
        let expected = match algorithm {
            Algorithm::EdDsa => Some(KeyId::ed25519(last(32).try_into().unwrap())),
            Algorithm::Es256 => KeyId::p256(last(65)),
            _ => KeyId::secp256k1(last(65)),
        };
        assert_eq!(parsed(&pem), (algorithm, expected.unwrap()), "{command}");
    }
    for command in
        ["genpkey -algorithm ed25519 -aes256 -pass pass:secret", "ecparam -genkey -name secp384r1"]
    {
        let pem = String::from_utf8(openssl(command, b"")).unwrap();
        assert!(matches!(pem.parse::<SigningKey>(), Err(KeyError::UnknownForm)), "{command}");
    }
}

#[test]
fn a_bad_key_is_refused_for_its_own_reason() {
    let error = |text: &str| text.parse::<SigningKey>().unwrap_err();
    let jwk = private_jwk(Algorithm::Es256, "seller");
    let other_secret = private_jwk(Algorithm::Es256, "other")["d"].take();
    assert!(matches!(
        error(&edited(&jwk, [("/d", other_secret)]).to_string()),
        KeyError::Mismatched
    ));
    assert!(matches!(error(&edited(&jwk, [("/d", Value::Null)]).to_string()), KeyError::Jwk(_)));
    assert!(matches!(error(&"0".repeat(64)), KeyError::OutOfRange));
    assert!(matches!(error(&"f".repeat(64)), KeyError::OutOfRange));
    for text in
        ["", "0x1234", "-----BEGIN", "-----END PRIVATE KEY-----BEGIN", seller().id().as_str()]
    {
        assert!(matches!(error(text), KeyError::UnknownForm), "{text}");
    }
}

#[test]
fn the_secret_is_in_no_debug_text_and_no_error() {
    let secret = Digest::sha256("seller").0;
    let spellings = [hex::encode(secret), URL_SAFE_NO_PAD.encode(secret), format!("{secret:?}")];
    for &algorithm in Algorithm::ALL {
        let key = testing::key(algorithm, "seller");
        let text = key.to_file_text();
        let cut = text[..text.len() - 2].parse::<SigningKey>().unwrap_err();
        let misplaced = text.parse::<KeyId>().unwrap_err();
        let shown = format!("{key:?} {cut:?} {misplaced:?}") + &format!("{:?}", Issuer::new(key));
        assert!(spellings.iter().all(|secret| !shown.contains(&secret[..20])), "{shown}");
    }
}

#[test]
fn every_name_of_a_key_is_one_key() {
    for &algorithm in Algorithm::ALL {
        let key = testing::key(algorithm, "seller").id().clone();
        let mut names = vec![key.to_string(), key.self_describing_kid()];
        if let Some(jwk) = key.to_jwk() {
            names.push(format!("did:jwk:{}#0", URL_SAFE_NO_PAD.encode(jwk.to_string())));
        }
        if let Some(address) = key.address() {
            names.extend([format!("did:pkh:eip155:8453:{address}"), format!("{address:#x}")]);
        }
        for name in names {
            assert_eq!(name.parse().as_ref(), Ok(&key), "{name}");
        }
    }
}

#[test]
fn a_point_off_its_curve_or_in_another_encoding_names_no_key() {
    let jwk = testing::key(Algorithm::Es256, "seller").id().to_jwk().unwrap();
    for edit in [("/y", jwk["x"].clone()), ("/crv", json!("secp256k1")), ("/x", json!("AA"))] {
        assert!(KeyId::from_jwk(&edited(&jwk, [edit])).is_err());
    }
    // A "compact" point would give a revoked key a second identity.
    let x = URL_SAFE_NO_PAD.decode(jwk["x"].as_str().unwrap()).unwrap();
    let [even, odd, compact] = [2, 3, 5].map(|tag| KeyId::p256(&[&[tag][..], &x].concat()));
    assert!(compact.is_none() || compact == even || compact == odd);
    for name in ["did:web:api.example.com", "did:key:z", &format!("did:key:z{}", "2".repeat(9999))]
    {
        assert!(name.parse::<KeyId>().is_err());
    }
}

#[test]
fn a_weak_ed25519_key_signs_nothing() {
    // Under the neutral point, this one signature satisfies the plain equation for every message.
    let mut neutral = [0; 32];
    neutral[0] = 1;
    let key = KeyId::ed25519(neutral);
    let header = json!({ "alg": "EdDSA", "kid": key, "typ": BoundReceipt::JWS_TYPE });
    let [header, payload] =
        [header, honest_receipt().to_payload()].map(|it| it.to_string().into_bytes());
    let parts = [header, payload, [neutral, [0; 32]].concat()].map(|it| URL_SAFE_NO_PAD.encode(it));
    let purchase = Purchase::from(Envelope::from_jws(&parts.join(".")));
    let report = Verifier::new(Trust::pinning([key])).verify(&purchase, NOW);
    assert_report(&report, "failed: signature fail bad_signature");
}
