//! The traces and spans of the OpenAI Agents SDK, as their `export` gives them.

use assay_engine::{Outcome, json::Json};

use super::{
    convention::ModelData,
    exchange, time,
    tool::{Framework, ToolData},
};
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
        timing: time::timing(value),
        work: if is_trace {
            Work::Step
        } else {
            work(value, line)?
        },
    })
}

fn work(span: &Json, line: usize) -> Result<Work, String> {
    let data = span.given("span_data").unwrap_or(&Json::Null);
    Ok(
        match data
            .str("type")
            .ok_or("a span has no `span_data` with a `type`")?
        {
            "function" => {
                let tool = ToolData {
                    name: data.get("name").cloned(),
                    input: data.given("input").cloned(),
                    is_input_verbatim: true,
                    output: held(data, &["output"], &["input", "mcp_data"])?.cloned(),
                    flagged: span.given("error").map(|_| Outcome::Failed),
                    ..ToolData::default()
                };
                Work::Tool(tool.into_run(line)?)
            }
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
            "custom" => Work::Step,
            kind => {
                unread::check([(kind, data)].into_iter(), Likeness::Slight, &[])?;
                Work::Step
            }
        },
    )
}
