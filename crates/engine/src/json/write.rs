//! JSON values as text: as they were written, or in a canonical form for comparing them.
//!
//! Canonical texts name cells in stored state, so they may not change between versions.

use std::fmt;

use smallvec::SmallVec;

use super::{Json, MAX_DEPTH};

impl Json {
    /// Its JSON text, without spaces.
    pub fn to_text(&self) -> String {
        let mut out = Vec::with_capacity(256);
        self.write(&mut out);
        String::from_utf8(out).unwrap_or_default()
    }

    /// Appends its JSON text, without spaces, to `out`.
    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Json::Null => out.extend_from_slice(b"null"),
            Json::Bool(true) => out.extend_from_slice(b"true"),
            Json::Bool(false) => out.extend_from_slice(b"false"),
            Json::Number(number) => out.extend_from_slice(number.as_str().as_bytes()),
            Json::String(text) => write_string(text, out),
            Json::Array(items) => write_container(*b"[]", items, out, Json::write),
            Json::Object(object) => {
                write_container(*b"{}", object.members(), out, |(key, value), out| {
                    write_string(key, out);
                    out.push(b':');
                    value.write(out);
                })
            }
        }
    }

    /// About the length of its JSON text. Counting stops once it is past `limit`.
    pub fn size(&self, limit: usize) -> usize {
        match self {
            Json::Null | Json::Bool(_) => 4,
            Json::Number(number) => number.as_str().len(),
            Json::String(text) => text.len() + 2,
            Json::Array(items) => container_size(items.iter().map(|item| (1, item)), limit),
            Json::Object(object) => {
                let members = object.members().iter();
                container_size(members.map(|(key, value)| (key.len() + 4, value)), limit)
            }
        }
    }

    /// Writes it with sorted keys, and each scalar as `write_scalar` does. Two values then share a
    /// text exactly when their scalars do.
    pub(crate) fn write_sorted(
        &self,
        out: &mut Vec<u8>,
        write_scalar: &impl Fn(&Json, &mut Vec<u8>),
    ) {
        match self {
            Json::Array(items) => write_container(*b"[]", items, out, |item, out| {
                item.write_sorted(out, write_scalar)
            }),
            Json::Object(object) => {
                let mut members: SmallVec<[_; 16]> = object.members().iter().collect();
                members.sort_unstable_by_key(|(key, _)| key);
                write_container(*b"{}", &members, out, |(key, value), out| {
                    write_string(key, out);
                    out.push(b':');
                    value.write_sorted(out, write_scalar);
                });
            }
            _ => write_scalar(self, out),
        }
    }

    /// Writes a text that two values share exactly when they are equal.
    pub fn write_canonical(&self, out: &mut Vec<u8>) {
        self.write_sorted(out, &|scalar, out| match scalar {
            Json::Number(number) => number.write_canonical(out),
            _ => scalar.write(out),
        });
    }
}

/// The size of a list or object. Each child comes with the length of its key and punctuation.
fn container_size<'a>(children: impl Iterator<Item = (usize, &'a Json)>, limit: usize) -> usize {
    let mut size = 1;
    for (overhead, child) in children {
        size += overhead + child.size(limit.saturating_sub(size));
        if size > limit {
            break;
        }
    }
    size
}

/// Appends `text` to `out` as a JSON string, with quotes and escapes.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    // Most keys and ids are short and plain, and skip the setting up of a serializer.
    if text.len() <= 32
        && text
            .bytes()
            .all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\')
    {
        out.push(b'"');
        out.extend_from_slice(text.as_bytes());
        out.push(b'"');
        return;
    }
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(out, text);
}

/// Writes `items` between two brackets, with commas between them.
fn write_container<T>(
    [open, close]: [u8; 2],
    items: &[T],
    out: &mut Vec<u8>,
    write: impl Fn(&T, &mut Vec<u8>),
) {
    out.push(open);
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(close);
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text())
    }
}

/// A value is stored as its text, which keeps every digit whatever the store's own format does to
/// numbers.
impl serde::Serialize for Json {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_text())
    }
}

impl<'de> serde::Deserialize<'de> for Json {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Json::parse_within(text.as_bytes(), 2 * MAX_DEPTH).map_err(serde::de::Error::custom)
    }
}
