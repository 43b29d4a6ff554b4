//! The parts for a tool's result and its approval in the messages of OpenTelemetry's GenAI conventions.

use assay_engine::{Outcome, json::Json};

use super::{bedrock, openai_agents, results, sink::Sink};
use crate::answer::Answer;

/// Whether this is such a part.
pub(super) fn is_part(part: &Json) -> bool {
    matches!(
        part.str("type"),
        Some(
            "tool_call_response"
                | "server_tool_call_response"
                | "tool_approval_request"
                | "tool_approval_response"
        )
    )
}

/// Reads such a part. Instrumentations put the provider's own form of the result into it.
pub(super) fn read_part(part: &Json, sink: &mut Sink) -> Result<(), String> {
    if part
        .str("type")
        .is_some_and(|kind| kind.starts_with("tool_approval"))
    {
        return Ok(());
    }
    let keys = ["response", "result", "server_tool_call_response"];
    let answer = results::answer_in(part, &keys, &[])?;
    sink.result(part.given("id"), open_provider_form(answer));
    Ok(())
}

/// Whether a result is what LangChain or the Vercel AI SDK gives for a call that it did not run.
/// Their spans for the model drop the flag that says so.
fn was_not_run(result: &Json) -> bool {
    const STARTS: [&str; 3] = [
        "User rejected the tool call for ",
        "AI_NoSuchToolError",
        "AI_InvalidToolInputError",
    ];
    let text = result.as_str().unwrap_or_default();
    result.is_true("denied")
        || STARTS.iter().any(|start| text.starts_with(start))
        || (text.starts_with("Error: ") && text.contains(" is not a valid tool"))
}

/// Opens a result that is Bedrock's blocks or the Agents SDK's text, and leaves any other.
pub(super) fn open_provider_form(answer: Answer) -> Answer {
    let Outcome::Returned(Some(value)) = &answer.outcome else {
        return answer;
    };
    if was_not_run(value) {
        return Outcome::Failed.into();
    }
    let blocks = match value.as_str() {
        Some(text) if text.starts_with("[{") => Json::parse(text.as_bytes()).ok(),
        _ => Some(value.clone()),
    };
    if let Some(blocks) = blocks
        && blocks.as_array().is_some_and(|blocks| !blocks.is_empty())
        && let Some(mut opened) = bedrock::open_content(&blocks)
    {
        opened.tool = answer.tool;
        return opened;
    }
    openai_agents::open(answer)
}
