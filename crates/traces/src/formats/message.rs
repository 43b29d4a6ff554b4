//! A message that has a `role`. Most APIs write theirs so, and differ only in its parts.

use assay_engine::json::Json;

use super::{
    content,
    fields::{first_given, list_under, plain, role_named, role_word},
    results,
    sink::Sink,
    unread::{self, Likeness},
};

/// A message has at least one of these.
const BODY_KEYS: [&str; 6] = [
    "content",
    "parts",
    "tool_calls",
    "function_call",
    "tool_call_id",
    "refusal",
];

/// Where other APIs keep their calls.
const FOREIGN_KEYS: [&str; 3] = ["toolCalls", "toolInvocations", "tool"];

/// Whether this is a message. Google's need no role.
pub(super) fn recognises(message: &Json) -> bool {
    let has_body = match message.str("role") {
        Some(_) => BODY_KEYS.iter().any(|key| message.get(key).is_some()),
        None => {
            let mut others = unread::members_but(message, &["parts", "role"]);
            !message.items("parts").is_empty() && others.next().is_none()
        }
    };
    has_body && first_given(message, &FOREIGN_KEYS).is_none()
}

/// Reads a tool's result, or the text, calls and results of any other message.
pub(super) fn read(message: &Json, sink: &mut Sink) -> Result<(), String> {
    let role = role_word(message.str("role").unwrap_or("user"));
    let speaker = role_named(&role);
    // The Vercel AI SDK once wrote a message's text under both keys, and its calls under `parts`.
    let body = first_given(message, &["parts", "content"]);
    let first_part = body.and_then(Json::as_array).and_then(<[Json]>::first);

    let id = message.given("tool_call_id");
    let names_a_call = plain(message, &["tool_call_id"]).is_some();
    if role == "tool" || role == "function" || (names_a_call && role != "assistant") {
        if id.is_some() || !first_part.is_some_and(|part| content::is_tool_part(part, sink)) {
            sink.result(id, results::answer_in(message, &["content"], &[])?);
            return Ok(());
        }
    } else if speaker.is_none() && (role.contains("tool") || role.contains("function")) {
        return Err(format!("a message with the role `{role}` is not known"));
    }

    sink.set_role(speaker);
    let start = sink.pieces.len();
    let listed = list_under(message, "tool_calls")?.iter();
    let calls: Vec<_> = listed.chain(message.given("function_call")).collect();
    content::read_turn(body, &calls, sink)?;

    let body_key = if message.given("parts").is_some() {
        "parts"
    } else {
        "content"
    };
    let read_keys = ["role", body_key, "tool_calls", "function_call", "metadata"];
    let others = unread::members_but(message, &read_keys);
    let read = sink.pieces.get(start..).unwrap_or_default();
    unread::check(others, Likeness::Slight, read)
}
