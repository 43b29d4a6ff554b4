//! Reading a tool's result, where the formats agree on its shape.

use assay_engine::{Outcome, json::Json};

use super::fields::held;
use crate::answer::Answer;

/// How the types of content blocks end. Providers put words such as `input_` in front.
const BLOCK_TYPE_SUFFIXES: [&str; 5] = ["text", "image", "image_url", "file", "document"];
/// The statuses of a call that failed, or that was not run.
const FAILED: [&str; 7] = [
    "error", "failed", "failure", "denied", "rejected", "retried", "skipped",
];
/// The statuses of a call that has not come to its end. It may yet take effect.
const UNFINISHED: [&str; 10] = [
    "incomplete",
    "in_progress",
    "calling",
    "searching",
    "interpreting",
    "generating",
    "queued",
    "interrupted",
    "cancelled",
    "timeout",
];

/// The answer in a message or part that has the tool's value under one of `keys`. `known` are its
/// other keys, beyond those that any format has.
pub(super) fn answer_in(item: &Json, keys: &[&str], known: &[&str]) -> Result<Answer, String> {
    let mut answer = match flagged_outcome(item, keys) {
        Some(outcome) => Answer::new(outcome, keys.iter().find_map(|key| item.given(key))),
        None => returned(held(item, keys, known)?),
    };
    answer.tool = item.text("name").cloned();
    Ok(answer)
}

/// The answer of a call that gave this value, or these blocks of content.
pub(super) fn returned(content: Option<&Json>) -> Answer {
    let outcome = match content.and_then(content_blocks) {
        Some(blocks) => Outcome::Returned(Some(Outcome::join_text(blocks))),
        None => Outcome::from_any_shape(content.cloned()),
    };
    Answer::new(outcome, content)
}

/// The answer of a call that failed with this message.
pub(super) fn failed(message: Option<&Json>) -> Answer {
    Answer::new(Outcome::Failed, message)
}

/// What the members around a tool's value say, if that is anything but success. Every member is
/// looked at, since formats name their flag in many ways and a lost failure is a wrong pass.
pub(crate) fn flagged_outcome(item: &Json, value_keys: &[&str]) -> Option<Outcome> {
    let mut outcome = None;
    for (key, member) in item.members() {
        let key = key.as_str();
        let is_name = matches!(key, "name" | "tool_name" | "toolName");
        if value_keys.contains(&key) || is_name || *member == Json::Null {
            continue;
        }
        let is_failure = match (key, member) {
            ("error", _) => *member != Json::Bool(false),
            ("success" | "ok", Json::Bool(is_success)) => !is_success,
            (_, Json::Bool(is_set)) => *is_set && key.to_ascii_lowercase().contains("error"),
            (_, Json::String(word)) => FAILED.contains(&word.as_str()),
            _ => false,
        };
        if is_failure {
            return Some(Outcome::Failed);
        }
        let is_unknown = match member {
            Json::String(word) => UNFINISHED.contains(&word.as_str()),
            Json::Object(_) | Json::Array(_) => is_doubtful_flag(key, member),
            _ => member.is_ambiguous(),
        };
        if is_unknown {
            outcome = Some(Outcome::Unknown);
        }
    }
    outcome
}

/// Whether an object or a list is in the place of a flag, or holds one that says failure.
fn is_doubtful_flag(key: &str, member: &Json) -> bool {
    match key {
        "status" | "outcome" | "is_error" => true,
        // These are the tool's own data.
        "artifact" | "input" | "args" | "metadata" => false,
        _ => {
            let status = member.str("status").or(member.str("outcome"));
            member.is_true("is_error") || status.is_some_and(|word| FAILED.contains(&word))
        }
    }
}

/// The items of a list of content blocks. `None` for anything else, such as a tool's own list.
fn content_blocks(content: &Json) -> Option<&[Json]> {
    content
        .as_array()
        .filter(|items| !items.is_empty() && items.iter().all(is_content_block))
}

fn is_content_block(item: &Json) -> bool {
    let Some(kind) = item.str("type") else {
        return false;
    };
    BLOCK_TYPE_SUFFIXES
        .iter()
        .any(|suffix| kind.ends_with(suffix))
}
