//! Building values from Rust's own.

use super::{Json, Number, Object, Text};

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
