//! LangChain messages, as `messages_to_dict`, `dumpd` and `model_dump` write them.

use assay_engine::json::Json;

use super::{Sink, listed, openai_chat};
use crate::pairing::Fragment;

/// The message's kind in lower case, and its fields.
fn parts(message: &Json) -> Option<(String, &Json)> {
    let (kind, fields) = match message.get("lc") {
        Some(_) => (
            message.items("id").last()?.as_str()?,
            message.get("kwargs")?,
        ),
        None => (message.str("type")?, message.get("data").unwrap_or(message)),
    };
    let kind = kind
        .trim_end_matches("Chunk")
        .trim_end_matches("Message")
        .to_ascii_lowercase();
    let is_known = matches!(
        kind.as_str(),
        "ai" | "human" | "system" | "tool" | "function" | "chat" | "remove"
    );
    (is_known && fields.get("content").is_some()).then_some((kind, fields))
}

pub(super) fn recognises(message: &Json) -> bool {
    parts(message).is_some()
}

pub(super) fn read(message: &Json, sink: &mut Sink) -> Result<(), String> {
    let Some((kind, fields)) = parts(message) else {
        return Ok(());
    };
    if matches!(kind.as_str(), "tool" | "function") {
        sink.result(
            fields.given("tool_call_id"),
            fields.given("content"),
            fields.str("status") == Some("error"),
        );
        return Ok(());
    }
    let mut calls: Vec<_> = listed(fields, "tool_calls")?
        .iter()
        .chain(listed(fields, "invalid_tool_calls")?)
        .collect();
    // Older versions keep only the provider's own form.
    if let Some(raw) = fields.get("additional_kwargs").filter(|_| calls.is_empty()) {
        calls.extend(
            listed(raw, "tool_calls")?
                .iter()
                .chain(raw.given("function_call")),
        );
    }
    if calls.is_empty() {
        calls.extend(
            fields
                .items("content")
                .iter()
                .filter(|block| matches!(block.str("type"), Some("tool_use" | "tool_call"))),
        );
    }
    let read = calls
        .into_iter()
        .map(|call| openai_chat::read_call(call, sink))
        .fold(Ok(()), Result::and);
    sink.step(Fragment::TurnEnd);
    read
}
