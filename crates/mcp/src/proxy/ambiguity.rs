//! Messages that another parser could read differently from ours. None of them is ever forwarded.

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

/// Some decoders match keys without regard to case, and take `ſ` for `s`. Others stop at a NUL.
fn resembles(text: &str, word: &str) -> bool {
    match text.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => text != word && text.eq_ignore_ascii_case(word),
        false => text
            .split('\0')
            .next()
            .unwrap_or_default()
            .trim()
            .to_lowercase()
            .to_uppercase()
            .eq_ignore_ascii_case(word),
    }
}

fn has_lookalike(object: &Json, words: &[&str]) -> bool {
    object
        .members()
        .iter()
        .any(|(key, _)| words.iter().any(|word| resembles(key, word)))
}

pub(super) fn check(message: &Json) -> Result<(), Reply> {
    let is_response = message.get("result").or(message.get("error")).is_some();
    let fault = match message.get("method").map(Json::as_str) {
        _ if message.as_object().is_none() => {
            "a message must be one JSON object; batches are not forwarded"
        }
        _ if has_lookalike(message, &MESSAGE_KEYS) => {
            "a protocol key is written in another letter case"
        }
        _ if message.given("id").is_some_and(|id| !frame::is_id(id)) => {
            "`id` must be a string or a number"
        }
        None if is_response => return Ok(()),
        None | Some(None) => "`method` must be a string",
        Some(Some(_)) if is_response => "a message must be either a request or a response",
        Some(Some(method)) if resembles(method, "tools/call") => {
            "the method is written in another letter case"
        }
        Some(Some("tools/call")) if has_lookalike(frame::params(message), &CALL_KEYS) => {
            "a protocol key is written in another letter case"
        }
        Some(Some(_)) => return Ok(()),
    };
    Err(Reply::error(
        message.get("id").filter(|id| frame::is_id(id)),
        INVALID_REQUEST,
        fault,
    ))
}
