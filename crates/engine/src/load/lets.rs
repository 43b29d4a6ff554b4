//! The names that a policy gives to expressions under `let`.
//!
//! A `let` is compiled when it is first used, so that they may be written in any order.

use std::{collections::BTreeMap, sync::Arc};

use super::{Loader, expressions::Sees};
use crate::{
    expr::{Expr, vocabulary},
    json::Text,
    names::is_word,
    yaml::{Node, Span},
};

const MAX_NESTING: usize = 32;

/// Where a `let` stands, which decides who may use it.
#[derive(Clone, Copy)]
pub(super) enum LetLevel {
    /// At the top of a file, for the whole policy.
    Policy,
    /// In an entry under `tools`, for that entry alone.
    Entry,
}

/// How far one `let` has been compiled.
#[derive(Clone)]
enum Binding {
    Written(Node),
    Compiling,
    Compiled(Arc<Expr>),
    /// It has errors, which were reported.
    Failed,
}

/// The `let` names that can be used at the place that is being read.
#[derive(Default)]
pub(super) struct Lets {
    policy: BTreeMap<Text, Binding>,
    entry: BTreeMap<Text, Binding>,
    /// How many are being compiled, one inside the other.
    nesting: usize,
}

impl Lets {
    /// Forgets the names of the entry that was being read.
    pub(super) fn leave_entry(&mut self) {
        self.entry.clear();
    }

    /// Every name that can be used here.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.policy
            .keys()
            .chain(self.entry.keys())
            .map(Text::as_str)
    }

    /// Whether `name` can be used here.
    pub(super) fn has(&self, name: &str) -> bool {
        self.policy.contains_key(name) || self.entry.contains_key(name)
    }

    /// The expression that `name` stands for, if it has been compiled already.
    pub(super) fn compiled(&self, name: &str) -> Option<&Expr> {
        match self.entry.get(name).or(self.policy.get(name))? {
            Binding::Compiled(expr) => Some(expr),
            _ => None,
        }
    }

    fn level_of(&self, name: &str) -> LetLevel {
        if self.entry.contains_key(name) {
            LetLevel::Entry
        } else {
            LetLevel::Policy
        }
    }

    fn at(&mut self, level: LetLevel) -> &mut BTreeMap<Text, Binding> {
        match level {
            LetLevel::Policy => &mut self.policy,
            LetLevel::Entry => &mut self.entry,
        }
    }
}

impl Loader {
    /// Reports a name for a `let` or a fact that is taken, or that an expression could not spell.
    pub(super) fn check_new_name(&mut self, name: &str, span: &Span) {
        if self.lets.has(name) || self.facts.contains_key(name) {
            self.problems
                .error(span, format!("the name `{name}` is repeated"));
        } else if !is_word(name) || vocabulary::is_reserved(name) {
            self.problems
                .error(span, format!("`{name}` cannot be used as a name"))
                .help("use letters, digits and `_`, and no built-in name");
        }
    }

    /// Notes the `let`s of a file or an entry, without compiling them.
    pub(super) fn name_lets(&mut self, owner: &Node, level: LetLevel) {
        for pair in self.section(owner, "let") {
            self.check_new_name(&pair.key, &pair.key_span);
            let binding = Binding::Written(pair.value.clone());
            self.lets.at(level).insert(pair.key.clone(), binding);
        }
    }

    /// Compiles every `let` of a level, since a mistake in one is an error even if nothing uses it.
    pub(super) fn compile_lets(&mut self, level: LetLevel) {
        for (name, binding) in self.lets.at(level).clone() {
            if let Binding::Written(node) = binding {
                self.resolve_let(&name, &node.span);
            }
        }
    }

    /// The expression that `name` stands for, compiled now if this is its first use.
    pub(super) fn resolve_let(&mut self, name: &str, used_at: &Span) -> Option<Arc<Expr>> {
        let level = self.lets.level_of(name);
        match self.lets.at(level).get(name)?.clone() {
            Binding::Compiled(expr) => Some(expr),
            Binding::Failed => None,
            Binding::Compiling => self
                .problems
                .fail(used_at, format!("`{name}` is defined in terms of itself")),
            Binding::Written(_) if self.lets.nesting == MAX_NESTING => self
                .problems
                .fail(used_at, "`let` names nest deeper than 32 levels"),
            Binding::Written(node) => self.compile_let(name, &node, level),
        }
    }

    fn compile_let(&mut self, name: &str, node: &Node, level: LetLevel) -> Option<Arc<Expr>> {
        self.lets.at(level).insert(name.into(), Binding::Compiling);
        // A `let` of the policy may not see the names of the entry that happens to use it first.
        let hidden = match level {
            LetLevel::Policy => std::mem::take(&mut self.lets.entry),
            LetLevel::Entry => BTreeMap::new(),
        };
        self.lets.nesting += 1;
        let expr = self.expression(node, Sees::Anything).map(Arc::new);
        self.lets.nesting -= 1;
        self.lets.entry.extend(hidden);

        let binding = match &expr {
            Some(expr) => Binding::Compiled(expr.clone()),
            None => Binding::Failed,
        };
        self.lets.at(level).insert(name.into(), binding);
        expr
    }
}
