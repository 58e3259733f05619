//! Lines of text: x402 headers as logs and people quote them, bare base64, and compact JWS.

use std::io::Read;

use x402_receipt::json::Parsed;
use x402_receipt::limits::HEADER_BYTES;
use x402_receipt::{Envelope, Purchase, header};

use crate::exchange::{Exchange, HEADER_NAMES, receipt_in};
use crate::pairing::Pairing;
use crate::record::{is_jws, purchase_in, starts_as_encoded_json};
use crate::source::Source;
use crate::{Cause, Found, Place, Record};

/// The most of a line that is looked at: room for each x402 header at its limit.
pub const LINE_BYTES: usize = 4 * HEADER_BYTES;

/// Joins the messages on neighbouring lines into exchanges.
#[derive(Default)]
pub struct HeaderLines {
    /// A payment or a settlement response that waits for the other.
    half: Option<Exchange>,
    /// The first and last lines of a run that holds nothing known.
    unknown: Option<(u64, u64)>,
    /// Whether a line has named an x402 header. The text around it is then the rest of a log.
    is_log: bool,
}

impl HeaderLines {
    /// Consumes a line, and those onto which its last value is wrapped.
    pub fn read_line(&mut self, source: &mut Source<impl Read>, out: &mut Pairing) {
        let line = source.line();
        let text = source.peek_line(LINE_BYTES).trim_ascii();
        // A comment, or the fence of a code block that it was copied from.
        if [&b"```"[..], b"#", b"//"].iter().any(|start| text.starts_with(start)) {
            return source.skip_line();
        }
        let mut values = named_values(text);
        let bare = unquoted(text);
        if values.is_empty() && starts_as_encoded_json(bare) && bare.iter().all(is_encoded) {
            values.push((None, bare.to_vec()));
        }
        self.is_log |= values.iter().any(|(name, _)| name.is_some()) || is_header_name(bare);
        source.skip_line();
        if self.is_log {
            self.unknown = None;
        } else if values.is_empty() {
            self.unknown = Some((self.unknown.map_or(line, |(first, _)| first), line));
        }
        if let Some((_, last)) = values.last_mut() {
            unwrap_lines(source, last);
        }
        for (name, value) in values {
            self.report_unknown(out);
            if let Err(cause) = self.add(Place::Line(line), name, &value, out) {
                self.release_half(out);
                out.add_fault(cause.at(Place::Line(line)));
            }
        }
    }

    /// Gives up what still waits, as something else comes next.
    pub fn finish(&mut self, out: &mut Pairing) {
        self.release_half(out);
        self.report_unknown(out);
        self.is_log = false;
    }

    fn release_half(&mut self, out: &mut Pairing) {
        self.half.take().into_iter().for_each(|half| out.add(half));
    }

    fn report_unknown(&mut self, out: &mut Pairing) {
        if let Some((first, last_line)) = self.unknown.take() {
            out.add_fault(Cause::UnknownText { last_line }.at(Place::Line(first)));
        }
    }

    fn add(
        &mut self,
        place: Place,
        name: Option<&'static str>,
        value: &[u8],
        out: &mut Pairing,
    ) -> Result<(), Cause> {
        let mut exchange = Exchange::new(place);
        match name {
            Some(name) => exchange.read_header(name, value)?,
            None => {
                let purchase = bare_purchase(value)?;
                if purchase.envelope.is_some()
                    || purchase.request.is_some()
                    || purchase.response.is_some()
                {
                    self.release_half(out);
                    out.push(Record::found(Found::new(place, purchase), value.len()));
                    return Ok(());
                }
                exchange.count_header(value);
                exchange.parts = purchase;
            }
        }
        match self.half.take() {
            Some(half) if belong_together(&half.parts, &exchange.parts) => {
                out.add(half.joined_with(exchange));
            }
            half => {
                half.into_iter().for_each(|half| out.add(half));
                self.half = Some(exchange);
            }
        }
        Ok(())
    }
}

