use std::io::Read as _;

use x402_receipt::{Body, header};
use x402_receipt_capture::{Loss, Note, Place};

use super::*;

pub fn head(sold: &Sold, start: &str, more: &str) -> String {
    format!("{start}\r\npayment-response: {}\r\n{more}\r\n", sold.settlement)
}

fn length(sold: &Sold) -> String {
    format!("Content-Length: {}\r\n", sold.deal.answer.len())
}

#[track_caller]
fn response(input: impl AsRef<[u8]>) -> Code {
    code(&only(input), CheckName::Response)
}

#[test]
fn the_body_is_found_after_whatever_came_first() {
    let sold = Sold::new("a");
    let asked = format!(
        "HTTP/2 402 \r\npayment-required: {}\r\n\r\n{{}}",
        header::encode(&sold.challenge())
    );
    for before in [
        "",
        "HTTP/1.1 100 Continue\r\n\r\n",
        "HTTP/1.1 200 Connection established\r\n\r\n",
        "HTTP/1.1 302 Found\r\nLocation: /report\r\nContent-Length: 29\r\n\r\n",
        "$ curl -i https://api.example.com\n  % Total\n\r  0     0 --:--:-- --:--:--     0",
        &asked,
    ] {
        for (start, more) in [
            ("HTTP/1.1 200 OK", length(&sold)),
            ("HTTP/2 200 ", String::new()),
            ("HTTP/3 200", "transfer-encoding: chunked\r\n".into()),
        ] {
            let text = format!("{before}{}{}", head(&sold, start, &more), sold.answer());
            for input in [
                text.clone().into_bytes(),
                text.replace("\r\n", "\n").into_bytes(),
                utf16(&(text.clone() + "\r\n")),
            ] {
                assert_eq!(response(input), Code::Ok, "{text}");
            }
        }
    }
}

#[test]
fn bodies_are_bytes() {
    let bytes = b"\xff\xfe\r\n\r\n\0HTTP/1.1 200 OK\r\n\r\n\n".as_slice();
    for answer in [bytes, b"HTTP/1.1 200 OK\r\n\r\nan answer about HTTP", b"\n"] {
        let sold = Sold::answering(answer);
        for more in [length(&sold), String::new()] {
            assert_eq!(
                response([head(&sold, "HTTP/1.1 200 OK", &more).as_bytes(), answer].concat()),
                Code::Ok
            );
        }
    }
}

#[test]
fn a_changed_body_fails_and_a_lossy_one_does_not() {
    let sold = Sold::new("a");
    let (sized, unsized_) =
        (head(&sold, "HTTP/1.1 200 OK", &length(&sold)), head(&sold, "HTTP/2 200", ""));
    let (answer, other) = (sold.answer(), sold.answer().replace('4', "5"));
    for (text, expected) in [
        (format!("{sized}{other}"), Code::OtherResponse),
        (format!("{unsized_}{other}"), Code::OtherResponse),
        (format!("{unsized_}{answer}\n"), Code::OtherResponse),
        (format!("{sized}{answer}\n"), Code::Ok),
        (sized.clone(), Code::NotSupplied),
        (unsized_.clone(), Code::NotSupplied),
        (format!("{sized}{{\"fore"), Code::NotSupplied),
        (format!("{sized}{answer} and more"), Code::OtherResponse),
        (format!("{sized}{answer}curl: (56) connection reset\n"), Code::NotSupplied),
        (format!("{unsized_}{{\"forecurl: (92) stream closed\n"), Code::NotSupplied),
        (format!("\u{feff}{unsized_}{}\r\n", answer.replace('ø', "├╕")), Code::NotSupplied),
    ] {
        assert_eq!(response(&text), expected, "{text}");
    }
}

#[test]
fn a_body_that_is_short_only_by_its_line_ends_fails_with_that_cause() {
    for (answer, saved, cause) in [("a\n", "a", "newline"), ("a\r\nb\r\n", "a\nb\n", "CRLF")] {
        let sold = Sold::answering(answer);
        let report = report(&only(head(&sold, "HTTP/1.1 200 OK", &length(&sold)) + saved));
        let check = report.check(CheckName::Response);
        assert!(check.code == Code::OtherResponse && check.message.contains(cause), "{check:?}");
    }
}

#[test]
fn encodings_are_removed_whether_or_not_curl_did() {
    let sold = Sold::new("a");
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(&sold.deal.answer[..], Default::default())
        .read_to_end(&mut packed)
        .unwrap();
    let gzip = head(
        &sold,
        "HTTP/1.1 200 OK",
        &format!("Content-Encoding: gzip\r\nContent-Length: {}\r\n", packed.len()),
    );
    assert_eq!(response([gzip.as_bytes(), &packed].concat()), Code::Ok);
    assert_eq!(response([gzip.as_bytes(), &sold.deal.answer].concat()), Code::Ok);
    assert_eq!(response([gzip.as_bytes(), &packed[..20]].concat()), Code::NotSupplied);

    let (start, rest) = sold.answer().split_at(5);
    let chunks = format!("5\r\n{start}\r\n{:x}\r\n{rest}\r\n0\r\n\r\n", rest.len());
    assert_eq!(
        response(head(&sold, "HTTP/1.1 200 OK", "Transfer-Encoding: chunked\r\n") + &chunks),
        Code::Ok
    );
}

