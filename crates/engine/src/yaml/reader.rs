//! Taking typed values from nodes.
//!
//! Each mistake is reported and reading goes on, so that one run shows all that is wrong with a
//! file.

use super::{Diagnostics, Node, Pair};
use crate::json::{Json, Text};

/// A key that a map may have. The same tables drive the loader and the schema for editors.
pub struct Key {
    pub name: &'static str,
    /// The name of its value's form in the schema for editors.
    pub form: &'static str,
    /// What an editor says about the key.
    pub about: &'static str,
}

impl Key {
    /// A key with the form of its value, and what an editor says about it.
    pub(crate) const fn new(name: &'static str, form: &'static str, about: &'static str) -> Key {
        Key { name, form, about }
    }

    /// A key that no editor is told about.
    pub const fn named(name: &'static str) -> Key {
        Key {
            name,
            form: "",
            about: "",
        }
    }
}

/// A map whose keys were checked.
pub struct Fields<'n> {
    node: &'n Node,
    /// Whether a mistake in the map was reported. A missing key is then probably the same mistake.
    has_mistake: bool,
}

impl<'n> Fields<'n> {
    /// The node under an optional key.
    pub fn get(&self, key: &str) -> Option<&'n Node> {
        self.node.get(key)
    }

    /// The node under a key that must be there.
    pub fn require(&self, key: &str, problems: &mut Diagnostics) -> Option<&'n Node> {
        let found = self.get(key);
        if found.is_none() && !self.has_mistake {
            problems.error(&self.node.span, format!("`{key}` is missing"));
        }
        found
    }
}

impl Diagnostics {
    /// The members of `node`, which must be a map or null.
    pub(crate) fn pairs<'n>(&mut self, node: &'n Node) -> &'n [Pair] {
        if !node.is_map() && !node.is_null() {
            self.error(&node.span, "expected a map of keys and values");
        }
        node.pairs()
    }

    /// Checks that `node` is a map with no keys other than `keys`.
    pub fn fields<'n, 'k>(
        &mut self,
        node: &'n Node,
        keys: impl IntoIterator<Item = &'k Key, IntoIter: Clone>,
    ) -> Fields<'n> {
        let names = keys.into_iter().map(|key| key.name);
        let reported_before = self.len();
        for Pair { key, key_span, .. } in self.pairs(node) {
            if !names.clone().any(|name| name == key) {
                self.error(key_span, format!("unknown key `{key}`"))
                    .help(format!("the keys here are {}", quoted(names.clone())))
                    .suggest(key, names.clone());
            }
        }
        Fields {
            node,
            has_mistake: self.len() > reported_before,
        }
    }

    /// The text that `node` must be. A number counts as text, and a blank string does not.
    pub fn text(&mut self, node: &Node) -> Option<Text> {
        match node.scalar() {
            Some(Json::String(text)) if !text.trim().is_empty() => Some(text.clone()),
            Some(Json::Number(number)) => Some(number.as_str().into()),
            _ => self.fail(&node.span, "expected text"),
        }
    }

    /// One text, or a list of them.
    pub fn texts(&mut self, node: &Node) -> Vec<Text> {
        node.one_or_many()
            .iter()
            .filter_map(|item| self.text(item))
            .collect()
    }

    /// The boolean that `node` must be.
    pub(crate) fn flag(&mut self, node: &Node) -> Option<bool> {
        match node.scalar() {
            Some(Json::Bool(flag)) => Some(*flag),
            _ => self.fail(&node.span, "expected `true` or `false`"),
        }
    }

    /// The value that goes with the word that `node` is, which must be one of `choices`.
    pub fn choice<T: Copy>(&mut self, node: &Node, choices: &[(&'static str, T)]) -> Option<T> {
        let written = node.to_json().to_plain();
        if let Some((_, value)) = choices.iter().find(|(name, _)| *name == written) {
            return Some(*value);
        }
        let names = choices.iter().map(|(name, _)| *name);
        self.error(&node.span, format!("unknown value `{written}`"))
            .help(format!("use one of {}", quoted(names.clone())))
            .suggest(&written, names);
        None
    }
}

/// The distinct names in backticks, with commas between them.
fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut seen = foldhash::HashSet::default();
    names
        .filter(|name| seen.insert(*name))
        .map(|name| format!("`{name}`"))
        .collect::<Vec<_>>()
        .join(", ")
}
