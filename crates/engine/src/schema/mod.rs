//! Arguments against JSON Schema.
//!
//! The `jsonschema` crate says whether and where a value fails. Beside its validator, each schema is
//! kept as a graph of [`Shape`]s, which answers what a validator cannot: which keys are declared at a
//! place, which repairs the policy consents to there, and how the policy spells a keyword.

mod compile;
mod describe;
mod extras;
mod fault;
mod instance;
mod site;
mod tool_schema;
mod types;
mod validator;

use std::sync::{Arc, OnceLock};

pub(crate) use compile::{Dialect, MODES, SUBSCHEMA_KEYWORDS, VALUE_KEYWORDS, compile};
pub(crate) use extras::{Bound, Extras};
pub(crate) use fault::{Fault, Problem, wrapped};
use foldhash::HashMap;
use regex::Regex;
pub(crate) use site::{Cursor, Site};
pub use tool_schema::ToolSchema;
pub(crate) use types::Types;

use crate::json::{Json, Text};

/// A field's `on_violation`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Refuse,
    Clamp,
    Truncate,
    Remove,
    Block,
    Warn,
}

/// One compiled schema.
pub(crate) struct Document {
    pub(crate) rule: Text,
    /// Documents of one `tools` entry describe the same fields, so they share types and consent.
    entry: usize,
    /// The root comes first.
    shapes: Vec<Shape>,
    /// `None` for a document that only declares the arguments that some rule names.
    validators: Option<validator::Validators>,
}

impl Document {
    /// Demands only what all arguments must be: an object.
    pub(crate) fn bare(rule: Text) -> Document {
        Document {
            rule,
            entry: 0,
            shapes: vec![Shape::default()],
            validators: None,
        }
    }

    pub(crate) fn validates(&self) -> bool {
        self.validators.is_some()
    }
}

#[derive(Default)]
pub(crate) struct Shape {
    pointer: String,
    /// The keywords that hold no subschema, as the policy wrote them.
    written: Vec<(Text, Json)>,
    mode: Option<Mode>,
    pub(crate) types: Option<Types>,
    /// Whether it gives a type, itself or in all of its branches.
    typed: bool,
    /// What a value must be if nothing gives it a type, so that `"50"` cannot slip past a maximum.
    implied: Vec<Types>,
    /// It says `required: true`.
    requires_itself: bool,
    required: foldhash::HashSet<Text>,
    /// Every key that it names, with the key's schema if it has one.
    declared: HashMap<Text, Option<usize>>,
    declared_by_fold: HashMap<Text, Vec<Text>>,
    patterns: Vec<(Regex, usize)>,
    other_properties: Option<usize>,
    prefix_items: Vec<usize>,
    other_items: Option<usize>,
    contains: Option<usize>,
    /// Subschemas that apply to the same value.
    in_place: Vec<Edge>,
    /// Every subschema, by the piece of an evaluation path that leads to it.
    subschemas: HashMap<Text, usize>,
    pub(crate) extras: Option<Arc<Extras>>,
    /// Compiled when repair first tries this subschema on its own.
    alone: OnceLock<Option<validator::Validator>>,
}

struct Edge {
    keyword: &'static str,
    to: usize,
}

impl Edge {
    fn is_certain(&self) -> bool {
        matches!(self.keyword, "$ref" | "allOf")
    }
}

impl Shape {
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
            value => value.map(std::slice::from_ref).unwrap_or_default(),
        }
    }
}

fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
