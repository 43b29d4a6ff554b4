//! OpenAI Responses items. Its plain messages read the same as those of Chat Completions.

use assay_engine::{Outcome, json::Json};

use super::{
    fields::{custom_tool_arguments, first_given, parse_arguments},
    sink::Sink,
};
use crate::pairing::Fragment;

/// Whether this is a call, a result, or an item that is known to be neither.
pub(super) fn recognises(item: &Json) -> bool {
    item.str("type").is_some_and(|kind| {
        kind.ends_with("_call")
            || kind.ends_with("_call_output")
            || kind.starts_with("mcp_")
            || matches!(kind, "reasoning" | "item_reference" | "compaction")
    })
}

/// Reads a call or a result, and passes over any other item.
pub(super) fn read(item: &Json, sink: &mut Sink) -> Result<(), String> {
    let kind = item.str("type").unwrap_or_default();
    if let Some(tool_kind) = kind.strip_suffix("_call") {
        return read_call(item, tool_kind, sink);
    }
    if kind.ends_with("_call_output") {
        sink.result(call_id(item), item.given("output"), has_failed(item));
    }
    Ok(())
}

/// `tool_kind` is the item's type without `_call`.
fn read_call(item: &Json, tool_kind: &str, sink: &mut Sink) -> Result<(), String> {
    // A built-in tool, such as `shell` or `web_search`, is named by its item's type.
    let built_in_name = match tool_kind {
        "function" | "custom_tool" | "mcp" | "tool" => None,
        other => Some(Json::from(other)),
    };
    let name = item.get("name").or(built_in_name.as_ref());
    let args = first_given(item, &["arguments", "input", "action", "operation"]);

    // A call that the provider ran holds its own result, so it needs no `call_id`.
    let can_be_hosted = tool_kind == "mcp" || built_in_name.is_some();
    if can_be_hosted && item.get("call_id").is_none() {
        let recorded = sink.recorded(item, name, args.map(parse_arguments))?;
        sink.fragment(Fragment::Hosted(recorded, hosted_outcome(item)));
        return Ok(());
    }
    if tool_kind == "custom_tool"
        && let Some(args) = custom_tool_arguments(args)
    {
        return sink.call(item, call_id(item), name, Some(&args));
    }
    sink.call(item, call_id(item), name, args)
}

fn hosted_outcome(item: &Json) -> Outcome {
    if has_failed(item) {
        Outcome::Failed
    } else {
        Outcome::from_any_shape(item.given("output").cloned())
    }
}

fn call_id(item: &Json) -> Option<&Json> {
    first_given(item, &["call_id", "id"])
}

fn has_failed(item: &Json) -> bool {
    item.given("error").is_some() || item.str("status") == Some("failed")
}
