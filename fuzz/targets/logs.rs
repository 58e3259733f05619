//! Logs and transaction receipts in JSON. The reader tells forms apart by content, so the seeds decide what is explored.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| x402_receipt_fuzz::read_chain_file(input));
