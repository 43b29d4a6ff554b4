//! Amazon Bedrock's Converse API, whose messages Strands Agents keeps as they are: the blocks for
//! calls and results, and the events of both streams.

use assay_engine::{Outcome, json::Json};

use super::{
    fields::{first_given, held, plain, streamed_tool_name},
    results,
    sink::Sink,
};
use crate::{
    answer::Answer,
    fragment::{CallDelta, Delta},
};

const EVENT_KINDS: [&str; 6] = [
    "messageStart",
    "contentBlockStart",
    "contentBlockDelta",
    "contentBlockStop",
    "messageStop",
    "metadata",
];
/// Strands gives each `message` whole, and its other events have one of these keys.
const STRANDS_PROGRESS_KEYS: [&str; 7] = [
    "init_event_loop",
    "start_event_loop",
    "event_loop_cycle_id",
    "event_loop_throttled_delay",
    "force_stop",
    "tool_stream_event",
    "tool_cancel_event",
];

/// Whether this is a block for a call or a result.
pub(super) fn is_part(block: &Json) -> bool {
    first_given(block, &["toolUse", "toolResult"]).is_some()
}

/// Reads such a block.
pub(super) fn read_part(block: &Json, sink: &mut Sink) -> Result<(), String> {
    if let Some(call) = block.given("toolUse") {
        let id = call.given("toolUseId");
        sink.call(call, id, call.get("name"), call.given("input"))?;
    }
    if let Some(result) = block.given("toolResult") {
        let content = held(result, &["content"], &[])?;
        let answer = match (results::flagged_outcome(result, &["content"]), content) {
            (Some(outcome), _) => Answer::new(outcome, content),
            (None, None) => results::returned(None),
            (None, Some(content)) => open_content(content)
                .ok_or("a result's `content` is in a form that is not known")?,
        };
        sink.result(result.given("toolUseId"), answer);
    }
    Ok(())
}

/// The answer in a result's blocks, each of which has one key for its kind. `None` for another value.
pub(super) fn open_content(content: &Json) -> Option<Answer> {
    const KINDS: [&str; 6] = ["text", "json", "image", "document", "video", "searchResult"];
    let blocks = content.as_array()?;
    let is_block =
        |block: &Json| matches!(block.members(), [(kind, _)] if KINDS.contains(&kind.as_str()));
    if !blocks.iter().all(is_block) {
        return None;
    }
    let values: Vec<_> = blocks
        .iter()
        .filter_map(|block| block.get("json"))
        .collect();
    let value = match values.as_slice() {
        [] => Outcome::join_text(blocks),
        [only] => (*only).clone(),
        several => Json::list(several.iter().copied()),
    };
    Some(results::returned(Some(&value)))
}

/// Whether this is an event of `ConverseStream`.
pub(super) fn is_event(event: &Json) -> bool {
    match event.members() {
        [(kind, body)] if kind == "metadata" => body.get("usage").is_some(),
        [(kind, _)] => EVENT_KINDS.contains(&kind.as_str()),
        _ => false,
    }
}

/// Reads such an event.
pub(super) fn read_event(event: &Json, sink: &mut Sink) -> Result<(), String> {
    if event.get("messageStop").is_some() {
        sink.delta(Delta::End);
    }
    let Some(block) = first_given(event, &["contentBlockStart", "contentBlockDelta"]) else {
        return Ok(());
    };
    let piece = held(block, &["start", "delta"], &[])?.unwrap_or(&Json::Null);
    if let Some(text) = piece.text("text") {
        sink.delta(Delta::Text(text.clone()));
    }
    let others = ["text", "reasoningContent", "citation", "image"];
    if let Some(call) = held(piece, &["toolUse"], &others)? {
        let args = held(call, &["input"], &[])?.map(Json::to_plain);
        sink.delta(Delta::Call(CallDelta {
            index: plain(block, &["contentBlockIndex"]).unwrap_or_default(),
            id: plain(call, &["toolUseId"]),
            tool: streamed_tool_name(call)?,
            args: args.unwrap_or_default(),
        }));
    }
    Ok(())
}

/// Whether this is an event of a Strands agent that is no whole message.
pub(super) fn is_strands_progress(event: &Json) -> bool {
    match event.members() {
        [(key, inner)] if key == "event" => is_event(inner),
        [(key, Json::Bool(true))] if key == "start" => true,
        [(key, Json::String(_))] if key == "result" => true,
        _ => first_given(event, &STRANDS_PROGRESS_KEYS).is_some(),
    }
}
