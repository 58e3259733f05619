//! Amounts and times in an export, which a spreadsheet may have rewritten.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use x402_receipt::text::Quoted;
use x402_receipt::{Amount, DecimalError, Timestamp};

/// The character between whole tokens and their fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Point,
    Comma,
}

/// What a cell is worth under each [`Mark`]; at least one is a value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Readings {
    point: Option<Amount>,
    comma: Option<Amount>,
}

const DOWNLOAD_AGAIN: &str = "download the export again, and do not save it from a spreadsheet";

impl Readings {
    pub fn of(text: &str, decimals: u8) -> Result<Self, String> {
        let read = |mark| Amount::from_decimal(&plain(text, mark)?, decimals);
        let shown = Quoted(text);
        if let Some((digits, power)) = scientific(text) {
            let exact = small_number(digits, power, decimals)
                .ok_or_else(|| format!("{shown} may have lost digits; {DOWNLOAD_AGAIN}"))?;
            return Ok(Self { point: Some(exact), comma: Some(exact) });
        }
        match (read(Mark::Point), read(Mark::Comma)) {
            (Err(fine @ DecimalError::TooFine(_)), Err(_))
            | (Err(_), Err(fine @ DecimalError::TooFine(_))) => Err(format!("{shown} is {fine}")),
            (Err(_), Err(_)) => Err(format!("{shown} is not an amount")),
            (point, comma) => Ok(Self { point: point.ok(), comma: comma.ok() }),
        }
    }

    /// The mark that the cell must be using, if only one fits.
    pub fn shows(self) -> Option<Mark> {
        match (self.point, self.comma) {
            (Some(_), None) => Some(Mark::Point),
            (None, Some(_)) => Some(Mark::Comma),
            _ => None,
        }
    }

    /// Its value in a file that uses `mark`, or whose mark is not known.
    pub fn under(self, mark: Option<Mark>) -> Option<Amount> {
        match mark {
            Some(Mark::Point) => self.point,
            Some(Mark::Comma) => self.comma,
            None if self.point == self.comma => self.point,
            None => None,
        }
    }

    pub fn why_unclear(self, decimals: u8) -> String {
        match (self.point, self.comma) {
            (Some(point), Some(comma)) => format!(
                "the amount may be {} or {}, and no other row shows which; {DOWNLOAD_AGAIN}",
                point.to_decimal(decimals),
                comma.to_decimal(decimals)
            ),
            _ => format!("the amounts mix decimal points and decimal commas; {DOWNLOAD_AGAIN}"),
        }
    }
}

/// `text` with a point for its mark and without its thousands separators.
fn plain(text: &str, mark: Mark) -> Result<String, DecimalError> {
    let (mark, thousands) = if mark == Mark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let groups: Vec<_> = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let grouped_well = match groups.as_slice() {
        [first, rest @ ..] if !rest.is_empty() => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && rest.iter().all(|group| group.len() == 3)
        }
        _ => true,
    };
    grouped_well.then(|| format!("{}.{fraction}", groups.concat())).ok_or(DecimalError::NotDecimal)
}

fn scientific(text: &str) -> Option<(&str, i16)> {
    let (digits, power) = text.split_once(['e', 'E'])?;
    Some((digits, power.parse().ok()?))
        .filter(|_| digits.starts_with(|it: char| it.is_ascii_digit()))
}

/// Spreadsheets write 0.00001 as `1E-05`. They round to three digits or more, so nothing is lost
/// if fewer are shown, or if those shown reach the token's last place.
fn small_number(digits: &str, power: i16, decimals: u8) -> Option<Amount> {
    if digits.bytes().all(|byte| b"0.,".contains(&byte)) {
        return Some(Amount::ZERO);
    }
    let (first, rest) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let zeros = usize::try_from(-i32::from(power) - 1).ok().filter(|_| first.len() == 1)?;
    let fraction = format!("{}{first}{rest}", "0".repeat(zeros));
    let is_whole = rest.len() < 2 || fraction.len() >= usize::from(decimals);
    Amount::from_decimal(&format!("0.{fraction}"), decimals).ok().filter(|_| is_whole)
}

/// Unix seconds, or an ISO date and time in UTC. A date in a locale's order is not guessed at.
pub(super) fn time(text: &str) -> Option<Timestamp> {
    let text = text.trim_end_matches(".0");
    let in_utc = || {
        let civil: DateTime = text.trim_end_matches(" UTC").parse().ok()?;
        TimeZone::UTC.to_timestamp(civil).ok()?.as_second().try_into().ok().map(Timestamp)
    };
    let has_time_of_day = text.contains(':');
    let is_seconds = text.len() == 10 && text.bytes().all(|byte| byte.is_ascii_digit());
    (has_time_of_day || is_seconds).then(|| text.parse().ok().or_else(in_utc))?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scientific_notation_is_read_only_where_it_is_exact() {
        let read = |text| Readings::of(text, 6).ok()?.under(None);
        for (text, units) in [("0.00E+00", 0), ("1E-05", 10), ("1.2e-2", 12_000), ("1,23E-04", 123)]
        {
            assert_eq!(read(text), Some(units.into()), "{text}");
        }
        for text in ["1.23E-02", "1E+09", "1E-07", "12E-03"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
