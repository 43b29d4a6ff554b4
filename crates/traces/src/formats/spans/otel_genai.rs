//! Tool spans in OpenTelemetry's GenAI conventions.

use assay_engine::json::Json;

use super::{ToolSpan, attribute};
use crate::formats::arguments;

pub(super) fn tool_span(span: &Json) -> Option<ToolSpan> {
    let first = |names: &[&str]| names.iter().find_map(|name| attribute(span, name));
    let name = first(&["gen_ai.tool.name"]);
    let is_tool = first(&["gen_ai.operation.name"]).map_or(name.is_some(), |operation| {
        operation.as_str() == Some("execute_tool")
    });
    // Google's agent kit adds a span that only sums up parallel calls.
    (is_tool && name != Some("(merged tools)".into())).then(|| ToolSpan {
        name: name.or_else(|| Some(span.str("name")?.strip_prefix("execute_tool ")?.into())),
        args: first(&[
            "gen_ai.tool.call.arguments",
            "gcp.vertex.agent.tool_call_args",
            "tool_arguments",
        ])
        .as_ref()
        .map(arguments),
        result: first(&[
            "gen_ai.tool.call.result",
            "gcp.vertex.agent.tool_response",
            "tool_response",
        ]),
    })
}
