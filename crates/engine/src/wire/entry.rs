//! An entry of `previous_calls`, which is also a line of a native trace.

use jiff::Timestamp;

use crate::{
    call::{Call, Outcome},
    json::Json,
};

/// The keys that an [`Entry`] may have.
pub const ENTRY_KEYS: [&str; 5] = ["tool", "args", "result", "error", "time"];

/// One of `previous_calls`: a finished call.
#[derive(Clone, Debug)]
pub struct Entry {
    pub call: Call,
    pub outcome: Outcome,
}

impl Entry {
    /// Reads an entry. The error names our own keys only, never the caller's text.
    pub fn parse(entry: &Json) -> Result<Entry, &'static str> {
        if entry
            .members()
            .iter()
            .any(|(key, _)| !ENTRY_KEYS.contains(&key.as_str()))
        {
            return Err("an entry has no keys but `tool`, `args`, `result`, `error` and `time`");
        }
        Ok(Entry {
            call: Entry::parse_call(entry)?,
            outcome: Entry::parse_outcome(entry)?,
        })
    }

    /// Reads the keys that describe the call, and ignores all others.
    pub fn parse_call(entry: &Json) -> Result<Call, &'static str> {
        let tool = match entry.as_text().or_else(|| entry.text("tool")) {
            Some(tool) if !tool.is_empty() => tool.clone(),
            _ => return Err("an entry is a tool's name, or an object with the name under `tool`"),
        };
        let time = match entry.given("time") {
            Some(time) => Some(parse_time(time)?),
            None => None,
        };
        Ok(Call {
            tool,
            args: entry.given("args").cloned(),
            time,
        })
    }

    /// Reads the keys that say how the call ended, and ignores all others.
    pub fn parse_outcome(entry: &Json) -> Result<Outcome, &'static str> {
        match entry.given("error") {
            None | Some(Json::Bool(false)) => {
                Ok(Outcome::from_any_shape(entry.get("result").cloned()))
            }
            Some(Json::Bool(true) | Json::String(_)) => Ok(Outcome::Failed),
            Some(_) => Err("`error` must be a boolean or a message"),
        }
    }
}

fn parse_time(time: &Json) -> Result<Timestamp, &'static str> {
    time.as_str()
        .and_then(|text| text.parse().ok())
        .ok_or("`time` must be RFC 3339, as in 2026-01-31T09:30:00Z")
}
