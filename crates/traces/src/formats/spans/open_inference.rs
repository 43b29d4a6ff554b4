//! Tool spans in OpenInference's conventions.

use assay_engine::json::Json;

use super::attributes::{ToolAttributes, attribute};
use crate::formats::{fields::parse_arguments, python_repr};

/// What the span says about its call. `None` if it is no tool's span in this convention.
pub(super) fn tool_attributes(span: &Json) -> Option<ToolAttributes> {
    let kind =
        attribute(span, "openinference.span.kind").or_else(|| span.get("span_kind").cloned())?;
    if kind.as_str() != Some("TOOL") {
        return None;
    }
    Some(ToolAttributes {
        name: attribute(span, "tool.name").or_else(|| span.get("name").cloned()),
        args: arguments(span),
        result: attribute(span, "output.value"),
    })
}

/// `input.value` is the instrumentation's rendering of the input. If it is no object, the arguments
/// went unrecorded.
fn arguments(span: &Json) -> Option<Json> {
    let input = match parse_arguments(&attribute(span, "input.value")?) {
        Json::String(text) => python_repr::parse(&text)?,
        parsed => parsed,
    };
    match input {
        Json::Object(_) => Some(input),
        _ => None,
    }
}
