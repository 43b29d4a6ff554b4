//! The Vercel AI SDK: the parts of its model and UI messages, its steps, and its streams.

use assay_engine::json::Json;

use super::{
    content,
    fields::{first_given, role_named},
    results,
    sink::Sink,
};
use crate::{
    Role,
    answer::Answer,
    fragment::{Delta, Fragment},
};

/// A result in a step or a stream repeats its call's arguments.
const RESULT_KEYS: [&str; 4] = ["input", "args", "title", "toolMetadata"];
/// The events of a stream that hold nothing, or only pieces of what comes whole later.
const OTHER_EVENTS: [&str; 16] = [
    "start",
    "finish",
    "abort",
    "raw",
    "text-start",
    "reasoning-start",
    "reasoning-delta",
    "reasoning-end",
    "tool-input-start",
    "tool-input-delta",
    "tool-input-end",
    "message-metadata",
    "source",
    "source-url",
    "source-document",
    "file",
];

/// Whether this is a part for a call or a result, or the start of a step.
pub(super) fn is_part(part: &Json) -> bool {
    part.str("type").is_some_and(|kind| {
        kind.starts_with("tool-") || matches!(kind, "dynamic-tool" | "step-start")
    })
}

/// Reads such a part.
pub(super) fn read_part(part: &Json, sink: &mut Sink) -> Result<(), String> {
    let kind = part.str("type").unwrap_or_default();
    // A UI message names the tool in the type, and that may be any name.
    if let Some(state) = part.str("state") {
        let name = kind.strip_prefix("tool-").map(Json::from);
        return read_ui_part(part, name.as_ref().or(part.get("toolName")), state, sink);
    }
    let id = part.given("toolCallId");
    match kind {
        "step-start" => sink.end_turn(),
        "tool-call" | "tool-input-available" => read_call(part, part.get("toolName"), sink)?,
        "tool-input-error" => {
            read_call(part, part.get("toolName"), sink)?;
            sink.result(id, results::failed(None));
        }
        "tool-result" | "tool-output-available" if part.is_true("preliminary") => {}
        "tool-result" if first_given(part, &["input", "args", "result"]).is_none() => {
            sink.result(id, open_model_output(part)?);
        }
        "tool-result" | "tool-output-available" => sink.result(id, raw_answer(part)?),
        "tool-error" | "tool-output-error" | "tool-output-denied" => {
            let message = first_given(part, &["error", "errorText"]);
            sink.result(id, results::failed(message));
        }
        "tool-approval-request" | "tool-approval-response" => sink.fragment(Fragment::ShowsResults),
        _ => return Err(format!("a part of the kind `{kind}` is not known")),
    }
    Ok(())
}

fn read_call(part: &Json, name: Option<&Json>, sink: &mut Sink) -> Result<(), String> {
    let args = first_given(part, &["input", "args", "rawInput"]);
    sink.call(part, part.given("toolCallId"), name, args)
}

/// In a UI message, one part is both a call and its result.
fn read_ui_part(
    part: &Json,
    name: Option<&Json>,
    state: &str,
    sink: &mut Sink,
) -> Result<(), String> {
    let answer = match state {
        // The model has not finished writing the call.
        "input-streaming" => return Ok(()),
        "output-available" if !part.is_true("preliminary") => {
            Some(raw_answer(&part.without("state"))?)
        }
        "output-error" | "output-denied" => Some(results::failed(part.given("errorText"))),
        _ => None,
    };
    read_call(part, name, sink)?;
    match answer {
        Some(answer) => sink.late_result(part.given("toolCallId"), answer),
        None => sink.fragment(Fragment::ShowsResults),
    }
    Ok(())
}

fn raw_answer(part: &Json) -> Result<Answer, String> {
    results::answer_in(part, &["output", "result"], &RESULT_KEYS)
}

/// A message for the model has the tool's value inside an object that says its kind.
fn open_model_output(part: &Json) -> Result<Answer, String> {
    let output = part.given("output").ok_or("a result has no `output`")?;
    match output.str("type") {
        Some("text" | "json" | "content") => results::answer_in(output, &["value"], &[]),
        Some("error-text" | "error-json" | "execution-denied") => {
            Ok(results::failed(output.given("value")))
        }
        _ => Err("the `output` of a result is in a form that is not known".into()),
    }
}

/// Whether this is one of the `steps` of `generateText` or `streamText`.
pub(super) fn is_step(step: &Json) -> bool {
    step.get("finishReason").is_some() && step.get("content").and_then(Json::as_array).is_some()
}

/// Reads a step. Its `response` only repeats the content of this step and those before.
pub(super) fn read_step(step: &Json, sink: &mut Sink) -> Result<(), String> {
    sink.fragment(Fragment::ShowsResults);
    // A run that was approved starts with the results of calls that only the run before it holds.
    let response = step
        .get("response")
        .map(|response| response.items("messages"));
    if response
        .and_then(<[Json]>::first)
        .is_some_and(|first| first.str("role") == Some("tool"))
    {
        sink.problem("this run starts with the result of an earlier call; save the messages in place of the steps".into());
    }
    read_prompt(step, sink);
    sink.set_role(Some(Role::Assistant));
    content::read_turn(step.get("content"), &[], sink)
}

/// Reads what is new in the request of a step, if the SDK has kept that.
fn read_prompt(step: &Json, sink: &mut Sink) {
    let Some(request) = step.get("request") else {
        return;
    };
    let request = request.given("body").unwrap_or(request);
    let messages = first_given(request, &["messages", "input"]).and_then(Json::as_array);
    let role_of = |message: &Json| message.str("role").and_then(role_named);
    let is_older = |message: &Json| matches!(role_of(message), None | Some(Role::Assistant));
    let newest = messages.unwrap_or_default().rsplit(is_older).next();
    for message in newest.unwrap_or_default() {
        sink.set_role(role_of(message));
        if let Some(text) = message.text("content") {
            sink.text(text);
        }
        for part in message.items("content") {
            if let Some(text) = part.text("text") {
                sink.text(text);
            }
        }
    }
}

/// Whether this is an event of `fullStream` or of a stream of UI messages.
pub(super) fn is_event(event: &Json) -> bool {
    let Some(kind) = event.str("type") else {
        return false;
    };
    matches!(
        kind,
        "start-step" | "finish-step" | "text-delta" | "text-end"
    ) || OTHER_EVENTS.contains(&kind)
        || kind.starts_with("data-")
        || is_part(event)
}

/// Reads such an event.
pub(super) fn read_event(event: &Json, sink: &mut Sink) -> Result<(), String> {
    match event.str("type").unwrap_or_default() {
        "start-step" => {
            sink.fragment(Fragment::ShowsResults);
            read_prompt(event, sink);
        }
        "finish-step" => sink.end_turn(),
        "text-delta" => {
            if let Some(Json::String(text)) = first_given(event, &["text", "delta"]) {
                sink.delta(Delta::Text(text.clone()));
            }
        }
        kind if OTHER_EVENTS.contains(&kind) => {}
        _ if is_part(event) => read_part(event, sink)?,
        _ => {}
    }
    Ok(())
}
