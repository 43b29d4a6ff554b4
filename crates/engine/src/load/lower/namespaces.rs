//! `params.…` and `context.…`: names that a policy has only if it declares them.
//!
//! Neither is a value of its own. Each use names a member, so that a misspelt one is found at load time.

use cel::common::ast::{Expr as Ast, IdedExpr};

use super::{Lowered, Lowering};
use crate::expr::{Tree, Value};

/// A name whose members the policy declares.
#[derive(Clone, Copy)]
pub(super) enum Namespace {
    Params,
    Context,
}

impl Lowering<'_> {
    /// What `name` stands for here, unless one of the policy's own names hides it.
    pub(super) fn namespace_named(&self, name: &str) -> Option<Namespace> {
        let namespace = match name {
            "params" if !self.loader.parameters.is_empty() => Namespace::Params,
            "context" if !self.loader.context_fields.is_empty() => Namespace::Context,
            _ => return None,
        };
        let is_hidden = self.locals.iter().any(|local| local.name == name)
            || self.loader.lets.has(name)
            || self.loader.facts.contains_key(name);
        if is_hidden { None } else { Some(namespace) }
    }

    /// The same for a part of an expression.
    pub(super) fn namespace(&self, ast: &IdedExpr) -> Option<Namespace> {
        match &ast.expr {
            Ast::Ident(name) => self.namespace_named(name),
            _ => None,
        }
    }

    /// The member `name`, or with `is_test` whether it has a value.
    pub(super) fn member(&mut self, namespace: Namespace, name: &str, is_test: bool) -> Lowered {
        match namespace {
            Namespace::Params => self.parameter(name, is_test),
            Namespace::Context => self.context_field(name, is_test),
        }
    }

    fn context_field(&mut self, name: &str, is_test: bool) -> Lowered {
        if !self.loader.declares_context_field(name) {
            let known: Vec<_> = self.loader.context_names().map(String::from).collect();
            return self.fail_unknown(name, format!("the context has no field `{name}`"), &known);
        }
        self.uses.context = true;
        if is_test {
            return Tree::HasContext(name.into()).into();
        }
        Tree::Context(name.into()).into()
    }

    fn parameter(&mut self, name: &str, is_test: bool) -> Lowered {
        let parameters = &self.loader.parameters;
        let Some(value) = parameters.get(name) else {
            let known: Vec<_> = parameters.keys().map(ToString::to_string).collect();
            return self.fail_unknown(name, format!("unknown parameter `{name}`"), &known);
        };
        if is_test {
            return Tree::Const(Value::Bool(true)).into();
        }
        value.write_canonical(&mut self.parameter_values);
        match Value::from_json(value) {
            Ok(value) => Tree::Const(value).into(),
            Err(_) => self.fail(
                name,
                format!("the value of `{name}` has more than 28 digits"),
            ),
        }
    }
}
