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
