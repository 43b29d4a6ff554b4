//! The lines of a native trace.

use assay_engine::{
    Message, Outcome,
    json::{Json, MAX_DEPTH},
    object,
};

use crate::{Event, Recorded};

/// Marks a result that is as Assay delivered it, after rules for results had acted.
pub(crate) const SCREENED_KEY: &str = "screened";
/// Marks the real outcome of a call that has ended as unknown before.
pub(crate) const LATE_KEY: &str = "late";

/// Appends a whole conversation to `out`, in the form that reads back as these events.
pub fn write_native(conversation: &str, events: &[Event], out: &mut Vec<u8>) {
    let conversation = Some(conversation);
    let mut add = |entry: Json| {
        entry.write(out);
        out.push(b'\n');
    };
    // An obligation is broken by a conversation in which nothing happens, too.
    if events.is_empty() {
        add(object! { "conversation" => conversation });
    }
    let mut calls = 0;
    for event in events {
        match event {
            Event::Said(message) => add(message_entry(conversation, message)),
            Event::Began(recorded) => {
                add(call_entry(conversation, Some(calls.into()), recorded));
                calls += 1_usize;
            }
            Event::Ended(position, end) => {
                let mut entry = end_entry(conversation, (*position).into(), &end.outcome);
                if end.is_late {
                    entry = entry.with(LATE_KEY, true.into());
                }
                add(match &end.error_text {
                    Some(text) => entry.with("result", within_depth(text.clone(), text)),
                    None => entry,
                });
            }
        }
    }
}

/// The line for a message.
pub(crate) fn message_entry(conversation: Option<&str>, message: &Message) -> Json {
    object! {
        "conversation" => conversation,
        "role" => message.role.as_str(),
        "content" => &message.text,
    }
}

/// The line for a call that began.
pub(crate) fn call_entry(
    conversation: Option<&str>,
    id: Option<Json>,
    recorded: &Recorded,
) -> Json {
    object! {
        "conversation" => conversation,
        "id" => id,
        "time" => recorded.call.time.map(|time| time.to_string()),
        "tool" => &recorded.call.tool,
        "args" => recorded.call.args.as_ref(),
        "context" => recorded.call.context.as_ref(),
        "cwd" => recorded.call.cwd.as_ref(),
        "sent_args" => recorded.sent_args.as_ref(),
        "refused" => recorded.refused.then_some(true),
        "approved" => recorded.approved,
        "model_turn" => recorded.turn,
        "seems_refused" => recorded.seems_refused.then_some(true),
        "may_be_wrapped" => recorded.may_be_wrapped.then_some(true),
    }
}

/// The line for the end of the call that began under `id`.
pub(crate) fn end_entry(conversation: Option<&str>, id: Json, outcome: &Outcome) -> Json {
    let (key, value) = match outcome {
        Outcome::Returned(Some(value))
        | Outcome::Screened {
            value: Some(value), ..
        } => ("result", recorded_result(value)),
        Outcome::Returned(None) | Outcome::Screened { value: None, .. } => ("error", false.into()),
        Outcome::Failed => ("error", true.into()),
        Outcome::Unknown => ("unknown", true.into()),
        Outcome::Withdrawn => ("turned_away", true.into()),
    };
    object! { "conversation" => conversation, "id" => id, key => value, SCREENED_KEY => outcome.screening_mark() }
}

/// How deeply a value nests. One with nothing inside has a depth of one.
fn depth(value: &Json) -> usize {
    let items = value.as_array().unwrap_or_default().iter();
    let members = value.members().iter().map(|(_, member)| member);
    1 + items.chain(members).map(depth).max().unwrap_or(0)
}

/// The form of a call's value that reads back as that value.
fn recorded_result(value: &Json) -> Json {
    within_depth(Outcome::unambiguous_shape(value), value)
}

/// `result`, which is a form of `value`, unless that would nest too deeply.
fn within_depth(result: Json, value: &Json) -> Json {
    if depth(&result) < MAX_DEPTH {
        return result;
    }
    // Text that is JSON is read as that JSON, and keeps the line within the limit on nesting.
    value.to_text().into()
}
