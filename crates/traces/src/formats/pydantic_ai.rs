//! Pydantic AI: its messages, and the events of its streams.

use assay_engine::{Outcome, json::Json, object};

use super::{
    content,
    fields::{call_id, held, list_under, parse_arguments, plain},
    results,
    sink::Sink,
    unread::{self, Likeness},
};
use crate::{Role, answer::Answer, fragment::Fragment};

/// What a part has beside its arguments or its value.
const PART_KEYS: [&str; 5] = [
    "part_kind",
    "tool_kind",
    "outcome",
    "provider_name",
    "provider_details",
];

/// Whether this is a `ModelRequest` or a `ModelResponse`.
pub(super) fn recognises(message: &Json) -> bool {
    matches!(message.str("kind"), Some("request" | "response")) && message.get("parts").is_some()
}

/// Reads every part, so that a damaged one hides none of the others, and gives the first error.
pub(super) fn read(message: &Json, sink: &mut Sink) -> Result<(), String> {
    // A message has no id, but no two of one run have the same time.
    if let (Some(run), Some(time)) = (message.str("run_id"), message.str("timestamp")) {
        sink.message.id = Some(format!("{run} {time}").into());
    }
    if let Some(name) = plain(message, &["conversation_id"]) {
        sink.message.conversation = Some(name);
    }
    sink.fragment(Fragment::ShowsResults);
    let parts = list_under(message, "parts")?;
    let is_prompt = |part: &Json| part.str("part_kind") == Some("user-prompt");
    let is_result = |part: &Json| part.str("part_kind") == Some("tool-return");
    // A prompt that follows a result is further content that the tool gave.
    let first_result = parts.iter().position(is_result).unwrap_or(parts.len());
    // Every request has the instructions again.
    if let Some(instructions) = message.text("instructions")
        && parts.iter().take(first_result).any(is_prompt)
    {
        sink.set_role(Some(Role::System));
        sink.text(instructions);
    }
    let mut status = Ok(());
    for (place, part) in parts.iter().enumerate() {
        if place < first_result || !is_prompt(part) {
            status = status.and(read_part(part, sink));
        }
    }
    sink.end_turn();
    status
}

/// Whether this is an event of a stream.
pub(super) fn is_event(event: &Json) -> bool {
    event.str("event_kind").is_some()
}

/// Reads an event. Each part comes whole at its end, so its pieces are passed over.
pub(super) fn read_event(event: &Json, sink: &mut Sink) -> Result<(), String> {
    let part = || {
        let part = event.given("part").or(event.given("result"));
        part.ok_or("an event has no `part`")
    };
    match event.str("event_kind").unwrap_or_default() {
        "part_end" | "function_tool_result" | "output_tool_result" => read_part(part()?, sink),
        // A result is not streamed, and so has a start but no end.
        "part_start" if part()?.str("part_kind") == Some("builtin-tool-return") => {
            read_part(part()?, sink)
        }
        "function_tool_call" | "output_tool_call" => {
            let part = part()?;
            let recorded = sink.recorded(part, part.get("tool_name"), Some(arguments(part)?))?;
            let id = call_id(part.given("tool_call_id"));
            sink.fragment(Fragment::Start(id, Box::new(recorded)));
            Ok(())
        }
        // These repeat what the events above give.
        "part_start"
        | "part_delta"
        | "builtin_tool_call"
        | "builtin_tool_result"
        | "deferred_tool_requests"
        | "deferred_tool_results"
        | "agent_run_result" => Ok(()),
        _ => unread::check(unread::members_but(event, &[]), Likeness::Slight, &[]),
    }
}

fn read_part(part: &Json, sink: &mut Sink) -> Result<(), String> {
    let id = part.given("tool_call_id");
    let kind = plain(part, &["part_kind"]).ok_or("a part has no `part_kind`")?;
    let role = match kind.as_str() {
        "system-prompt" => Role::System,
        "user-prompt" => Role::User,
        "text" => Role::Assistant,
        "tool-call" | "builtin-tool-call" => {
            return sink.call(part, id, part.get("tool_name"), Some(&arguments(part)?));
        }
        "tool-return" | "builtin-tool-return" => {
            sink.result(id, answer(part)?);
            return Ok(());
        }
        // Without a tool's name, it is about the model's final answer.
        "retry-prompt" => {
            if part.given("tool_name").is_some() {
                sink.result(id, results::failed(part.given("content")));
            }
            return Ok(());
        }
        _ => return unread::check([(kind.as_str(), part)].into_iter(), Likeness::Slight, &[]),
    };
    if sink.message.role != Some(role) {
        sink.set_role(Some(role));
    }
    content::read(part.get("content").unwrap_or(&Json::Null), sink)
}

/// A call without arguments has null or empty text for them.
fn arguments(part: &Json) -> Result<Json, String> {
    Ok(match held(part, &["args"], &PART_KEYS)? {
        Some(args) if args.as_str() != Some("") => parse_arguments(args),
        _ => object! {},
    })
}

fn answer(part: &Json) -> Result<Answer, String> {
    let mut answer = results::answer_in(part, &["content"], &PART_KEYS)?;
    let is_success = part
        .str("outcome")
        .is_none_or(|outcome| outcome == "success");
    let is_remote = part
        .str("tool_name")
        .is_some_and(|tool| tool.starts_with("mcp_server:"));
    if let Some(content) = part.given("content")
        && is_remote
    {
        answer = results::answer_in(content, &["output", "tools"], &[])?;
    }
    if !is_success && matches!(answer.outcome, Outcome::Returned(_)) {
        answer.outcome = Outcome::Unknown;
    }
    Ok(answer)
}
