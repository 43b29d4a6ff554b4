//! Rewrites a server's schema so that a standard validator reads it as that server would.
//!
//! Generators write OpenAPI's `nullable`, `null` for a list that is empty, and formats that their
//! own validators read more widely than ours.

use super::keywords::{HOLD_A_MAP, with_subschemas};
use crate::{json::Json, object};

/// These describe a value and demand nothing of it.
const ANNOTATIONS: [&str; 4] = [
    "format",
    "contentEncoding",
    "contentMediaType",
    "contentSchema",
];
/// Beside `type` and `enum`, these are the keywords that can refuse null.
const MAY_REFUSE_NULL: [&str; 6] = ["$ref", "allOf", "anyOf", "oneOf", "not", "const"];

/// `schema` and all its subschemas in standard form.
pub(super) fn standardize(schema: &Json) -> Json {
    if let Some(schemas) = schema.as_array() {
        return Json::list(schemas.iter().map(standardize));
    }
    if schema.as_object().is_none() {
        return schema.clone();
    }
    let mut members = Vec::new();
    for (keyword, value) in schema.members() {
        if demands_nothing(keyword, value) {
            continue;
        }
        let standard = if HOLD_A_MAP.split(' ').any(|name| name == keyword) {
            standardize_each(value)
        } else if with_subschemas().any(|name| name == keyword) {
            standardize(value)
        } else if keyword == "components"
            && let Some(schemas) = value.get("schemas")
        {
            // References into an OpenAPI document lead here.
            value.with("schemas", standardize_each(schemas))
        } else {
            value.clone()
        };
        members.push((keyword.clone(), standard));
    }
    let standard = Json::from_iter(members);
    if schema.is_true("nullable") || schema.is_true("x-nullable") {
        admitting_null(standard)
    } else {
        standard
    }
}

fn standardize_each(schemas: &Json) -> Json {
    if schemas.as_object().is_none() {
        return schemas.clone();
    }
    let members = schemas.members().iter();
    members
        .map(|(name, schema)| (name.clone(), standardize(schema)))
        .collect()
}

fn demands_nothing(keyword: &str, value: &Json) -> bool {
    match value {
        Json::Null => keyword != "const",
        // On a property, this is Assay's own addition.
        Json::Bool(_) if keyword == "required" => true,
        _ => ANNOTATIONS.contains(&keyword),
    }
}

/// Subschemas stay where they are if they can, since a reference may lead to them.
fn admitting_null(mut schema: Json) -> Json {
    for (keyword, null) in [("type", Json::from("null")), ("enum", Json::Null)] {
        let Some(written) = schema.get(keyword) else {
            continue;
        };
        let listed = written.as_array().unwrap_or(std::slice::from_ref(written));
        if !listed.contains(&null) {
            schema = schema.with(keyword, Json::list(listed.iter().chain([&null])));
        }
    }
    let (refusing, others): (Vec<_>, Vec<_>) = schema
        .members()
        .iter()
        .cloned()
        .partition(|(keyword, _)| MAY_REFUSE_NULL.contains(&keyword.as_str()));
    if refusing.is_empty() {
        return schema;
    }
    let branches = [Json::from_iter(refusing), object! { "type" => "null" }];
    Json::from_iter(others).with("anyOf", Json::list(branches))
}
