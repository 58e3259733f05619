//! The sizes past which input is refused. Each is checked before the memory is taken.

use crate::ReadError;

/// Bytes in one JSON record: room for a 16 MiB body in base64 and everything around it.
pub const RECORD_BYTES: usize = 32 << 20;
/// Arrays and objects inside one another in a record.
pub const RECORD_DEPTH: usize = 64;
/// JSON values in one record. Bodies are single strings, so honest records hold a few hundred.
pub const RECORD_VALUES: usize = 50_000;
/// Bytes of JSON in one challenge, payment or settlement. With the next two limits, it lets any
/// three messages that were read fit in one record.
pub const MESSAGE_BYTES: usize = 1 << 20;
/// Arrays and objects inside one another in a message.
pub const MESSAGE_DEPTH: usize = 32;
/// JSON values in one message.
pub const MESSAGE_VALUES: usize = 10_000;
/// Bytes in the value of one x402 header, or in one compact JWS.
pub const HEADER_BYTES: usize = 64 << 10;
/// Bytes of a body that is buffered or decompressed, unless a caller sets another cap.
pub const BODY_BYTES: usize = 16 << 20;
/// JSON values in a body that is hashed in canonical form.
pub const JCS_VALUES: usize = 1_000_000;
/// Offers in one challenge whose signatures are checked.
pub const OFFERS_CHECKED: usize = 16;

pub(crate) fn at_most(bytes: &[u8], limit: usize, unit: &'static str) -> Result<(), ReadError> {
    if bytes.len() > limit { Err(ReadError::TooLarge { limit, unit }) } else { Ok(()) }
}
