//! OpenAI Responses items. Its plain messages read the same as those of Chat Completions.

use assay_engine::{Outcome, json::Json};

use super::{Sink, arguments, free_text};
use crate::pairing::Fragment;

pub(super) fn recognises(item: &Json) -> bool {
    item.str("type").is_some_and(|kind| {
        kind.ends_with("_call")
            || kind.ends_with("_call_output")
            || kind.starts_with("mcp_")
            || matches!(kind, "reasoning" | "item_reference" | "compaction")
    })
}

pub(super) fn read(item: &Json, sink: &mut Sink) -> Result<(), String> {
    let kind = item.str("type").unwrap_or_default();
    let id = item.given("call_id").or(item.given("id"));
    let failed = item.given("error").is_some() || item.str("status") == Some("failed");
    if let Some(kind) = kind.strip_suffix("_call") {
        // A built-in tool, such as `shell` or `web_search`, is named by its item's type.
        let built_in = Some(Json::from(kind))
            .filter(|_| !matches!(kind, "function" | "custom_tool" | "mcp" | "tool"));
        let args = ["arguments", "input", "action", "operation"]
            .iter()
            .find_map(|key| item.given(key));
        let (name, free_text) = (
            item.get("name").or(built_in.as_ref()),
            free_text(args).filter(|_| kind == "custom_tool"),
        );
        if item.get("call_id").is_some() || kind != "mcp" && built_in.is_none() {
            return sink.call(item, id, name, free_text.as_ref().or(args));
        }
        let outcome = if failed {
            Outcome::Failed
        } else {
            Outcome::from_any_shape(item.given("output").cloned())
        };
        sink.step(Fragment::Hosted(
            sink.recorded(item, name, args.map(arguments))?,
            outcome,
        ));
    } else if kind.ends_with("_call_output") {
        sink.result(id, item.given("output"), failed);
    }
    Ok(())
}
