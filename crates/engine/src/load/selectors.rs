//! Which calls a history rule is about, and which of their arguments make up its key.
//!
//! The arguments that a selector or key reads are declared as well, so that a call cannot escape
//! the rule by spelling one of them another way.

use std::sync::Arc;

use super::{Loader, expressions::Sees, keys, mentions::argument_path};
use crate::{
    Scope,
    json::{Path, Text},
    rules::{Choice, KeyName, KeyNames, Same, Selector},
    tools::ToolSet,
    yaml::{Node, Span},
};

impl Loader {
    /// Like [`Loader::tools`], but naming none is a mistake.
    pub(super) fn required_tools(&mut self, node: &Node) -> ToolSet {
        if node.one_or_many().is_empty() {
            self.problems.error(&node.span, "expected a tool");
        }
        self.tools(node)
    }

    /// Reads the selector under `key`. If the key is absent, the selector picks nothing.
    pub(super) fn selector_under(&mut self, parent: &Node, key: &str) -> Selector {
        match parent.get(key) {
            Some(node) => self.selector(node),
            None => Selector::default(),
        }
    }

    /// Reads one choice, or a list of one or more.
    pub(super) fn selector(&mut self, node: &Node) -> Selector {
        let items = match node.one_or_many() {
            // Read as a choice, an empty list is reported for naming no tool.
            [] => std::slice::from_ref(node),
            items => items,
        };
        Selector(items.iter().filter_map(|item| self.choice(item)).collect())
    }

    /// The item names tools, or is a map with `tool` and `when`.
    fn choice(&mut self, item: &Node) -> Option<Choice> {
        if !item.is_map() {
            return Some(Choice {
                tools: self.required_tools(item),
                when: None,
            });
        }
        let fields = self.problems.fields(item, keys::CHOICE);
        let when = self.expression_under(item, "when", Sees::Call);
        let tool = fields.require("tool", &mut self.problems)?;
        Some(Choice {
            tools: self.required_tools(tool),
            when: when.map(Arc::new),
        })
    }

    /// Declares the arguments that the rule `name` reads from the calls that `selector` picks:
    /// those of `key`, and those in each `when`.
    pub(super) fn declare_selected(
        &mut self,
        selector: &Selector,
        key: &KeyNames,
        name: &Text,
        rule: &Node,
    ) {
        let key_span = &rule.get("same").or(rule.get("per")).unwrap_or(rule).span;
        self.declare(&selector.tools(), key.paths(), name, key_span);
        if key.reads_context() {
            self.note_context_reader(&selector.tools(), Scope::SequenceAlone);
        }
        for Choice { tools, when } in &selector.0 {
            if let Some(when) = when {
                self.declare_reads(tools, [&**when], name, &rule.span, Scope::SequenceAlone);
            }
        }
    }

    /// Reads the name of an argument or of a field of the context, or a list of them.
    pub(super) fn key_names(&mut self, node: &Node) -> KeyNames {
        let names = self.problems.texts(node);
        KeyNames(
            names
                .iter()
                .map(|name| self.key_name(name, &node.span))
                .collect(),
        )
    }

    /// Only in a policy that declares a context does `context.…` mean anything but an argument.
    fn key_name(&mut self, name: &str, span: &Span) -> KeyName {
        let inside = match name.strip_prefix("context.") {
            Some(inside) if !self.context_fields.is_empty() => inside,
            _ => return KeyName::Argument(argument_path(name)),
        };
        let (field, path) = match inside.split_once('.') {
            Some((field, rest)) => (field, argument_path(rest)),
            None => (inside, Path::new()),
        };
        if !self.declares_context_field(field) {
            let known = self.context_fields.iter().map(|field| field.key.as_str());
            self.problems
                .error(span, format!("the context has no field `{field}`"))
                .suggest(field, known);
        }
        KeyName::Context(field.into(), path)
    }

    /// Reads the `same` of the rule `name`, and declares what it reads from both calls.
    pub(super) fn same(
        &mut self,
        rule: &Node,
        name: &Text,
        earlier: &Selector,
        later: &Selector,
    ) -> Same {
        let mut names = match rule.get("same") {
            Some(node) => self.same_names(node),
            None => Vec::new(),
        };
        // The order in which they were written may not change the rule's fingerprint or its keys.
        names.sort();
        let mut same = Same::default();
        for (later_name, earlier_name) in &names {
            let span = &rule.get("same").unwrap_or(rule).span;
            same.later.0.push(self.key_name(later_name, span));
            same.earlier.0.push(self.key_name(earlier_name, span));
        }
        self.declare_selected(earlier, &same.earlier, name, rule);
        self.declare_selected(later, &same.later, name, rule);
        same
    }

    /// Each argument's name in the later call, with its name in the earlier one.
    fn same_names(&mut self, same: &Node) -> Vec<(Text, Text)> {
        if !same.is_map() {
            let names = self.problems.texts(same).into_iter();
            return names.map(|name| (name.clone(), name)).collect();
        }
        let mut names = Vec::new();
        for pair in same.pairs() {
            if let Some(earlier_name) = self.problems.text(&pair.value) {
                names.push((pair.key.clone(), earlier_name));
            }
        }
        names
    }
}
