//! The members of `context`, and the rules that read them.

use super::{Loader, arguments::open_schema};
use crate::{
    Scope,
    rules::Context,
    schema::{self, Author, Dialect},
    tool_rules::Clause,
    tools::ToolSet,
    yaml::{Node, Pair},
};

/// The id under which a context that breaks its declaration is refused.
const RULE: &str = "context";

impl Loader {
    /// Notes the fields that a file declares. A host gives one context to all layers, so those may
    /// repeat each other's fields, but only word for word.
    pub(super) fn name_context_fields(&mut self, file: &Node) {
        for field in self.section(file, "context") {
            let is_alike = |other: &Pair| {
                other.key == field.key && other.value.to_json() == field.value.to_json()
            };
            let mut of_earlier_layers = self.context_fields.iter().take(self.first_own_field);
            if of_earlier_layers.any(is_alike) {
                continue;
            }
            if self.declares_context_field(&field.key) {
                let message = format!("the context's field `{}` is repeated", field.key);
                self.problems.error(&field.key_span, message);
            } else {
                self.context_fields.push(field.clone());
            }
        }
    }

    /// Whether the policy's `context` has this field.
    pub(super) fn declares_context_field(&self, name: &str) -> bool {
        self.context_fields.iter().any(|field| field.key == name)
    }

    /// The names of the context's fields.
    pub(super) fn context_names(&self) -> impl Iterator<Item = &str> {
        self.context_fields.iter().map(|field| field.key.as_str())
    }

    /// Notes that a rule for `tools` reads the context, in `narrowest` and any wider scope.
    pub(super) fn note_context_reader(&mut self, tools: &ToolSet, narrowest: Scope) {
        self.clauses
            .push((tools.clone(), Clause::ContextReader(narrowest)));
    }

    /// Compiles the declaration, once all rules are read. It is a rule only if one of them needs it.
    pub(super) fn compile_context(&mut self) {
        let Some(Pair { key_span, .. }) = self.context_fields.first() else {
            return;
        };
        let root = open_schema(key_span, &self.context_fields);
        let compiled = schema::compile(
            &root,
            Dialect::Shorthand,
            RULE.into(),
            Author::Rule,
            self.home.as_deref(),
            &mut self.problems,
        );
        let is_read = self
            .clauses
            .iter()
            .any(|(_, clause)| matches!(clause, Clause::ContextReader(_)));
        if let Some(schema) = compiled
            && is_read
        {
            self.policy.context = Some(Context {
                id: self.rule_id(None, RULE.into(), Scope::Everything),
                fields: self.context_names().map(Into::into).collect(),
                schema,
            });
        }
    }
}
