//! Messages that another parser could read differently from ours. None is ever forwarded.

use assay_engine::json::Json;

use crate::frame::{self, INVALID_REQUEST, Reply};

const MESSAGE_KEYS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
const CALL_KEYS: [&str; 6] = [
    "name",
    "arguments",
    "_meta",
    "requestState",
    "inputResponses",
    "task",
];

/// Gives the error for a message that must not be forwarded.
pub(super) fn check(message: &Json) -> Result<(), Reply> {
    let Some(fault) = find_fault(message) else {
        return Ok(());
    };
    let id = message.get("id").filter(|id| frame::is_id(id));
    Err(Reply::error(id, INVALID_REQUEST, fault))
}

fn find_fault(message: &Json) -> Option<&'static str> {
    const LOOKALIKE_KEY: &str = "a protocol key is written in another letter case";
    if message.as_object().is_none() {
        return Some("a message must be one JSON object; batches are not forwarded");
    }
    if has_lookalike(message, &MESSAGE_KEYS) {
        return Some(LOOKALIKE_KEY);
    }
    if message.given("id").is_some_and(|id| !frame::is_id(id)) {
        return Some("`id` must be a string or a number");
    }
    let is_response = frame::has_result_or_error(message);
    if is_response && message.get("method").is_none() {
        return None;
    }
    let Some(method) = message.str("method") else {
        return Some("`method` must be a string");
    };
    if is_response {
        return Some("a message must be either a request or a response");
    }
    if resembles(method, "tools/call") {
        return Some("the method is written in another letter case");
    }
    if method == "tools/call" && has_lookalike(frame::params(message), &CALL_KEYS) {
        return Some(LOOKALIKE_KEY);
    }
    // The answer would be about one task, and we would take it for another's.
    if method.starts_with("tasks/") && has_lookalike(frame::params(message), &["taskId"]) {
        return Some(LOOKALIKE_KEY);
    }
    None
}

fn has_lookalike(object: &Json, words: &[&str]) -> bool {
    let mut keys = object.members().iter().map(|(key, _)| key);
    keys.any(|key| words.iter().any(|word| resembles(key, word)))
}

/// Some decoders match keys without regard to case, and take `ſ` for `s`. Others stop at a NUL.
fn resembles(text: &str, word: &str) -> bool {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text != word && text.eq_ignore_ascii_case(word);
    }
    let before_nul = text.split('\0').next().unwrap_or_default();
    let folded = before_nul.trim().to_lowercase().to_uppercase();
    folded.eq_ignore_ascii_case(word)
}
