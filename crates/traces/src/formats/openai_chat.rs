//! OpenAI Chat Completions messages.

use assay_engine::json::Json;

use super::{Sink, listed};
use crate::pairing::Fragment;

/// Other APIs have a `role` too. Taking their messages for ours would lose their calls in silence.
pub(super) fn recognises(message: &Json) -> bool {
    let is_plain = |part: &Json| {
        part.as_str().is_some()
            || part
                .str("type")
                .is_some_and(|kind| !kind.contains("tool") && !kind.contains("function"))
    };
    let parts = || {
        message
            .items("content")
            .iter()
            .chain(message.get("content").filter(|it| it.as_object().is_some()))
    };
    let has_body = || {
        [
            "content",
            "tool_calls",
            "function_call",
            "tool_call_id",
            "refusal",
        ]
        .iter()
        .any(|key| message.get(key).is_some())
    };
    let is_foreign = || {
        ["toolCalls", "toolInvocations", "tool"]
            .iter()
            .any(|key| message.given(key).is_some())
    };
    message.str("role").is_some_and(|role| {
        has_body() && !is_foreign() && (role == "tool" || parts().all(is_plain))
    })
}

pub(super) fn read(message: &Json, sink: &mut Sink) -> Result<(), String> {
    if let Some("tool" | "function") = message.str("role") {
        let has_error = message
            .given("error")
            .is_some_and(|error| *error != Json::Bool(false));
        let failed =
            has_error || message.is_true("is_error") || message.str("status") == Some("error");
        sink.result(
            message.given("tool_call_id"),
            message.given("content"),
            failed,
        );
        return Ok(());
    }
    let calls = listed(message, "tool_calls")?
        .iter()
        .chain(message.given("function_call"));
    // A damaged call hides none of the others.
    let read = calls
        .map(|call| read_call(call, sink))
        .fold(Ok(()), Result::and);
    sink.step(Fragment::TurnEnd);
    read
}

pub(super) fn read_call(call: &Json, sink: &mut Sink) -> Result<(), String> {
    let function = call
        .given("function")
        .or(call.given("custom"))
        .unwrap_or(call);
    let args = ["arguments", "args", "input"]
        .iter()
        .find_map(|key| function.given(key));
    let free_text = super::free_text(args).filter(|_| call.get("custom").is_some());
    sink.call(
        call,
        call.given("id"),
        function.get("name"),
        free_text.as_ref().or(args),
    )
}
