//! Saved HTTP, curl's output and header lines. The reader tells forms apart by content, so the seeds decide what is explored.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| x402_receipt_fuzz::read_and_verify(input));
