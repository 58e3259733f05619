//! Showing text that somebody else wrote.

use std::borrow::Cow;
use std::fmt;

/// `text` with control, invisible and direction-changing characters escaped, safe for a terminal.
///
/// ```
/// assert_eq!(x402_receipt::text::printable("café\x1b[2J"), "café\\u{1b}[2J");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    let plain_ascii = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    if plain_ascii || !text.chars().any(is_hidden) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_hidden(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

fn is_hidden(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// Displays somebody else's text in quotes, [`printable`] and cut to a readable length.
#[derive(Debug, Clone, Copy)]
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_BYTES: usize = 200;
        let (shown, rest) = self.0.split_at(self.0.floor_char_boundary(MOST_BYTES));
        write!(f, "\"{}{}\"", printable(shown), if rest.is_empty() { "" } else { "…" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_could_drive_or_fool_a_terminal() {
        assert_eq!(printable("a\r\nb\u{9b}\u{202e}\u{7f}"), "a\\r\\nb\\u{9b}\\u{202e}\\u{7f}");
        assert_eq!(printable("tromsø ☕"), "tromsø ☕");
    }

    #[test]
    fn cuts_long_text_between_characters() {
        let shown = Quoted(&"☕".repeat(100)).to_string();
        assert_eq!(shown, format!("\"{}…\"", "☕".repeat(66)));
    }
}
