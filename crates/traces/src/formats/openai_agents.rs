//! The OpenAI Agents SDK: the state of its runs, and how it writes a tool's result.
//!
//! It turns every result into text with Python's `str`, and a failure into a fixed sentence.

use assay_engine::{
    Outcome,
    json::{Json, Text},
};

use super::{
    container::{Container, Part},
    fields::first_given,
    piece::Link,
};
use crate::{Role, answer::Answer, python_repr};

/// How the texts start that stand for a call which failed or was not run.
const FAILURES: [&str; 3] = [
    "An error occurred while running the tool.",
    "An error occurred while parsing tool arguments.",
    "Tool execution was not approved.",
];

/// Undoes what the SDK does to a result.
pub(super) fn open(mut answer: Answer) -> Answer {
    let Outcome::Returned(Some(value)) = &answer.outcome else {
        return answer;
    };
    if let [(_, Json::String(text))] = value.members()
        && is_failure(text)
    {
        answer.outcome = Outcome::Failed;
        return answer;
    }
    let text = text_of_blocks(value).or_else(|| value.as_text().cloned());
    let Some(text) = text else {
        return answer;
    };
    answer.outcome = if is_failure(&text) {
        Outcome::Failed
    } else if text.starts_with("Tool '") && text.contains("' timed out after ") {
        Outcome::Unknown
    } else if let Some(literal) = python_repr::parse_result(&text) {
        Outcome::from_any_shape(Some(text_of_blocks(&literal).map_or(literal, Json::String)))
    } else {
        Outcome::Returned(Some(text.into()))
    };
    answer
}

/// The SDK keeps what an MCP tool gave as one block of text, or a list of them. So does the SDK for
/// TypeScript with every result.
pub(super) fn text_of_blocks(value: &Json) -> Option<Text> {
    let blocks = value.as_array().unwrap_or(std::slice::from_ref(value));
    let is_text = |block: &Json| {
        block.str("type") == Some("text")
            && block.str("text").is_some()
            && block.members().len() == 2
    };
    if blocks.is_empty() || !blocks.iter().all(is_text) {
        return None;
    }
    Outcome::join_text(blocks).as_text().cloned()
}

fn is_failure(text: &str) -> bool {
    FAILURES.iter().any(|start| text.starts_with(start))
}

/// Opens what `RunState.to_json` writes.
pub(super) fn open_run_state(state: &Json) -> Option<Container<'_>> {
    state.get("$schemaVersion")?;
    let input = state.get("original_input")?;
    // A handoff may filter the generated items. The session's are all of them.
    let items = first_given(state, &["session_items", "generated_items"])?.as_array()?;
    let mut container = Container::of(Link::Whole, input.as_array().unwrap_or_default());
    container.shows_results = true;
    if input.as_str().is_some() {
        container.parts.push(Part::Words(Role::User, input));
    }
    for item in items {
        // This repeats a call that waits for a person.
        if item.str("type") != Some("tool_approval_item") {
            container.parts.push(Part::Message(item));
        }
    }
    Some(container)
}
