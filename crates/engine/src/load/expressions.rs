//! Reading expressions and messages, and holding each to what it may look at where it stands.

use std::ops::Range;

use super::{Loader, lower};
use crate::{
    expr::{Expr, Template},
    json::Json,
    yaml::Node,
};

/// What an expression may look at besides the call itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sees {
    /// Nothing else.
    Call,
    /// The call's `result`.
    Result,
    /// Facts, `calls` and `messages`.
    History,
    /// For a `let`, which is held to the rules of each place that uses it.
    Anything,
}

impl Loader {
    /// Compiles `node`. Text is an expression, and any other YAML value stands for itself.
    pub(super) fn expression(&mut self, node: &Node, sees: Sees) -> Option<Expr> {
        // A key that was left empty is a mistake, but `null` written out is a value.
        if node.is_null() && node.span.written() != Some("null") {
            return self.problems.fail(&node.span, "expected an expression");
        }
        let source = match &node.unfilled {
            Some(written) => written.clone(),
            None => node.to_json().to_plain(),
        };
        self.expression_within(node, &source, 0..source.len(), sees)
    }

    /// Compiles the expression under `key`, if the key is there.
    pub(super) fn expression_under(
        &mut self,
        parent: &Node,
        key: &str,
        sees: Sees,
    ) -> Option<Expr> {
        self.expression(parent.get(key)?, sees)
    }

    /// Compiles `part` of the `text` that `node` holds.
    fn expression_within(
        &mut self,
        node: &Node,
        text: &str,
        part: Range<usize>,
        sees: Sees,
    ) -> Option<Expr> {
        // In a list or a map, a value is data.
        if (node.scalar().is_some() || node.unfilled.is_some())
            && let Some(name) = self.parameter_in(text.get(part.clone())?)
        {
            self.problems
                .error(
                    &node.span,
                    format!("`${{{name}}}` cannot stand in an expression"),
                )
                .help(format!("write `params.{name}`"));
            return None;
        }
        let expr = lower::compile(self, &node.span, text, part)?;
        if expr.uses.history && !matches!(sees, Sees::History | Sees::Anything) {
            return self.problems.fail(
                &node.span,
                "facts, `calls` and `messages` can be used only in `checks` and `approval`",
            );
        }
        if expr.uses.result && !matches!(sees, Sees::Result | Sees::Anything) {
            return self.problems.fail(
                &node.span,
                "`result` can be used only in `returned`, `failed_when` and `results`",
            );
        }
        Some(expr)
    }

    /// Compiles a message with `{{ expression }}` parts.
    pub(super) fn template(&mut self, node: &Node, sees: Sees) -> Option<Template> {
        // Unlike other texts, a message may be blank.
        let written = match (&node.unfilled, node.scalar()) {
            (Some(text), _) | (None, Some(Json::String(text))) => text.clone(),
            _ => self.problems.text(node)?,
        };
        let text = written.trim_end();
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some((literal, opened)) = rest.split_once("{{") {
            let start = text.len() - opened.len();
            let Some((source, after)) = opened.split_once("}}") else {
                let braces = node.span.narrow(text, start - 2..start);
                return self.problems.fail(&braces, "this `{{` is never closed");
            };
            let part = start..start + source.len();
            if let Some(expr) = self.expression_within(node, text, part, sees) {
                parts.push((self.fill_text(literal), expr));
            }
            rest = after;
        }
        Some(Template {
            parts,
            end: self.fill_text(rest),
        })
    }
}
