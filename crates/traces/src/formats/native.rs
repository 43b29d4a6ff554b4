//! Assay's own JSON Lines: one `previous_calls` entry a line, with a few more keys.

use assay_engine::{
    ENTRY_KEYS, Entry, Outcome, closest,
    json::{Json, Text},
};

use super::{Piece, Sink};
use crate::Recorded;

pub(crate) enum Line {
    Finished(Recorded, Outcome),
    /// Without an id it never ends: it was refused.
    Began(Option<Text>, Recorded),
    Ended(Text, Outcome),
}

const OWN_KEYS: [&str; 6] = [
    "conversation",
    "id",
    "refused",
    "approved",
    "sent_args",
    "unknown",
];
const ALIASES: [(&str, &str); 8] = [
    ("arguments", "args"),
    ("input", "args"),
    ("params", "args"),
    ("parameters", "args"),
    ("output", "result"),
    ("response", "result"),
    ("failed", "error"),
    ("success", "error"),
];

pub(super) fn recognises(line: &Json) -> bool {
    let is_outcome = line.get("id").is_some()
        && line.get("jsonrpc").is_none()
        && line
            .members()
            .iter()
            .all(|(key, _)| keys().any(|it| it == key));
    line.as_str().is_some() || line.get("tool").is_some() || is_outcome
}

fn keys() -> impl Iterator<Item = &'static str> {
    ENTRY_KEYS.into_iter().chain(OWN_KEYS)
}

pub(super) fn read(line: &Json, sink: &mut Sink) -> Result<(), String> {
    let conversation = line.given("conversation").map(Json::to_plain);
    let id = line.given("id").map(|id| Text::from(id.to_text()));
    let flag = |key: &str| {
        line.given(key)
            .map(|it| {
                it.as_bool()
                    .ok_or_else(|| format!("`{key}` must be true or false"))
            })
            .transpose()
    };
    let outcome = if flag("unknown")? == Some(true) {
        Outcome::Unknown
    } else {
        Entry::parse_outcome(line)?
    };
    let parsed = match (line.as_str().is_some() || line.get("tool").is_some(), id) {
        (false, id) => Line::Ended(id.unwrap_or_default(), outcome),
        (true, id) => {
            let (call, refused) = (Entry::parse_call(line)?, flag("refused")? == Some(true));
            let recorded = Recorded {
                call,
                line: sink.lines.of(line),
                refused,
                approved: flag("approved")?,
                sent_args: line.given("sent_args").cloned(),
                turn: None,
            };
            match id {
                _ if refused => Line::Began(None, recorded),
                Some(id) if outcome == Outcome::Returned(None) && line.given("error").is_none() => {
                    Line::Began(Some(id), recorded)
                }
                _ => Line::Finished(recorded, outcome),
            }
        }
    };
    (sink.emit)(Piece::Native(conversation, parsed));
    if matches!(line.str("status"), Some("error" | "failed")) && line.get("error").is_none() {
        return Err("`status` is not read; mark a failed call with `error`".into());
    }
    // Other keys are the user's own, unless they look like one of ours that would then go unread.
    for (key, _) in line
        .members()
        .iter()
        .filter(|(key, _)| keys().all(|it| it != key))
    {
        let alias = ALIASES
            .iter()
            .find(|(alias, _)| alias == key)
            .map(|(_, meant)| *meant);
        let is_near = |meant: &&str| {
            key.len() <= meant.len() + 3 || key == "timestamp" || key == "conversation_id"
        };
        if let Some(meant) = alias
            .or_else(|| closest(key, keys()).filter(is_near))
            .filter(|meant| line.get(meant).is_none())
        {
            return Err(format!("unknown key `{key}`; did you mean `{meant}`?"));
        }
    }
    Ok(())
}
