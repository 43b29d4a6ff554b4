//! OpenTelemetry spans, in OTLP/JSON, from the console exporter, or in a flat list.
//!
//! Exporters differ in how they spell a span's own fields, which is dealt with here. Conventions
//! differ in their attributes, and each has a module. One span may follow several.

use assay_engine::{
    Outcome,
    json::{Json, Text},
};

use super::{
    attributes::Attributes,
    convention::{Meaning, ModelData, OtelSpan},
    exchange, langfuse, langsmith, open_inference, open_llmetry, otel_genai, time,
    tool::ToolData,
    tool_output::Framework,
    vercel,
};
use crate::{
    formats::fields::{first_given, plain},
    timeline::{Span, Work},
};

const CONVENTIONS: [fn(&OtelSpan) -> Option<Meaning>; 6] = [
    otel_genai::meaning,
    langsmith::meaning,
    open_inference::meaning,
    open_llmetry::meaning,
    langfuse::meaning,
    vercel::meaning,
];
const CONVERSATION_ATTRIBUTES: [&str; 8] = [
    "gen_ai.conversation.id",
    "session.id",
    "langfuse.session.id",
    "langfuse.trace.metadata.thread_id",
    "langsmith.metadata.thread_id",
    "traceloop.association.properties.thread_id",
    "traceloop.association.properties.session_id",
    "ai.telemetry.metadata.sessionId",
];
const PROVIDER_ATTRIBUTES: [&str; 3] = ["gen_ai.provider.name", "gen_ai.system", "llm.provider"];
const FINISH_ATTRIBUTES: [&str; 3] = [
    "gen_ai.response.finish_reasons",
    "llm.finish_reason",
    "ai.response.finishReason",
];

/// OTLP's number for `STATUS_CODE_ERROR`.
const ERROR_CODE: &str = "2";

/// Whether this is a span.
pub(super) fn recognises(value: &Json) -> bool {
    id(value, "traceId", "trace_id").is_some() && value.get("name").is_some()
}

/// Reads a span that is written on `line`.
pub(super) fn read(written: &Json, line: usize) -> Result<Span, String> {
    let mut events = Vec::new();
    for event in written
        .items("events")
        .iter()
        .chain(written.items("span_events"))
    {
        let name = event.str("name").or(event.str("event_name"));
        events.push((name.unwrap_or_default(), Attributes::of(event)));
    }
    let span = OtelSpan {
        written,
        attributes: Attributes::of(written),
        events,
    };
    let work = match meaning(&span) {
        Some(Meaning::Tool(data)) => tool_work(&span, data, line)?,
        Some(Meaning::Model(data)) => model_work(&span, data, line),
        Some(Meaning::Agent) => Work::Agent(Vec::new()),
        Some(Meaning::Other) => Work::Other,
        None => signs_of_a_tool(&span).map_or(Work::Foreign, Work::LikeATool),
    };
    let conversation = span.attributes.first(&CONVERSATION_ATTRIBUTES);
    let parent_keys = ["parentSpanId", "parent_span_id", "parent_id", "parentId"];
    Ok(Span {
        trace_id: id(written, "traceId", "trace_id").unwrap_or_default(),
        id: id(written, "spanId", "span_id"),
        parent: plain(written, &parent_keys),
        // Langfuse writes its metadata as JSON.
        conversation: conversation.map(|name| name.to_plain().trim_matches('"').into()),
        line,
        timing: time::timing(written),
        work,
        rejected: otel_genai::rejected_calls(&span),
    })
}

/// What all conventions together make of the span.
fn meaning(span: &OtelSpan) -> Option<Meaning> {
    let mut meaning = None;
    for next in CONVENTIONS.iter().filter_map(|convention| convention(span)) {
        meaning = Some(match (meaning, next) {
            (Some(Meaning::Tool(mut data)), Meaning::Tool(more)) => {
                data.fill_from(more);
                Meaning::Tool(data)
            }
            (Some(Meaning::Model(data)), Meaning::Model(more)) => Meaning::Model(ModelData {
                system: data.system.or(more.system),
                input: data.input.or(more.input),
                output: data.output.or(more.output),
                raw_input: more.raw_input.or(data.raw_input),
                purpose: data.purpose.or(more.purpose),
            }),
            (Some(tool @ Meaning::Tool(_)), _) | (_, tool @ Meaning::Tool(_)) => tool,
            (Some(model @ Meaning::Model(_)), _) | (_, model @ Meaning::Model(_)) => model,
            (Some(Meaning::Agent), _) => Meaning::Agent,
            (_, other) => other,
        });
    }
    meaning
}

