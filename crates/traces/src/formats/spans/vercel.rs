//! The attributes that the Vercel AI SDK wrote up to version 6. Later ones follow the GenAI conventions.

use assay_engine::{json::Json, object};

use super::{
    convention::{Meaning, ModelData, OtelSpan},
    tool::ToolData,
    tool_output::parse_result,
};

/// What the span is in this convention.
pub(super) fn meaning(span: &OtelSpan) -> Option<Meaning> {
    let attributes = &span.attributes;
    let operation = attributes
        .str("ai.operationId")
        .or(span.written.str("name"))?;
    let operation = operation.strip_prefix("ai.")?;
    Some(if operation == "toolCall" {
        let result = attributes.first(&["ai.toolCall.result", "ai.toolCall.output"]);
        Meaning::Tool(ToolData {
            // Without this the span's own name would be taken for the tool's.
            name: attributes.first(&["ai.toolCall.name"]).or(Some(Json::Null)),
            call_id: attributes.first(&["ai.toolCall.id"]),
            input: attributes.first(&["ai.toolCall.args", "ai.toolCall.input"]),
            output: result,
            ..ToolData::default()
        })
    } else if operation.ends_with(".doGenerate") || operation.ends_with(".doStream") {
        Meaning::Model(ModelData {
            input: attributes.first(&["ai.prompt.messages"]),
            output: Some(response(span)),
            ..ModelData::default()
        })
    } else {
        Meaning::Other
    })
}

/// The model's message, from its text and its calls.
fn response(span: &OtelSpan) -> Json {
    let mut parts = Vec::from_iter(span.attributes.first(&["ai.response.text"]));
    let calls = span
        .attributes
        .get("ai.response.toolCalls")
        .map_or(Json::Null, parse_result);
    for call in calls.as_array().unwrap_or_default() {
        parts.push(call.with("type", "tool-call".into()));
    }
    object! { "role" => "assistant", "content" => Json::list(parts) }
}
