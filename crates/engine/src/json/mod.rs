//! JSON as a guard must see it: numbers keep their digits, keys keep their order and never repeat.
//!
//! Values share their parts, so a clone costs the same at any size.

mod number;
mod parse;
mod path;

use std::{fmt, sync::Arc};

pub use number::Number;
pub use parse::{MAX_DEPTH, ParseError, ParseErrorKind};
pub(crate) use path::{Path, Segment, display_path, unescape};

pub type Text = smol_str::SmolStr;

#[derive(Clone, Debug, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    Number(Number),
    String(Text),
    Array(Arc<[Json]>),
    Object(Object),
}

/// Builds an object, leaving out each member whose value is `None`.
#[macro_export]
macro_rules! object {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::json::Json::sparse([$(($key, $crate::json::Member::member($value))),*])
    };
}

/// What [`object!`] takes as a value.
pub trait Member {
    fn member(self) -> Option<Json>;
}

impl<T: Into<Json>> Member for T {
    fn member(self) -> Option<Json> {
        Some(self.into())
    }
}

impl<T: Into<Json>> Member for Option<T> {
    fn member(self) -> Option<Json> {
        self.map(Into::into)
    }
}

impl Json {
    #[doc(hidden)]
    pub fn sparse<const N: usize>(mut members: [(&'static str, Option<Json>); N]) -> Json {
        let mut present = Vec::with_capacity(N);
        for (key, value) in &mut members {
            if let Some(value) = value.take() {
                present.push((Text::new_static(key), value));
            }
        }
        Json::Object(Object::new(present.into_iter()))
    }

    pub fn list<T: Into<Json>>(items: impl IntoIterator<Item = T>) -> Json {
        Json::Array(items.into_iter().map(Into::into).collect())
    }

    /// A list, or `None` where it would be empty.
    pub fn some<T: Into<Json>>(items: impl IntoIterator<Item = T>) -> Option<Json> {
        let mut items = items.into_iter().peekable();
        items.peek().is_some().then(|| Json::list(items))
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    /// The member under `key`, unless it is absent or null.
    pub fn given(&self, key: &str) -> Option<&Json> {
        self.get(key).filter(|value| !matches!(value, Json::Null))
    }

    pub fn text(&self, key: &str) -> Option<&Text> {
        self.get(key)?.as_text()
    }

    pub fn str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn is_true(&self, key: &str) -> bool {
        matches!(self.get(key), Some(Json::Bool(true)))
    }

    /// The items of the list under `key`; none if there is no such list.
    pub fn items(&self, key: &str) -> &[Json] {
        self.get(key).and_then(Json::as_array).unwrap_or_default()
    }

    pub fn members(&self) -> &[(Text, Json)] {
        self.as_object().map(Object::members).unwrap_or_default()
    }

    pub fn as_text(&self) -> Option<&Text> {
        if let Json::String(text) = self {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(Text::as_str)
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Json::Bool(value) = self {
            Some(*value)
        } else {
            None
        }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Json::Number(number) = self {
            Some(number)
        } else {
            None
        }
    }

    pub fn as_array(&self) -> Option<&[Json]> {
        if let Json::Array(items) = self {
            Some(items)
        } else {
            None
        }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Json::Object(object) = self {
            Some(object)
        } else {
            None
        }
    }

    /// This object with one member set, in its old place if it had one.
    pub fn with(&self, key: &str, value: Json) -> Json {
        let mut members = self.members().to_vec();
        match members.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value,
            None => members.push((key.into(), value)),
        }
        Json::Object(Object::new(members.into_iter()))
    }

    pub fn without(&self, key: &str) -> Json {
        self.members()
            .iter()
            .filter(|(name, _)| name != key)
            .cloned()
            .collect()
    }

    /// A string as it is, anything else as JSON.
    pub fn to_plain(&self) -> Text {
        self.as_text()
            .cloned()
            .unwrap_or_else(|| self.to_text().into())
    }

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

macro_rules! convert {
    ($($from:ty => |$value:ident| $json:expr),* $(,)?) => {
        $(impl From<$from> for Json {
            fn from($value: $from) -> Json {
                $json
            }
        })*
    };
}

convert! {
    bool => |value| Json::Bool(value),
    &str => |value| Json::String(value.into()),
    String => |value| Json::String(value.into()),
    &String => |value| Json::String(value.into()),
    Text => |value| Json::String(value),
    &Text => |value| Json::String(value.clone()),
    &Json => |value| value.clone(),
    i64 => |value| Json::Number(Number::from_display(value)),
    usize => |value| Json::Number(Number::from_display(value)),
    rust_decimal::Decimal => |value| Json::Number(Number::from_display(value.normalize())),
}

/// The keys must differ.
impl FromIterator<(Text, Json)> for Json {
    fn from_iter<I: IntoIterator<Item = (Text, Json)>>(members: I) -> Json {
        Json::Object(Object::new(
            members.into_iter().collect::<Vec<_>>().into_iter(),
        ))
    }
}

/// Up to this many members, a scan finds a key faster than an index does.
const SCANNED: usize = 16;

#[derive(Clone, Debug)]
pub struct Object(Members);

#[derive(Clone, Debug)]
enum Members {
    Few(Arc<[(Text, Json)]>),
    Many(Arc<Indexed>),
}

#[derive(Debug)]
struct Indexed {
    members: Box<[(Text, Json)]>,
    positions: foldhash::HashMap<Text, usize>,
}

impl Object {
    fn new(members: impl ExactSizeIterator<Item = (Text, Json)>) -> Object {
        if members.len() <= SCANNED {
            return Object(Members::Few(members.collect()));
        }
        let members: Box<[_]> = members.collect();
        let positions = members
            .iter()
            .enumerate()
            .map(|(position, (key, _))| (key.clone(), position))
            .collect();
        Object(Members::Many(Arc::new(Indexed { members, positions })))
    }

    pub fn members(&self) -> &[(Text, Json)] {
        match &self.0 {
            Members::Few(members) => members,
            Members::Many(indexed) => &indexed.members,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Json> {
        let member = match &self.0 {
            Members::Few(members) => members.iter().find(|(name, _)| name == key),
            Members::Many(indexed) => indexed.members.get(*indexed.positions.get(key)?),
        };
        member.map(|(_, value)| value)
    }

    /// Tells this object from every other one that is alive.
    pub fn address(&self) -> usize {
        self.members().as_ptr().addr()
    }

    /// A key that stands twice, which only an object under construction can have.
    pub fn repeated_key(&self) -> Option<&Text> {
        let shadowed = |(key, value): &&(Text, Json)| {
            self.get(key)
                .is_some_and(|found| !std::ptr::eq(found, value))
        };
        self.members().iter().find(shadowed).map(|(key, _)| key)
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        self.members().len() == other.members().len()
            && self
                .members()
                .iter()
                .all(|(key, value)| other.get(key) == Some(value))
    }
}
