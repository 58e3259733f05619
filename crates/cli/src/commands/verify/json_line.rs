//! Lines of JSON that are as safe on a terminal as the rest of our output.

use std::io::Write as _;

use serde::Serialize;
use x402_receipt::text::printable;

/// Appends `value` and a newline. JSON may leave C1 controls and direction marks bare; this
/// escapes them, which changes no value.
pub fn write_json_line(out: &mut Vec<u8>, value: &impl Serialize) {
    let start = out.len();
    // Memory takes any write, and our maps have only strings for keys.
    let _ = serde_json::to_writer(&mut *out, value);
    if out[start..].iter().fold(false, |found, byte| found | (*byte > b'~')) {
        let line = out.split_off(start);
        for character in String::from_utf8_lossy(&line).chars() {
            let mut room = [0; 4];
            let plain = &*character.encode_utf8(&mut room);
            if printable(plain) == plain {
                out.extend_from_slice(plain.as_bytes());
            } else {
                for unit in plain.encode_utf16() {
                    let _ = write!(out, "\\u{unit:04x}");
                }
            }
        }
    }
    out.push(b'\n');
}
