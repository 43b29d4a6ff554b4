//! All that the schemas of a call say about one place in its arguments.
//!
//! Several subschemas may describe one field: through references, through branches, or because
//! several `tools` entries match the tool. A [`Site`] holds a [`Cursor`] on each of them.

use smallvec::SmallVec;

use super::{Author, Document, Edge, Mode, Shape, ToolSchema, paths::PathRule};
use crate::json::{Segment, Text};

/// One subschema that applies at a place, with the `on_violation` that governs it there.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'p> {
    pub(crate) document: &'p Document,
    pub(crate) shape: &'p Shape,
    pub(crate) mode: Mode,
    /// See [`Cursor::mode_depth`]. It is narrow since cursors are copied a lot.
    pub(super) mode_depth: u16,
    /// The nearest `message` on the way to it.
    pub(super) message: Option<&'p Text>,
    /// Whether it applies whatever the value is, unlike a branch of `anyOf` or `if`.
    pub(crate) certain: bool,
    /// Whether it was reached through no branch at all, not even one that repair has chosen.
    pub(super) unbranched: bool,
    /// It only says what the tool takes, and objects to nothing. See [`Site::advised_by`].
    pub(super) only_advises: bool,
}

/// Whether a subschema applies wherever its parent does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Applies {
    Always,
    Sometimes,
}

impl<'p> Cursor<'p> {
    /// A cursor on the top-level schema of `document`.
    pub(crate) fn root(document: &'p Document) -> Option<Cursor<'p>> {
        let shape = document.shapes.first()?;
        Some(Cursor {
            document,
            shape,
            mode: shape.mode.unwrap_or_default(),
            mode_depth: 0,
            message: shape.message.as_ref(),
            certain: true,
            unbranched: true,
            only_advises: false,
        })
    }

    /// A cursor on the subschema at `position`, which describes a value `depth` steps deep.
    ///
    /// It inherits the mode unless it sets its own, and it cannot lift a `block`.
    fn enter(&self, position: usize, depth: usize, applies: Applies) -> Option<Cursor<'p>> {
        let shape = self.document.shapes.get(position)?;
        let mut inner = Cursor {
            shape,
            message: shape.message.as_ref().or(self.message),
            ..*self
        };
        if let Some(mode) = shape.mode
            && self.mode != Mode::Block
        {
            inner.mode = mode;
            inner.set_mode_depth(depth);
        }
        if applies == Applies::Sometimes {
            inner.certain = false;
            inner.unbranched = false;
        }
        Some(inner)
    }

    /// A cursor on the other end of `edge`, which describes the same value.
    fn follow(&self, edge: &Edge, depth: usize) -> Option<Cursor<'p>> {
        let applies = if edge.is_certain() {
            Applies::Always
        } else {
            Applies::Sometimes
        };
        self.enter(edge.to, depth, applies)
    }

    /// A cursor on the schema that `properties` gives `key`, whose value is `depth` steps deep.
    pub(super) fn field(&self, key: &str, depth: usize) -> Option<Cursor<'p>> {
        let position = self.shape.declared.get(key).copied().flatten()?;
        self.enter(position, depth, Applies::Always)
    }

    /// How many steps into the arguments its mode was set.
    pub(crate) fn mode_depth(&self) -> usize {
        self.mode_depth.into()
    }

    fn set_mode_depth(&mut self, depth: usize) {
        // The limit on nesting keeps every depth far below this.
        self.mode_depth = depth.try_into().unwrap_or(u16::MAX);
    }

    /// Whether its faults are only warnings. As a sort key, this puts stricter cursors first.
    pub(crate) fn only_warns(&self) -> bool {
        self.mode == Mode::Warn
    }

    /// Whether `other` would add nothing to a site that has this cursor.
    fn covers(&self, other: &Cursor) -> bool {
        std::ptr::eq(self.shape, other.shape)
            && self.mode == other.mode
            && (self.certain || !other.certain)
    }

    /// Whether its mode was written on the value at `depth`, and not inherited from around it.
    fn sets_mode_at(&self, depth: usize) -> bool {
        self.mode != Mode::Refuse && self.mode_depth() == depth
    }

    /// Whether both cursors come from the same `tools` entry.
    pub(super) fn shares_entry(&self, other: &Cursor) -> bool {
        self.document.author == other.document.author
    }

    /// Its keywords for a path, if it has any.
    pub(crate) fn path_rule(&self) -> Option<&'p PathRule> {
        self.shape.extras.as_ref()?.path.as_ref()
    }

    /// Whether it says which texts are allowed, and not only that a value is one.
    pub(crate) fn restricts_text(&self) -> bool {
        let keywords = ["pattern", "enum", "const"];
        self.shape.refuses_all
            || keywords
                .iter()
                .any(|keyword| self.shape.written(keyword).is_some())
    }

    /// Whether it is in the tool's own schema.
    pub(crate) fn is_tools_own(&self) -> bool {
        self.document.author == Author::Tool
    }

    /// The branches of its `anyOf` or `oneOf`.
    pub(crate) fn branches(&self, keyword: &str, depth: usize) -> impl Iterator<Item = Cursor<'p>> {
        let edges = self.shape.edges(keyword);
        edges.filter_map(move |edge| self.enter(edge.to, depth, Applies::Sometimes))
    }
}

