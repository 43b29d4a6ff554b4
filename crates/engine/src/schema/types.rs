//! A set of JSON Schema types.

use crate::json::Json;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub(crate) const STRING: Types = Types(1);
    pub(crate) const INTEGER: Types = Types(2);
    /// Includes the integers.
    pub(crate) const NUMBER: Types = Types(2 | 4);
    pub(crate) const BOOLEAN: Types = Types(8);
    pub(crate) const ARRAY: Types = Types(16);
    pub(crate) const OBJECT: Types = Types(32);
    pub(crate) const NULL: Types = Types(64);

    pub(crate) const NAMED: [(&'static str, Types); 7] = [
        ("string", Types::STRING),
        ("number", Types::NUMBER),
        ("integer", Types::INTEGER),
        ("boolean", Types::BOOLEAN),
        ("array", Types::ARRAY),
        ("object", Types::OBJECT),
        ("null", Types::NULL),
    ];

    pub(crate) fn of(value: &Json) -> Types {
        match value {
            Json::Null => Types::NULL,
            Json::Bool(_) => Types::BOOLEAN,
            Json::Number(number) if number.is_integer() => Types::INTEGER,
            Json::Number(_) => Types::NUMBER,
            Json::String(_) => Types::STRING,
            Json::Array(_) => Types::ARRAY,
            Json::Object(_) => Types::OBJECT,
        }
    }

    pub(crate) fn includes(self, other: Types) -> bool {
        self.0 & other.0 == other.0
    }

    pub(crate) fn union(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    pub(crate) fn names(self) -> Vec<&'static str> {
        let is_named = |it: Types| {
            self.includes(it) && !(it == Types::INTEGER && self.includes(Types::NUMBER))
        };
        Types::NAMED
            .iter()
            .filter(|(_, it)| is_named(*it))
            .map(|(name, _)| *name)
            .collect()
    }
}
