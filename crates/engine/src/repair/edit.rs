//! Changes to a value, applied many at a time so that a long list is rebuilt once.

use crate::{
    json::{Json, Path, Segment, Text},
    schema::Site,
};

pub(super) struct Edit {
    pub(super) path: Path,
    pub(super) action: Action,
    pub(super) lossless: bool,
}

pub(super) enum Action {
    Set(Json),
    Remove,
    Rename(Text),
}

impl Edit {
    pub(super) fn is_permitted(&self, root: &Site, whole: &Json) -> bool {
        let blocks_new_name = match (&self.action, self.path.split_last()) {
            (Action::Rename(name), Some((_, parent))) => {
                root.at(parent).member(name).0.is_blocked()
            }
            _ => false,
        };
        let new = if let Action::Set(new) = &self.action {
            Some(new)
        } else {
            None
        };
        let loses_blocked = !self.lossless
            && super::changes_blocked(&root.at(&self.path), whole.at(&self.path), new);
        !blocks_new_name && !loses_blocked && !root.blocks(&self.path)
    }
}

/// `None` if there is nothing to apply, or if a renamed key would meet its twin.
pub(super) fn apply(value: &Json, mut edits: Vec<Edit>) -> Option<Json> {
    // Of the edits at or under one place only the first is made. The next round sees what is left.
    edits.sort_by(|a, b| a.path.cmp(&b.path));
    if edits.is_empty() {
        None
    } else {
        rebuild(value, &edits, 0)
    }
}

fn rebuild(value: &Json, edits: &[Edit], depth: usize) -> Option<Json> {
    let under = |step: Segment| {
        let start = edits.partition_point(|edit| edit.path.get(depth) < Some(&step));
        let end = edits.partition_point(|edit| edit.path.get(depth) <= Some(&step));
        edits.get(start..end).unwrap_or_default()
    };
    match (edits.first(), value) {
        (None, _) => Some(value.clone()),
        (
            Some(Edit {
                path,
                action: Action::Set(new),
                ..
            }),
            _,
        ) if path.len() == depth => Some(new.clone()),
        (_, Json::Array(items)) => {
            let items = items
                .iter()
                .enumerate()
                .map(|(index, item)| rebuild(item, under(Segment::Index(index)), depth + 1));
            items.collect::<Option<_>>().map(Json::Array)
        }
        _ => {
            let mut members = Vec::with_capacity(value.members().len());
            for (key, member) in value.members() {
                let edits = under(Segment::Key(key.clone()));
                match edits
                    .first()
                    .filter(|edit| edit.path.len() == depth + 1)
                    .map(|edit| &edit.action)
                {
                    Some(Action::Remove) => {}
                    Some(Action::Rename(name)) => members.push((name.clone(), member.clone())),
                    _ => members.push((key.clone(), rebuild(member, edits, depth + 1)?)),
                }
            }
            let rebuilt: Json = members.into_iter().collect();
            rebuilt
                .as_object()?
                .repeated_key()
                .is_none()
                .then_some(rebuilt)
        }
    }
}
