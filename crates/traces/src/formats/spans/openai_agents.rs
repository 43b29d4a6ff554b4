//! The traces and spans of the OpenAI Agents SDK, as their `export` gives them.

use assay_engine::{Outcome, json::Json};

use super::{convention::ModelData, exchange, time, tool::ToolData, tool_output::Framework};
use crate::{
    formats::{
        fields::{held, plain},
        unread::{self, Likeness},
    },
    timeline::{Span, Work},
};

/// Whether this is a trace or a span.
pub(super) fn recognises(value: &Json) -> bool {
    matches!(value.str("object"), Some("trace" | "trace.span"))
}

/// Reads one that is written on `line`. A trace gives only the name of its conversation.
pub(super) fn read(value: &Json, line: usize) -> Result<Span, String> {
    let is_trace = value.str("object") == Some("trace");
    Ok(Span {
        trace_id: plain(value, &["trace_id", "id"]).unwrap_or_default(),
        id: plain(value, &["id"]),
        parent: plain(value, &["parent_id"]),
        conversation: plain(value, &["group_id"]),
        line,
        rejected: Vec::new(),
        timing: time::timing(value),
        work: if is_trace {
            Work::Other
        } else {
            work(value, line)?
        },
    })
}

fn work(span: &Json, line: usize) -> Result<Work, String> {
    let data = span.given("span_data").unwrap_or(&Json::Null);
    let kind = data
        .str("type")
        .ok_or("a span has no `span_data` with a `type`")?;
    Ok(match kind {
        "function" => Work::Tool(tool(span, data)?.into_run(line)?),
        "generation" | "response" => {
            let model = ModelData {
                input: data.given("input").cloned(),
                output: data.given("output").cloned(),
                ..ModelData::default()
            };
            Work::Model(exchange::read(&model, Framework::Unknown, line))
        }
        "agent" => Work::Agent(Vec::new()),
        // A program's own span may hold anything.
        "custom" => Work::Other,
        _ => {
            unread::check([(kind, data)].into_iter(), Likeness::Slight, &[])?;
            Work::Other
        }
    })
}

fn tool(span: &Json, data: &Json) -> Result<ToolData, String> {
    let input = data.given("input");
    let output = held(data, &["output"], &["input", "mcp_data"])?;
    let mut flagged = None;
    if span.given("error").is_some() {
        flagged = Some(Outcome::Failed);
    } else if input.is_some() && output.is_none() {
        // A call that a person rejected looks just like one that gave an empty result.
        flagged = Some(Outcome::Unknown);
    }
    Ok(ToolData {
        name: data.get("name").cloned(),
        input: input.cloned(),
        is_input_verbatim: true,
        output: output.cloned(),
        flagged,
        ..ToolData::default()
    })
}
