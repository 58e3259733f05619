//! A JWS as given, and one whose header and payload are the input's two lines, truly signed.
#![no_main]

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use x402_receipt::Envelope;
use x402_receipt_fuzz::{SELLER, verify};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    verify(&Envelope::from_jws(&String::from_utf8_lossy(input)).into());
    let parts: Vec<_> =
        input.splitn(2, |byte| *byte == b'\n').map(|part| URL_SAFE_NO_PAD.encode(part)).collect();
    let signed = parts.join(".");
    let signature = URL_SAFE_NO_PAD.encode(SELLER.sign_message(signed.as_bytes()).unwrap());
    verify(&Envelope::from_jws(&format!("{signed}.{signature}")).into());
});
