//! Parsing one value of a trace.
//!
//! Results are read leniently, since tools write what they like. Doubt about anything else could
//! hide a call or let its arguments pass, so there it is an error.

use assay_engine::{
    Call,
    json::{Json, Object, ParseError},
};

use crate::python_repr;

/// The keys under which formats keep the arguments of a call.
const ARGUMENT_KEYS: [&str; 5] = ["args", "arguments", "input", "inputs", "sent_args"];

/// Where a value stands in a trace.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Structure,
    Arguments,
}

/// Parses one line of JSON Lines.
pub(crate) fn line(text: &[u8]) -> Result<Json, ParseError> {
    Json::parse(text).or_else(|_| document(text, |_, _| ()))
}

/// Parses a value, and tells `on_object` the offset at which each object starts.
pub(crate) fn document(
    text: &[u8],
    on_object: impl FnMut(&Object, usize),
) -> Result<Json, ParseError> {
    let value = Json::parse_located(text, on_object)?;
    if has_harmful_doubt(&value, Place::Structure) {
        // The strict parser says what is wrong, and where.
        Json::parse(text)?;
    }
    Ok(value)
}

/// Parses arguments that were written as text. `None` if they have no one meaning.
pub(crate) fn arguments(text: &str) -> Option<Json> {
    if let Ok(plain) = Json::parse(text.as_bytes()) {
        return Some(plain);
    }
    let value = Json::parse_lenient(text.as_bytes()).ok()?;
    if has_harmful_doubt(&value, Place::Arguments) {
        return None;
    }
    Some(value)
}

/// The objects that lie in the arguments of `call`, each with the argument that holds it. They may be
/// written as they are, as JSON or Python text, or alone in a list, as producers wrap arguments.
pub fn nested_objects(call: &Call) -> Vec<(&str, Json)> {
    let mut found = Vec::new();
    for (key, member) in call.args.as_ref().map(Json::members).unwrap_or_default() {
        let Some(outer) = as_wrapped_object(member) else {
            continue;
        };
        for (_, member) in outer.members() {
            found.extend(as_wrapped_object(member).map(|inner| (key.as_str(), inner)));
        }
        found.push((key.as_str(), outer));
    }
    found
}

fn as_wrapped_object(value: &Json) -> Option<Json> {
    let object = match (value.as_array(), value.as_str()) {
        (Some([only]), _) => only.clone(),
        (_, Some(text)) if text.starts_with('{') => {
            arguments(text).or_else(|| python_repr::parse(text))?
        }
        _ => value.clone(),
    };
    if object.members().is_empty() {
        None
    } else {
        Some(object)
    }
}

fn has_harmful_doubt(value: &Json, place: Place) -> bool {
    if value.is_ambiguous() || (place == Place::Arguments && value.is_not_finite()) {
        return true;
    }
    for (key, member) in value.members() {
        let is_harmful = match key.as_str() {
            "result" if place == Place::Structure => false,
            key if ARGUMENT_KEYS.contains(&key) => has_harmful_doubt(member, Place::Arguments),
            _ => has_harmful_doubt(member, place),
        };
        if is_harmful {
            return true;
        }
    }
    let mut items = value.as_array().unwrap_or_default().iter();
    items.any(|item| has_harmful_doubt(item, place))
}
