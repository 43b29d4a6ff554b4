//! Expressions: CEL's syntax, evaluated here with exact decimals, strict errors and a step limit.
//!
//! This file holds their compiled form, which `load::lower` builds when a policy is loaded. Names
//! are resolved by then, so evaluation never looks one up.

mod eval;
mod functions;
mod languages;
mod operators;
mod pattern;
mod recall;
mod stop;
mod time;
mod value;
pub(crate) mod vocabulary;

use std::sync::Arc;

pub(crate) use eval::Evaluator;
pub(crate) use functions::duration;
pub(crate) use languages::check_literal;
pub(crate) use operators::Operator;
pub(crate) use pattern::compile_pattern;
pub(crate) use recall::{Listing, Recall};
pub(crate) use stop::{Stop, UNKNOWN_WORD};
pub(crate) use time::Time;
pub(crate) use value::Value;
pub(crate) use vocabulary::Function;

use crate::{
    call::Call,
    json::{Path, Text},
    message::Role,
    names::brief,
};

/// A compiled expression, and what is known about it without running it.
pub(crate) struct Expr {
    pub(crate) tree: Tree,
    /// The expression as messages quote it, on one line.
    pub(crate) source: Text,
    /// A number that is the same however the expression is spaced and whatever its `let`s are
    /// called. It is a stored format.
    pub(crate) fingerprint: u64,
    pub(crate) uses: Uses,
    /// The argument that it is, if it is a plain `args.…` path.
    pub(crate) path: Option<Path>,
    /// The argument that its value comes from, however it is picked.
    pub(crate) origin: Option<Path>,
}

/// What an expression reads, including through its `let` names.
#[derive(Clone, Default)]
pub(crate) struct Uses {
    /// Whether it reads a fact, `calls` or `messages`.
    pub(crate) history: bool,
    /// Whether it reads `result`.
    pub(crate) result: bool,
    /// Whether it reads `messages`.
    pub(crate) messages: bool,
    /// Whether it reads the context.
    pub(crate) context: bool,
    /// Whether it calls `under`.
    pub(crate) under: bool,
    /// The arguments that it names. Index 0 stands for any item.
    pub(crate) args: Vec<Path>,
    /// How many levels deep its evaluation recurses.
    pub(crate) height: usize,
}

impl Uses {
    /// Whether the call has every argument that the expression names.
    pub(crate) fn finds_all_in(&self, call: &Call) -> bool {
        match &call.args {
            Some(args) => self.args.iter().all(|path| args.at(path).is_some()),
            None => self.args.is_empty(),
        }
    }
}

/// A node of a compiled expression.
pub(crate) enum Tree {
    Const(Value),
    Args,
    Tool,
    Now,
    Result,
    /// `context.field`.
    Context(Text),
    /// `has(context.field)`.
    HasContext(Text),
    /// A loop's variable, counted from the innermost loop.
    Local(usize),
    /// A use of a `let` name.
    Let(Arc<Expr>),
    Field(Box<Tree>, Text),
    /// `has(value.field)`.
    Has(Box<Tree>, Text),
    List(Vec<Tree>),
    Map(Vec<(Tree, Tree)>),
    Not(Box<Tree>),
    And(Box<(Tree, Tree)>),
    Or(Box<(Tree, Tree)>),
    If(Box<Conditional>),
    Binary(Operator, Box<(Tree, Tree)>),
    Call(Function, Vec<Tree>),
    /// `matches` with a pattern that was compiled when the policy was loaded.
    Matches(Box<Tree>, regex::Regex),
    Loop(Box<Loop>),
    /// A fact, by its position among the rules, and its key.
    Fact(usize, Vec<Tree>),
    /// `known(…)`.
    Known(Box<Tree>),
    /// `calls(…)`, by the position of the rule that keeps those calls.
    Calls(usize),
    /// `messages(…)`.
    Messages(Role),
}

/// `test ? then : otherwise`.
pub(crate) struct Conditional {
    pub(crate) test: Tree,
    pub(crate) then: Tree,
    pub(crate) otherwise: Tree,
}

/// One of the macros that go over the items of a list or the keys of a map.
pub(crate) struct Loop {
    pub(crate) kind: LoopKind,
    pub(crate) over: Tree,
    /// The condition on each item. Without one, every item passes.
    pub(crate) test: Option<Tree>,
    /// What to collect for each item that passes.
    pub(crate) yields: Option<Tree>,
}

/// What a loop makes of the items that pass its test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    /// A list, as `map` and `filter` give.
    Collect,
}

/// A message with `{{ expression }}` parts.
pub(crate) struct Template {
    /// Each expression, with the text that comes before it.
    pub(crate) parts: Vec<(Text, Expr)>,
    /// The text after the last expression.
    pub(crate) end: Text,
}

impl Template {
    /// The expressions in it, in order.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.parts.iter().map(|(_, expr)| expr)
    }

    /// The message with each expression replaced by its value, which is cut short if it is long.
    pub(crate) fn render(&self, evaluator: &mut Evaluator) -> Result<Text, Stop> {
        let mut text = String::new();
        for (literal, expr) in &self.parts {
            let value = evaluator.json(expr)?.to_plain();
            text.push_str(literal);
            text.push_str(&brief(&value));
        }
        text.push_str(&self.end);
        Ok(text.into())
    }
}
