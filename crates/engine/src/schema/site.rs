//! All that the schemas of a call say about one place in its arguments.

use smallvec::SmallVec;

use super::{Document, Mode, Shape};
use crate::json::{Segment, Text};

/// One subschema that applies at a place, with the `on_violation` that governs it there.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'p> {
    pub(crate) document: &'p Document,
    pub(crate) shape: &'p Shape,
    pub(crate) mode: Mode,
    /// How many steps into the arguments `mode` was set.
    pub(crate) mode_depth: usize,
    /// It applies whatever the value is, unlike a branch of `anyOf` or `if`.
    pub(crate) certain: bool,
    /// It was reached through no branch at all, not even one that repair has chosen.
    pub(super) unbranched: bool,
}

impl<'p> Cursor<'p> {
    pub(crate) fn root(document: &'p Document) -> Option<Cursor<'p>> {
        let shape = document.shapes.first()?;
        Some(Cursor {
            document,
            shape,
            mode: shape.mode.unwrap_or_default(),
            mode_depth: 0,
            certain: true,
            unbranched: true,
        })
    }

    pub(super) fn enter(&self, position: usize, depth: usize, certain: bool) -> Option<Cursor<'p>> {
        let shape = self.document.shapes.get(position)?;
        let (mode, mode_depth) = match shape.mode {
            Some(mode) if self.mode != Mode::Block => (mode, depth),
            _ => (self.mode, self.mode_depth),
        };
        Some(Cursor {
            shape,
            mode,
            mode_depth,
            certain: self.certain && certain,
            unbranched: self.unbranched && certain,
            ..*self
        })
    }

    fn sets_mode_at(&self, depth: usize) -> bool {
        self.mode != Mode::Refuse && self.mode_depth == depth
    }

    pub(crate) fn shares_entry(&self, other: &Cursor) -> bool {
        self.document.entry == other.document.entry
    }

    /// The branches of its `anyOf` or `oneOf`.
    pub(crate) fn branches(&self, keyword: &str, depth: usize) -> impl Iterator<Item = Cursor<'p>> {
        let edges = self
            .shape
            .in_place
            .iter()
            .filter(move |edge| edge.keyword == keyword);
        edges.filter_map(move |edge| self.enter(edge.to, depth, false))
    }
}

#[derive(Clone)]
pub(crate) struct Site<'p> {
    pub(crate) cursors: SmallVec<[Cursor<'p>; 3]>,
    pub(crate) depth: usize,
}

impl<'p> Site<'p> {
    pub(crate) fn root(roots: &[Cursor<'p>]) -> Site<'p> {
        let mut site = Site {
            cursors: roots.into(),
            depth: 0,
        };
        site.expand(0);
        site
    }

    /// The same place, once it is settled that `cursor` applies.
    pub(crate) fn choosing(&self, cursor: Cursor<'p>) -> Site<'p> {
        let mut site = self.clone();
        site.cursors.push(Cursor {
            certain: true,
            ..cursor
        });
        site.expand(self.cursors.len());
        site
    }

    pub(crate) fn at(&self, path: &[Segment]) -> Site<'p> {
        let Some((first, rest)) = path.split_first() else {
            return self.clone();
        };
        rest.iter()
            .fold(self.child(first), |site, step| site.child(step))
    }

    pub(crate) fn child(&self, step: &Segment) -> Site<'p> {
        match step {
            Segment::Key(key) => self.member(key).0,
            Segment::Index(index) => self.item(*index),
        }
    }

    /// The place under `key`, and whether any schema declares that key.
    pub(crate) fn member(&self, key: &str) -> (Site<'p>, bool) {
        let (mut child, mut is_declared) = (
            Site {
                cursors: SmallVec::new(),
                depth: self.depth + 1,
            },
            false,
        );
        for cursor in &self.cursors {
            let (shape, before) = (cursor.shape, child.cursors.len());
            let declared = shape.declared.get(key);
            is_declared |= declared.is_some();
            child.add(cursor, declared.copied().flatten(), true);
            for (_, position) in shape
                .patterns
                .iter()
                .filter(|(pattern, _)| pattern.is_match(key))
            {
                child.add(cursor, Some(*position), true);
            }
            if child.cursors.len() == before {
                child.add(cursor, shape.other_properties, shape.in_place.is_empty());
            }
        }
        child.expand(0);
        (child, is_declared)
    }

    pub(super) fn item(&self, index: usize) -> Site<'p> {
        let mut child = Site {
            cursors: SmallVec::new(),
            depth: self.depth + 1,
        };
        for cursor in &self.cursors {
            child.add(
                cursor,
                cursor
                    .shape
                    .prefix_items
                    .get(index)
                    .copied()
                    .or(cursor.shape.other_items),
                true,
            );
            child.add(cursor, cursor.shape.contains, false);
        }
        child.expand(0);
        child
    }

