//! Taking typed values from nodes. Each mistake is reported and reading goes on.

use super::{Diagnostics, Node, Pair};
use crate::json::{Json, Text};

/// A key that a map may have. The same tables drive the loader and the schema for editors.
pub struct Key {
    pub name: &'static str,
    /// The name of its value's form in the schema for editors.
    pub form: &'static str,
    pub about: &'static str,
}

impl Key {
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
    /// An unknown key was reported, and a missing one is probably that same mistake.
    misspelt: bool,
}

impl<'n> Fields<'n> {
    pub fn get(&self, key: &str) -> Option<&'n Node> {
        self.node.get(key)
    }

    pub fn require(&self, key: &str, problems: &mut Diagnostics) -> Option<&'n Node> {
        let found = self.get(key);
        if found.is_none() && !self.misspelt {
            problems.error(&self.node.span, format!("`{key}` is missing"));
        }
        found
    }
}

impl Diagnostics {
    pub(crate) fn pairs<'n>(&mut self, node: &'n Node) -> &'n [Pair] {
        if !node.is_map() && !node.is_null() {
            self.error(&node.span, "expected a map of keys and values");
        }
        node.pairs()
    }

    pub fn fields<'n, 'k>(
        &mut self,
        node: &'n Node,
        keys: impl IntoIterator<Item = &'k Key, IntoIter: Clone>,
    ) -> Fields<'n> {
        let (names, before) = (keys.into_iter().map(|key| key.name), self.len());
        for Pair { key, key_span, .. } in self.pairs(node) {
            if !names.clone().any(|name| name == key) {
                self.error(key_span, format!("unknown key `{key}`"))
                    .help(format!("the keys here are {}", quoted(names.clone())))
                    .suggest(key, names.clone());
            }
        }
        Fields {
            node,
            misspelt: self.len() > before,
        }
    }

    pub fn text(&mut self, node: &Node) -> Option<Text> {
        match node.scalar() {
            Some(Json::String(text)) if !text.trim().is_empty() => Some(text.clone()),
            Some(Json::Number(number)) => Some(number.as_str().into()),
            _ => self.fail(&node.span, "expected text"),
        }
    }

    pub fn texts(&mut self, node: &Node) -> Vec<Text> {
        node.one_or_many()
            .iter()
            .filter_map(|item| self.text(item))
            .collect()
    }

    pub(crate) fn flag(&mut self, node: &Node) -> Option<bool> {
        node.scalar()
            .and_then(Json::as_bool)
            .or_else(|| self.fail(&node.span, "expected `true` or `false`"))
    }

    pub fn choice<T: Copy>(&mut self, node: &Node, choices: &[(&'static str, T)]) -> Option<T> {
        let written = node.to_json().to_plain();
        let found = choices
            .iter()
            .find(|(name, _)| *name == written)
            .map(|(_, value)| *value);
        if found.is_none() {
            let names = choices.iter().map(|(name, _)| *name);
            self.error(&node.span, format!("unknown value `{written}`"))
                .help(format!("use one of {}", quoted(names.clone())))
                .suggest(&written, names);
        }
        found
    }
}

fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut seen = foldhash::HashSet::default();
    names
        .filter(|name| seen.insert(*name))
        .map(|name| format!("`{name}`"))
        .collect::<Vec<_>>()
        .join(", ")
}
