//! The names under `let`.

use std::{collections::BTreeMap, sync::Arc};

use super::{Loader, expressions::Sees};
use crate::{
    expr::{Expr, RESERVED},
    json::Text,
    yaml::{Node, Pair, Span},
};

#[derive(Clone)]
enum Binding {
    Written(Node),
    Compiling,
    /// `None` if it had errors.
    Compiled(Option<Arc<Expr>>),
}

#[derive(Default)]
pub(super) struct Lets {
    top: BTreeMap<Text, Binding>,
    entry: BTreeMap<Text, Binding>,
    nesting: usize,
}

impl Lets {
    pub(super) fn leave_entry(&mut self) {
        self.entry.clear();
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.top.keys().chain(self.entry.keys()).map(Text::as_str)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.top.contains_key(name) || self.entry.contains_key(name)
    }

    pub(super) fn is_compiled(&self, name: &str) -> bool {
        matches!(
            self.entry.get(name).or(self.top.get(name)),
            Some(Binding::Compiled(_))
        )
    }

    fn scope(&mut self, in_entry: bool) -> &mut BTreeMap<Text, Binding> {
        if in_entry {
            &mut self.entry
        } else {
            &mut self.top
        }
    }
}

impl Loader {
    pub(super) fn check_new_name(&mut self, name: &str, span: &Span) {
        let is_word = name.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
            && name.starts_with(|c: char| !c.is_ascii_digit());
        if self.lets.has(name) || self.facts.contains_key(name) {
            self.problems
                .error(span, format!("the name `{name}` is repeated"));
        } else if !is_word || RESERVED.contains(&name) {
            self.problems
                .error(span, format!("`{name}` cannot be used as a name"))
                .help("use letters, digits and `_`, and no built-in name");
        }
    }

    pub(super) fn name_lets(&mut self, owner: &Node, in_entry: bool) {
        for Pair {
            key,
            key_span,
            value,
        } in self.section(owner, "let")
        {
            self.check_new_name(key, key_span);
            self.lets
                .scope(in_entry)
                .insert(key.clone(), Binding::Written(value.clone()));
        }
    }

    /// A mistake in a `let` is an error even if nothing uses it.
    pub(super) fn compile_lets(&mut self, in_entry: bool) {
        for (name, binding) in self.lets.scope(in_entry).clone() {
            if let Binding::Written(node) = binding {
                self.binding(&name, &node.span);
            }
        }
    }

    pub(super) fn binding(&mut self, name: &str, used_at: &Span) -> Option<Arc<Expr>> {
        const MAX_NESTING: usize = 32;
        let in_entry = self.lets.entry.contains_key(name);
        let node = match self.lets.scope(in_entry).get(name)?.clone() {
            Binding::Compiled(expr) => return expr,
            Binding::Compiling => {
                return self
                    .problems
                    .fail(used_at, format!("`{name}` is defined in terms of itself"));
            }
            Binding::Written(_) if self.lets.nesting == MAX_NESTING => {
                return self
                    .problems
                    .fail(used_at, "`let` names nest deeper than 32 levels");
            }
            Binding::Written(node) => node,
        };
        self.lets
            .scope(in_entry)
            .insert(name.into(), Binding::Compiling);
        let hidden = if in_entry {
            BTreeMap::new()
        } else {
            std::mem::take(&mut self.lets.entry)
        };
        self.lets.nesting += 1;
        let expr = self.expression(&node, Sees::Anything).map(Arc::new);
        self.lets.nesting -= 1;
        self.lets.entry.extend(hidden);
        self.lets
            .scope(in_entry)
            .insert(name.into(), Binding::Compiled(expr.clone()));
        expr
    }
}
