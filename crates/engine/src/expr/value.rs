//! The values of expressions. Lists and maps from JSON are looked at in place, never converted.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;

use super::Stop;
use crate::json::{Json, Object, Text};

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Number(Decimal),
    String(Text),
    List(List),
    Map(Map),
    Time(Timestamp),
    Duration(SignedDuration),
    Type(&'static str),
}

#[derive(Clone)]
pub(crate) enum List {
    Json(Arc<[Json]>),
    Built(Arc<[Value]>),
    /// What `calls` gives. Its items are read from the store one by one, so counting them reads none.
    Calls {
        rule: usize,
        len: usize,
    },
}

#[derive(Clone)]
pub(crate) enum Map {
    Json(Object),
    Built(Arc<[(Value, Value)]>),
}

impl List {
    pub(super) fn len(&self) -> usize {
        match self {
            List::Json(items) => items.len(),
            List::Built(items) => items.len(),
            List::Calls { len, .. } => *len,
        }
    }
}

impl Map {
    pub(super) fn len(&self) -> usize {
        match self {
            Map::Json(object) => object.members().len(),
            Map::Built(members) => members.len(),
        }
    }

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
    pub(super) fn from_json(json: &Json) -> Result<Value, Stop> {
        Ok(match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => Value::Number(
                number
                    .to_decimal()
                    .ok_or_else(|| Stop::error("a number does not fit in 28 digits"))?,
            ),
            Json::String(text) => Value::String(text.clone()),
            Json::Array(items) => Value::List(List::Json(items.clone())),
            Json::Object(object) => Value::Map(Map::Json(object.clone())),
        })
    }

    pub(super) fn list(items: Vec<Value>) -> Value {
        Value::List(List::Built(items.into()))
    }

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

    pub(super) fn unexpected(&self, wanted: &str) -> Stop {
        Stop::error(format!("expected a {wanted}, got a {}", self.type_name()))
    }

    pub(super) fn as_number(&self) -> Result<Decimal, Stop> {
        if let Value::Number(number) = self {
            Ok(*number)
        } else {
            Err(self.unexpected("number"))
        }
    }

    pub(super) fn as_str(&self) -> Result<&str, Stop> {
        if let Value::String(text) = self {
            Ok(text)
        } else {
            Err(self.unexpected("string"))
        }
    }

    pub(super) fn as_index(&self) -> Result<usize, Stop> {
        let number = self.as_number()?;
        let whole = Some(number)
            .filter(Decimal::is_integer)
            .and_then(|it| it.try_into().ok());
        whole.ok_or_else(|| Stop::error(format!("{number} is not a whole number of 0 or more")))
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
