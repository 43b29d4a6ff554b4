//! OpenAI Chat Completions: its calls, and the chunks of its stream. `message` reads the rest.

use assay_engine::json::Json;

use super::{
    fields::{custom_tool_arguments, first_given, held, list_under, plain, streamed_tool_name},
    sink::Sink,
    unread::{self, Likeness},
};
use crate::fragment::{CallDelta, Delta};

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

/// Whether this is a chunk of a stream.
pub(super) fn is_chunk(value: &Json) -> bool {
    value.str("object") == Some("chat.completion.chunk") && value.get("choices").is_some()
}

/// Reads a chunk. Further choices are alternatives, of which an agent acts on the first.
pub(super) fn read_chunk(chunk: &Json, sink: &mut Sink) -> Result<(), String> {
    sink.message.id = plain(chunk, &["id"]);
    for choice in list_under(chunk, "choices")? {
        if plain(choice, &["index"]).is_some_and(|index| index != "0") {
            continue;
        }
        let delta = choice.get("delta").ok_or("a chunk has no `delta`")?;
        if let Some(text) = delta.text("content") {
            sink.delta(Delta::Text(text.clone()));
        }
        let calls = list_under(delta, "tool_calls")?.iter();
        for call in calls.chain(delta.given("function_call")) {
            read_call_delta(call, sink)?;
        }
        let others = unread::members_but(delta, &["tool_calls", "function_call"]);
        unread::check(others, Likeness::Slight, &[])?;
        if choice.given("finish_reason").is_some() {
            sink.delta(Delta::End);
        }
    }
    Ok(())
}

/// Reads a piece of a call, whose name and arguments stand under `function` or in itself.
pub(super) fn read_call_delta(call: &Json, sink: &mut Sink) -> Result<(), String> {
    let function = call.given("function").unwrap_or(call);
    let args = match held(function, &["arguments", "args"], &[])? {
        None => "".into(),
        Some(Json::String(text)) => text.clone(),
        Some(_) => return Err("the arguments of a streamed call must be text".into()),
    };
    sink.delta(Delta::Call(CallDelta {
        index: plain(call, &["index"]).unwrap_or_default(),
        id: plain(call, &["id"]),
        tool: streamed_tool_name(function)?,
        args,
    }));
    Ok(())
}
