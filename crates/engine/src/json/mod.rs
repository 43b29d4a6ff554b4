//! JSON as a guard must see it: numbers keep their digits, keys keep their order and never repeat.
//!
//! Values share their parts, so a clone costs the same at any size.

mod convert;
mod number;
mod object;
mod parse;
mod path;
mod write;

use std::sync::Arc;

pub use convert::Member;
pub use number::Number;
pub use object::Object;
pub use parse::{MAX_DEPTH, ParseError, ParseErrorKind};
pub(crate) use path::{Path, Segment, display_path, unescape};
pub use write::write_string;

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
}
