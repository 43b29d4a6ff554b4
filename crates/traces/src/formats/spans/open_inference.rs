//! OpenInference's conventions, which Arize Phoenix uses.

use assay_engine::{json::Json, object};

use super::{
    convention::{Meaning, ModelData, OtelSpan},
    tool::ToolData,
    tool_output::parse_result,
};
use crate::formats::fields::role_named;

/// What the span is in this convention.
pub(super) fn meaning(span: &OtelSpan) -> Option<Meaning> {
    let attributes = &span.attributes;
    let kind = attributes.str("openinference.span.kind");
    Some(match kind.or(span.written.str("span_kind")) {
        // The Agents SDK's handoff has a call of its own in the model's response.
        Some("TOOL") if is_handoff(span) => Meaning::Other,
        Some("TOOL") => Meaning::Tool(tool(span)),
        Some("LLM") => Meaning::Model(model(span)),
        Some("AGENT") => Meaning::Agent,
        // Other exporters have a `span_kind` too, for OpenTelemetry's own kinds.
        _ if kind.is_some() => Meaning::Other,
        _ => return None,
    })
}

fn tool(span: &OtelSpan) -> ToolData {
    let attributes = &span.attributes;
    let metadata = attributes.get("metadata").map_or(Json::Null, parse_result);
    let parameters = attributes
        .get("tool.parameters")
        .map_or(Json::Null, parse_result);
    ToolData {
        name: attributes.first(&["tool.name"]),
        call_id: attributes
            .first(&["tool.id", "tool_call.id", "tool.call_id"])
            .or_else(|| metadata.given("lc_tool_call_id").cloned()),
        input: attributes.first(&["input.value"]),
        parameters: parameters
            .members()
            .iter()
            .map(|(name, _)| name.clone())
            .collect(),
        output: attributes.first(&["output.value"]),
        ..ToolData::default()
    }
}

fn is_handoff(span: &OtelSpan) -> bool {
    let name = span.written.str("name").unwrap_or_default();
    name.starts_with("handoff to ") && span.attributes.get("tool.name").is_none()
}

fn model(span: &OtelSpan) -> ModelData {
    let attributes = &span.attributes;
    let flattened = |name| attributes.list(name).map(|list| messages(&list));
    let whole = |name| attributes.get(name).map(parse_result);
    let mut data = ModelData {
        system: None,
        input: flattened("llm.input_messages"),
        output: flattened("llm.output_messages"),
        raw_input: raw_input(span),
        purpose: whole("metadata").and_then(|metadata| metadata.given("lc_source").cloned()),
    };
    // For the Responses API, the flattened form lacks the chain, and drops or renames the calls that
    // the provider ran.
    if let Some(response) = whole("output.value")
        && response.str("object") == Some("response")
    {
        // The request has the system's message already.
        data.output = Some(response.without("instructions"));
        match whole("input.value") {
            Some(request) if request.given("input").is_some() => data.input = Some(request),
            // The Agents SDK records the items alone.
            Some(items) if items.as_array().is_some() => {
                data.system = response.given("instructions").cloned();
                data.input = Some(items);
            }
            _ => {}
        }
    }
    data
}

/// These providers flag a result that is an error, and only `input.value` keeps that.
fn raw_input(span: &OtelSpan) -> Option<Json> {
    match span.attributes.str("llm.provider") {
        Some("aws" | "anthropic") => span.attributes.first(&["input.value"]).or(Some(Json::Null)),
        _ => None,
    }
}

/// The same messages in OpenAI's form.
fn messages(list: &Json) -> Json {
    let entries = list.as_array().unwrap_or_default().iter();
    Json::list(entries.filter_map(|entry| message(&opened(entry, "message"))))
}

/// `None` for a message in which a framework only retells a call or a result as text.
fn message(written: &Json) -> Option<Json> {
    let call_id = written.given("tool_call_id");
    let role = match written.str("role") {
        _ if call_id.is_some() => "tool",
        Some(role) if role == "tool" || role_named(role).is_some() => role,
        Some(_) => return None,
        None => "assistant",
    };
    let mut texts = Vec::new();
    for entry in written.items("contents") {
        if let Some(text) = opened(entry, "message_content").given("text") {
            texts.push(object! { "type" => "text", "text" => text });
        }
    }
    let calls = written.items("tool_calls").iter().map(|entry| {
        let call = opened(entry, "tool_call");
        let mut function = opened(&call, "function");
        // Empty arguments are left out.
        if function.members().len() == 1 && call.members().len() <= 2 {
            function = function.with("arguments", object! {});
        }
        object! { "id" => call.given("id"), "function" => function }
    });
    let function_call = written.given("function_call_name").map(|name| {
        object! { "name" => name, "arguments" => written.given("function_call_arguments_json") }
    });
    let lacks_result = role == "tool" && texts.is_empty() && written.get("content").is_none();
    Some(object! {
        "role" => role,
        "status" => lacks_result.then_some("incomplete"),
        "content" => written.given("content").cloned().unwrap_or_else(|| Json::list(texts)),
        "name" => written.given("name"),
        "tool_call_id" => call_id,
        "tool_calls" => Json::some(calls),
        "function_call" => function_call,
    })
}

/// What `holder` has under `key`, whether that is nested or the start of dotted keys.
fn opened(holder: &Json, key: &str) -> Json {
    if let Some(inner) = holder.get(key) {
        return inner.clone();
    }
    let members = holder.members().iter();
    members
        .filter_map(|(dotted, member)| {
            let rest = dotted.strip_prefix(key)?.strip_prefix('.')?;
            Some((rest.into(), member.clone()))
        })
        .collect()
}
