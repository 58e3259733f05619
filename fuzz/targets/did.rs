//! DID documents, DNS records and trust files: the keys that are read must survive being stored.
#![no_main]

use x402_receipt::{DidDocument, KeySource, PublishedKey, Reading, Timestamp, TrustFile};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (origin, text) =
        ("https://api.example.com".parse().unwrap(), String::from_utf8_lossy(input));
    let mut keys =
        DidDocument::read(&origin, input).map(DidDocument::into_keys).unwrap_or_default();
    keys.extend(PublishedKey::from_dns_record(&text));
    let mut file = TrustFile::from_json(&text).unwrap_or_default();
    file.add_discovered(
        &origin,
        Reading { source: KeySource::DidDocument, at: Timestamp(0), text: text.to_string() },
        keys,
    );
    assert_eq!(TrustFile::from_json(&file.to_json()).unwrap(), file);
});
