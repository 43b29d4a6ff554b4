//! Checks arguments against JSON Schema.
//!
//! The `jsonschema` crate says whether and where a value fails. Beside its validator, each schema
//! is kept as a graph of [`Shape`]s, which answers what a validator cannot: which keys are declared
//! at a place, which repairs the policy consents to there, and how the policy spells a keyword.
//!
//! When a policy loads, `compile` turns each schema into a [`Document`]. For a call, a [`Site`]
//! gathers the subschemas that apply at one place in the arguments, `check` finds the [`Fault`]s,
//! and `describe` puts them into words.

mod check;
mod compile;
mod describe;
mod errors;
mod extras;
mod fault;
mod foreign;
mod hosts;
mod instance;
mod keywords;
mod paths;
mod plain;
mod site;
mod spelling;
mod sql;
mod texts;
mod tool_schema;
mod types;
mod validator;

use std::sync::{Arc, OnceLock};

pub(crate) use compile::compile;
pub(crate) use extras::{Bound, Extras};
pub(crate) use fault::{Fault, Problem};
use foldhash::HashMap;
pub(crate) use keywords::{MODES, SUBSCHEMA_KEYWORDS, VALUE_KEYWORDS};
pub(crate) use paths::with_home;
use regex::Regex;
pub(crate) use site::{Cursor, Site};
pub(crate) use spelling::wrapped_arguments;
pub(crate) use sql::SQL_KEYS;
pub use tool_schema::ToolSchema;
pub(crate) use types::Types;

use crate::json::{Json, Text};

/// Where a schema comes from, which decides how strictly it is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// From a policy's `arguments`, where an unknown keyword is an error.
    Shorthand,
    /// From a policy's `schema`, where an unknown keyword is a warning.
    Schema,
    /// A server's own schema, in which Assay's additions mean nothing.
    Foreign,
    /// Only declares keys, and gets no validator.
    Names,
}

impl Dialect {
    /// Whether Assay's own keywords, such as `max` and `on_violation`, have their meaning.
    fn has_additions(self) -> bool {
        self != Dialect::Foreign
    }
}

/// Who wrote a schema. The documents of one author describe the same fields, so they share types
/// and consent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    /// The tool's own server.
    Tool,
    /// The `tools` entry with this number, which names each of its tools.
    NamedEntry(usize),
    /// The `tools` entry with this number, which has a pattern.
    PatternEntry(usize),
    /// A rule that reads some arguments.
    Rule,
}

impl Author {
    /// Whether its keys are known to be the tool's. Under a pattern or in a rule, a key may be
    /// that of another tool.
    pub(crate) fn knows_tool(self) -> bool {
        matches!(self, Author::Tool | Author::NamedEntry(_))
    }
}

/// A field's `on_violation`: what happens when its value breaks a rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    /// The call is refused, and only a lossless fix may be offered.
    #[default]
    Refuse,
    /// A fix may also move a number to the nearest allowed one.
    Clamp,
    /// A fix may also shorten a text or a list.
    Truncate,
    /// A fix may also leave out an optional field.
    Remove,
    /// No fix may change the field or anything inside it.
    Block,
    /// The fault is a warning, and does not refuse the call.
    Warn,
}

/// One compiled schema.
pub(crate) struct Document {
    /// The name of the rule that its violations are reported under.
    pub(crate) rule: Text,
    author: Author,
    /// The root comes first.
    shapes: Vec<Shape>,
    /// `None` for a document that only declares the arguments that some rule names.
    validators: Option<validator::Validators>,
}

impl Document {
    /// A document that demands only what all arguments must be: an object.
    pub(crate) fn bare(rule: Text) -> Document {
        Document {
            rule,
            author: Author::Rule,
            shapes: vec![Shape::default()],
            validators: None,
        }
    }

    /// Whether it only declares the keys of a rule that warns, and so refuses nothing.
    pub(crate) fn is_only_for_warnings(&self) -> bool {
        let mode = self.shapes.first().and_then(|root| root.mode);
        !self.validates() && mode == Some(Mode::Warn)
    }

    /// Whether it has rules to check, as opposed to only declaring keys.
    pub(crate) fn validates(&self) -> bool {
        self.validators.is_some()
    }
}

/// What one subschema says. It refers to others by their positions in the document's `shapes`.
#[derive(Default)]
pub(crate) struct Shape {
    /// The JSON pointer from the root of the schema.
    pointer: String,
    /// The keywords that hold no subschema, as the policy wrote them.
    written: Vec<(Text, Json)>,
    /// Whether it is the schema `false`.
    refuses_all: bool,
    /// Its own `on_violation`.
    mode: Option<Mode>,
    /// Its own `message`, which words the violations of the value and of its parts.
    message: Option<Text>,
    /// Its own `type`.
    pub(crate) types: Option<Types>,
    /// Whether it gives a type, itself or in all of its branches.
    typed: bool,
    /// What a value must be if nothing gives it a type, so that `"50"` cannot slip past a maximum.
    implied: Vec<Types>,
    /// Whether it says `required: true`.
    requires_itself: bool,
    /// The keys that it lists under `required`, and its properties that say `required: true`.
    required: foldhash::HashSet<Text>,
    /// Every key that it names, with the key's schema if it has one.
    declared: HashMap<Text, Option<usize>>,
    /// The declared keys, by their spelling without letter case, `_` and `-`.
    declared_by_fold: HashMap<Text, Vec<Text>>,
    /// From `patternProperties`.
    patterns: Vec<(Regex, usize)>,
    /// From `additionalProperties`, or else `unevaluatedProperties`.
    other_properties: Option<usize>,
    /// The schemas of the first items of a list, one each.
    prefix_items: Vec<usize>,
    /// The schema of the items after those.
    other_items: Option<usize>,
    /// From `contains` or `unevaluatedItems`, which may or may not apply to a given item.
    contains: Option<usize>,
    /// Subschemas that apply to the same value.
    in_place: Vec<Edge>,
    /// Every subschema, by the piece of an evaluation path that leads to it.
    subschemas: HashMap<Text, usize>,
    pub(crate) extras: Option<Arc<Extras>>,
    /// Compiled when repair first tries this subschema on its own.
    own_validator: OnceLock<Option<validator::Validator>>,
}

/// A link to a subschema that applies to the same value, as under `$ref`, `anyOf` or `then`.
struct Edge {
    keyword: &'static str,
    to: usize,
}

impl Edge {
    /// Whether the subschema applies whatever the value is.
    fn is_certain(&self) -> bool {
        matches!(self.keyword, "$ref" | "allOf")
    }

    fn is_reference(&self) -> bool {
        self.keyword.starts_with('$')
    }
}

impl Shape {
    /// The value of a keyword that holds no subschema, as the policy wrote it.
    pub(crate) fn written(&self, keyword: &str) -> Option<&Json> {
        self.written
            .iter()
            .find(|(name, _)| name == keyword)
            .map(|(_, value)| value)
    }

    /// The values that its `enum` or `const` allows.
    pub(crate) fn members(&self, keyword: &str) -> &[Json] {
        match self.written(keyword) {
            Some(Json::Array(members)) if keyword == "enum" => members,
            Some(value) => std::slice::from_ref(value),
            None => &[],
        }
    }

    /// Its links under one keyword, such as the branches of `anyOf`.
    fn edges(&self, keyword: &str) -> impl Iterator<Item = &Edge> {
        self.in_place
            .iter()
            .filter(move |edge| edge.keyword == keyword)
    }
}

/// A key as one piece of a JSON pointer.
fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
