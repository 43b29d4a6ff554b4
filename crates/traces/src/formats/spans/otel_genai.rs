//! Tool spans in OpenTelemetry's GenAI conventions.

use assay_engine::json::Json;

use super::attributes::{ToolAttributes, attribute, first_attribute};
use crate::formats::fields::parse_arguments;

// In both lists, the convention's own attribute comes ahead of those that frameworks write.
const ARGUMENT_ATTRIBUTES: [&str; 3] = [
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
];
const RESULT_ATTRIBUTES: [&str; 3] = [
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "tool_response",
];

/// Google's agent kit adds a span with this tool name, which only sums up parallel calls.
const SUMMARY_NAME: &str = "(merged tools)";

/// What the span says about its call. `None` if it is no tool's span in this convention.
pub(super) fn tool_attributes(span: &Json) -> Option<ToolAttributes> {
    let name = attribute(span, "gen_ai.tool.name");
    let is_tool = match attribute(span, "gen_ai.operation.name") {
        Some(operation) => operation.as_str() == Some("execute_tool"),
        None => name.is_some(),
    };
    if !is_tool || name.as_ref().and_then(Json::as_str) == Some(SUMMARY_NAME) {
        return None;
    }
    let args = first_attribute(span, &ARGUMENT_ATTRIBUTES);
    Some(ToolAttributes {
        name: name.or_else(|| tool_in_span_name(span)),
        args: args.as_ref().map(parse_arguments),
        result: first_attribute(span, &RESULT_ATTRIBUTES),
    })
}

fn tool_in_span_name(span: &Json) -> Option<Json> {
    let tool = span.str("name")?.strip_prefix("execute_tool ")?;
    Some(tool.into())
}
