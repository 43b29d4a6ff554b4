//! The other ways to write a value that say the same thing.

use crate::{
    json::{Json, MAX_DEPTH, Number},
    schema::Types,
};

/// The value as each of the wanted types, where it can be had without guessing.
pub(super) fn retyped(value: &Json, wanted: Types, depth: usize) -> Vec<Json> {
    // A number of the wrong kind, such as 5.5 for an integer, may yet be clamped.
    let is_wanted = |it: &Json| {
        wanted.includes(if it.as_number().is_some() {
            Types::INTEGER
        } else {
            Types::of(it)
        })
    };
    let mut found: Vec<_> = reread(value, depth).filter(is_wanted).into_iter().collect();
    let is_one_value = match value {
        Json::Null | Json::Array(_) => false,
        Json::String(text) => {
            let is_cut_off = text.trim_start().starts_with("{\"") && reread(value, depth).is_none();
            !matches!(text.trim(), "" | "null")
                && !is_cut_off
                && !text.trim_start().starts_with('[')
                && !text.contains([',', '\n', '\r'])
        }
        _ => true,
    };
    if wanted.includes(Types::ARRAY) && is_one_value && depth < MAX_DEPTH {
        found.push(Json::list([value]));
    }
    found
}

/// The members that equal the value but for letter case, outer spaces or quotes.
pub(super) fn members(value: &Json, members: &[Json], depth: usize) -> impl Iterator<Item = Json> {
    let loosely = |it: &Json| it.as_str().map(|text| text.trim().to_lowercase());
    let (text, reread) = (loosely(value), reread(value, depth));
    members
        .iter()
        .filter(move |it| Some(*it) == reread.as_ref() || text.is_some() && loosely(it) == text)
        .cloned()
}

pub(super) fn may_be_object(value: &Json) -> bool {
    value.as_object().is_some() || reread(value, 0).is_some_and(|it| it.as_object().is_some())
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
