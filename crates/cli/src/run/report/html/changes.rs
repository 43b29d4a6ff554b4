//! The fields in which a fix differs from what was sent.

use assay_engine::{json::Json, object};

/// Each changed field as `{field, before, after}`. A side that lacks the field is left out.
///
/// The values go as text, since a script would round long numbers.
pub(super) fn between(before: &Json, after: &Json) -> Json {
    let mut changes = Vec::new();
    compare("", Some(before), Some(after), &mut changes);
    Json::list(changes)
}

fn compare(field: &str, before: Option<&Json>, after: Option<&Json>, changes: &mut Vec<Json>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Json::Object(before)), Some(Json::Object(after))) => {
            let added = after
                .members()
                .iter()
                .filter(|(key, _)| before.get(key).is_none());
            for (key, _) in before.members().iter().chain(added) {
                let dot = if field.is_empty() { "" } else { "." };
                compare(
                    &format!("{field}{dot}{key}"),
                    before.get(key),
                    after.get(key),
                    changes,
                );
            }
        }
        // In lists of different lengths, nobody knows which items belong together.
        (Some(Json::Array(before)), Some(Json::Array(after))) if before.len() == after.len() => {
            for (index, (before, after)) in before.iter().zip(after.iter()).enumerate() {
                compare(
                    &format!("{field}[{index}]"),
                    Some(before),
                    Some(after),
                    changes,
                );
            }
        }
        _ => changes.push(object! {
            "field" => field,
            "before" => before.map(Json::to_text),
            "after" => after.map(Json::to_text),
        }),
    }
}
