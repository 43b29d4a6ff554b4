//! Knowing a fragment again when a later line repeats it.
//!
//! A snapshot holds a conversation so far: a graph's state after each step, or each request to a
//! model. A log of snapshots must still give each call once. So each fragment gets a mark, a hash
//! that is the same wherever that fragment is repeated.

use std::{
    hash::{BuildHasher, Hash},
    sync::LazyLock,
};

use assay_engine::{Outcome, json::Json};
use foldhash::{HashMap, quality::RandomState};

use crate::{
    Role,
    fragment::{Fragment, Placed},
};

/// An id of this length was drawn at random. A shorter one, such as `call_0`, recurs.
const UNIQUE_ID_BYTES: usize = 16;

/// A hash that all threads agree on, and that no trace can be written to collide in.
pub(crate) fn hash(value: impl Hash) -> u64 {
    static STATE: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    STATE.hash_one(value)
}

/// The same for equal values, however they are written.
pub(crate) fn hash_json(value: Option<&Json>) -> u64 {
    match value {
        None => 0,
        Some(Json::String(text)) => hash(text),
        Some(value) => {
            let mut text = Vec::new();
            value.write_canonical(&mut text);
            hash(text)
        }
    }
}

/// What a fragment says, without the id of its call. `None` for one that says nothing itself.
pub(crate) fn content(fragment: &Fragment) -> Option<u64> {
    match fragment {
        Fragment::Message(message) => Some(hash((message.role, message.text.trim()))),
        Fragment::Call(_, recorded) | Fragment::Hosted(recorded, _) => {
            let call = &recorded.call;
            Some(hash((&call.tool, hash_json(call.args.as_ref()))))
        }
        Fragment::Result(_, answer) => Some(match &answer.outcome {
            Outcome::Returned(value) => hash_json(value.as_ref()),
            other => hash(std::mem::discriminant(other)),
        }),
        _ => None,
    }
}

/// The id of the call that a fragment is about, or the empty text.
pub(crate) fn call_id(fragment: &Fragment) -> &str {
    match fragment {
        Fragment::Call(id, _) | Fragment::Result(id, _) => id,
        _ => "",
    }
}

/// Whether it is the system's message. Programs rewrite that between requests, to put in the date.
pub(crate) fn is_system(fragment: &Fragment) -> bool {
    matches!(fragment, Fragment::Message(message) if message.role == Role::System)
}

/// The mark of each fragment of a snapshot, or `None` for one that says nothing itself.
///
/// A fragment with a unique id is known by that, even where the start of the conversation has been
/// cut off. Any other is known by what comes before it.
pub(crate) fn marks(snapshot: &[Placed]) -> Vec<Option<u64>> {
    let mut marks = Vec::new();
    let mut previous = 0;
    let mut counts: HashMap<u64, usize> = HashMap::default();
    for placed in snapshot {
        let Some(content) = content(&placed.fragment) else {
            marks.push(None);
            continue;
        };
        if is_system(&placed.fragment) {
            marks.push(Some(content));
            continue;
        }
        let call_id = call_id(&placed.fragment);
        let mark = if placed.message_id.is_some() || call_id.len() >= UNIQUE_ID_BYTES {
            let identity = hash((&placed.message_id, call_id, content));
            let count = counts.entry(identity).or_default();
            *count += 1;
            hash((identity, *count))
        } else {
            hash((previous, call_id, content))
        };
        marks.push(Some(mark));
        // Programs tidy or drop the model's text before they send it back.
        if !matches!(&placed.fragment, Fragment::Message(message) if message.role == Role::Assistant) {
            previous = mark;
        }
    }
    marks
}

/// A hash of each beginning of a conversation, from its first fragment alone to all of them.
pub(crate) fn prefixes<'a>(
    name: Option<&str>,
    fragments: impl Iterator<Item = &'a Fragment>,
) -> Vec<u64> {
    let mut prefixes = Vec::new();
    let mut previous = hash(name);
    for fragment in fragments {
        if !is_system(fragment)
            && let Some(content) = content(fragment)
        {
            previous = hash((previous, call_id(fragment), content));
            prefixes.push(previous);
        }
    }
    prefixes
}
