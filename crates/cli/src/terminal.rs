//! The styles of terminal output. Print through `anstream`, which drops them off a terminal.

use anstyle::{AnsiColor, Style};
use x402_receipt::text::printable;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// An error and its causes. Any of them may quote a file, so all are escaped but for line ends.
pub fn error_line(error: &anyhow::Error) -> String {
    let text = format!("{error:#}");
    format!("{BAD}error:{BAD:#} {}", text.lines().map(printable).collect::<Vec<_>>().join("\n  "))
}

/// Whether an argument may be a URL with a password, or most of a private key. No error repeats one.
pub fn may_be_secret(text: &str) -> bool {
    const ADDRESS_DIGITS: usize = 40;
    ["://", "password=", "PRIVATE KEY", "\"d\""].iter().any(|mark| text.contains(mark))
        || text.split(|it: char| !it.is_ascii_hexdigit()).any(|run| run.len() > ADDRESS_DIGITS)
}
