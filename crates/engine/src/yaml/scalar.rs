//! What a scalar without quotes stands for.

use crate::json::{Json, Number};

pub(super) fn resolve(plain: &str) -> Json {
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Json::Null,
        "true" | "True" | "TRUE" => Json::Bool(true),
        "false" | "False" | "FALSE" => Json::Bool(false),
        _ => number(plain).map_or_else(|| plain.into(), Json::Number),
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
    if whole.len() + fraction.len() == 0
        || !whole
            .bytes()
            .chain(fraction.bytes())
            .all(|it| it.is_ascii_digit())
    {
        return None;
    }
    let sign = if plain.starts_with('-') { "-" } else { "" };
    let whole = Some(whole.trim_start_matches('0'))
        .filter(|it| !it.is_empty())
        .unwrap_or("0");
    let point = if fraction.is_empty() { "" } else { "." };
    Number::parse(&format!("{sign}{whole}{point}{fraction}{exponent}"))
}