    #[inline]
    fn add(&mut self, parent: &Cursor<'p>, position: Option<usize>, certain: bool) {
        if let Some(cursor) =
            position.and_then(|position| parent.enter(position, self.depth, certain))
        {
            self.cursors.push(cursor);
        }
    }

    /// Adds what the cursors from `next` on apply to the same value.
    fn expand(&mut self, mut next: usize) {
        while let Some(&cursor) = self.cursors.get(next) {
            next += 1;
            for edge in &cursor.shape.in_place {
                let Some(mut inner) = cursor.enter(edge.to, self.depth, edge.is_certain()) else {
                    continue;
                };
                if edge.keyword.starts_with('$') {
                    // A field's own word outranks that of a definition which other fields share.
                    if cursor.sets_mode_at(self.depth) && inner.mode != Mode::Block {
                        inner.mode = cursor.mode;
                    }
                    let same = |it: &Cursor| {
                        std::ptr::eq(it.shape, inner.shape)
                            && it.mode == inner.mode
                            && it.certain >= inner.certain
                    };
                    if self.cursors.iter().any(same) {
                        continue;
                    }
                }
                self.cursors.push(inner);
            }
        }
        if self.cursors.len() > 1 {
            self.share_modes();
        }
    }

    /// A mode stands on a field, however many subschemas of an entry describe it. Only `warn` stays
    /// where it is written, so that a soft limit never softens a hard one beside it.
    fn share_modes(&mut self) {
        let depth = self.depth;
        let is_shared =
            |it: &&Cursor| it.certain && it.sets_mode_at(depth) && it.mode != Mode::Warn;
        let shared: SmallVec<[Cursor; 2]> =
            self.cursors.iter().filter(is_shared).copied().collect();
        for giver in &shared {
            for cursor in self
                .cursors
                .iter_mut()
                .filter(|it| it.shares_entry(giver) && it.mode != Mode::Block)
            {
                if giver.mode == Mode::Block || !cursor.sets_mode_at(depth) {
                    (cursor.mode, cursor.mode_depth) = (giver.mode, depth);
                }
            }
        }
    }

    pub(crate) fn declares(&self, key: &str) -> bool {
        self.cursors
            .iter()
            .any(|cursor| cursor.shape.declared.contains_key(key))
    }

    pub(crate) fn declared(&self) -> impl Iterator<Item = &'p str> {
        self.cursors
            .iter()
            .flat_map(|cursor| cursor.shape.declared.keys().map(Text::as_str))
    }

    /// The declared keys that differ from `key` only in letter case, `_` and `-`.
    pub(crate) fn spellings(&self, key: &str) -> impl Iterator<Item = (&Cursor<'p>, &'p Text)> {
        let folded = crate::names::fold(key);
        self.cursors.iter().flat_map(move |cursor| {
            cursor
                .shape
                .declared_by_fold
                .get(&folded)
                .into_iter()
                .flatten()
                .map(move |name| (cursor, name))
        })
    }

    pub(crate) fn requires(&self, key: &str) -> bool {
        self.cursors
            .iter()
            .any(|cursor| cursor.certain && cursor.shape.required.contains(key))
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.cursors.iter().any(|cursor| cursor.mode == Mode::Block)
    }

    /// Whether `block` stands on the field at `path` or around it, in any schema or branch.
    pub(crate) fn blocks(&self, path: &[Segment]) -> bool {
        self.is_blocked()
            || path
                .split_first()
                .is_some_and(|(step, rest)| self.child(step).blocks(rest))
    }
}
