//! What OpenLLMetry (Traceloop) writes beyond OpenTelemetry's GenAI conventions, and did before them.

use assay_engine::{Outcome, json::Json};

use super::{
    convention::{Meaning, ModelData, OtelSpan},
    tool::ToolData,
    tool_output::parse_result,
};

/// What the span is in this convention.
pub(super) fn meaning(span: &OtelSpan) -> Option<Meaning> {
    let attributes = &span.attributes;
    let kind = attributes.str("traceloop.span.kind");
    if kind == Some("tool") {
        let has_failed = attributes.str("gen_ai.task.status") == Some("failure");
        return Some(Meaning::Tool(ToolData {
            name: attributes.first(&["traceloop.entity.name"]),
            input: attributes.first(&["traceloop.entity.input"]),
            output: attributes.first(&["traceloop.entity.output"]),
            flagged: has_failed.then_some(Outcome::Failed),
            ..ToolData::default()
        }));
    }
    let input = attributes.list("gen_ai.prompt");
    let output = attributes.list("gen_ai.completion");
    if attributes.get("llm.request.type").is_some() || (kind.is_none() && output.is_some()) {
        return Some(Meaning::Model(ModelData {
            input: input.map(|list| messages(&list, "user")),
            output: output.map(|list| messages(&list, "assistant")),
            ..ModelData::default()
        }));
    }
    match kind? {
        "agent" => Some(Meaning::Agent),
        _ => Some(Meaning::Other),
    }
}

/// These are OpenAI's messages, but a role may be left out, and a list of parts is JSON text.
fn messages(list: &Json, default_role: &str) -> Json {
    let mut messages = Vec::new();
    for written in list.as_array().unwrap_or_default() {
        let role = written.str("role").unwrap_or(default_role);
        let mut content = written.get("content").cloned().unwrap_or(Json::Null);
        let parts = parse_result(&content);
        if let Some([first, ..]) = parts.as_array()
            && first.get("type").is_some()
        {
            content = parts;
        }
        messages.push(written.with("role", role.into()).with("content", content));
    }
    Json::list(messages)
}
