//! A JSON number as it was written, compared exactly at any length or exponent.
//!
//! As a float, `30.00000000000000000001` would pass a limit of 30.

use std::{cmp::Ordering, fmt::Display, io::Write};

use rust_decimal::Decimal;

use super::{Json, Text};

/// A JSON number, kept as its text. Two are equal if their values are.
#[derive(Clone, Debug)]
pub struct Number(Text);

/// `0.DIGITS × 10^magnitude`, where the digits are `whole` then `fraction`, with no outer zeros.
struct Parts<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    magnitude: i128,
}

impl Parts<'_> {
    fn digits(&self) -> impl Iterator<Item = u8> {
        self.whole.bytes().chain(self.fraction.bytes())
    }

    fn len(&self) -> i128 {
        (self.whole.len() + self.fraction.len()) as i128
    }

    /// The power of ten of the last digit.
    fn exponent(&self) -> i128 {
        self.magnitude - self.len()
    }

    fn sign(&self) -> i8 {
        match (self.len(), self.negative) {
            (0, _) => 0,
            (_, true) => -1,
            (_, false) => 1,
        }
    }

    /// The digits as one integer, or `None` if there are too many.
    fn mantissa(&self) -> Option<i128> {
        let mut mantissa = 0i128;
        for digit in self.digits() {
            mantissa = mantissa
                .checked_mul(10)?
                .checked_add(i128::from(digit - b'0'))?;
        }
        Some(mantissa)
    }
}

impl Number {
    /// A number from a token that the JSON parser has already checked.
    pub(super) fn from_token(token: &[u8]) -> Number {
        Number(std::str::from_utf8(token).unwrap_or_default().into())
    }

    /// A number from a Rust number that prints as valid JSON.
    pub(super) fn from_display(value: impl Display) -> Number {
        Number(smol_str::format_smolstr!("{value}"))
    }