fn bare_purchase(value: &[u8]) -> Result<Purchase, Cause> {
    if value.len() > HEADER_BYTES {
        return Err(Cause::too_large(HEADER_BYTES, "bytes in a header or a JWS"));
    }
    if is_jws(value) {
        return Ok(Envelope::from_jws(&String::from_utf8_lossy(value)).into());
    }
    purchase_in(header::decode(value)?)
}

/// A settlement response answers the payment before it. Browsers list a response's headers first,
/// so it may also go with the one after it, unless its receipt says otherwise.
fn belong_together(first: &Purchase, second: &Purchase) -> bool {
    match [first, second].map(|half| (half.payment.as_ref(), half.settlement.as_ref())) {
        [(Some(_), None), (None, Some(_))] => true,
        [(None, Some(settlement)), (Some(payment), None)] => {
            let claims = receipt_in(settlement).and_then(|receipt| Envelope::peek(receipt).ok());
            let bound = claims.as_ref().and_then(|(claims, _)| claims.bound());
            bound.is_none_or(|receipt| receipt.nonce == payment.authorization().nonce())
        }
        _ => false,
    }
}

/// The x402 headers in a line, as in `Name: value`, `-H 'Name: value'` and `name="value"`.
fn named_values(line: &[u8]) -> Vec<(Option<&'static str>, Vec<u8>)> {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'-';
    let named = |at: usize| {
        let before = unquoted(&line[at.saturating_sub(32)..at]);
        let name = before.rsplit(|byte| !in_name(byte)).next()?;
        let name =
            HEADER_NAMES.into_iter().find(|known| name.eq_ignore_ascii_case(known.as_bytes()))?;
        let after = &line[at + 1..];
        let after = &after
            [after.iter().take_while(|byte| is_quoting(byte) || b"[>".contains(byte)).count()..];
        let length =
            after.iter().take(HEADER_BYTES + 1).take_while(|byte| is_encoded(byte)).count();
        Some((Some(name), after[..length].to_vec()))
    };
    const MOST_VALUES: usize = 64;
    memchr::memchr2_iter(b':', b'=', line).filter_map(named).take(MOST_VALUES).collect()
}

/// Appends the lines onto which a mail program, a terminal or `base64` has wrapped `value`.
fn unwrap_lines(source: &mut Source<impl Read>, value: &mut Vec<u8>) {
    // Each line costs a try at decoding, and nothing wraps as narrowly as this.
    const NARROWEST_WRAP: usize = 16;
    let mut was_full = true;
    while was_full && value.len() <= HEADER_BYTES && source.skip_space().is_some() {
        let piece = unquoted(source.peek_line(LINE_BYTES));
        let starts_another =
            starts_as_encoded_json(piece) && !value.is_empty() && is_complete(piece);
        // The header of a JWS is complete JSON too.
        let has_ended = || !piece.starts_with(b".") && is_complete(value);
        if piece.is_empty() || !piece.iter().all(is_encoded) || starts_another || has_ended() {
            return;
        }
        was_full = piece.len() >= NARROWEST_WRAP;
        value.extend_from_slice(piece);
        source.skip_line();
    }
}

fn is_complete(value: &[u8]) -> bool {
    const SIGNATURE_DIGITS: usize = 86;
    if is_jws(value) {
        let signature = value.splitn(3, |byte| *byte == b'.').nth(2);
        return signature.is_some_and(|signature| signature.len() >= SIGNATURE_DIGITS);
    }
    header::decode(value).is_ok_and(|Parsed { value, .. }| value.is_object())
}

/// Whether `byte` can be in base64 of either alphabet, or in a compact JWS.
pub fn is_encoded(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/-_=.".contains(byte)
}

/// Quotation marks, typographic ones too, and what else stands around a pasted value.
fn is_quoting(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || !byte.is_ascii() || b"\"'`,;\\".contains(byte)
}

fn unquoted(text: &[u8]) -> &[u8] {
    let text = &text[text.iter().take_while(|byte| is_quoting(byte)).count()..];
    &text[..text.len() - text.iter().rev().take_while(|byte| is_quoting(byte)).count()]
}

/// Browsers put a header's value on the line after its name.
fn is_header_name(text: &[u8]) -> bool {
    HEADER_NAMES.iter().any(|name| text.eq_ignore_ascii_case(name.as_bytes()))
}
