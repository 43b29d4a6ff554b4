//! An entry of `previous_calls`, which is also a line of a native trace.

use jiff::Timestamp;

use crate::{
    call::{Call, Outcome},
    json::Json,
    message::{Message, Role},
};

/// The keys that describe a call and its end.
pub const ENTRY_KEYS: [&str; 5] = ["tool", "args", "result", "error", "time"];
/// The further keys that the entry for a call may have.
const RARER_KEYS: [&str; 3] = ["context", "cwd", "approved"];
const MESSAGE_KEYS: [&str; 3] = ["role", "content", "time"];

/// One of `previous_calls`.
#[derive(Clone, Debug)]
pub enum Entry {
    Message(Message),
    Call(FinishedCall),
}

/// A call, with how it ended.
#[derive(Clone, Debug)]
pub struct FinishedCall {
    pub call: Call,
    pub outcome: Outcome,
    /// What it said, if it failed.
    pub error_text: Option<Json>,
    /// The answer of the person who was asked about it.
    pub approved: Option<bool>,
}

fn has_only(entry: &Json, is_known: impl Fn(&str) -> bool) -> bool {
    entry.members().iter().all(|(key, _)| is_known(key))
}

fn parse_message(entry: &Json) -> Result<Message, &'static str> {
    let role = entry.str("role").and_then(Role::named);
    match (role, entry.text("content")) {
        (Some(role), Some(text)) if has_only(entry, |key| MESSAGE_KEYS.contains(&key)) => {
            Ok(Message {
                role,
                text: text.clone(),
            })
        }
        _ => Err(
            "a message has a `role` of `user`, `system` or `assistant`, and its text as `content`",
        ),
    }
}

impl Entry {
    /// Reads an entry. The error names our own keys only, never the caller's text.
    pub fn parse(entry: &Json) -> Result<Entry, &'static str> {
        if entry.get("role").is_some() && entry.get("tool").is_none() {
            return parse_message(entry).map(Entry::Message);
        }
        if !has_only(entry, |key| {
            ENTRY_KEYS.contains(&key) || RARER_KEYS.contains(&key)
        }) {
            return Err(
                "an entry has no keys but `tool`, `args`, `result`, `error`, `time`, `context`, `cwd` and `approved`",
            );
        }
        Entry::parse_context(entry)?;
        if entry.given("cwd").is_some_and(|cwd| cwd.as_str().is_none()) {
            return Err("`cwd` must be the path of a folder");
        }
        let approved = match entry.given("approved") {
            Some(answer) => Some(answer.as_bool().ok_or("`approved` must be a boolean")?),
            None => None,
        };
        let call = Entry::parse_call(entry)?;
        let outcome = Entry::parse_outcome(entry)?;
        Ok(Entry::Call(FinishedCall {
            call,
            error_text: Entry::parse_error_text(entry, &outcome),
            outcome,
            approved,
        }))
    }

    /// Reads the `context` of an entry or of a question.
    pub fn parse_context(owner: &Json) -> Result<Option<&Json>, &'static str> {
        match owner.given("context") {
            context @ (None | Some(Json::Object(_))) => Ok(context),
            Some(_) => Err("`context` must be an object"),
        }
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
            time,
            // In a trace, any other value under these keys is the user's own.
            context: Entry::parse_context(entry).unwrap_or_default().cloned(),
            cwd: entry.text("cwd").cloned(),
            ..Call::new(tool, entry.given("args").cloned())
        })
    }

    /// Reads what a call has said, if its `outcome` is a failure.
    pub fn parse_error_text(entry: &Json, outcome: &Outcome) -> Option<Json> {
        if *outcome != Outcome::Failed {
            return None;
        }
        let message = entry.get("error").filter(|error| error.as_str().is_some());
        match (entry.given("result"), message) {
            (Some(result), Some(message)) => Some(Json::list([result, message])),
            (result, message) => result.or(message).cloned(),
        }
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
