//! LangSmith's runs, as its SDK and its API give them, and as it writes them into OpenTelemetry spans.

use assay_engine::{Outcome, json::Json};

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

/// The keys of metadata by which LangSmith itself puts runs into a thread.
const THREAD_KEYS: [&str; 3] = ["thread_id", "session_id", "conversation_id"];

/// Whether this is a run.
pub(super) fn recognises(run: &Json) -> bool {
    run.str("run_type").is_some() && run.get("id").is_some()
}

/// Reads a run that is written on `line`.
pub(super) fn read(run: &Json, line: usize) -> Result<Span, String> {
    let extra = run.get("extra").unwrap_or(&Json::Null);
    let metadata = extra.get("metadata").or(run.get("metadata"));
    let parent = plain(run, &["parent_run_id"]);
    let conversation = metadata.and_then(|metadata| plain(metadata, &THREAD_KEYS));
    if parent.is_none() && conversation.is_none() && is_step_of_a_chain(run) {
        return Err(
            "this run is a step of a chain, and names neither its parent nor a thread".into(),
        );
    }
    let inputs = run.given("inputs");
    let work = match run.str("run_type").unwrap_or_default() {
        "tool" => Work::Tool(tool(run, extra)?.into_run(line)?),
        "llm" | "chat_model" => {
            let data = ModelData {
                purpose: metadata.and_then(|metadata| metadata.given("lc_source").cloned()),
                ..model(inputs, run.given("outputs"))
            };
            Work::Model(exchange::read(&data, Framework::Unknown, line))
        }
        _ if parent.is_none() && inputs.is_some_and(|inputs| inputs.get("messages").is_some()) => {
            let data = ModelData {
                input: inputs.cloned(),
                ..ModelData::default()
            };
            Work::Agent(exchange::read(&data, Framework::Unknown, line).input)
        }
        _ => Work::Other,
    };
    Ok(Span {
        trace_id: plain(run, &["trace_id", "id"]).unwrap_or_default(),
        id: plain(run, &["id"]),
        parent,
        conversation,
        line,
        rejected: Vec::new(),
        timing: time::timing(run),
        work,
    })
}

/// LangChain's `collect_runs` may give such a run as a trace of its own, cut off from its history.
fn is_step_of_a_chain(run: &Json) -> bool {
    let mut tags = run.items("tags").iter().filter_map(Json::as_str);
    tags.any(|tag| tag.starts_with("seq:step:"))
}

fn tool(run: &Json, extra: &Json) -> Result<ToolData, String> {
    let error = run.given("error");
    if run.get("outputs").is_none() && error.is_none() && run.given("end_time").is_some() {
        return Err("a tool's run has ended, and has neither `outputs` nor `error`".into());
    }
    let has_failed = error.is_some() || run.str("status") == Some("error");
    Ok(ToolData {
        name: run.get("name").cloned(),
        call_id: extra.given("tool_call_id").cloned(),
        input: run.given("inputs").cloned(),
        output: run.given("outputs").and_then(result_in),
        flagged: has_failed.then_some(Outcome::Failed),
        error: error.cloned(),
        ..ToolData::default()
    })
}

/// Outputs must be an object, so any other value is put under `output`. Hidden ones are empty.
fn result_in(outputs: &Json) -> Option<Json> {
    match outputs.members() {
        [] => None,
        [(key, value)] if key == "output" => Some(value.clone()),
        _ => Some(outputs.clone()),
    }
}

fn model(inputs: Option<&Json>, outputs: Option<&Json>) -> ModelData {
    ModelData {
        // A tracer that takes no messages is given the prompt as one text.
        input: inputs
            .filter(|inputs| inputs.get("prompts").is_none())
            .cloned(),
        output: outputs.map(response),
        ..ModelData::default()
    }
}

/// What an OpenTelemetry span is in LangSmith's convention.
pub(super) fn meaning(span: &OtelSpan) -> Option<Meaning> {
    let kind = span.attributes.str("langsmith.span.kind")?;
    let inputs = span.attributes.get("gen_ai.prompt");
    let outputs = span.attributes.get("gen_ai.completion").map(parse_result);
    Some(match kind {
        "tool" => Meaning::Tool(ToolData {
            input: inputs.cloned(),
            output: outputs.as_ref().and_then(result_in),
            ..ToolData::default()
        }),
        "llm" => Meaning::Model(model(inputs.map(parse_result).as_ref(), outputs.as_ref())),
        _ => Meaning::Other,
    })
}

/// LangChain has its model's message among `generations`. A wrapped client has its own response.
fn response(outputs: &Json) -> Json {
    let mut generation = outputs.get("generations");
    while let Some(Json::Array(list)) = generation {
        generation = list.first();
    }
    let message = generation.and_then(|generation| first_given(generation, &["message", "text"]));
    message.unwrap_or(outputs).clone()
}
