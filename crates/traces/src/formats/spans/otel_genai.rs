//! OpenTelemetry's GenAI conventions, with what Google's agent kit, Pydantic AI and Strands add.

use assay_engine::{
    Outcome,
    json::{Json, Text},
    object,
};

use super::{
    convention::{Meaning, ModelData, OtelSpan},
    tool::ToolData,
    tool_output::parse_result,
};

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

/// What the span is in this convention.
pub(super) fn meaning(span: &OtelSpan) -> Option<Meaning> {
    let attributes = &span.attributes;
    let name = attributes.str("gen_ai.tool.name");
    Some(match attributes.str("gen_ai.operation.name") {
        _ if name == Some(SUMMARY_NAME) => Meaning::Other,
        Some("execute_tool") => Meaning::Tool(tool(span)),
        None if name.is_some() => Meaning::Tool(tool(span)),
        Some("chat" | "generate_content" | "text_completion") => Meaning::Model(model(span)),
        None if attributes.get("gcp.vertex.agent.llm_request").is_some() => {
            Meaning::Model(model(span))
        }
        Some("invoke_agent") => Meaning::Agent,
        Some(_) => Meaning::Other,
        None => return None,
    })
}

fn tool(span: &OtelSpan) -> ToolData {
    let attributes = &span.attributes;
    let in_span_name = span.written.str("name");
    let in_span_name = in_span_name.and_then(|name| name.strip_prefix("execute_tool "));
    let mut flagged = None;
    if attributes.str("gen_ai.tool.status") == Some("error") {
        flagged = Some(Outcome::Failed);
    } else if attributes.get("pydantic_ai.tool.deferral.name").is_some() {
        flagged = Some(Outcome::Unknown);
    }
    ToolData {
        name: attributes
            .first(&["gen_ai.tool.name"])
            .or(in_span_name.map(Json::from)),
        call_id: attributes.first(&["gen_ai.tool.call.id"]),
        input: attributes
            .first(&ARGUMENT_ATTRIBUTES)
            .or_else(|| in_event(span, "gen_ai.tool.message", "content"))
            .or_else(|| in_first_part(span, "gen_ai.input.messages", "arguments")),
        is_input_verbatim: true,
        output: attributes
            .first(&RESULT_ATTRIBUTES)
            .or_else(|| in_event(span, "gen_ai.choice", "message"))
            .or_else(|| in_first_part(span, "gen_ai.output.messages", "response")),
        flagged,
        ..ToolData::default()
    }
}

fn model(span: &OtelSpan) -> ModelData {
    // Google's agent kit writes an empty object where it was told to record no content.
    let adk = |name| Some(parse_result(span.attributes.get(name)?));
    let adk_request =
        adk("gcp.vertex.agent.llm_request").filter(|request| request.get("contents").is_some());
    let adk_response = adk("gcp.vertex.agent.llm_response");
    ModelData {
        system: anywhere(span, "gen_ai.system_instructions"),
        input: anywhere(span, "gen_ai.input.messages")
            .or_else(|| messages_in_events(span))
            .or(adk_request),
        output: anywhere(span, "gen_ai.output.messages")
            .or_else(|| {
                Some(message(
                    "assistant",
                    &in_event(span, "gen_ai.choice", "message")?,
                ))
            })
            .or_else(|| adk_response?.given("content").cloned()),
        ..ModelData::default()
    }
}

/// Content may be an attribute of the span or of any of its events.
fn anywhere(span: &OtelSpan, name: &str) -> Option<Json> {
    let of_events = span.events.iter().map(|(_, attributes)| attributes);
    let mut all = std::iter::once(&span.attributes).chain(of_events);
    all.find_map(|attributes| attributes.get(name)).cloned()
}

fn in_event(span: &OtelSpan, event: &str, name: &str) -> Option<Json> {
    let (_, attributes) = span
        .events
        .iter()
        .find(|(own_name, _)| *own_name == event)?;
    attributes.get(name).cloned()
}

fn in_first_part(span: &OtelSpan, name: &str, key: &str) -> Option<Json> {
    let messages = parse_result(&anywhere(span, name)?);
    let part = messages.as_array()?.first()?.items("parts").first()?;
    part.given(key).cloned()
}

/// The older form of the convention has an event for each message, such as `gen_ai.user.message`.
fn messages_in_events(span: &OtelSpan) -> Option<Json> {
    let mut messages = Vec::new();
    for (name, attributes) in &span.events {
        if let Some(role) = name.strip_prefix("gen_ai.")
            && let Some(role) = role.strip_suffix(".message")
            && let Some(content) = attributes.get("content")
        {
            messages.push(message(role, content));
        }
    }
    Json::some(messages)
}

fn message(role: &str, content: &Json) -> Json {
    object! { "role" => role, "content" => parse_result(content) }
}

/// The calls that a person rejected, which Pydantic AI notes on the span of the next run.
pub(super) fn rejected_calls(span: &OtelSpan) -> Vec<Text> {
    let mut ids = Vec::new();
    for (_, event) in &span.events {
        if event.get("pydantic_ai.approval.approved") == Some(&Json::Bool(false)) {
            ids.extend(event.get("gen_ai.tool.call.id").map(Json::to_plain));
        }
    }
    ids
}
