//! Values as text.

use std::fmt;

use super::{Json, MAX_DEPTH};

impl Json {
    pub fn to_text(&self) -> String {
        let mut out = Vec::with_capacity(256);
        self.write(&mut out);
        String::from_utf8(out).unwrap_or_default()
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Json::Null => out.extend_from_slice(b"null"),
            Json::Bool(true) => out.extend_from_slice(b"true"),
            Json::Bool(false) => out.extend_from_slice(b"false"),
            Json::Number(number) => out.extend_from_slice(number.as_str().as_bytes()),
            Json::String(text) => write_string(text, out),
            Json::Array(items) => write_all(*b"[]", items, out, Json::write),
            Json::Object(object) => {
                write_all(*b"{}", object.members(), out, |(key, value), out| {
                    write_string(key, out);
                    out.push(b':');
                    value.write(out);
                })
            }
        }
    }

    /// About the length of its JSON text. Counting stops once it is past `limit`.
    pub fn size(&self, limit: usize) -> usize {
        let add = |sum: usize, key: usize, value: &Json| match sum
            + key
            + value.size(limit.saturating_sub(sum))
        {
            sum if sum > limit => Err(sum),
            sum => Ok(sum),
        };
        let (Ok(size) | Err(size)) = match self {
            Json::Null | Json::Bool(_) => Ok(4),
            Json::Number(number) => Ok(number.as_str().len()),
            Json::String(text) => Ok(text.len() + 2),
            Json::Array(items) => items.iter().try_fold(1, |sum, item| add(sum, 1, item)),
            Json::Object(_) => self
                .members()
                .iter()
                .try_fold(1, |sum, (key, value)| add(sum, key.len() + 4, value)),
        };
        size
    }

    /// Writes a text that two values share exactly when `scalar` gives their scalars the same texts.
    pub(crate) fn write_sorted(&self, out: &mut Vec<u8>, scalar: &impl Fn(&Json, &mut Vec<u8>)) {
        match self {
            Json::Array(items) => write_all(*b"[]", items, out, |item, out| {
                item.write_sorted(out, scalar)
            }),
            Json::Object(object) => {
                let mut members: Vec<_> = object.members().iter().collect();
                members.sort_unstable_by_key(|(key, _)| key);
                write_all(*b"{}", &members, out, |(key, value), out| {
                    write_string(key, out);
                    out.push(b':');
                    value.write_sorted(out, scalar);
                });
            }
            _ => scalar(self, out),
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

pub fn write_string(text: &str, out: &mut Vec<u8>) {
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(out, text);
}

fn write_all<T>(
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

/// Stored as its text, which keeps every digit whatever the store's own format does to numbers.
impl serde::Serialize for Json {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_text())
    }
}

impl<'de> serde::Deserialize<'de> for Json {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Json::parse_within(String::deserialize(deserializer)?.as_bytes(), 2 * MAX_DEPTH)
            .map_err(serde::de::Error::custom)
    }
}
