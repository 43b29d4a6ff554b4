//! Taking a tool's value out of an MCP result.
//!
//! A host that knows that it holds an MCP result calls [`Outcome::from_mcp`]. Where callers may
//! give either a result or a plain value, [`Outcome::from_any_shape`] tells which it is.

use crate::{
    call::{Form, Outcome},
    json::{Json, Number},
    object,
};

const BLOCK_TYPES: [&str; 5] = ["text", "image", "audio", "resource", "resource_link"];
const RESULT_KEYS: [&str; 6] = [
    "content",
    "structuredContent",
    "isError",
    "resultType",
    "_meta",
    "meta",
];

impl Outcome {
    /// Takes the flag and the value from an MCP tool result.
    pub fn from_mcp(result: &Json) -> Outcome {
        match result.given("isError") {
            None | Some(Json::Bool(false)) => {}
            Some(Json::Bool(true)) => return Outcome::Failed,
            // Clients differ on what `"false"` or `0` says.
            Some(_) => return Outcome::Unknown,
        }
        let value = match (result.given("structuredContent"), result.get("content")) {
            (Some(structured), _) if structured.is_ambiguous() => return Outcome::Unknown,
            (Some(structured), _) => structured.clone(),
            (None, Some(content)) if content.any_part(&Json::is_ambiguous) => {
                return Outcome::Unknown;
            }
            (None, _) => Outcome::join_text(result.items("content")),
        };
        Outcome::Returned(Some(value))
    }

    /// What a JSON-RPC error says of the call that it answers.
    ///
    /// Some errors only say that a gateway or a client stopped waiting, while the tool may have
    /// gone on: the time-outs of the TypeScript and Python SDKs, and a cancelled request.
    pub fn from_rpc_error(error: &Json) -> Outcome {
        const STOPPED_WAITING: [i64; 3] = [-32001, 408, -32800];
        let code = error.get("code").unwrap_or(&Json::Null);
        let is_stopped = code
            .as_number()
            .and_then(Number::as_i64)
            .is_some_and(|code| STOPPED_WAITING.contains(&code));
        // The Python SDK has this code for any exception, too.
        let is_cancelled =
            *code == Json::from(0_i64) && error.str("message") == Some("Request cancelled");
        if is_stopped || is_cancelled || code.is_ambiguous() || error.is_ambiguous() {
            Outcome::Unknown
        } else {
            Outcome::Failed
        }
    }

    /// What the `state` of a task says of its call, if the task has ended without a result.
    pub fn from_stopped_task(state: &Json) -> Option<Outcome> {
        match (state.str("status")?, state.given("error")) {
            ("failed", Some(error)) => Some(Outcome::from_rpc_error(error)),
            ("failed", None) => Some(Outcome::Failed),
            ("cancelled", _) => Some(Outcome::Unknown),
            _ => None,
        }
    }

    /// Opens `result` if it is an MCP result or a list of text blocks, and else takes it as it is.
    pub fn from_any_shape(result: Option<Json>) -> Outcome {
        match &result {
            Some(value) if value.is_ambiguous() => Outcome::Unknown,
            Some(envelope) if is_mcp_result(envelope) => Outcome::from_mcp(envelope),
            Some(Json::Array(blocks)) if are_text_blocks(blocks) => {
                Outcome::Returned(Some(Outcome::join_text(blocks)))
            }
            _ => Outcome::Returned(result),
        }
    }

    /// The form that [`Outcome::from_any_shape`] takes `result` to have.
    pub fn form_of(result: &Json) -> Form {
        if is_mcp_result(result)
            && (result.get("content").is_some() || result.get("structuredContent").is_some())
        {
            Form::Envelope
        } else {
            Form::Value
        }
    }

    /// How a recording marks a result that was screened.
    pub fn screening_mark(&self) -> Option<String> {
        match self {
            Outcome::Screened { judged_by, .. } => Some(format!("{judged_by:016x}")),
            _ => None,
        }
    }

    /// This outcome as one that was screened, if it is a success and `mark` is such a mark.
    pub fn marked(self, mark: Option<&str>) -> Outcome {
        let mark = mark.filter(|mark| mark.len() == 16);
        match (
            self,
            mark.and_then(|mark| u64::from_str_radix(mark, 16).ok()),
        ) {
            (Outcome::Returned(value), Some(judged_by)) => Outcome::Screened { value, judged_by },
            (outcome, _) => outcome,
        }
    }

    /// What to write so that [`Outcome::from_any_shape`] gives `value` back.
    pub fn unambiguous_shape(value: &Json) -> Json {
        if is_mcp_result(value) || value.as_array().is_some_and(are_text_blocks) {
            object! { "structuredContent" => value }
        } else {
            value.clone()
        }
    }

    /// The text of a list of content blocks.
    pub fn join_text(blocks: &[Json]) -> Json {
        let texts: Vec<_> = blocks
            .iter()
            .filter_map(|block| block.as_str().or_else(|| block.str("text")))
            .collect();
        texts.join("\n").into()
    }
}

fn is_mcp_result(result: &Json) -> bool {
    // Whatever else it may be, it must not count as a success.
    if result.is_true("isError") || result.get("isError").is_some_and(Json::is_ambiguous) {
        return true;
    }
    let is_structured = result.get("structuredContent").is_some();
    let has_only_result_keys = || {
        result
            .members()
            .iter()
            .all(|(key, _)| RESULT_KEYS.contains(&key.as_str()))
    };
    let Some(blocks) = result.get("content").and_then(Json::as_array) else {
        return is_structured && has_only_result_keys();
    };
    let is_mcp_block = |block: &Json| {
        block
            .str("type")
            .is_some_and(|kind| BLOCK_TYPES.contains(&kind))
    };
    blocks.iter().all(is_mcp_block)
        && (is_structured || result.get("isError").is_some() || has_only_result_keys())
}

fn are_text_blocks(blocks: &[Json]) -> bool {
    let is_text_block = |block: &Json| {
        block.str("type") == Some("text")
            && block.str("text").is_some()
            && block.members().len() == 2
    };
    !blocks.is_empty() && blocks.iter().all(is_text_block)
}