/// One place in the arguments, with every subschema that may apply there.
#[derive(Clone)]
pub(crate) struct Site<'p> {
    pub(crate) cursors: SmallVec<[Cursor<'p>; 3]>,
    /// How many steps into the arguments the place is.
    pub(crate) depth: usize,
}

/// What the schemas of an object say of one of its keys.
pub(super) struct Property<'p> {
    pub(super) site: Site<'p>,
    /// Every one of them names the key, so its spelling needs no look.
    pub(super) is_declared_by_all: bool,
}

impl<'p> Site<'p> {
    /// The place of the arguments as a whole.
    pub(crate) fn root(roots: &[Cursor<'p>]) -> Site<'p> {
        Site::advised_by(None, roots)
    }

    /// The place of the arguments as a whole, where the tool's own schema may be known. That keeps
    /// a fix away from what the tool really takes, but no call is refused on its behalf.
    pub(crate) fn advised_by(schema: Option<&'p ToolSchema>, roots: &[Cursor<'p>]) -> Site<'p> {
        let mut site = Site {
            cursors: roots.into(),
            depth: 0,
        };
        if let Some(cursor) = schema.and_then(|schema| Cursor::root(&schema.0)) {
            site.cursors.push(Cursor {
                only_advises: true,
                ..cursor
            });
        }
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

    /// The place that `path` leads to from here.
    pub(crate) fn at(&self, path: &[Segment]) -> Site<'p> {
        let Some((first, rest)) = path.split_first() else {
            return self.clone();
        };
        let mut site = self.child(first);
        for segment in rest {
            site = site.child(segment);
        }
        site
    }

