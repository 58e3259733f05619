//! Whatever is done to a capture, reading it ends, and does not depend on how it arrives.

use std::io::{self, Read};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = buffer.len().min(self.1);
        self.0.read(&mut buffer[..count])
    }
}

#[test]
fn damaged_captures_read_the_same_from_a_file_and_a_pipe() {
    let sold = Sold::new("a");
    let samples = [
        format!("{0}\n[{0},\n\"{1}\"]", sold.evidence.to_line(), sold.jws()),
        serde_json::to_string_pretty(&sold.evidence).unwrap(),
        har::har(&[har::paid(&sold), har::paid(&sold)]),
        curl::head(&sold, "HTTP/1.1 200 OK", "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n")
            + "2\r\nhi\r\n0\r\n\r\n",
        curl::log(&sold, "* Connected to a port 443\n", sold.answer()),
        format!("x-payment: {}\n{}\n{}\n", sold.payment, sold.settlement, sold.jws()),
    ];
    let pieces = [
        "",
        "\n",
        "\r\n\r\n",
        "\"",
        "\\",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "\0",
        "é",
        "HTTP/2 200\n",
        "\n> ",
        "\neyJ",
    ];
    let edits = prop::collection::vec(
        (any::<Index>(), 0..40_usize, prop::sample::select(pieces.to_vec())),
        0..4,
    );
    let config = Config {
        cases: 1500,
        rng_seed: RngSeed::Fixed(402),
        failure_persistence: None,
        ..Config::default()
    };
    let inputs = (prop::sample::select(samples.to_vec()), edits, 1..50_usize);
    let outcome = TestRunner::new(config).run(&inputs, |(sample, edits, step)| {
        let mut bytes = sample.into_bytes();
        for (at, removed, piece) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + removed), piece.bytes());
        }
        let read = |input: &mut dyn Read| -> Vec<_> {
            x402_receipt_capture::read(input)
                .map(|record| record.parse().map_err(|fault| fault.to_string()))
                .collect()
        };
        prop_assert_eq!(read(&mut bytes.as_slice()), read(&mut Trickle(&bytes, step)));
        Ok(())
    });
    outcome.unwrap();
}
