//! JSON as a guard must see it: numbers keep their digits, and keys keep their order and never
//! repeat.
//!
//! A guard that rounded a number, or chose one of two equal keys, could approve a value other than
//! the one that the tool receives. Values share their parts, so a clone costs the same at any size.

mod convert;
mod fields;
mod lenient;
mod number;
mod object;
mod parse;
mod path;
mod write;

use std::sync::Arc;

use smallvec::SmallVec;

pub use convert::Member;
pub(crate) use fields::{FieldPath, Step};
pub use number::Number;
pub use object::Object;
pub use parse::{MAX_DEPTH, ParseError, ParseErrorKind};
pub(crate) use path::{Path, Segment, display_path, unescape};
pub use write::write_string;

/// An immutable string that is cheap to clone. A short one needs no allocation.
pub type Text = smol_str::SmolStr;

/// A JSON value. Equality ignores the order of keys and the way a number is written.
#[derive(Clone, Debug, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    Number(Number),
    String(Text),
    Array(Arc<[Json]>),
    Object(Object),
}

impl Json {
    /// An object of the members that have a value. [`object!`](crate::object) expands to this.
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

    /// A list of these items.
    pub fn list<T: Into<Json>>(items: impl IntoIterator<Item = T>) -> Json {
        Json::Array(items.into_iter().map(Into::into).collect())
    }

    /// A list, or `None` where it would be empty.
    pub fn some<T: Into<Json>>(items: impl IntoIterator<Item = T>) -> Option<Json> {
        let mut items = items.into_iter().peekable();
        items.peek()?;
        Some(Json::list(items))
    }

    /// The list of the texts between commas.
    pub(crate) fn comma_separated(text: &str) -> Json {
        let items = text.split(',').map(str::trim);
        Json::list(items.filter(|item| !item.is_empty()))
    }

    /// The member under `key`, if this is an object that has one.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.get(key)
    }

    /// The member under `key`, unless it is absent or null.
    #[inline]
    pub fn given(&self, key: &str) -> Option<&Json> {
        self.get(key).filter(|value| !matches!(value, Json::Null))
    }

    /// The string under `key`, as a [`Text`] that is cheap to keep.
    #[inline]
    pub fn text(&self, key: &str) -> Option<&Text> {
        self.get(key)?.as_text()
    }

    /// The string under `key`.
    #[inline]
    pub fn str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// Whether the member under `key` is `true`.
    pub fn is_true(&self, key: &str) -> bool {
        matches!(self.get(key), Some(Json::Bool(true)))
    }

    /// The items of the list under `key`; none if there is no such list.
    pub fn items(&self, key: &str) -> &[Json] {
        self.get(key).and_then(Json::as_array).unwrap_or_default()
    }

    /// The members of an object, in order. Any other value has none.
    pub fn members(&self) -> &[(Text, Json)] {
        self.as_object().map(Object::members).unwrap_or_default()
    }

    /// The string that this is, as a [`Text`] that is cheap to keep.
    pub fn as_text(&self) -> Option<&Text> {
        match self {
            Json::String(text) => Some(text),
            _ => None,
        }
    }

    /// The string that this is, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        self.as_text().map(Text::as_str)
    }

    /// The boolean that this is, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Json::Bool(value) => Some(*value),
            _ => None,
        }
    }

    /// The number that this is, if it is one.
    pub fn as_number(&self) -> Option<&Number> {
        match self {
            Json::Number(number) => Some(number),
            _ => None,
        }
    }

    /// The items, if this is a list.
    pub fn as_array(&self) -> Option<&[Json]> {
        match self {
            Json::Array(items) => Some(items),
            _ => None,
        }
    }

    /// The object that this is, if it is one.
    #[inline]
    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Json::Object(object) => Some(object),
            _ => None,
        }
    }

    /// This object with one member set, in its old place if it had one. Any other value counts as
    /// an empty object.
    pub fn with(&self, key: &str, value: Json) -> Json {
        let mut members = SmallVec::<[_; 8]>::from(self.members());
        match members.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value,
            None => members.push((key.into(), value)),
        }
        Json::Object(Object::new(members.into_iter()))
    }

    /// This object without the member under `key`.
    pub fn without(&self, key: &str) -> Json {
        self.members()
            .iter()
            .filter(|(name, _)| name != key)
            .cloned()
            .collect()
    }

    /// A string without its quotes, and any other value as JSON text.
    pub fn to_plain(&self) -> Text {
        match self {
            Json::String(text) => text.clone(),
            other => other.to_text().into(),
        }
    }
}