#[test]
fn a_long_file_of_saved_requests_and_responses_verifies_whole() {
    let exchange = |n: usize| {
        let sold = Sold::of(Deal { answer: vec![b'x'; n * n * 300], ..Deal::new(&n.to_string()) });
        let request = format!(
            "POST /report?city=oslo HTTP/1.1\r\nHost: api.example.com\r\nX-PAYMENT: {}\r\nContent-Length: 10\r\n\r\n{{\"days\":3}}",
            sold.payment
        );
        let more = if n.is_multiple_of(2) { length(&sold) } else { String::new() };
        format!("{request}\n{}{}\n", head(&sold, "HTTP/1.1 200 OK", &more), sold.answer())
    };
    let found = all((0..=30).map(exchange).collect::<String>());
    assert_eq!(found.len(), 31);
    for found in found {
        assert_eq!(
            (report(&found).verdict(), code(&found, CheckName::Request)),
            (Verdict::Verified, Code::Ok),
            "{}",
            found.place
        );
    }
}

#[test]
fn a_body_past_the_limit_is_left_out() {
    let text = head(&Sold::new("a"), "HTTP/2 200", "") + &"x".repeat(17 << 20);
    assert_eq!(only(text).notes, [Note::ResponseBody(Loss::TooLarge)]);
}

fn got(url: &str) -> Sold {
    let mut deal = Deal::new("a");
    deal.request = x402_receipt::Request {
        method: "GET".into(),
        url: url.into(),
        body: Body::Bytes(Vec::new()),
    };
    Sold::of(deal)
}

pub fn log(sold: &Sold, remarks: &str, after: &str) -> String {
    format!(
        "{remarks}> GET /report?city=oslo HTTP/2\r\n> Host: api.example.com:8443\r\n> payment-signature: {}\r\n> \r\n\
         {{ [5 bytes data]\n* old SSL session ID is stale, removing\n\
         \r  0     0    0     0 --:--:--  0:00:01 --:--:--     0< HTTP/2 200 \r\n< payment-response: {}\r\n< \r\n{{ [32 bytes data]\n{after}",
        sold.payment, sold.settlement
    )
}

#[test]
fn a_guessed_scheme_fails_nothing() {
    let [plain, secure] = ["http", "https"]
        .map(|scheme| got(&format!("{scheme}://api.example.com:8443/report?city=oslo")));
    let request = |text: String| code(&only(text), CheckName::Request);
    assert_eq!(request(log(&plain, "", "")), Code::Ok);
    assert_eq!(request(log(&secure, "", "")), Code::Ok);
    assert_eq!(request(log(&plain, "* SSL connection using TLSv1.3\n", "")), Code::OtherResource);
    assert_eq!(request(log(&secure, "", "").replace("oslo", "rome")), Code::OtherRequest);
    assert_eq!(request(log(&secure, "", "").replace("> GET", "> POST")), Code::NotSupplied);
}

#[test]
fn a_body_among_curls_remarks_counts_only_if_it_is_the_signed_one() {
    let sold = got("https://api.example.com:8443/report?city=oslo");
    let (answer, done) = (sold.answer(), "* Connection #0 to host api.example.com left intact\n");
    let meter =
        "\r100    32  100    32    0     0    273      0 --:--:-- --:--:-- --:--:--   275\n";
    for after in [
        format!("{meter}{done}{answer}"),
        format!("{answer}{done}"),
        format!("{answer}{meter}{done}"),
    ] {
        assert_eq!(verdicts(log(&sold, "", &after)), [Verdict::Verified], "{after}");
    }
    assert_eq!(only(log(&sold, "", done)).notes, [Note::ResponseBody(Loss::NotSaved)]);
    assert_eq!(
        only(log(&sold, "", "Warning: binary output\n")).notes,
        [Note::ResponseBody(Loss::Interleaved)]
    );
}

#[test]
fn a_log_survives_time_stamps_and_a_narrow_console() {
    let sold = got("https://api.example.com:8443/report?city=oslo");
    let text = log(&sold, "* Trying 192.0.2.1...\n", "")
        .replace("\r  0     0    0     0 --:--:--  0:00:01 --:--:--     0", "");
    let stamped: String =
        text.lines().map(|line| format!("15:15:06.123456 [0-0] {line}\n")).collect();
    let pieces = text.lines().flat_map(|line| line.as_bytes().chunks(119));
    let wrapped: String = pieces.map(|piece| String::from_utf8_lossy(piece) + "\r\n").collect();
    for input in [stamped.into_bytes(), utf16(&format!("curl.exe : {wrapped}"))] {
        let found = only(input);
        assert_eq!((found.place, code(&found, CheckName::Payment)), (Place::Line(2), Code::Ok));
    }
}
