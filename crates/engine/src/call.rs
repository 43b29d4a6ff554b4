//! A tool call, how it ended, and the form in which callers list earlier ones.

use jiff::Timestamp;

use crate::json::{Json, Text};

#[derive(Clone, Debug)]
pub struct Call {
    pub tool: Text,
    /// `None` where only the name is known.
    pub args: Option<Json>,
    pub time: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It ended without an error flag, and this is its result as recorded, if it was.
    Returned(Option<Json>),
    Failed,
    /// It is over, but nobody knows whether it took effect.
    Unknown,
}

impl Outcome {
    /// Takes the flag and the value from an MCP tool result.
    pub fn from_mcp(result: &Json) -> Outcome {
        match Outcome::inside(result) {
            // It will be opened again when it is settled, and must come out the same.
            Outcome::Returned(Some(value)) if is_mcp_result(&value) || are_text_blocks(&value) => {
                Outcome::Returned(Some(crate::object! { "structuredContent" => value }))
            }
            outcome => outcome,
        }
    }

    fn inside(result: &Json) -> Outcome {
        if !matches!(result.given("isError"), None | Some(Json::Bool(false))) {
            return Outcome::Failed;
        }
        let value = result.given("structuredContent").cloned();
        Outcome::Returned(Some(
            value.unwrap_or_else(|| Outcome::join_text(result.items("content"))),
        ))
    }

    /// The text of a list of content blocks.
    pub fn join_text(blocks: &[Json]) -> Json {
        let texts: Vec<_> = blocks
            .iter()
            .filter_map(|block| block.as_str().or_else(|| block.str("text")))
            .collect();
        texts.join("\n").into()
    }

    /// The outcome as rules see it: an MCP result is opened, and text that is JSON is parsed.
    pub(crate) fn opened(&self) -> Outcome {
        let outcome = match self {
            Outcome::Returned(Some(result)) if is_mcp_result(result) => Outcome::inside(result),
            Outcome::Returned(Some(blocks)) if are_text_blocks(blocks) => Outcome::Returned(Some(
                Outcome::join_text(blocks.as_array().unwrap_or_default()),
            )),
            _ => self.clone(),
        };
        match &outcome {
            Outcome::Returned(Some(Json::String(text))) => Json::parse(text.as_bytes())
                .map(|value| Outcome::Returned(Some(value)))
                .unwrap_or(outcome),
            _ => outcome,
        }
    }
}

fn is_mcp_result(result: &Json) -> bool {
    let is_ours = |key: &str| {
        matches!(
            key,
            "content" | "structuredContent" | "isError" | "resultType" | "_meta" | "meta"
        )
    };
    let blocks = result.get("content").and_then(Json::as_array);
    let has_blocks =
        blocks.is_some_and(|blocks| blocks.iter().all(|block| block.str("type").is_some()));
    let has_own_key = result
        .get("structuredContent")
        .or(result.get("isError"))
        .is_some();
    let has_no_other = || result.members().iter().all(|(key, _)| is_ours(key));
    result.is_true("isError")
        || has_blocks && has_own_key
        || (has_blocks || result.get("structuredContent").is_some()) && has_no_other()
}

fn are_text_blocks(result: &Json) -> bool {
    let is_block = |it: &Json| {
        it.str("type") == Some("text") && it.str("text").is_some() && it.members().len() == 2
    };
    result
        .as_array()
        .is_some_and(|blocks| !blocks.is_empty() && blocks.iter().all(is_block))
}

pub const ENTRY_KEYS: [&str; 5] = ["tool", "args", "result", "error", "time"];

/// One of `previous_calls`: a finished call.
#[derive(Clone, Debug)]
pub struct Entry {
    pub call: Call,
    pub outcome: Outcome,
}

impl Entry {
    /// The error names our own keys only, never the caller's text.
    pub fn parse(entry: &Json) -> Result<Entry, &'static str> {
        if entry
            .members()
            .iter()
            .any(|(key, _)| !ENTRY_KEYS.contains(&key.as_str()))
        {
            return Err("an entry has no keys but `tool`, `args`, `result`, `error` and `time`");
        }
        Entry::parse_known_keys(entry)
    }

    pub fn parse_known_keys(entry: &Json) -> Result<Entry, &'static str> {
        let tool = entry
            .as_text()
            .or_else(|| entry.text("tool"))
            .filter(|tool| !tool.is_empty());
        let tool = tool
            .ok_or("an entry is a tool's name, or an object with the name under `tool`")?
            .clone();
        let time = entry.given("time").map(|time| {
            time.as_str()
                .and_then(|text| text.parse().ok())
                .ok_or("`time` must be RFC 3339, as in 2026-01-31T09:30:00Z")
        });
        let call = Call {
            tool,
            args: entry.given("args").cloned(),
            time: time.transpose()?,
        };
        Ok(Entry {
            call,
            outcome: Entry::parse_outcome(entry)?,
        })
    }

    pub fn parse_outcome(entry: &Json) -> Result<Outcome, &'static str> {
        match entry.given("error") {
            None | Some(Json::Bool(false)) => Ok(Outcome::Returned(entry.get("result").cloned())),
            Some(Json::Bool(true) | Json::String(_)) => Ok(Outcome::Failed),
            Some(_) => Err("`error` must be a boolean or a message"),
        }
    }
}
