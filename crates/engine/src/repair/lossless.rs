//! The other ways to write a value that say the same thing.
//!
//! These need no consent from the policy. `depth` is how many steps into the arguments the value
//! stands, so that no rewrite nests deeper than arguments may.

use crate::{
    json::{Json, MAX_DEPTH, Number},
    schema::{Fault, Types},
};

/// The value as each of the wanted types, where it can be had without guessing.
pub(super) fn retyped(value: &Json, wanted: Types, depth: usize) -> Vec<Json> {
    let mut found = Vec::new();
    if let Some(spelt) = reread(value, depth) {
        let spelt_type = match spelt {
            // Any number will do, since 5.5 in place of an integer may yet be clamped.
            Json::Number(_) => Types::INTEGER,
            _ => Types::of(&spelt),
        };
        if wanted.includes(spelt_type) {
            found.push(spelt);
        }
    }
    if wanted.includes(Types::ARRAY) && depth < MAX_DEPTH && is_single_item(value, depth) {
        found.push(Json::list([value]));
    }
    found
}

/// Whether a lenient tool would read the value as a wanted type that we do not make of it. Any
/// other type is then a guess: `0` may be false and not `"0"`, and `"007"` 7 and not `["007"]`.
pub(super) fn has_lenient_reading(value: &Json, wanted: Types) -> bool {
    const FLAGS: [&str; 10] = ["0", "1", "n", "y", "f", "t", "no", "yes", "off", "on"];
    match value {
        Json::Number(number) => {
            wanted.includes(Types::BOOLEAN) && matches!(number.as_i64(), Some(0 | 1))
        }
        Json::String(text) => {
            let text = text.trim();
            let is_flag = FLAGS.iter().any(|flag| flag.eq_ignore_ascii_case(text));
            let is_odd_number = Number::parse(text).is_none()
                && text.replace('_', "").parse().is_ok_and(f64::is_finite);
            // Where a number may stand too, `"1"` is that number.
            let is_number = wanted.includes(Types::INTEGER) && Number::parse(text).is_some();
            (is_flag && !is_number && wanted.includes(Types::BOOLEAN))
                || (is_odd_number && wanted.includes(Types::INTEGER))
        }
        _ => false,
    }
}

/// Whether the value, sent in place of a list, can only be meant as the list's one item.
fn is_single_item(value: &Json, depth: usize) -> bool {
    let text = match value {
        Json::Null | Json::Array(_) => return false,
        Json::String(text) => text.as_str(),
        _ => return true,
    };
    let trimmed = text.trim();
    let may_be_no_items = matches!(trimmed, "" | "null" | "NULL" | "None" | "undefined");
    let may_be_several = trimmed.starts_with('[') || text.contains([',', '\n', '\r']);
    let is_broken_object = trimmed.starts_with("{\"") && reread(value, depth).is_none();
    !may_be_no_items && !may_be_several && !is_broken_object
}

/// The members that equal the value but for letter case, outer spaces or quotes.
pub(super) fn matching_members(
    value: &Json,
    members: &[Json],
    depth: usize,
) -> impl Iterator<Item = Json> {
    let text = value.as_str();
    let spelt = reread(value, depth);
    let matches = move |member: &&Json| {
        let is_same_text = text
            .zip(member.as_str())
            .is_some_and(|(sent, member)| names_member(sent, member));
        is_same_text || spelt.as_ref() == Some(*member)
    };
    members.iter().filter(matches).cloned()
}

/// Letter case is overlooked only in a word. In a flag or a unit it has a meaning: `-L` is not
/// `-l`, `1M` is not `1m`, and `MW` is not `mW`. So have the spaces of a separator: `" "` is not a tab.
fn names_member(sent: &str, member: &str) -> bool {
    if !member.contains(char::is_alphanumeric) {
        return false;
    }
    let (sent, member) = (sent.trim(), member.trim());
    let letters = member.chars().filter(|c| c.is_alphabetic()).count();
    let is_word = member.starts_with(char::is_alphanumeric)
        && letters >= 2
        && !is_unit(member)
        && !is_unit(sent);
    sent == member || (is_word && sent.to_lowercase() == member.to_lowercase())
}

/// Whether text is written like `mW` or `MWh`, and as no word is.
fn is_unit(text: &str) -> bool {
    text.chars().count() <= 3
        && text.contains(char::is_lowercase)
        && text.chars().skip(1).any(char::is_uppercase)
}

/// A relative path as the absolute one, by the `relative_to` that objects to it.
pub(super) fn absolute_path(fault: &Fault, value: &Json) -> Option<Json> {
    let rule = fault.cursor.path_rule()?;
    Some(rule.absolute_form(value.as_str()?)?.to_text().into())
}

/// Whether the value is an object, or text that spells one.
pub(super) fn may_be_object(value: &Json) -> bool {
    value.as_object().is_some() || matches!(reread(value, 0), Some(Json::Object(_)))
}

/// Text as the value that it spells, and an integer as text.
pub(super) fn reread(value: &Json, depth: usize) -> Option<Json> {
    let text = match value {
        Json::Number(number) if number.is_written_as_integer() => {
            return Some(number.as_str().into());
        }
        Json::String(text) => text.trim(),
        _ => return None,
    };
    match text {
        "" if depth == 0 => Some(crate::object! {}),
        "null" => Some(Json::Null),
        _ if text.eq_ignore_ascii_case("true") => Some(true.into()),
        _ if text.eq_ignore_ascii_case("false") => Some(false.into()),
        _ if text.starts_with(['[', '{']) => {
            Json::parse_within(text.as_bytes(), MAX_DEPTH.saturating_sub(depth)).ok()
        }
        _ => Number::parse(text).map(Json::Number),
    }
}