fn tool_work(span: &OtelSpan, mut data: ToolData, line: usize) -> Result<Work, String> {
    if has_error_status(span.written) || span.attributes.get("error.type").is_some() {
        data.flagged = Some(Outcome::Failed);
    } else if data.output.is_none() && may_hide_a_failure(span) {
        data.flagged.get_or_insert(Outcome::Unknown);
    }
    let status = span.written.get("status");
    data.error =
        status.and_then(|status| first_given(status, &["message", "description"]).cloned());
    data.name = data.name.or_else(|| span.written.get("name").cloned());
    data.framework = framework(&span.attributes);
    let mut run = data.into_run(line)?;
    run.is_mcp = span.attributes.get("mcp.method.name").is_some();
    Ok(Work::Tool(run))
}

/// Whether a span without a result has the signs of one, or of an exception.
fn may_hide_a_failure(span: &OtelSpan) -> bool {
    span.attributes.get("output.mime_type").is_some()
        || span.events.iter().any(|(name, _)| *name == "exception")
}

fn model_work(span: &OtelSpan, mut data: ModelData, line: usize) -> Work {
    let mut attributes = span.attributes.iter();
    if let Some((_, purpose)) = attributes.find(|(name, _)| name.ends_with(".lc_source")) {
        data.purpose = Some(purpose.clone());
    }
    let mut exchange = exchange::read(&data, framework(&span.attributes), line);
    let reason = span.attributes.first(&FINISH_ATTRIBUTES);
    let sent_calls = reason.is_some_and(|reason| reason.to_plain().contains("tool"));
    if sent_calls && !exchange.has_calls() {
        let cause = "the model called tools, and the span does not say which";
        exchange.unread.get_or_insert(cause.into());
    }
    Work::Model(exchange)
}

fn framework(attributes: &Attributes) -> Framework {
    let provider = attributes.first(&PROVIDER_ATTRIBUTES).unwrap_or(Json::Null);
    let provider = provider.as_str().unwrap_or_default();
    let is_adk = attributes
        .iter()
        .any(|(name, _)| name.starts_with("gcp.vertex.agent."));
    if is_adk || provider.starts_with("gcp.") || provider == "google" {
        Framework::Google
    } else if provider == "strands-agents" {
        Framework::Strands
    } else {
        Framework::Unknown
    }
}

/// What makes a span in no known convention look like a tool's call, if anything does.
fn signs_of_a_tool(span: &OtelSpan) -> Option<String> {
    let name = span.written.str("name").unwrap_or_default();
    let members = span.written.members().iter();
    let members = members.map(|(key, member)| (key.as_str(), member));
    let is_sign = |(key, value): &(&str, &Json)| {
        let key = key.to_ascii_lowercase();
        let ends_with_any = |ends: &[&str]| ends.iter().any(|end| key.ends_with(end));
        let word = value.as_str().unwrap_or_default().trim_matches('"');
        (key.contains("tool") && ends_with_any(&["name", "args", "arguments", "input"]))
            || (ends_with_any(&["kind", "type"]) && word.eq_ignore_ascii_case("tool"))
    };
    let signs = span.attributes.iter().chain(members).filter(is_sign);
    let signs: Vec<_> = signs.map(|(_, value)| value.to_plain()).collect();
    if signs.is_empty() && !name.starts_with("execute_tool") && !name.starts_with("tools/call") {
        return None;
    }
    Some(format!("{name} {}", signs.join(" ")))
}

/// An id stands on the span itself or in its `context`.
fn id(span: &Json, camel_case: &str, snake_case: &str) -> Option<Text> {
    if let Some(id) = plain(span, &[camel_case, snake_case]) {
        return Some(id);
    }
    if let Some(context) = span.get("context") {
        return plain(context, &[snake_case]);
    }
    let mut columns = span.members().iter();
    let (_, id) = columns.find(|(key, _)| key.strip_prefix("context.") == Some(snake_case))?;
    Some(id.to_plain())
}

/// A status is a code or an object that holds one, and a code is a number or a name.
fn has_error_status(span: &Json) -> bool {
    let Some(status) = first_given(span, &["status", "status_code"]) else {
        return false;
    };
    let code = first_given(status, &["code", "status_code"]).unwrap_or(status);
    let code = code.to_plain();
    code == ERROR_CODE || code.to_ascii_uppercase().ends_with("ERROR")
}
