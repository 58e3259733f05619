//! Evidence: whatever is read must be written so that it reads back the same.
#![no_main]

use x402_receipt::Evidence;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    x402_receipt_fuzz::read_and_verify(input);
    if let Ok(evidence) = Evidence::from_slice(input) {
        let line = evidence.to_line();
        assert_eq!(Evidence::from_slice(line.as_bytes()).unwrap().to_line(), line);
    }
});
