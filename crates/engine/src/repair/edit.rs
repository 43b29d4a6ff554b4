//! Changes to a value, applied many at a time so that a long list is rebuilt once.

use crate::json::{Json, Path, Segment, Text};

/// One change at one place in a value.
pub(super) struct Edit {
    pub(super) path: Path,
    pub(super) action: Action,
    pub(super) effect: Effect,
}

/// What an [`Edit`] does to the meaning of a value, from the mildest on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    /// It only changes how the value is written.
    Lossless,
    /// It probably does no more than that, but nothing that is known of the tool says so.
    Guess,
    /// It changes what the value says.
    Lossy,
}

impl Effect {
    /// For an edit that is lossless if something is known of the tool.
    pub(super) fn lossless_if(is_known: bool) -> Effect {
        if is_known {
            Effect::Lossless
        } else {
            Effect::Guess
        }
    }
}

/// What an [`Edit`] does at its path. Only a member of an object can be removed or renamed.
pub(super) enum Action {
    Set(Json),
    Remove,
    Rename(Text),
}

impl Edit {
    pub(super) fn new(path: &[Segment], action: Action, effect: Effect) -> Edit {
        Edit {
            path: path.to_vec(),
            action,
            effect,
        }
    }
}

/// `value` after the edits. `None` if there are none, or if a rename would repeat a key.
///
/// An edit hides later edits at its path, and all edits inside it. The next round of repair finds
/// whatever they would have fixed.
pub(super) fn apply(value: &Json, mut edits: Vec<Edit>) -> Option<Json> {
    if edits.is_empty() {
        return None;
    }
    edits.sort_by(|a, b| a.path.cmp(&b.path));
    rebuild(value, &edits, 0)
}

/// Applies `edits`, which are sorted, and whose paths all reach `value` after `depth` segments.
fn rebuild(value: &Json, edits: &[Edit], depth: usize) -> Option<Json> {
    if edits.is_empty() {
        return Some(value.clone());
    }
    if let Some(Action::Set(new)) = action_at(edits, depth) {
        return Some(new.clone());
    }
    match value {
        Json::Array(items) => rebuild_list(items, edits, depth),
        _ => rebuild_object(value.members(), edits, depth),
    }
}

fn rebuild_list(items: &[Json], edits: &[Edit], depth: usize) -> Option<Json> {
    let rebuilt = items.iter().enumerate().map(|(index, item)| {
        let edits = edits_under(edits, depth, &Segment::Index(index));
        rebuild(item, edits, depth + 1)
    });
    rebuilt.collect::<Option<_>>().map(Json::Array)
}

fn rebuild_object(members: &[(Text, Json)], edits: &[Edit], depth: usize) -> Option<Json> {
    let mut rebuilt = Vec::with_capacity(members.len());
    for (key, member) in members {
        let edits = edits_under(edits, depth, &Segment::Key(key.clone()));
        match action_at(edits, depth + 1) {
            Some(Action::Remove) => {}
            Some(Action::Rename(name)) => rebuilt.push((name.clone(), member.clone())),
            _ => rebuilt.push((key.clone(), rebuild(member, edits, depth + 1)?)),
        }
    }
    let object: Json = rebuilt.into_iter().collect();
    if object.as_object()?.repeated_key().is_some() {
        return None;
    }
    Some(object)
}

/// The action of the first edit, if its path ends at `depth`.
fn action_at(edits: &[Edit], depth: usize) -> Option<&Action> {
    match edits.first() {
        Some(edit) if edit.path.len() == depth => Some(&edit.action),
        _ => None,
    }
}

/// Those of the sorted `edits` whose paths have `segment` at `depth`.
fn edits_under<'e>(edits: &'e [Edit], depth: usize, segment: &Segment) -> &'e [Edit] {
    let start = edits.partition_point(|edit| edit.path.get(depth) < Some(segment));
    let end = edits.partition_point(|edit| edit.path.get(depth) <= Some(segment));
    edits.get(start..end).unwrap_or_default()
}
