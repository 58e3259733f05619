//! Amounts of money, as integers.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::U256;

use crate::InvalidValue;
use crate::error::expected;

/// A number of a token's atomic units: 1000 is 0.001 USDC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Amount(pub U256);

/// Why a decimal text is no amount of a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum DecimalError {
    /// It is not digits with at most one point, or it is too large.
    #[error("expected a plain decimal number such as 0.001")]
    NotDecimal,
    /// It would have to be rounded.
    #[error("finer than the token's {0} decimals")]
    TooFine(u8),
}

impl Amount {
    /// No money.
    pub const ZERO: Self = Self(U256::ZERO);

    /// Reads whole tokens, such as `0.001`, for a token with `decimals`. It never rounds.
    pub fn from_decimal(text: &str, decimals: u8) -> Result<Self, DecimalError> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        if whole.len() + fraction.len() == 0
            || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit())
        {
            return Err(DecimalError::NotDecimal);
        }
        let (fraction, width) = (fraction.trim_end_matches('0'), usize::from(decimals));
        if fraction.len() > width {
            return Err(DecimalError::TooFine(decimals));
        }
        format!("0{whole}{fraction:0<width$}").parse().map_err(|_| DecimalError::NotDecimal)
    }

    /// The amount in whole tokens, exactly, with no trailing zeros: `0.001`.
    pub fn to_decimal(self, decimals: u8) -> String {
        let decimals = usize::from(decimals);
        let digits = format!("{:0>width$}", self.to_string(), width = decimals + 1);
        let (whole, fraction) = digits.split_at(digits.len() - decimals);
        match fraction.trim_end_matches('0') {
            "" => whole.to_owned(),
            fraction => format!("{whole}.{fraction}"),
        }
    }

    /// The sum, unless it passes 2^256.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }

    /// The difference, unless it is negative.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }
}

impl From<u64> for Amount {
    fn from(units: u64) -> Self {
        Self(U256::from(units))
    }
}

impl FromStr for Amount {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let value = digits.then(|| U256::from_str_radix(text, 10).ok()).flatten();
        value.map(Self).ok_or(expected("a whole number in decimal digits, below 2^256"))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_decimals_exactly() {
        for (text, units) in [("0.001", 1000), ("12", 12_000_000), ("0.000001", 1), ("0", 0)] {
            assert_eq!(Amount::from_decimal(text, 6), Ok(units.into()));
            assert_eq!(Amount::from(units).to_decimal(6), text);
        }
        assert_eq!(Amount::from_decimal(".50000000", 6), Ok(500_000.into()));
        assert_eq!(Amount::from_decimal("0.0000001", 6), Err(DecimalError::TooFine(6)));
    }

    #[test]
    fn refuses_what_is_not_plain_digits() {
        for text in ["", ".", "-1", "1e3", "1,000", "1_0", " 1", "1.2.3", "0x10", &"9".repeat(80)] {
            assert_eq!(Amount::from_decimal(text, 6), Err(DecimalError::NotDecimal), "{text}");
            assert!(text.parse::<Amount>().is_err(), "{text}");
        }
    }
}
