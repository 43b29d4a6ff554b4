//! Reading expressions and messages, and the `let` names that they may use.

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
    Call,
    Result,
    History,
    /// A `let`, which is held to the rules of each place that uses it.
    Anything,
}

impl Loader {
    /// Text is an expression. Any other YAML value stands for itself.
    pub(super) fn expression(&mut self, node: &Node, sees: Sees) -> Option<Expr> {
        if node.is_null()
            && node
                .span
                .source
                .text
                .get(node.span.range.clone())
                .is_none_or(|it| it != "null")
        {
            return self.problems.fail(&node.span, "expected an expression");
        }
        let source = node.to_json().to_plain();
        self.part_of(node, &source, 0..source.len(), sees)
    }

    fn part_of(&mut self, node: &Node, text: &str, part: Range<usize>, sees: Sees) -> Option<Expr> {
        let expr = lower::compile(self, &node.span, text, part)?;
        if expr.uses.history && !matches!(sees, Sees::History | Sees::Anything) {
            return self.problems.fail(
                &node.span,
                "facts and `calls` can be used only in `checks` and `approval`",
            );
        }
        if expr.uses.result && !matches!(sees, Sees::Result | Sees::Anything) {
            return self.problems.fail(
                &node.span,
                "`result` can be used only in `returned` and `failed_when`",
            );
        }
        Some(expr)
    }

    pub(super) fn template(&mut self, node: &Node, sees: Sees) -> Option<Template> {
        let text = node
            .scalar()
            .and_then(Json::as_text)
            .cloned()
            .or_else(|| self.problems.text(node))?;
        let (mut parts, mut rest) = (Vec::new(), text.trim_end());
        while let Some((literal, opened)) = rest.split_once("{{") {
            let start = text.trim_end().len() - opened.len();
            let Some((inner, after)) = opened.split_once("}}") else {
                return self.problems.fail(
                    &node.span.narrow(&text, start - 2..start),
                    "this `{{` is never closed",
                );
            };
            parts.extend(
                self.part_of(node, &text, start..start + inner.len(), sees)
                    .map(|expr| (literal.into(), expr)),
            );
            rest = after;
        }
        Some(Template {
            parts,
            end: rest.into(),
        })
    }
}
