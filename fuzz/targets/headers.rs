//! The three x402 headers. Each line is the JSON of one, so that changes reach past the base64.
#![no_main]

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use x402_receipt::{Challenge, Evidence, Payment, Purchase, Settlement, Side, Timestamp};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = Payment::from_header(input);
    let mut headers = input.split(|byte| *byte == b'\n').map(|line| STANDARD.encode(line));
    let mut next = || headers.next().unwrap_or_default();
    let (payment, settlement, challenge) = (
        Payment::from_header(next()).ok(),
        Settlement::from_header(next()).ok(),
        Challenge::from_header(next()).ok(),
    );
    // No header that is taken may make a ledger's record unreadable.
    if let Some(payment) = payment.clone() {
        let mut evidence = Evidence::new(Side::Seller, Timestamp(0), payment);
        (evidence.settlement, evidence.challenge) = (settlement.clone(), challenge.clone());
        let read =
            Evidence::from_slice(evidence.clone().without_secrets().to_line().as_bytes()).unwrap();
        assert_eq!(read.authorized().id(), evidence.authorized().id());
    }
    x402_receipt_fuzz::verify(&Purchase { payment, settlement, challenge, ..Purchase::default() });
});
