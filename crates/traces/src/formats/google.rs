//! Google GenAI: the parts of its contents, and the steps of its interactions. Also the events of
//! Google's Agent Development Kit (ADK).
//!
//! Python writes keys as `function_call`, and the API and other languages as `functionCall`.

use assay_engine::{Outcome, json::Json, object};
use jiff::Timestamp;

use super::{
    content,
    fields::{first_given, held, list_under, plain},
    message, results,
    sink::Sink,
    unread::{self, Likeness},
};
use crate::{Role, answer::Answer, fragment::Fragment};

const CALL: [&str; 4] = ["functionCall", "function_call", "toolCall", "tool_call"];
const RESPONSE: [&str; 4] = [
    "functionResponse",
    "function_response",
    "toolResponse",
    "tool_response",
];
const CODE: [&str; 2] = ["executableCode", "executable_code"];
const CODE_RESULT: [&str; 2] = ["codeExecutionResult", "code_execution_result"];
/// A tool that the provider runs may have only a type.
const NAME: [&str; 5] = ["name", "toolName", "tool_name", "toolType", "tool_type"];

/// ADK answers so while a person is asked. The real result follows under the same id.
pub(super) const AWAITS_CONFIRMATION: &str = "This tool call requires confirmation";

/// Whether this is a part for a call or a result.
pub(super) fn is_part(part: &Json) -> bool {
    let keys = [&CALL[..], &RESPONSE, &CODE, &CODE_RESULT];
    part.get("type").is_none() && keys.iter().any(|keys| first_given(part, keys).is_some())
}

/// Reads such a part.
pub(super) fn read_part(part: &Json, sink: &mut Sink) -> Result<(), String> {
    // ADK asks a person by way of a call, which no model sent and no tool runs.
    let name = first_given(part, &CALL)
        .or(first_given(part, &RESPONSE))
        .and_then(|inner| inner.str("name"));
    if name.is_some_and(|name| name.starts_with("adk_request_")) {
        return Ok(());
    }
    if let Some(call) = first_given(part, &CALL) {
        let no_args = object! {};
        let args = held(call, &["args"], &NAME)?.unwrap_or(&no_args);
        sink.call(call, call.given("id"), first_given(call, &NAME), Some(args))?;
    }
    if let Some(result) = first_given(part, &RESPONSE) {
        let response = held(result, &["response"], &NAME)?;
        let error = response.and_then(|response| response.str("error"));
        if !error.is_some_and(|error| error.starts_with(AWAITS_CONFIRMATION)) {
            let mut answer = open_response(response);
            answer.tool = plain(result, &NAME);
            sink.result(result.given("id"), answer);
        }
    }
    let code_tool = Json::from("code_execution");
    if let Some(code) = first_given(part, &CODE) {
        let args = code.without("id");
        sink.call(code, code.given("id"), Some(&code_tool), Some(&args))?;
    }
    if let Some(result) = first_given(part, &CODE_RESULT) {
        let mut answer = match result.str("outcome") {
            Some("OUTCOME_OK") => results::returned(result.given("output")),
            _ => results::failed(None),
        };
        answer.tool = code_tool.as_text().cloned();
        sink.result(result.given("id"), answer);
    }
    Ok(())
}

/// A response must be an object. So a failure is put under `error`, and another value under
/// `result` or `output`.
pub(super) fn open_response(response: Option<&Json>) -> Answer {
    let Some(response) = response else {
        return results::returned(None);
    };
    if let Some(error) = response.given("error")
        && !matches!(error.to_plain().as_str(), "" | "false")
    {
        return results::failed(Some(error));
    }
    match response.members() {
        // Either the tool or something around it has wrapped an error.
        [(_, inner)] if inner.members().len() == 1 && inner.str("error").is_some() => {
            Answer::new(Outcome::Unknown, Some(inner))
        }
        [(key, value)] if key == "result" || key == "output" => results::returned(Some(value)),
        _ => results::returned(Some(response)),
    }
}

