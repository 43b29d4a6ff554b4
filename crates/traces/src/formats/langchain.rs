//! LangChain messages, as `messages_to_dict`, `dumpd` and `model_dump` write them.

use assay_engine::json::Json;

use super::{fields::list_under, openai_chat, sink::Sink};

/// A message, out of the wrapping that its serializer gave it.
struct LangChainMessage<'a> {
    is_tool_result: bool,
    fields: &'a Json,
}

/// Whether this is a message of one of LangChain's classes.
pub(super) fn recognises(value: &Json) -> bool {
    open(value).is_some()
}

/// Reads a tool's result, or the calls of any other message.
pub(super) fn read(value: &Json, sink: &mut Sink) -> Result<(), String> {
    let Some(message) = open(value) else {
        return Ok(());
    };
    let fields = message.fields;
    if message.is_tool_result {
        let failed = fields.str("status") == Some("error");
        let id = fields.given("tool_call_id");
        sink.result(id, fields.given("content"), failed);
        return Ok(());
    }
    openai_chat::read_turn(calls(fields)?, sink)
}

fn open(value: &Json) -> Option<LangChainMessage<'_>> {
    let (class, fields) = if value.get("lc").is_some() {
        // `dumpd` writes the path of the class as `id`.
        (value.items("id").last()?.as_str()?, value.get("kwargs")?)
    } else {
        (value.str("type")?, value.get("data").unwrap_or(value))
    };
    let kind = class
        .trim_end_matches("Chunk")
        .trim_end_matches("Message")
        .to_ascii_lowercase();
    let is_tool_result = match kind.as_str() {
        "tool" | "function" => true,
        "ai" | "human" | "system" | "chat" | "remove" => false,
        _ => return None,
    };
    let has_content = fields.get("content").is_some();
    has_content.then_some(LangChainMessage {
        is_tool_result,
        fields,
    })
}

/// A message may hold the same calls in three forms, so only the first that has any is read.
fn calls(fields: &Json) -> Result<Vec<&Json>, String> {
    let valid = list_under(fields, "tool_calls")?;
    let invalid = list_under(fields, "invalid_tool_calls")?;
    let mut calls: Vec<_> = valid.iter().chain(invalid).collect();
    // Older versions keep only the provider's own form.
    if calls.is_empty()
        && let Some(raw) = fields.get("additional_kwargs")
    {
        calls.extend(list_under(raw, "tool_calls")?);
        if let Some(call) = raw.given("function_call") {
            calls.push(call);
        }
    }
    if calls.is_empty() {
        for block in fields.items("content") {
            if let Some("tool_use" | "tool_call") = block.str("type") {
                calls.push(block);
            }
        }
    }
    Ok(calls)
}
