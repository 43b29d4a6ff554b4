//! Keeps every fix away from the fields that `on_violation: block` protects.

use super::edit::{Action, Edit, Effect};
use crate::{
    json::{Json, Segment},
    schema::Site,
};

/// Whether `edit` may be made to `whole`, which is the value at `root`.
pub(super) fn permits(root: &Site, whole: &Json, edit: &Edit) -> bool {
    if let Action::Rename(name) = &edit.action
        && let Some((_, parent)) = edit.path.split_last()
        && root
            .at(parent)
            .child(&Segment::Key(name.clone()))
            .is_blocked()
    {
        return false;
    }
    if edit.effect == Effect::Lossy {
        let new = match &edit.action {
            Action::Set(new) => Some(new),
            Action::Remove | Action::Rename(_) => None,
        };
        if changes_blocked(&root.at(&edit.path), whole.at(&edit.path), new) {
            return false;
        }
    }
    !root.blocks(&edit.path)
}

/// Whether going from `old` to `new` changes a field that `block` protects. `None` is absence.
pub(crate) fn changes_blocked(site: &Site, old: Option<&Json>, new: Option<&Json>) -> bool {
    if site.cursors.is_empty() || old == new {
        return false;
    }
    if site.is_blocked() {
        return true;
    }
    // A place that both have is visited once. Twice would double the work at every level.
    let old_child = |segment: &Segment| old.and_then(|value| value.child(segment));
    let in_old = old.into_iter().flat_map(child_segments);
    let in_new = new.into_iter().flat_map(child_segments);
    let added = in_new.filter(|segment| old_child(segment).is_none());
    in_old.chain(added).any(|segment| {
        let new_child = new.and_then(|value| value.child(&segment));
        changes_blocked(&site.child(&segment), old_child(&segment), new_child)
    })
}

/// The keys of an object, or the indexes of a list.
fn child_segments(value: &Json) -> impl Iterator<Item = Segment> {
    let keys = value
        .members()
        .iter()
        .map(|(key, _)| Segment::Key(key.clone()));
    let length = value.as_array().unwrap_or_default().len();
    keys.chain((0..length).map(Segment::Index))
}
