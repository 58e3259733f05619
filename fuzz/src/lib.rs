//! What the fuzz targets assert, beyond the absence of a panic.

use std::sync::LazyLock;

use x402_receipt::text::printable;
use x402_receipt::{Algorithm, Purchase, SigningKey, Timestamp, Trust, Verdict, Verifier, testing};
use x402_receipt_chain::{Collector, FileOptions};

/// The key that signed the seeds, and that the verifier trusts.
pub static SELLER: LazyLock<SigningKey> =
    LazyLock::new(|| testing::key(Algorithm::EdDsa, "seller"));

/// Verifies a purchase. Every message must be safe to print, and a verified answer must have the signed hash.
pub fn verify(purchase: &Purchase) {
    static VERIFIER: LazyLock<Verifier> = LazyLock::new(|| {
        let eip712 = testing::key(Algorithm::Eip712, "seller");
        Verifier::new(Trust::pinning([SELLER.id().clone(), eip712.id().clone()]))
    });
    let report = VERIFIER.verify(purchase, Timestamp(2_000_000_000));
    serde_json::to_vec(&report).unwrap();
    for (_, check) in report.checks() {
        assert_eq!(printable(&check.message), check.message);
    }
    if report.verdict() == Verdict::Verified {
        let signed = report.verified().unwrap().claims().response_hash().unwrap();
        let x402_receipt::Body::Bytes(body) = &purchase.response.as_ref().unwrap().body else {
            panic!("verified with no body")
        };
        assert_eq!(x402_receipt::ResponseHash::under(signed.encoding, body), Ok(signed));
    }
}

/// Reads a capture in whichever form it is, and verifies what it holds.
pub fn read_and_verify(input: &[u8]) {
    for record in x402_receipt_capture::read(input) {
        match record.parse() {
            Ok(found) => found
                .offers()
                .unwrap_or_default()
                .iter()
                .chain([&found])
                .for_each(|found| verify(&found.purchase)),
            Err(error) => drop(error.to_string()),
        }
    }
}

/// Reads a chain file. Given twice, as overlapping files are, it must show no more than given once.
pub fn read_chain_file(input: &[u8]) {
    let tokens = ["base".parse().unwrap()];
    let events = |times| {
        let mut collector = Collector::default();
        for _ in 0..times {
            collector
                .add_file(input, FileOptions { chain_id: None, tokens: &tokens })
                .map_err(|error| error.to_string())?;
        }
        Ok::<_, String>(collector.finish().events().len())
    };
    assert_eq!(events(1), events(2));
}
