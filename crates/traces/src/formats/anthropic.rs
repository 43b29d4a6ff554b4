//! Anthropic Messages. Those without tool blocks read the same as OpenAI's.

use assay_engine::json::Json;

use super::{openai_chat, sink::Sink};
use crate::pairing::Fragment;

/// Whether this is a message with a tool's call or result among its blocks.
pub(super) fn recognises(message: &Json) -> bool {
    let is_tool_block =
        |block| type_ends_with(block, "tool_use") || type_ends_with(block, "tool_result");
    message.items("content").iter().any(is_tool_block) && message.str("role").is_some()
}

/// Reads every block, so that a damaged call hides none of the others, and gives the first error.
pub(super) fn read(message: &Json, sink: &mut Sink) -> Result<(), String> {
    let blocks = message.items("content");
    let mut status = Ok(());
    for block in blocks {
        if type_ends_with(block, "tool_use") {
            status = status.and(read_call(block, sink));
        } else if type_ends_with(block, "tool_result") {
            read_result(block, sink);
        }
    }
    // A message may list calls in OpenAI's form too, and those may repeat its blocks.
    for call in message.items("tool_calls") {
        let is_repeat = blocks.iter().any(|block| block.get("id") == call.get("id"));
        if !is_repeat {
            status = status.and(openai_chat::read_call(call, sink));
        }
    }
    sink.fragment(Fragment::TurnEnd);
    status
}

fn read_call(block: &Json, sink: &mut Sink) -> Result<(), String> {
    let id = block.given("id");
    sink.call(block, id, block.get("name"), block.given("input"))
}

fn read_result(block: &Json, sink: &mut Sink) {
    let content = block.given("content");
    let failed = block.is_true("is_error")
        || content.is_some_and(|content| type_ends_with(content, "_error"));
    sink.result(block.given("tool_use_id"), content, failed);
}

/// The blocks of tools that the provider runs have longer types, such as `server_tool_use`.
fn type_ends_with(block: &Json, suffix: &str) -> bool {
    block.str("type").is_some_and(|kind| kind.ends_with(suffix))
}
