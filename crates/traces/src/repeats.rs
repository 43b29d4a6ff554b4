//! Knowing a fragment again when a later line repeats it.
//!
//! A snapshot holds a conversation so far: a graph's state after each step, or each request to a
//! model. A log of snapshots must still give each call once. There are three ways, all built on the
//! hash of what a fragment says:
//!
//! - A line that is checked at once replaces an earlier one that is among its [`Prefixes`].
//! - A line that may lack the start of its conversation is added to it fragment by fragment, and
//!   [`marks`] tell which are new.
//! - Tracers rewrite ids and order, so `timeline` goes by content and by count alone.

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

/// The last group of a UUID is this long, and providers' ids have longer runs.
const RANDOM_RUN_CHARS: usize = 12;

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
            let mut text = Vec::with_capacity(256);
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

/// Whether an id was drawn at random. One like `call_0` or `functions.pay:0` recurs.
fn is_random(id: &str) -> bool {
    let mut runs = id.split(|c: char| !c.is_ascii_alphanumeric());
    runs.any(|run| {
        let digits = run.bytes().filter(u8::is_ascii_digit).count();
        run.len() >= RANDOM_RUN_CHARS && digits >= 2 && digits < run.len()
    })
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
        let mark = if placed.message_id.is_some() || is_random(call_id) {
            let identity = hash((&placed.message_id, call_id, content));
            let count = counts.entry(identity).or_default();
            *count += 1;
            hash((identity, *count))
        } else {
            hash((previous, call_id, content))
        };
        marks.push(Some(mark));
        // Programs tidy or drop the model's text before they send it back.
        if !matches!(&placed.fragment, Fragment::Message(message) if message.role == Role::Assistant)
        {
            previous = mark;
        }
    }
    marks
}

/// Hashes by which a whole conversation can take the place of an earlier one.
#[derive(Default)]
pub(crate) struct Prefixes {
    /// One for each beginning of it.
    pub(crate) beginnings: Vec<u64>,
    /// One for all of it, if a later conversation that starts so must be the same one. Another run
    /// of the same prompt may start so too, and a run that stopped early must not vanish.
    pub(crate) whole: Option<u64>,
}

/// `is_request` says that the fragments were sent to a model, and so are no finished run.
pub(crate) fn prefixes<'a>(
    name: Option<&str>,
    is_request: bool,
    fragments: impl Iterator<Item = &'a Fragment>,
) -> Prefixes {
    let mut beginnings = Vec::new();
    let mut previous = hash(name);
    let mut has_random_id = false;
    let mut is_only_a_prompt = true;
    for fragment in fragments {
        if !is_system(fragment)
            && let Some(content) = content(fragment)
        {
            previous = hash((previous, call_id(fragment), content));
            beginnings.push(previous);
            has_random_id = has_random_id || is_random(call_id(fragment));
            is_only_a_prompt &=
                matches!(fragment, Fragment::Message(message) if message.role == Role::User);
        }
    }
    let is_unique = name.is_some() || is_request || has_random_id || is_only_a_prompt;
    let last = beginnings.pop();
    let whole = if is_unique { last } else { None };
    Prefixes { beginnings, whole }
}