    /// The number that `text` is, by JSON's grammar.
    pub fn parse(text: &str) -> Option<Number> {
        if !text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            return None;
        }
        Json::parse(text.as_bytes()).ok()?.as_number().cloned()
    }

    /// The number as it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Its value, if it is written as an integer and fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// Whether it has neither a fraction nor an exponent. `2.0` has one.
    pub fn is_written_as_integer(&self) -> bool {
        !self.0.contains(['.', 'e', 'E'])
    }

    /// Whether its value is whole, as that of `2.0` and `1e3` is.
    pub(crate) fn is_integer(&self) -> bool {
        self.is_written_as_integer() || self.parts().exponent() >= 0
    }

    fn parts(&self) -> Parts<'_> {
        let unsigned = self.0.trim_start_matches('-');
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        // An exponent that is too long to parse counts as the furthest one with its sign.
        let furthest = if exponent.starts_with('-') {
            i64::MIN
        } else {
            i64::MAX
        };
        let exponent = i128::from(exponent.parse().unwrap_or(furthest));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let whole = whole.trim_start_matches('0');
        let fraction = fraction.trim_end_matches('0');
        // `point` is how far the decimal point stands to the right of the first digit's start.
        let (whole, fraction, point) = match (whole, fraction) {
            // Zero has the magnitude 0, whatever its exponent.
            ("", "") => ("", "", -exponent),
            ("", _) => {
                let digits = fraction.trim_start_matches('0');
                ("", digits, digits.len() as i128 - fraction.len() as i128)
            }
            (_, "") => (whole.trim_end_matches('0'), "", whole.len() as i128),
            _ => (whole, fraction, whole.len() as i128),
        };
        Parts {
            negative: self.0.starts_with('-'),
            whole,
            fraction,
            magnitude: point + exponent,
        }
    }

    /// Its value, or `None` where a decimal cannot hold it exactly. Rounding could carry it inside
    /// a limit.
    pub(crate) fn to_decimal(&self) -> Option<Decimal> {
        if let Some(integer) = self.as_i64() {
            return Some(integer.into());
        }
        let parts = self.parts();
        let mantissa = parts.mantissa()? * i128::from(parts.sign());
        let places = u32::try_from(parts.exponent().abs()).ok()?;
        if parts.exponent() < 0 {
            return Decimal::try_from_i128_with_scale(mantissa, places).ok();
        }
        let integer = mantissa.checked_mul(10i128.checked_pow(places)?)?;
        Decimal::try_from_i128_with_scale(integer, 0).ok()
    }

    /// Whether `divisor` divides it exactly. Never true of a divisor with more than 37 digits.
    pub(crate) fn is_multiple_of(&self, divisor: &Number) -> bool {
        let value = self.parts();
        let divisor = divisor.parts();
        let Some(modulus) = divisor.mantissa() else {
            return false;
        };
        // The long division below needs room for ten times the modulus, and one more digit.
        if !(1..i128::MAX / 11).contains(&modulus) {
            return false;
        }
        // The modulus has fewer than 128 factors of two or five, so further zeros change nothing.
        let zeros = (value.exponent() - divisor.exponent()).min(128);
        let Ok(zeros) = usize::try_from(zeros) else {
            // The value's last digit stands to the right of the divisor's.
            return value.sign() == 0;
        };
        let mut remainder = 0;
        for digit in value.digits().chain(std::iter::repeat_n(b'0', zeros)) {
            remainder = (remainder * 10 + i128::from(digit - b'0')) % modulus;
        }
        remainder == 0
    }

    /// Writes a text that two numbers share exactly when they are equal. It is a stored format.
    pub(crate) fn write_canonical(&self, out: &mut Vec<u8>) {
        let parts = self.parts();
        let sign = if parts.sign() < 0 { "-" } else { "" };
        let _ = write!(
            out,
            "{sign}0.{}{}e{}",
            parts.whole, parts.fraction, parts.magnitude
        );
    }

    /// The exact order of two numbers.
    pub(crate) fn compare(&self, other: &Number) -> Ordering {
        if let (Some(left), Some(right)) = (self.as_i64(), other.as_i64()) {
            return left.cmp(&right);
        }
        let left = self.parts();
        let right = other.parts();
        if left.sign() != right.sign() {
            return left.sign().cmp(&right.sign());
        }
        let by_size = left
            .magnitude
            .cmp(&right.magnitude)
            .then_with(|| left.digits().cmp(right.digits()));
        if left.negative {
            by_size.reverse()
        } else {
            by_size
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        self.compare(other).is_eq()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    #[test]
    fn order_is_exact() {
        let rising = [
            "-1e999",
            "-30.5",
            "-30",
            "-1e-999",
            "0",
            "1e-999",
            "0.05",
            "30",
            "30.00000000000000000001",
            "1e99",
        ];
        for (i, a) in rising.iter().enumerate() {
            for (j, b) in rising.iter().enumerate() {
                assert_eq!(number(a).compare(&number(b)), i.cmp(&j), "{a} and {b}");
            }
        }
        for (a, b) in [
            ("20", "20.0"),
            ("2e1", "20"),
            ("-0.0", "0e5"),
            ("0.050", "5E-2"),
        ] {
            assert_eq!(number(a), number(b));
        }
    }

    #[test]
    fn multiples_are_exact() {
        for (value, divisor, expected) in [
            ("0.3", "0.1", true),
            ("19.99", "0.01", true),
            ("1e999", "3", false),
            ("1e999", "0.125", true),
            ("0", "50", true),
        ] {
            assert_eq!(
                number(value).is_multiple_of(&number(divisor)),
                expected,
                "{value} by {divisor}"
            );
        }
    }

    #[test]
    fn a_decimal_is_never_rounded() {
        assert_eq!(number("1.50e2").to_decimal(), Some(150.into()));
        assert_eq!(
            number("30.0000000000000000000000000000001").to_decimal(),
            None
        );
        assert_eq!(number("1e99999999999999999999").to_decimal(), None);
    }
}
