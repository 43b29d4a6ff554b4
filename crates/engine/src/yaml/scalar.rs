//! What a scalar without quotes stands for, by YAML 1.2's core schema.
//!
//! Unlike in YAML 1.1, `no` and `on` are text.

use crate::json::{Json, Number};

/// The null, boolean, number or string that `plain` stands for.
pub(super) fn resolve(plain: &str) -> Json {
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Json::Null,
        "true" | "True" | "TRUE" => Json::Bool(true),
        "false" | "False" | "FALSE" => Json::Bool(false),
        _ => match number(plain) {
            Some(number) => Json::Number(number),
            None => plain.into(),
        },
    }
}

/// YAML's numbers are JSON's, and also `+1`, `007`, `.5`, `5.`, `0x1f` and `0o17`.
fn number(plain: &str) -> Option<Number> {
    for (prefix, radix) in [("0x", 16), ("0o", 8)] {
        if let Some(digits) = plain.strip_prefix(prefix) {
            return Number::parse(&u128::from_str_radix(digits, radix).ok()?.to_string());
        }
    }
    let unsigned = plain.strip_prefix(['+', '-']).unwrap_or(plain);
    let (digits, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let has_digits = !whole.is_empty() || !fraction.is_empty();
    let has_only_digits = whole
        .bytes()
        .chain(fraction.bytes())
        .all(|byte| byte.is_ascii_digit());
    if !has_digits || !has_only_digits {
        return None;
    }
    // The number is spelt again as JSON, whose parser then checks the exponent.
    let sign = if plain.starts_with('-') { "-" } else { "" };
    let whole = match whole.trim_start_matches('0') {
        "" => "0",
        trimmed => trimmed,
    };
    let point = if fraction.is_empty() { "" } else { "." };
    Number::parse(&format!("{sign}{whole}{point}{fraction}{exponent}"))
}
