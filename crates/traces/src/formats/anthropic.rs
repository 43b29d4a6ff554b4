//! Anthropic Messages. Those without tool blocks read the same as OpenAI's.

use assay_engine::json::Json;

use super::Sink;
use crate::pairing::Fragment;

fn is(block: &Json, suffix: &str) -> bool {
    block.str("type").is_some_and(|kind| kind.ends_with(suffix))
}

pub(super) fn recognises(message: &Json) -> bool {
    message
        .items("content")
        .iter()
        .any(|block| is(block, "tool_use") || is(block, "tool_result"))
        && message.str("role").is_some()
}

pub(super) fn read(message: &Json, sink: &mut Sink) -> Result<(), String> {
    let mut read = Ok(());
    for block in message.items("content") {
        if is(block, "tool_use") {
            read = read.and(sink.call(
                block,
                block.given("id"),
                block.get("name"),
                block.given("input"),
            ));
        } else if is(block, "tool_result") {
            let failed = block.is_true("is_error")
                || block
                    .get("content")
                    .is_some_and(|content| is(content, "_error"));
            sink.result(block.given("tool_use_id"), block.given("content"), failed);
        }
    }
    let is_new = |call: &&Json| {
        message
            .items("content")
            .iter()
            .all(|block| block.get("id") != call.get("id"))
    };
    for call in message.items("tool_calls").iter().filter(is_new) {
        read = read.and(super::openai_chat::read_call(call, sink));
    }
    sink.step(Fragment::TurnEnd);
    read
}
