//! A tool's result as a transcript shows it, and what it tells about the call.
//!
//! A transcript holds the call as the model sent it. Only the result shows that Assay stopped that
//! call, or ran it with corrected arguments.

use assay_engine::{
    Outcome, find_refusal,
    json::{Json, Text},
};

use crate::{End, Recorded};

/// A refusal's first sentence ends within this many bytes, with what a framework puts in front.
const MAX_OPENING_BYTES: usize = 400;
/// The keys under which results keep their text.
const TEXT_KEYS: [&str; 6] = ["content", "text", "value", "error", "message", "result"];

/// How a call ended.
#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) outcome: Outcome,
    /// What it was read from, if it is a failure.
    error_text: Option<Json>,
    /// The tool that answered, where the result names it.
    pub(crate) tool: Option<Text>,
    /// The tool that the result says was refused.
    refused_tool: Option<Text>,
    /// The arguments that ran, where a middleware noted that it or a person had changed them.
    pub(crate) ran_with: Option<Json>,
    /// The tool that ran, where a person chose it.
    pub(crate) ran_as: Option<Text>,
}

impl Answer {
    /// An answer with this outcome, which was read from `written`.
    pub(crate) fn new(outcome: Outcome, written: Option<&Json>) -> Answer {
        let has_failed = outcome == Outcome::Failed;
        let refused_tool = written.and_then(|written| refused_tool(written, has_failed));
        Answer {
            // Not every format can flag an error, and a refusal is no success in any.
            outcome: match refused_tool {
                Some(_) => Outcome::Failed,
                None => outcome,
            },
            error_text: if has_failed { written.cloned() } else { None },
            tool: None,
            refused_tool,
            ran_with: None,
            ran_as: None,
        }
    }

    /// The end of its call.
    pub(crate) fn end(&self) -> End {
        End {
            outcome: self.outcome.clone(),
            error_text: match self.outcome {
                Outcome::Failed => self.error_text.clone(),
                _ => None,
            },
            is_late: false,
        }
    }

    /// Adds what the answer tells about its call.
    pub(crate) fn amend(&self, recorded: &mut Recorded) {
        if let Some(named) = &self.refused_tool {
            // A client may put its server's name in front of the tool's.
            let tool = &recorded.call.tool;
            recorded.seems_refused = match named.strip_suffix('…') {
                Some(start) => tool.contains(start),
                None => tool
                    .strip_suffix(named.as_str())
                    .is_some_and(is_server_prefix),
            };
        }
        if let Some(tool) = &self.ran_as {
            recorded.call.tool = tool.clone();
        }
        if self.ran_with.is_some() && self.ran_with != recorded.call.args {
            recorded.sent_args = recorded.call.args.take();
            recorded.call.args = self.ran_with.clone();
        }
    }
}

impl From<Outcome> for Answer {
    fn from(outcome: Outcome) -> Answer {
        Answer::new(outcome, None)
    }
}

fn is_server_prefix(prefix: &str) -> bool {
    prefix.is_empty() || prefix.ends_with("__") || prefix.ends_with(['.', '/', ':'])
}

/// The tool whose refusal `result` starts with.
fn refused_tool(result: &Json, has_failed: bool) -> Option<Text> {
    let text = first_text(result)?;
    let (opening, _) = text.split_at(text.floor_char_boundary(MAX_OPENING_BYTES));
    let (tool, before) = find_refusal(opening)?;
    if before.starts_with(['{', '[']) {
        return refused_tool(&Json::parse(text.as_bytes()).ok()?, has_failed);
    }
    // Frameworks put words such as `Error: Refused - ` in front of an exception's text.
    let is_error_label = (has_failed || before.starts_with("Error")) && !before.contains('\n');
    if tool.is_empty() || !(before.is_empty() || is_error_label) {
        return None;
    }
    Some(tool.into())
}

fn first_text(result: &Json) -> Option<&str> {
    match result {
        Json::String(text) => Some(text),
        Json::Array(blocks) => first_text(blocks.first()?),
        _ => first_text(TEXT_KEYS.iter().find_map(|key| result.given(key))?),
    }
}