    /// The place one key or index further in.
    pub(crate) fn child(&self, segment: &Segment) -> Site<'p> {
        match segment {
            Segment::Key(key) => self.property(key).site,
            Segment::Index(index) => self.item(*index),
        }
    }

    /// The place under `key`.
    pub(super) fn property(&self, key: &str) -> Property<'p> {
        let mut site = self.empty_child();
        let mut is_declared_by_all = true;
        for cursor in &self.cursors {
            let shape = cursor.shape;
            let cursors_before = site.cursors.len();
            match shape.declared.get(key) {
                Some(&position) => site.add(cursor, position, Applies::Always),
                None => is_declared_by_all = false,
            }
            for (pattern, position) in &shape.patterns {
                if pattern.is_match(key) {
                    site.add(cursor, Some(*position), Applies::Always);
                }
            }
            if site.cursors.len() == cursors_before {
                // `unevaluatedProperties` skips a key that a subschema in place has evaluated.
                let applies = if shape.in_place.is_empty() {
                    Applies::Always
                } else {
                    Applies::Sometimes
                };
                site.add(cursor, shape.other_properties, applies);
            }
        }
        site.expand(0);
        Property {
            site,
            is_declared_by_all,
        }
    }

    /// The place of the item at `index`.
    pub(super) fn item(&self, index: usize) -> Site<'p> {
        let mut site = self.empty_child();
        for cursor in &self.cursors {
            let shape = cursor.shape;
            let position = shape.prefix_items.get(index).copied().or(shape.other_items);
            site.add(cursor, position, Applies::Always);
            site.add(cursor, shape.contains, Applies::Sometimes);
        }
        site.expand(0);
        site
    }

    fn empty_child(&self) -> Site<'p> {
        Site {
            cursors: SmallVec::new(),
            depth: self.depth + 1,
        }
    }

    /// Adds a cursor on the subschema of `parent` at `position`, if there is one.
    #[inline]
    fn add(&mut self, parent: &Cursor<'p>, position: Option<usize>, applies: Applies) {
        if let Some(position) = position
            && let Some(cursor) = parent.enter(position, self.depth, applies)
        {
            self.cursors.push(cursor);
        }
    }

    /// Adds the subschemas in place, such as `$ref` and `allOf`, of each cursor from `next` on.
    fn expand(&mut self, mut next: usize) {
        while let Some(&cursor) = self.cursors.get(next) {
            next += 1;
            for edge in &cursor.shape.in_place {
                let Some(mut inner) = cursor.follow(edge, self.depth) else {
                    continue;
                };
                if edge.is_reference() {
                    // A field's own mode outranks that of a definition which other fields share.
                    if cursor.sets_mode_at(self.depth) && inner.mode != Mode::Block {
                        inner.mode = cursor.mode;
                    }
                    // References may form a cycle, which ends here.
                    if self.cursors.iter().any(|known| known.covers(&inner)) {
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

    /// Spreads a mode that is written on this field to the other subschemas of the same entry.
    ///
    /// Only `warn` stays where it is written, so that a soft limit never softens a hard one.
    fn share_modes(&mut self) {
        let depth = self.depth;
        let sources: SmallVec<[Cursor; 2]> = self
            .cursors
            .iter()
            .filter(|cursor| cursor.certain && cursor.sets_mode_at(depth) && !cursor.only_warns())
            .copied()
            .collect();
        for source in &sources {
            for cursor in &mut self.cursors {
                if !cursor.shares_entry(source) || cursor.mode == Mode::Block {
                    continue;
                }
                if source.mode == Mode::Block || !cursor.sets_mode_at(depth) {
                    cursor.mode = source.mode;
                    cursor.set_mode_depth(depth);
                }
            }
        }
    }

    /// The cursors that can object to a value.
    pub(crate) fn judging(&self) -> impl Iterator<Item = &Cursor<'p>> {
        self.cursors.iter().filter(|cursor| !cursor.only_advises)
    }

    /// Whether any schema that judges names `key` here.
    pub(crate) fn declares(&self, key: &str) -> bool {
        self.judging()
            .any(|cursor| cursor.shape.declared.contains_key(key))
    }

    /// The keys that those schemas name here, in no set order and perhaps repeated.
    pub(crate) fn declared(&self) -> impl Iterator<Item = &'p str> {
        self.judging()
            .flat_map(|cursor| cursor.shape.declared.keys().map(Text::as_str))
    }

    /// Whether a schema that is certain to apply requires `key`.
    pub(crate) fn requires(&self, key: &str) -> bool {
        self.cursors
            .iter()
            .any(|cursor| cursor.certain && cursor.shape.required.contains(key))
    }

    /// Whether `block` governs this place, in any schema or branch.
    pub(crate) fn is_blocked(&self) -> bool {
        self.judging().any(|cursor| cursor.mode == Mode::Block)
    }

    /// Whether `block` is written on the field at `path` or around it, in any schema or branch.
    pub(crate) fn blocks(&self, path: &[Segment]) -> bool {
        if self.is_blocked() {
            return true;
        }
        path.split_first()
            .is_some_and(|(first, rest)| self.child(first).blocks(rest))
    }
}
