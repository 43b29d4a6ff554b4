//! Schemas that only lead the way to Assay's own keywords, such as a rule for a path.
//!
//! The first validator of a process takes 2 ms to build, which is half the time of a hook. A plain
//! schema cannot fail to build, so that is put off until a value fails it and needs its faults.

use serde_json::Value;

use super::{Cursor, Shape, validator::EXTRAS_KEYWORD};
use crate::{Halt, Meter, json::Json};

/// Whether a schema in its standard form is plain.
pub(super) fn is_plain(schema: &Value) -> bool {
    let is_plain_keyword = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "properties" => value
            .as_object()
            .is_some_and(|members| members.values().all(is_plain)),
        "items" => is_plain(value),
        EXTRAS_KEYWORD | "message" | "on_violation" => true,
        _ => false,
    };
    schema
        .as_object()
        .is_some_and(|keywords| keywords.iter().all(is_plain_keyword))
}

impl Cursor<'_> {
    /// Whether this is the root of a schema that has no validator yet, and `value` passes it.
    pub(super) fn passes_unbuilt(&self, value: &Json, meter: &Meter) -> Result<bool, Halt> {
        match &self.document.validators {
            Some(validators)
                if validators.root.get().is_none() && self.shape.pointer.is_empty() =>
            {
                passes(&validators.standard, &self.document.shapes, value, meter)
            }
            _ => Ok(false),
        }
    }
}

fn passes(schema: &Value, shapes: &[Shape], value: &Json, meter: &Meter) -> Result<bool, Halt> {
    meter.spend(1 + value.as_str().map_or(0, str::len) / 4)?;
    let mut is_valid = true;
    if let Some(position) = schema.get(EXTRAS_KEYWORD) {
        let shape = position
            .as_u64()
            .and_then(|position| shapes.get(position as usize));
        match shape.and_then(|shape| shape.extras.as_ref()) {
            Some(extras) => extras.check(value, Some(meter), |_| is_valid = false),
            None => is_valid = false,
        }
    }
    if let Some(properties) = schema.get("properties") {
        for (key, member) in value.members() {
            if let Some(property) = properties.get(key.as_str()) {
                is_valid &= passes(property, shapes, member, meter)?;
            }
        }
    }
    if let Some(items) = schema.get("items") {
        for item in value.as_array().unwrap_or_default() {
            is_valid &= passes(items, shapes, item, meter)?;
        }
    }
    Ok(is_valid)
}
