//! Assay's own JSON Lines: one `previous_calls` entry a line, with a few more keys.
//!
//! People write these by hand, so a key that looks like a slip for one of ours is reported.

use assay_engine::{
    ENTRY_KEYS, Entry, Outcome, closest,
    json::{Json, Text},
};

use super::{
    piece::{NativeLine, Piece},
    sink::Sink,
};
use crate::{
    End, Recorded,
    write::{LATE_KEY, SCREENED_KEY},
};

/// The keys that a line may have beyond those of an entry, less those that only `assay convert`
/// writes. Nobody mistypes those, so a key that is near one of them is the user's own.
const TRACE_KEYS: [&str; 7] = [
    "conversation",
    "id",
    "refused",
    "approved",
    "sent_args",
    "unknown",
    "turned_away",
];

/// Words that people write, each with the key that they mean by it.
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

/// Whether the line is a call, or the outcome of an earlier one.
pub(super) fn recognises(line: &Json) -> bool {
    is_call(line) || is_outcome(line) || is_only_a_name(line)
}

/// Reads one line. A slip in its keys is an error, but the line still counts.
pub(super) fn read(line: &Json, sink: &mut Sink) -> Result<(), String> {
    let line_number = sink.line_of(line);
    let content = Box::new(parse(line, line_number)?);
    sink.pieces.push(Piece::Native {
        line: line_number,
        conversation: line.given("conversation").map(Json::to_plain),
        content,
    });
    check_keys(line)
}

fn is_call(line: &Json) -> bool {
    line.as_str().is_some() || line.get("tool").is_some()
}

fn is_outcome(line: &Json) -> bool {
    line.get("id").is_some()
        && line.get("jsonrpc").is_none()
        && line.members().iter().all(|(key, _)| is_known(key))
}

fn is_only_a_name(line: &Json) -> bool {
    matches!(line.members(), [(key, Json::String(_))] if key == "conversation")
}

fn parse(line: &Json, line_number: usize) -> Result<NativeLine, String> {
    if is_only_a_name(line) {
        return Ok(NativeLine::Nothing);
    }
    let id = line.given("id").map(|id| Text::from(id.to_text()));
    let stated = Entry::parse_outcome(line);
    let error_text = match &stated {
        Ok(outcome) => Entry::parse_error_text(line, outcome),
        Err(_) => None,
    };
    let outcome = if flag(line, "unknown")? == Some(true) {
        Outcome::Unknown
    } else if !is_call(line) && flag(line, "turned_away")? == Some(true) {
        Outcome::Withdrawn
    } else {
        stated?.marked(line.str(SCREENED_KEY))
    };
    let end = End {
        outcome,
        error_text,
        is_late: !is_call(line) && flag(line, LATE_KEY)? == Some(true),
    };
    if !is_call(line) {
        return Ok(NativeLine::Ended(id.unwrap_or_default(), end));
    }

    let recorded = Recorded {
        call: Entry::parse_call(line)?,
        line: line_number,
        refused: flag(line, "refused")? == Some(true),
        seems_refused: flag(line, "seems_refused")? == Some(true),
        may_be_wrapped: flag(line, "may_be_wrapped")? == Some(true),
        approved: flag(line, "approved")?,
        sent_args: line.given("sent_args").cloned(),
        turn: turn(line)?,
    };
    if recorded.refused {
        return Ok(NativeLine::Refused(recorded));
    }
    let states_outcome = end.outcome != Outcome::Returned(None) || line.given("error").is_some();
    match id {
        Some(id) if !states_outcome => Ok(NativeLine::Began(id, recorded)),
        _ => Ok(NativeLine::Finished(recorded, end)),
    }
}

fn turn(line: &Json) -> Result<Option<usize>, String> {
    let Some(turn) = line.given("model_turn") else {
        return Ok(None);
    };
    let number = turn
        .as_number()
        .and_then(|number| number.as_str().parse().ok());
    number
        .map(Some)
        .ok_or_else(|| "`model_turn` must be a whole number".into())
}

fn flag(line: &Json, key: &str) -> Result<Option<bool>, String> {
    match line.given(key) {
        None => Ok(None),
        Some(Json::Bool(value)) => Ok(Some(*value)),
        Some(_) => Err(format!("`{key}` must be true or false")),
    }
}

/// Other keys are the user's own, unless they look like one of ours that would then go unread.
fn check_keys(line: &Json) -> Result<(), String> {
    if matches!(line.str("status"), Some("error" | "failed")) && line.get("error").is_none() {
        return Err("`status` is not read; mark a failed call with `error`".into());
    }
    for (key, _) in line.members() {
        if !is_known(key)
            && let Some(meant) = meant_by(key)
            && line.get(meant).is_none()
        {
            return Err(format!("unknown key `{key}`; did you mean `{meant}`?"));
        }
    }
    Ok(())
}

/// The known key that an unknown one seems to stand for.
fn meant_by(key: &str) -> Option<&'static str> {
    if let Some((_, meant)) = ALIASES.iter().find(|(alias, _)| *alias == key) {
        return Some(meant);
    }
    let meant = closest(key, known_keys())?;
    // A much longer key is seldom a slip.
    let is_near = key.len() <= meant.len() + 3 || matches!(key, "timestamp" | "conversation_id");
    is_near.then_some(meant)
}

fn known_keys() -> impl Iterator<Item = &'static str> {
    ENTRY_KEYS.into_iter().chain(TRACE_KEYS)
}

fn is_known(key: &str) -> bool {
    key == SCREENED_KEY || key == LATE_KEY || known_keys().any(|known| known == key)
}
