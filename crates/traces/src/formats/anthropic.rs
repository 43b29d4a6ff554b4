//! The blocks of Anthropic Messages that are a tool's call or result.

use assay_engine::json::Json;

use super::{results, sink::Sink};

/// Whether this is such a block.
pub(super) fn is_part(block: &Json) -> bool {
    type_ends_with(block, "tool_use")
        || (type_ends_with(block, "tool_result") && block.get("call_id").is_none())
}

/// Reads a call or a result.
pub(super) fn read_part(block: &Json, sink: &mut Sink) -> Result<(), String> {
    if type_ends_with(block, "tool_use") {
        let id = block.given("id");
        return sink.call(block, id, block.get("name"), block.given("input"));
    }
    let answer = match block.given("content") {
        Some(content) if type_ends_with(content, "_error") => results::failed(None),
        _ => results::answer_in(block, &["content"], &[])?,
    };
    sink.result(block.given("tool_use_id"), answer);
    Ok(())
}

/// The blocks of tools that the provider runs have longer types, such as `server_tool_use`.
fn type_ends_with(block: &Json, suffix: &str) -> bool {
    block.str("type").is_some_and(|kind| kind.ends_with(suffix))
}
