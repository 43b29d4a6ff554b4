//! Noting the arguments that a policy's rules read.
//!
//! The notes are held against a server's real tools, and they make those arguments count as
//! declared.

use std::sync::Arc;

use super::Loader;
use crate::{
    Scope,
    expr::Expr,
    json::{Json, Path, Segment, Text},
    policy::Mention,
    rules::Reaction,
    schema::{self, Author, Dialect},
    tool_rules::Clause,
    tools::ToolSet,
    yaml::{Node, Span},
};

/// The path of an argument whose name has dots for nesting, as in `address.city`.
pub(super) fn argument_path(name: &str) -> Path {
    name.split('.')
        .map(|key| Segment::Key(key.into()))
        .collect()
}

/// `schema` with the argument at `path` declared in it, and no constraint added. Null stands for
/// a schema that declares nothing yet.
fn with_declared(schema: &Json, path: &[Segment]) -> Json {
    match path {
        [] => schema.members().iter().cloned().collect(),
        [Segment::Index(_), rest @ ..] => {
            let items = schema.get("items").unwrap_or(&Json::Null);
            schema.with("items", with_declared(items, rest))
        }
        [Segment::Key(key), rest @ ..] => {
            let properties = schema.get("properties").unwrap_or(&Json::Null);
            let property = properties.get(key).unwrap_or(&Json::Null);
            let properties = properties.with(key, with_declared(property, rest));
            schema.with("properties", properties)
        }
    }
}

impl Loader {
    /// Notes that the policy expects `tools` to have the argument at `path`.
    pub(super) fn mention_argument(&mut self, tools: &ToolSet, path: Path, span: &Span) {
        self.policy.mentions.push(Mention {
            tools: tools.clone(),
            argument: Some(path),
            span: span.clone(),
            is_blocked: false,
        });
    }

    /// Notes what the expressions of a rule read of calls to `tools`: arguments, context, messages.
    /// `narrowest` is the narrowest scope that covers the rule.
    pub(super) fn declare_reads<'e>(
        &mut self,
        tools: &ToolSet,
        expressions: impl IntoIterator<Item = &'e Expr>,
        rule: &Text,
        span: &Span,
        narrowest: Scope,
    ) {
        let mut arguments = Vec::new();
        for expr in expressions {
            arguments.extend_from_slice(&expr.uses.args);
            if expr.uses.messages {
                self.policy.message_readers.insert(rule.clone());
            }
            if expr.uses.context {
                self.note_context_reader(tools, narrowest);
            }
        }
        self.declare(tools, arguments.into_iter(), rule, span);
    }

    /// Makes the arguments that a rule reads count as declared. A call then cannot escape the rule
    /// by spelling one of them another way.
    pub(super) fn declare(
        &mut self,
        tools: &ToolSet,
        paths: impl Iterator<Item = Path>,
        rule: &Text,
        span: &Span,
    ) {
        let mut declared = Json::Null;
        for path in paths {
            declared = with_declared(&declared, &path);
            self.mention_argument(tools, path, span);
        }
        if declared != Json::Null {
            self.add_declaration(tools, declared, rule, span);
        }
    }

    /// Adds a schema that only declares keys.
    pub(super) fn add_declaration(
        &mut self,
        tools: &ToolSet,
        mut declared: Json,
        rule: &Text,
        span: &Span,
    ) {
        if self.reaction == Reaction::Warn {
            declared = declared.with("on_violation", "warn".into());
        }
        let root = Node::from_json(span, &declared);
        let compiled = schema::compile(
            &root,
            Dialect::Names,
            rule.clone(),
            Author::Rule,
            None,
            &mut self.problems,
        );
        if let Some(document) = compiled {
            self.clauses
                .push((tools.clone(), Clause::Schema(Arc::new(document), None)));
        }
    }
}
