//! Building JSON values from Rust's own, so that payloads can be written as literals.

use super::{Json, Number, Object, Text};

/// Builds an object, leaving out each member whose value is `None`.
#[macro_export]
macro_rules! object {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::json::Json::sparse([$(($key, $crate::json::Member::member($value))),*])
    };
}

/// What [`object!`](crate::object) takes as a value.
pub trait Member {
    /// The value of the member, or `None` to leave the member out.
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

/// Collects an object. The caller sees to it that no key is repeated.
impl FromIterator<(Text, Json)> for Json {
    fn from_iter<I: IntoIterator<Item = (Text, Json)>>(members: I) -> Json {
        let members: Vec<_> = members.into_iter().collect();
        Json::Object(Object::new(members.into_iter()))
    }
}
