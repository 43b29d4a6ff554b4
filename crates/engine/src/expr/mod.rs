//! Expressions: CEL's syntax, evaluated here with exact decimals, strict errors and a step limit.

mod eval;
mod functions;
mod operators;
mod recall;
mod stop;
mod value;
mod vocabulary;

use std::sync::Arc;

pub(crate) use eval::Evaluator;
pub(crate) use functions::{compile_pattern, duration};
pub(crate) use operators::Operator;
pub(crate) use recall::{Listing, Recall};
pub(crate) use stop::Stop;
pub(crate) use value::Value;
pub(crate) use vocabulary::{FUNCTIONS, Function, RESERVED, TYPES};

use crate::json::{Path, Text};

pub(crate) struct Expr {
    pub(crate) tree: Tree,
    pub(crate) source: Text,
    /// The same for the same expression, however it is spaced and whatever its `let`s are called.
    pub(crate) fingerprint: u64,
    pub(crate) uses: Uses,
    /// The argument that it is, if it is a plain `args.…` path.
    pub(crate) path: Option<Path>,
    /// The argument that its value comes from, however it is picked.
    pub(crate) origin: Option<Path>,
}

#[derive(Clone, Default)]
pub(crate) struct Uses {
    pub(crate) history: bool,
    pub(crate) result: bool,
    /// The arguments that it names. Index 0 stands for any item.
    pub(crate) args: Vec<Path>,
    pub(crate) height: usize,
}

impl Uses {
    /// Whether the call has every argument that the expression names.
    pub(crate) fn finds_all_in(&self, call: &crate::Call) -> bool {
        self.args.iter().all(|path| {
            call.args
                .as_ref()
                .is_some_and(|args| args.at(path).is_some())
        })
    }
}

pub(crate) enum Tree {
    Const(Value),
    Args,
    Tool,
    Now,
    Result,
    /// A loop's variable, counted from the innermost loop.
    Local(usize),
    Let(Arc<Expr>),
    Field(Box<Tree>, Text),
    Has(Box<Tree>, Text),
    List(Vec<Tree>),
    Map(Vec<(Tree, Tree)>),
    Not(Box<Tree>),
    And(Box<(Tree, Tree)>),
    Or(Box<(Tree, Tree)>),
    If(Box<(Tree, Tree, Tree)>),
    Binary(Operator, Box<(Tree, Tree)>),
    Call(Function, Vec<Tree>),
    Matches(Box<Tree>, regex::Regex),
    Loop(Box<Loop>),
    /// A fact, by its position among the rules, and its key.
    Fact(usize, Vec<Tree>),
    Known(Box<Tree>),
    Calls(usize),
}

pub(crate) struct Loop {
    pub(crate) kind: LoopKind,
    pub(crate) over: Tree,
    pub(crate) test: Option<Tree>,
    pub(crate) yields: Option<Tree>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    Collect,
}

/// A message with `{{ expression }}` parts.
pub(crate) struct Template {
    pub(crate) parts: Vec<(Text, Expr)>,
    pub(crate) end: Text,
}

impl Template {
    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.parts.iter().map(|(_, expr)| expr)
    }

    pub(crate) fn render(&self, evaluator: &mut Evaluator) -> Result<Text, Stop> {
        let mut text = String::new();
        for (literal, expr) in &self.parts {
            text.extend([
                literal.as_str(),
                &crate::names::brief(&evaluator.json(expr)?.to_plain()),
            ]);
        }
        Ok((text + &self.end).into())
    }
}
