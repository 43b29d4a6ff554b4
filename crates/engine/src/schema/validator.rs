//! Builds the `jsonschema` crate's validators for a document.
//!
//! All are built with the same options, so a subschema means the same alone as in its document.

use std::sync::{Arc, OnceLock};

use jsonschema::{Draft, Keyword, PatternOptions, Registry, ValidationError, ValidationOptions};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{
    Cursor, Extras, Shape,
    instance::{Instance, Representation, rounded},
};
use crate::json::Json;

/// A validator that reads Assay's own JSON values.
pub(super) type Validator = jsonschema::Validator<Representation>;

/// Stands in a schema for the keywords of its [`Extras`]. Its value is the position of the shape.
pub(super) const EXTRAS_KEYWORD: &str = "x-assay";
/// What relative references resolve against. Nothing is ever fetched.
pub(super) const BASE_URI: &str = "https://schema.invalid/";

/// A document's validator, and what it takes to build one for a subschema.
pub(super) struct Validators {
    /// Unset until its first use, for a [plain](super::plain) schema.
    pub(super) root: OnceLock<Option<Validator>>,
    /// The schema as the validator saw it, for compiling a subschema later.
    pub(super) standard: Value,
    pub(super) draft: Draft,
}

/// Lets the validator check [`Extras`], so that they also count under `anyOf`, `not` and `if`.
struct ExtrasKeyword(Arc<Extras>);

impl<'i> Keyword<'i, Representation> for ExtrasKeyword {
    fn validate(&self, instance: Instance<'i>) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) {
            return Ok(());
        }
        instance.count_error();
        Err(ValidationError::custom(""))
    }

    fn is_valid(&self, instance: Instance<'i>) -> bool {
        let mut valid = true;
        // Reading SQL or a path takes time in proportion to its length.
        let length = instance.read().as_str().map_or(0, str::len);
        self.0
            .check(instance.spend(length / 4), instance.meter(), |_| {
                valid = false
            });
        valid
    }
}

/// The options for every validator of the document that has these shapes.
pub(super) fn options<'i>(
    shapes: &[Shape],
) -> ValidationOptions<'i, Arc<dyn jsonschema::Retrieve>, Representation> {
    let by_position: Vec<_> = shapes.iter().map(|shape| shape.extras.clone()).collect();
    jsonschema::options_for()
        .offline()
        .should_validate_formats(true)
        .with_pattern_options(PatternOptions::regex())
        .with_keyword(EXTRAS_KEYWORD, move |_, position, _| {
            if let Some(position) = position.as_u64()
                && let Some(Some(extras)) = by_position.get(position as usize)
            {
                Ok(Box::new(ExtrasKeyword(Arc::clone(extras))))
            } else {
                Err(ValidationError::schema("a reserved keyword"))
            }
        })
}

impl<'p> Cursor<'p> {
    /// The validator of this subschema on its own.
    pub(super) fn validator(&self) -> Option<&'p Validator> {
        let validators = self.document.validators.as_ref()?;
        if self.shape.pointer.is_empty() {
            let build = || {
                options(&self.document.shapes)
                    .build(&validators.standard)
                    .ok()
            };
            return validators.root.get_or_init(build).as_ref();
        }
        let build = || validators.build_at(&self.shape.pointer, &self.document.shapes);
        self.shape.own_validator.get_or_init(build).as_ref()
    }

    /// An evaluation path of [`Cursor::validator`], less the `$ref` that leads to this subschema.
    pub(super) fn own_part_of<'e>(&self, evaluation_path: &'e str) -> &'e str {
        if self.shape.pointer.is_empty() {
            return evaluation_path;
        }
        evaluation_path
            .strip_prefix("/$ref")
            .unwrap_or(evaluation_path)
    }
}

impl Validators {
    /// Builds a validator for the subschema at `pointer`.
    ///
    /// It enters the document by a `$ref`, so that the subschema's own references still resolve.
    fn build_at(&self, pointer: &str, shapes: &[Shape]) -> Option<Validator> {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'~');
        let resource = self.draft.create_resource_ref(&self.standard);
        let builder = Registry::new().add(BASE_URI, resource).ok()?;
        let registry = builder.prepare().ok()?;
        let target = format!("{BASE_URI}#{}", utf8_percent_encode(pointer, ESCAPED));
        let schema = serde_json::json!({ "$ref": target });
        options(shapes).with_registry(&registry).build(&schema).ok()
    }
}

/// `value` in the form that `jsonschema` takes for a schema. Numbers are rounded to 64 bits.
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
