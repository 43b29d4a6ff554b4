//! The values of expressions.
//!
//! Lists and maps from JSON are looked at in place, never converted, so an expression pays only for
//! the parts of an argument that it reads.

use std::sync::Arc;

use jiff::SignedDuration;
use rust_decimal::Decimal;

use super::{Stop, Time};
use crate::{
    json::{Json, Object, Text},
    message::Role,
};

/// What an expression, or a part of one, evaluates to.
#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(Decimal),
    String(Text),
    List(List),
    Map(Map),
    Time(Time),
    Duration(SignedDuration),
    /// What `type()` gives: the name of a type.
    Type(&'static str),
}

/// A list, by where its items are kept.
#[derive(Clone)]
pub(crate) enum List {
    Json(Arc<[Json]>),
    /// One that the expression made.
    Built(Arc<[Value]>),
    /// What `calls` gives. Its items are read from the store one by one, so counting them reads
    /// none.
    Calls {
        /// The position of the rule that keeps the calls.
        rule: usize,
        len: usize,
    },
    /// What `messages` gives, which is read in the same way.
    Messages {
        role: Role,
        len: usize,
    },
}

/// A map, by where its members are kept.
#[derive(Clone)]
pub(crate) enum Map {
    Json(Object),
    /// One that the expression made. Its keys need not be strings.
    Built(Arc<[(Value, Value)]>),
}

impl List {
    /// The number of items.
    pub(super) fn len(&self) -> usize {
        match self {
            List::Json(items) => items.len(),
            List::Built(items) => items.len(),
            List::Calls { len, .. } | List::Messages { len, .. } => *len,
        }
    }
}

impl Map {
    /// The number of members.
    pub(super) fn len(&self) -> usize {
        match self {
            Map::Json(object) => object.members().len(),
            Map::Built(members) => members.len(),
        }
    }

    /// The keys, in order.
    pub(super) fn keys(&self) -> List {
        List::Built(match self {
            Map::Json(object) => object
                .members()
                .iter()
                .map(|(key, _)| Value::String(key.clone()))
                .collect(),
            Map::Built(members) => members.iter().map(|(key, _)| key.clone()).collect(),
        })
    }
}

impl Value {
    /// The value of `json`. A number that would have to be rounded is an error.
    pub(crate) fn from_json(json: &Json) -> Result<Value, Stop> {
        Ok(match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => match number.to_decimal() {
                Some(number) => Value::Number(number),
                None => return Err(Stop::error("a number does not fit in 28 digits")),
            },
            Json::String(text) => Value::String(text.clone()),
            Json::Array(items) => Value::List(List::Json(items.clone())),
            Json::Object(object) => Value::Map(Map::Json(object.clone())),
        })
    }

    /// A list of these items.
    pub(super) fn list(items: Vec<Value>) -> Value {
        Value::List(List::Built(items.into()))
    }

    /// The name of its type, as `type()` and messages give it.
    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "bool",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::List(_) => "list",
            Value::Map(_) => "map",
            Value::Time(_) => "timestamp",
            Value::Duration(_) => "duration",
            Value::Type(_) => "type",
        }
    }

    /// The error for finding this value where one of the type `wanted` must stand.
    pub(super) fn unexpected(&self, wanted: &str) -> Stop {
        Stop::error(format!("expected a {wanted}, got a {}", self.type_name()))
    }

    /// The number that this must be.
    pub(super) fn as_number(&self) -> Result<Decimal, Stop> {
        match self {
            Value::Number(number) => Ok(*number),
            other => Err(other.unexpected("number")),
        }
    }

    /// The string that this must be.
    pub(super) fn as_str(&self) -> Result<&str, Stop> {
        match self {
            Value::String(text) => Ok(text),
            other => Err(other.unexpected("string")),
        }
    }

    /// The whole number of 0 or more that this must be.
    pub(super) fn as_index(&self) -> Result<usize, Stop> {
        let number = self.as_number()?;
        if number.is_integer()
            && let Ok(index) = usize::try_from(number)
        {
            return Ok(index);
        }
        Err(Stop::error(format!(
            "{number} is not a whole number of 0 or more"
        )))
    }

    /// A scalar as `string()` writes it.
    pub(super) fn to_text(&self) -> Result<Text, Stop> {
        Ok(match self {
            Value::String(text) => text.clone(),
            Value::Bool(flag) => flag.to_string().into(),
            Value::Number(number) => number.normalize().to_string().into(),
            Value::Time(time) => time.to_string().into(),
            Value::Duration(span) => format!("{}s", span.as_secs_f64()).into(),
            Value::Type(name) => (*name).into(),
            Value::Null | Value::List(_) | Value::Map(_) => return Err(self.unexpected("scalar")),
        })
    }
}
