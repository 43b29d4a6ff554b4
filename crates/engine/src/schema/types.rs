//! JSON Schema's types, as sets, since `type` may list several and `number` includes `integer`.

use crate::json::Json;

/// A set of JSON Schema types. The default is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    /// Text.
    pub(crate) const STRING: Types = Types(1);
    /// Whole numbers.
    pub(crate) const INTEGER: Types = Types(2);
    /// All numbers, the integers included.
    pub(crate) const NUMBER: Types = Types(2 | 4);
    /// `true` and `false`.
    pub(crate) const BOOLEAN: Types = Types(8);
    /// Lists.
    pub(crate) const ARRAY: Types = Types(16);
    /// Objects.
    pub(crate) const OBJECT: Types = Types(32);
    /// Only `null`.
    pub(crate) const NULL: Types = Types(64);

    /// Each type by its name in a schema, in the order that messages list them.
    pub(crate) const NAMED: [(&'static str, Types); 7] = [
        ("string", Types::STRING),
        ("number", Types::NUMBER),
        ("integer", Types::INTEGER),
        ("boolean", Types::BOOLEAN),
        ("array", Types::ARRAY),
        ("object", Types::OBJECT),
        ("null", Types::NULL),
    ];

    /// The narrowest type of `value`.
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

    /// Whether every type of `other` is in this set.
    pub(crate) fn includes(self, other: Types) -> bool {
        self.0 & other.0 == other.0
    }

    /// The types that are in either set.
    pub(crate) fn union(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    /// The names of the types in the set. `integer` is left out where `number` covers it.
    pub(crate) fn names(self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for (name, types) in Types::NAMED {
            let is_covered = types == Types::INTEGER && self.includes(Types::NUMBER);
            if self.includes(types) && !is_covered {
                names.push(name);
            }
        }
        names
    }
}
