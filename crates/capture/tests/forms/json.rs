use x402_receipt::limits::RECORD_BYTES;
use x402_receipt_capture::Place;

use super::*;

fn line(label: &str) -> String {
    Sold::new(label).evidence.to_line()
}

fn pretty(label: &str) -> String {
    serde_json::to_string_pretty(&Sold::new(label).evidence).unwrap()
}

#[test]
fn every_layout_gives_the_same_two_purchases() {
    let (a, b) = (line("a"), line("b"));
    let purchases =
        |input: &[u8]| all(input).into_iter().map(|found| found.purchase).collect::<Vec<_>>();
    let expected = ["a", "b"].map(|label| Sold::new(label).evidence.into());
    for text in [
        format!("{a}\n{b}"),
        format!("\r\n\r\n{a}\r\n \r\n\t{b}\r\n"),
        format!("{a}\r{b}\r"),
        format!("{a}{b}"),
        format!("# January\n```json\n{a}\n// the second\n{b}\n```\n"),
        format!("{a},\n{b},\n"),
        format!("\u{feff}{a}\n\u{feff}{b}\n"),
        format!("[{a},{b}]"),
        format!("[\n{a},\n{b}\n]\n"),
        format!("[{a}]\n[{b}]\n"),
        format!("{}\n{}", pretty("a"), pretty("b")),
        format!("[{},\n{}]", pretty("a"), pretty("b")).replace('\n', "\r\n"),
        format!("{}\n{b}", pretty("a").replace("  ", "")),
    ] {
        assert_eq!(purchases(text.as_bytes()), expected, "{text}");
        assert_eq!(purchases(&utf16(text.trim_start_matches('\u{feff}'))), expected, "{text}");
    }
}

#[test]
fn a_line_cut_anywhere_costs_only_itself() {
    let whole = line("a");
    for cut in (1..whole.len()).map(|length| &whole[..length]) {
        for end in ["\n", "\r\n\r\n"] {
            let text = [cut, &whole, cut, &whole].join(end);
            let places: Vec<_> = results(&text)
                .iter()
                .map(|result| result.as_ref().map(|_| ()).map_err(|fault| fault.place))
                .collect();
            let third = if end == "\n" { 3 } else { 5 };
            assert_eq!(
                places,
                [Err(Place::Line(1)), Ok(()), Err(Place::Line(third)), Ok(())],
                "{cut}"
            );
        }
    }
}

#[test]
fn stray_text_among_records_is_never_passed_over() {
    let a = line("a");
    let unknown = |line| format!("line {line}: neither JSON, an x402 header nor a JWS");
    assert_eq!(
        outline(format!(
            "Export of 2 January\nfor the auditor\n{a}\nerror: the disk is full\n\0\0\0\n{a}"
        )),
        [unknown(1), "ok".into(), unknown(4), "ok".into()]
    );
}

#[test]
fn a_fault_in_indented_json_is_one_error_at_its_line() {
    let broken = pretty("a").replace("\"recordedBy\": \"buyer\"", "\"recordedBy\": \"buyer");
    let faults = outline(format!("\n{broken}\n{}", pretty("b")));
    assert!(faults[0].starts_with("line 4: not valid JSON"), "{faults:?}");
    assert_eq!(faults[1..], ["ok"]);
}

#[test]
fn an_array_that_is_cut_short_is_an_error_even_between_elements() {
    assert_eq!(
        outline(format!("[{},", line("a"))),
        ["ok", "line 1: this array is never closed: the input is cut short"]
    );
}

#[test]
fn an_oversized_record_is_refused_and_the_next_is_read() {
    let text = format!("{{\"evidence\":1,\"x\":\"{}\"}}\n{}", "a".repeat(RECORD_BYTES), line("a"));
    assert_eq!(
        outline(text),
        [&format!("line 1: over the limit of {RECORD_BYTES} bytes in a record"), "ok"]
    );
}

#[test]
fn a_duplicate_key_reaches_the_verifier() {
    let found = only(line("a").replacen('{', "{\"state\":\"unpaid\",", 1));
    assert_eq!(code(&found, CheckName::Signature), Code::Malformed);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    for (input, cause) in [
        (&b"SQLite format 3\0\x10"[..], "receipt ledger export"),
        (b"\x1f\x8b\x08\0", "unpack it"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text"),
        (b"{}", "not evidence"),
        (br#"{"cases":[{"jws":"eyJhIjoxfQ.e30.AA"}]}"#, "one to a line"),
    ] {
        let [Err(fault)] = &results(input)[..] else { panic!("{cause}") };
        assert!(fault.cause.is_unknown_form() && fault.to_string().contains(cause), "{fault}");
    }
    assert_eq!(
        outline(line("a").replace("\"evidence\":1,", "")),
        ["line 1: the record has no `evidence`"]
    );
}

#[test]
fn a_reader_that_fails_is_not_taken_for_the_end() {
    struct Failing;
    impl std::io::Read for Failing {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("bad sector"))
        }
    }
    let text = line("a") + "\n";
    let records = x402_receipt_capture::read(std::io::Read::chain(text.as_bytes(), Failing));
    let results: Vec<_> = records
        .map(|record| record.parse().map(|_| ()).map_err(|fault| fault.to_string()))
        .collect();
    assert_eq!(results, [Ok(()), Err("line 2: bad sector".into())]);
}

#[test]
fn evidence_is_read_whole_and_nothing_else_passes_for_it() {
    let sold = Sold::new("a");
    let twice = line("a").replacen('{', "{\"state\":\"unpaid\",", 1);
    let text = [&line("a"), &twice, sold.jws()].join("\n");
    let read: Vec<_> = x402_receipt_capture::read(text.as_bytes())
        .map(|record| record.evidence().map_err(|fault| fault.place))
        .collect();
    assert_eq!(
        read,
        [Ok((Place::Line(1), sold.evidence)), Err(Place::Line(2)), Err(Place::Line(3))]
    );
}
