//! A span's attributes as plain JSON, so that a convention need not know how they were exported.

use std::collections::BTreeMap;

use assay_engine::json::{Json, Number};

/// What the attributes of a span say about the tool call that it records.
pub(super) struct ToolAttributes {
    pub(super) name: Option<Json>,
    pub(super) args: Option<Json>,
    pub(super) result: Option<Json>,
}

/// Finds an attribute in OTLP's list of pairs, a flat map, or a map nested at the dots.
pub(super) fn attribute(span: &Json, name: &str) -> Option<Json> {
    let attributes = span.get("attributes")?;
    if let Some(pairs) = attributes.as_array() {
        let pair = pairs.iter().find(|pair| pair.str("key") == Some(name))?;
        return pair.get("value").map(decode_any_value);
    }
    attributes
        .given(name)
        .or_else(|| name.split('.').try_fold(attributes, Json::given))
        .cloned()
}

/// The first of these attributes that the span has.
pub(super) fn first_attribute(span: &Json, names: &[&str]) -> Option<Json> {
    names.iter().find_map(|name| attribute(span, name))
}

/// Decodes OTLP's `AnyValue`: an object whose one key names the type of what it holds.
fn decode_any_value(value: &Json) -> Json {
    let Some((kind, inner)) = value.members().first() else {
        return Json::Null;
    };
    match (kind.as_str(), inner) {
        ("arrayValue", _) => Json::list(inner.items("values").iter().map(decode_any_value)),
        ("kvlistValue", _) => decode_pairs(inner.items("values")),
        ("intValue", Json::String(digits)) => {
            Number::parse(digits).map_or(Json::Null, Json::Number)
        }
        _ => inner.clone(),
    }
}

fn decode_pairs(pairs: &[Json]) -> Json {
    // A list of pairs may repeat a key, which an object must not.
    let mut members = BTreeMap::new();
    for pair in pairs {
        if let Some(key) = pair.text("key")
            && let Some(value) = pair.get("value")
        {
            members.insert(key.clone(), decode_any_value(value));
        }
    }
    members.into_iter().collect()
}
