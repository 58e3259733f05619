//! The reports. Each is written from an [`Audit`](crate::Audit) as a stream.

mod chart;
mod html;
mod journal;
mod json;
mod table;

pub use html::html;
pub use journal::{Dialect, is_journal, journal};
pub use json::json;
pub use table::{csv, daily};

use x402_receipt::Timestamp;

/// The day of `time` in UTC, as `2027-01-02`.
fn date(time: Timestamp) -> String {
    /// The last second of the year 9998: accounting formats have four digits for the year.
    const LATEST: Timestamp = Timestamp(253_370_764_799);
    let mut text = time.min(LATEST).to_string();
    text.truncate("2027-01-02".len());
    text
}

/// `value` as text, or nothing.
pub(crate) fn text_of(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub(crate) fn join(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
