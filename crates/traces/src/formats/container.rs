//! Finding the messages in a value that holds several, such as a logged request with its response.
//!
//! The formats share their few ways of wrapping messages, so no reader needs to know of them.

use assay_engine::json::{Json, Text};

/// The keys that may hold messages, with what was sent ahead of what came back.
const MESSAGE_KEYS: [&str; 6] = [
    "request",
    "messages",
    "input",
    "interactions",
    "output",
    "response",
];

/// A whole conversation, or a list of anything.
pub(crate) struct Container<'a> {
    pub(crate) name: Option<Text>,
    pub(crate) parts: Vec<&'a Json>,
}

/// Opens a value that holds other values. `None` for a single message.
pub(crate) fn container(value: &Json) -> Option<Container<'_>> {
    if let Some(items) = value.as_array() {
        return Some(Container {
            name: None,
            parts: items.iter().collect(),
        });
    }
    if is_message(value) {
        return None;
    }
    // A conversation without messages is still one, so an empty list differs from `None`.
    let mut parts: Option<Vec<&Json>> = None;
    for key in MESSAGE_KEYS {
        let Some(member) = value.get(key) else {
            continue;
        };
        if member.get("role").is_some() {
            parts.get_or_insert_default().push(member);
        } else if let Some(inner) = container(member) {
            parts.get_or_insert_default().extend(inner.parts);
        }
    }
    // Further choices are alternatives, of which an agent acts on the first.
    if let Some(choice) = value.items("choices").first()
        && let Some(message) = choice.get("message")
    {
        parts.get_or_insert_default().push(message);
    }
    Some(Container {
        parts: parts?,
        name: value.given("id").map(Json::to_plain),
    })
}

/// Whether the value is one message or call, whose `input` or `output` is then a tool's.
fn is_message(value: &Json) -> bool {
    value.get("tool").is_some()
        || value.get("role").is_some()
        || (value.str("type").is_some() && value.get("messages").is_none())
}
