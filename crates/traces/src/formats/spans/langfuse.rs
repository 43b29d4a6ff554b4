//! Langfuse: the attributes of the spans that its SDK sends, and the observations that its API gives.

use assay_engine::{
    Outcome,
    json::{Json, Text},
};

use super::{
    convention::{Meaning, ModelData, OtelSpan},
    exchange, time,
    tool::ToolData,
    tool_output::{Framework, parse_result},
};
use crate::{
    formats::fields::{first_given, plain},
    timeline::{Span, Work},
};

/// What the span is in this convention.
pub(super) fn meaning(span: &OtelSpan) -> Option<Meaning> {
    let member = |name: &str| span.attributes.get(&format!("langfuse.observation.{name}"));
    Some(meaning_of(member("type")?.as_str()?, member))
}

/// Whether this is an observation. Python's client writes its keys in snake case.
pub(super) fn is_observation(value: &Json) -> bool {
    value.str("type").is_some()
        && value.get("level").is_some()
        && value.get("attributes").is_none()
        && first_given(value, &["traceId", "trace_id"]).is_some()
}

/// Reads an observation that is written on `line`.
pub(super) fn read_observation(value: &Json, line: usize) -> Result<Span, String> {
    let work = match meaning_of(value.str("type").unwrap_or_default(), |name| {
        value.given(name)
    }) {
        Meaning::Tool(mut data) => {
            data.name = value.get("name").cloned();
            data.error = first_given(value, &["statusMessage", "status_message"]).cloned();
            Work::Tool(data.into_run(line)?)
        }
        Meaning::Model(data) => Work::Model(exchange::read(&data, Framework::Unknown, line)),
        Meaning::Agent => Work::Agent(Vec::new()),
        Meaning::Other => Work::Other,
    };
    let metadata = value.get("metadata");
    Ok(Span {
        trace_id: plain(value, &["traceId", "trace_id"]).unwrap_or_default(),
        id: plain(value, &["id"]),
        parent: plain(value, &["parentObservationId", "parent_observation_id"]),
        conversation: session(value).or_else(|| plain(metadata?, &["thread_id"])),
        line,
        rejected: Vec::new(),
        timing: time::timing(value),
        work,
    })
}

/// The session that a trace or an observation names.
pub(super) fn session(value: &Json) -> Option<Text> {
    plain(value, &["sessionId", "session_id"])
}

fn meaning_of<'a>(kind: &str, member: impl Fn(&str) -> Option<&'a Json>) -> Meaning {
    match kind.to_ascii_lowercase().as_str() {
        "tool" => {
            let has_failed = member("level").and_then(Json::as_str) == Some("ERROR");
            Meaning::Tool(ToolData {
                input: member("input").cloned(),
                output: member("output").cloned(),
                flagged: has_failed.then_some(Outcome::Failed),
                ..ToolData::default()
            })
        }
        "generation" => Meaning::Model(ModelData {
            input: member("input").map(without_tool_definitions),
            output: member("output").cloned(),
            ..ModelData::default()
        }),
        "agent" => Meaning::Agent,
        _ => Meaning::Other,
    }
}

/// The callback for LangChain adds each tool's definition as a message with the role `tool`.
fn without_tool_definitions(input: &Json) -> Json {
    let parsed = parse_result(input);
    let Some(messages) = parsed.as_array() else {
        return input.clone();
    };
    let is_definition = |message: &Json| {
        message.str("role") == Some("tool")
            && message.get("tool_call_id").is_none()
            && message.get("content").and_then(Json::as_object).is_some()
    };
    Json::list(messages.iter().filter(|message| !is_definition(message)))
}
