//! What LangChain's `astream_events` gives: an event where each run starts, and one where it ends.

use assay_engine::{Outcome, json::Json};

use super::{convention::ModelData, exchange, tool::ToolData, tool_output::Framework};
use crate::{
    formats::fields::{held, plain},
    timeline::{Span, Timing, Work},
};

/// Whether this is such an event.
pub(super) fn recognises(event: &Json) -> bool {
    event
        .str("event")
        .is_some_and(|kind| kind.starts_with("on_"))
        && event.get("run_id").is_some()
}

/// Reads an event that is written on `line`, as one half of its run's span.
pub(super) fn read(event: &Json, line: usize) -> Result<Span, String> {
    let kind = event.str("event").unwrap_or_default();
    let data = event.get("data").ok_or("an event has no `data`")?;
    let metadata = event.get("metadata").unwrap_or(&Json::Null);
    let mut tool = ToolData {
        name: event.get("name").cloned(),
        call_id: metadata.given("lc_tool_call_id").cloned(),
        input: data.given("input").cloned(),
        ..ToolData::default()
    };
    let work = match kind {
        "on_tool_start" => Work::Tool(tool.into_run(line)?),
        "on_tool_end" => {
            tool.output = held(data, &["output"], &["input"])?.cloned();
            Work::Tool(tool.into_run(line)?)
        }
        "on_tool_error" => {
            tool.flagged = Some(Outcome::Failed);
            tool.error = data.given("error").cloned();
            Work::Tool(tool.into_run(line)?)
        }
        "on_chat_model_start" | "on_chat_model_end" => {
            let data = ModelData {
                input: data.given("input").cloned(),
                output: data.given("output").cloned(),
                purpose: metadata.given("lc_source").cloned(),
                ..ModelData::default()
            };
            Work::Model(exchange::read(&data, Framework::Unknown, line))
        }
        _ => Work::Other,
    };
    let id = plain(event, &["run_id"]);
    let ancestors = event.items("parent_ids");
    Ok(Span {
        trace_id: ancestors
            .first()
            .map(Json::to_plain)
            .or(id.clone())
            .unwrap_or_default(),
        id,
        parent: ancestors.last().map(Json::to_plain),
        conversation: plain(metadata, &["thread_id"]),
        line,
        rejected: Vec::new(),
        timing: if kind.ends_with("_end") || kind.ends_with("_error") {
            Timing::EndsHere
        } else {
            Timing::BeginsHere
        },
        work,
    })
}
