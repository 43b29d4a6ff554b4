//! Building the `jsonschema` crate's validators for a document.

use std::sync::Arc;

use jsonschema::{Draft, Keyword, PatternOptions, Registry, ValidationError, ValidationOptions};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{
    Cursor, Extras, Shape,
    instance::{Representation, Seen, rounded},
};
use crate::json::Json;

pub(super) type Validator = jsonschema::Validator<Representation>;

/// Stands in a schema for the keywords of its [`Extras`]. Its value is the position of the shape.
pub(super) const EXTRAS_KEYWORD: &str = "x-assay";
/// What relative references resolve against. Nothing is ever fetched.
pub(super) const BASE_URI: &str = "https://schema.invalid/";

pub(super) struct Validators {
    pub(super) root: Validator,
    /// The schema as the validator saw it, for compiling a subschema later.
    pub(super) standard: Value,
    pub(super) draft: Draft,
}

struct ExtrasKeyword(Arc<Extras>);

impl<'i> Keyword<'i, Representation> for ExtrasKeyword {
    fn validate(&self, instance: Seen<'i>) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            return Ok(());
        }
        instance.count_error();
        Err(ValidationError::custom(""))
    }

    fn is_valid(&self, instance: Seen<'i>) -> bool {
        let mut valid = true;
        self.0.problems(instance.read(), |_| valid = false);
        valid
    }
}

pub(super) fn options<'i>(
    shapes: &[Shape],
) -> ValidationOptions<'i, Arc<dyn jsonschema::Retrieve>, Representation> {
    let extras: Vec<_> = shapes.iter().map(|shape| shape.extras.clone()).collect();
    jsonschema::options_for()
        .offline()
        .should_validate_formats(true)
        .with_pattern_options(PatternOptions::regex())
        .with_keyword(EXTRAS_KEYWORD, move |_, position, _| {
            let found = position
                .as_u64()
                .and_then(|position| extras.get(position as usize)?.clone());
            Ok(Box::new(ExtrasKeyword(found.ok_or_else(|| {
                ValidationError::schema("a reserved keyword")
            })?)))
        })
}

impl<'p> Cursor<'p> {
    /// The validator of this subschema on its own, with the way to the subschema in its evaluation paths.
    pub(super) fn validator(&self) -> Option<(&'p Validator, &'static str)> {
        const IN_FRAGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'~');
        let Validators {
            root,
            standard,
            draft,
        } = self.document.validators.as_ref()?;
        if self.shape.pointer.is_empty() {
            return Some((root, ""));
        }
        let build = || {
            let registry = Registry::new()
                .add(BASE_URI, draft.create_resource_ref(standard))
                .ok()?
                .prepare()
                .ok()?;
            let target = format!(
                "{BASE_URI}#{}",
                utf8_percent_encode(&self.shape.pointer, IN_FRAGMENT)
            );
            options(&self.document.shapes)
                .with_registry(&registry)
                .build(&serde_json::json!({ "$ref": target }))
                .ok()
        };
        Some((self.shape.alone.get_or_init(build).as_ref()?, "/$ref"))
    }
}

pub(super) fn to_serde(value: &Json) -> Value {
    match value {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => Value::Number(rounded(number)),
        Json::String(text) => Value::String(text.to_string()),
        Json::Array(items) => items.iter().map(to_serde).collect(),
        Json::Object(_) => value
            .members()
            .iter()
            .map(|(key, member)| (key.to_string(), to_serde(member)))
            .collect(),
    }
}