/// Whether this is an event of ADK.
pub(super) fn is_event(event: &Json) -> bool {
    event.str("author").is_some()
        && first_given(event, &["invocationId", "invocation_id"]).is_some()
}

/// Reads an event. One that is partial is followed by the whole.
pub(super) fn read_event(event: &Json, sink: &mut Sink) -> Result<(), String> {
    if event.is_true("partial") {
        return Ok(());
    }
    let start = sink.pieces.len();
    sink.message.id = plain(event, &["id"]);
    sink.message.time = event.given("timestamp").and_then(from_seconds);
    if let Some(body) = event.given("content") {
        sink.fragment(Fragment::ShowsResults);
        // Agents write under the user's role too, as when they pass on a result.
        let role = match (event.str("author"), body.str("role")) {
            (Some("user"), _) => Some(Role::User),
            (_, Some("user")) => None,
            _ => Some(Role::Assistant),
        };
        sink.set_role(role);
        content::read_turn(held(body, &["parts"], &[])?, &[], sink)?;
    }
    // Its `actions` hold the program's own state.
    let others = unread::members_but(event, &["content", "actions"]);
    let read = sink.pieces.get(start..).unwrap_or_default();
    unread::check(others, Likeness::Slight, read)
}

fn from_seconds(seconds: &Json) -> Option<Timestamp> {
    let seconds = seconds.as_number()?.as_str().parse().ok()?;
    let elapsed = jiff::SignedDuration::try_from_secs_f64(seconds).ok()?;
    Timestamp::from_duration(elapsed).ok()
}

/// Whether this is a model's response, or a chunk of one.
pub(super) fn is_response(response: &Json) -> bool {
    response.get("candidates").is_some()
}

/// Reads a response. Further candidates are alternatives, of which an agent acts on the first.
pub(super) fn read_response(response: &Json, sink: &mut Sink) -> Result<(), String> {
    // The client lists here the calls that it made by itself, and what came before them.
    let history = first_given(
        response,
        &[
            "automaticFunctionCallingHistory",
            "automatic_function_calling_history",
        ],
    );
    let mut status = Ok(());
    for earlier in history.and_then(Json::as_array).unwrap_or_default() {
        status = status.and(message::read(earlier, sink));
    }
    let candidates = list_under(response, "candidates")?;
    if let Some(candidate) = candidates.first() {
        sink.set_role(Some(Role::Assistant));
        if let Some(body) = candidate.given("content") {
            content::read_turn(held(body, &["parts"], &[])?, &[], sink)?;
        }
        let others = unread::members_but(candidate, &["content"]);
        unread::check(others, Likeness::Slight, &[])?;
    }
    status
}

/// Whether this is a step of an interaction, other than a plain call, which reads like OpenAI's.
pub(super) fn is_step(step: &Json) -> bool {
    let Some(kind) = step.str("type") else {
        return false;
    };
    let is_provider_call = kind.ends_with("_call")
        && step.get("arguments").and_then(Json::as_object).is_some()
        && first_given(step, &["call_id", "status"]).is_none();
    matches!(
        kind,
        "user_input" | "system_input" | "model_output" | "thought"
    ) || (kind.ends_with("_result") && step.get("call_id").is_some())
        || is_provider_call
}

/// Reads such a step.
pub(super) fn read_step(step: &Json, sink: &mut Sink) -> Result<(), String> {
    let kind = step.str("type").unwrap_or_default();
    if let Some(tool) = kind.strip_suffix("_call") {
        let name = step.get("name").cloned().unwrap_or_else(|| tool.into());
        return sink.call(step, step.given("id"), Some(&name), step.get("arguments"));
    }
    let role = match kind {
        "user_input" => Role::User,
        "system_input" => Role::System,
        "model_output" => Role::Assistant,
        "thought" => return Ok(()),
        _ => {
            let answer = results::answer_in(step, &["result"], &["signature"])?;
            sink.result(step.given("call_id"), answer);
            return Ok(());
        }
    };
    sink.set_role(Some(role));
    content::read_turn(step.given("content"), &[], sink)
}
