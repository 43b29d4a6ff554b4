//! OpenAI Chat Completions messages.
//!
//! Other APIs have a `role` too. Taking their messages for these would lose their calls in silence,
//! so a message with any sign of another API is not recognised.

use assay_engine::json::Json;

use super::{
    fields::{custom_tool_arguments, first_given, list_under},
    sink::Sink,
};
use crate::pairing::Fragment;

/// A message has at least one of these.
const BODY_KEYS: [&str; 5] = [
    "content",
    "tool_calls",
    "function_call",
    "tool_call_id",
    "refusal",
];

/// Where other APIs keep their calls.
const FOREIGN_KEYS: [&str; 3] = ["toolCalls", "toolInvocations", "tool"];

/// Whether this is a message whose calls, if it has any, are all in OpenAI's form.
pub(super) fn recognises(message: &Json) -> bool {
    let Some(role) = message.str("role") else {
        return false;
    };
    BODY_KEYS.iter().any(|key| message.get(key).is_some())
        && first_given(message, &FOREIGN_KEYS).is_none()
        && (role == "tool" || has_plain_content(message))
}

fn has_plain_content(message: &Json) -> bool {
    match message.get("content") {
        Some(Json::Array(parts)) => parts.iter().all(is_plain_part),
        Some(part @ Json::Object(_)) => is_plain_part(part),
        _ => true,
    }
}

/// Whether a part of a message's content is surely no call and no result.
fn is_plain_part(part: &Json) -> bool {
    match part.str("type") {
        Some(kind) => !kind.contains("tool") && !kind.contains("function"),
        None => part.as_str().is_some(),
    }
}

/// Reads a tool's result, or the calls of any other message.
pub(super) fn read(message: &Json, sink: &mut Sink) -> Result<(), String> {
    if let Some("tool" | "function") = message.str("role") {
        let id = message.given("tool_call_id");
        sink.result(id, message.given("content"), has_failed(message));
        return Ok(());
    }
    let calls = list_under(message, "tool_calls")?;
    read_turn(calls.iter().chain(message.given("function_call")), sink)
}

fn has_failed(result: &Json) -> bool {
    let has_error = result
        .given("error")
        .is_some_and(|error| *error != Json::Bool(false));
    has_error || result.is_true("is_error") || result.str("status") == Some("error")
}

/// Reads calls that were sent together, and gives the first error. A damaged call hides none of
/// the others.
pub(super) fn read_turn<'a>(
    calls: impl IntoIterator<Item = &'a Json>,
    sink: &mut Sink,
) -> Result<(), String> {
    let mut status = Ok(());
    for call in calls {
        status = status.and(read_call(call, sink));
    }
    sink.fragment(Fragment::TurnEnd);
    status
}

/// Reads one call, whose name and arguments stand under `function`, under `custom` or in itself.
pub(super) fn read_call(call: &Json, sink: &mut Sink) -> Result<(), String> {
    let function = first_given(call, &["function", "custom"]).unwrap_or(call);
    let id = call.given("id");
    let name = function.get("name");
    let args = first_given(function, &["arguments", "args", "input"]);
    if call.get("custom").is_some()
        && let Some(args) = custom_tool_arguments(args)
    {
        return sink.call(call, id, name, Some(&args));
    }
    sink.call(call, id, name, args)
}
