//! The text under which a rule files a key's values. These texts are a stored format.
//!
//! What grants something (a prerequisite, a fact) is filed [`exact`]ly. What takes something away
//! (a limit, a trigger, a reset) is filed [`loose`]ly, so that another spelling escapes nothing.

use smol_str::StrExt;

use crate::{
    json::{Json, Number, Text, write_string},
    names::sha256,
};

/// Stands for every key, where a call does not say which.
///
/// It is inline since a static empty text points nowhere, which makes glibc's `memcmp` very slow on
/// processors with AVX-512. That cost a twentieth of a replay.
pub(crate) const EVERY_KEY: Text = Text::new_inline("");

/// A longer text is replaced by its hash.
const LONGEST: usize = 96;

/// Tells keys apart as JSON does.
pub(crate) fn exact(parts: &[&Json]) -> Text {
    join(parts, Json::write_canonical)
}

/// Takes `20`, `"20"` and `" 20"` for one key, and so `/r`, `/R/` and `/x/../r`.
pub(crate) fn loose(parts: &[&Json]) -> Text {
    join_loosely(parts, |text| {
        if text.starts_with('/') {
            normal_path(&text)
        } else {
            text
        }
    })
}

/// The text that format 1 gave the key, if that is not `current`, its [`loose`] one.
///
/// Format 1 left paths as they were written. Its migration refiles the keys that it can read back,
/// but a hashed one is found only by a call that spells it in the same way.
pub(crate) fn format_1_spelling(parts: &[&Json], current: &Text) -> Option<Text> {
    if !parts.iter().copied().any(holds_path) {
        return None;
    }
    Some(join_loosely(parts, |text| text)).filter(|old| old != current)
}

fn holds_path(value: &Json) -> bool {
    match value {
        Json::String(text) => text.trim_start().starts_with('/'),
        Json::Array(items) => items.iter().any(holds_path),
        _ => value.members().iter().any(|(_, member)| holds_path(member)),
    }
}

fn normal_path(path: &str) -> Text {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => names.truncate(names.len().saturating_sub(1)),
            _ => names.push(name),
        }
    }
    format!("/{}", names.join("/").trim_end()).into()
}

/// `respell` gets each text that is no number, trimmed and in lower case.
fn join_loosely(parts: &[&Json], respell: impl Fn(Text) -> Text) -> Text {
    let write_scalar = |scalar: &Json, out: &mut Vec<u8>| {
        let plain = scalar.to_plain();
        let plain = plain.trim();
        if let Some(number) = Number::parse(plain) {
            return number.write_canonical(out);
        }
        let lower = if plain.is_ascii() {
            plain.to_ascii_lowercase_smolstr()
        } else {
            // Through upper case first, so that `ß` and `ss` meet.
            plain.to_uppercase().to_lowercase().into()
        };
        write_string(&respell(lower), out);
    };
    join(parts, |part, out| part.write_sorted(out, &write_scalar))
}

fn join(parts: &[&Json], write: impl Fn(&Json, &mut Vec<u8>)) -> Text {
    let mut out = Vec::with_capacity(32);
    out.push(b'=');
    for part in parts {
        write(part, &mut out);
        out.push(b',');
    }
    let text = std::str::from_utf8(&out).unwrap_or_default();
    if text.len() <= LONGEST {
        text.into()
    } else {
        sha256(text).into()
    }
}
