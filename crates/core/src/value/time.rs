//! Points in time. This crate never reads a clock: callers pass the time in.

use std::fmt;
use std::str::FromStr;
use std::time::{SystemTime, UNIX_EPOCH};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::InvalidValue;
use crate::error::expected;

/// Unix seconds. It is a number in JSON, and displays as RFC 3339 in UTC.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// This time plus `seconds`, stopping at the end of the range.
    #[must_use]
    pub const fn plus(self, seconds: u64) -> Self {
        Self(self.0.saturating_add(seconds))
    }

    /// This time less `seconds`, stopping at 1970.
    #[must_use]
    pub const fn minus(self, seconds: u64) -> Self {
        Self(self.0.saturating_sub(seconds))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_secs()))
    }
}

/// Reads Unix seconds, RFC 3339, or a date, which stands for its first second in UTC.
impl FromStr for Timestamp {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let midnight = || {
            let date = text.parse::<Date>().ok().filter(|_| text.len() == "2027-01-02".len())?;
            TimeZone::UTC.to_timestamp(date.into()).ok()
        };
        let calendar = || {
            u64::try_from(text.parse::<jiff::Timestamp>().ok().or_else(midnight)?.as_second()).ok()
        };
        let seconds = text.parse().ok().or_else(calendar);
        seconds.map(Self).ok_or(expected(
            "Unix seconds, a date such as 2027-01-02, or a time such as 2027-01-02T15:04:05Z",
        ))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match i64::try_from(self.0)
            .ok()
            .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok())
        {
            Some(time) => write!(f, "{time}"),
            None => write!(f, "{}", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_form_and_its_own_output() {
        for text in
            ["1798848000", "2027-01-02", "2027-01-02T00:00:00Z", "2027-01-02T01:00:00.5+01:00"]
        {
            assert_eq!(text.parse(), Ok(Timestamp(1_798_848_000)), "{text}");
        }
        for time in [Timestamp(1_798_848_000), Timestamp(u64::MAX)] {
            assert_eq!(time.to_string().parse(), Ok(time));
        }
    }

    #[test]
    fn never_guesses_a_zone_or_a_date_order() {
        for text in ["2027-01-02T15:04:05", "01/02/2027", "1969-12-31", ""] {
            assert!(text.parse::<Timestamp>().is_err(), "{text}");
        }
    }
}
