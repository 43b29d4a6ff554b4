//! Operators and calls.

use cel::common::ast::{CallExpr, Expr as Ast, IdedExpr, LiteralValue, operators as op};

use super::{Lowered, Lowering};
use crate::{
    expr::{FUNCTIONS, Function, Operator, Tree, Value, compile_pattern, duration},
    json::{Path, Segment},
    tools::ToolSet,
};

const OPERATORS: [(&str, Operator); 13] = [
    (op::ADD, Operator::Add),
    (op::SUBSTRACT, Operator::Subtract),
    (op::MULTIPLY, Operator::Multiply),
    (op::DIVIDE, Operator::Divide),
    (op::MODULO, Operator::Remainder),
    (op::EQUALS, Operator::Equal),
    (op::NOT_EQUALS, Operator::NotEqual),
    (op::LESS, Operator::Less),
    (op::LESS_EQUALS, Operator::LessOrEqual),
    (op::GREATER, Operator::Greater),
    (op::GREATER_EQUALS, Operator::GreaterOrEqual),
    (op::IN, Operator::In),
    (op::INDEX, Operator::Index),
];

fn literal_text(ast: &IdedExpr) -> Option<&str> {
    if let Ast::Literal(LiteralValue::String(text)) = &ast.expr {
        Some(text.inner())
    } else {
        None
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn call(&mut self, call: &'a CallExpr) -> Lowered {
        let in_lists = call.func_name == "range"
            && matches!(call.target.as_deref(), Some(IdedExpr { expr: Ast::Ident(it), .. }) if it == "lists");
        let name = if in_lists {
            "lists.range"
        } else {
            call.func_name.as_str()
        };
        let given: Vec<_> = call
            .target
            .as_deref()
            .filter(|_| !in_lists)
            .into_iter()
            .chain(&call.args)
            .collect();
        let tree = match (name, given.as_slice()) {
            (op::LOGICAL_NOT, [inner]) => Tree::Not(Box::new(self.tree(inner))),
            (op::LOGICAL_AND, [a, b]) => Tree::And(Box::new((self.tree(a), self.tree(b)))),
            (op::LOGICAL_OR, [a, b]) => Tree::Or(Box::new((self.tree(a), self.tree(b)))),
            (op::CONDITIONAL, [test, a, b]) => {
                let (test, (a, a_path), (b, b_path)) =
                    (self.tree(test), self.lower(a), self.lower(b));
                return (Tree::If(Box::new((test, a, b))), a_path.or(b_path));
            }
            (_, [a, b])
                if let Some((_, operator)) = OPERATORS.iter().find(|(it, _)| *it == name) =>
            {
                return self.binary(*operator, a, b);
            }
            ("known", [inner]) => Tree::Known(Box::new(self.tree(inner))),
            ("calls", [tools]) => return self.calls(tools),
            _ if let Some(&(position, key_length)) = self
                .loader
                .facts
                .get(name)
                .filter(|_| call.target.is_none()) =>
            {
                if given.len() != key_length {
                    return self.fail(
                        name,
                        format!(
                            "the key of `{name}` has {key_length} part(s), not {}",
                            given.len()
                        ),
                        &[],
                    );
                }
                self.uses.history = true;
                Tree::Fact(position, given.iter().map(|it| self.tree(it)).collect())
            }
            _ => return self.function(name, &given),
        };
        (tree, None)
    }

    fn binary(&mut self, operator: Operator, left: &'a IdedExpr, right: &'a IdedExpr) -> Lowered {
        let ((a, a_path), (b, b_path)) = (self.lower(left), self.lower(right));
        let under = |path: Option<Path>, step: Option<Segment>| Some([path?, vec![step?]].concat());
        let key = |ast| literal_text(ast).map(|key| Segment::Key(key.into()));
        let position = a_path
            .as_ref()
            .is_some_and(|path| !path.is_empty())
            .then_some(Segment::Index(0));
        self.uses
            .args
            .extend(under(b_path, key(left)).filter(|_| operator == Operator::In));
        (
            Tree::Binary(operator, Box::new((a, b))),
            under(a_path, key(right).or(position)).filter(|_| operator == Operator::Index),
        )
    }

    fn calls(&mut self, tools: &IdedExpr) -> Lowered {
        let items = if let Ast::List(list) = &tools.expr {
            list.elements.as_slice()
        } else {
            std::slice::from_ref(tools)
        };
        let Some(names) = items
            .iter()
            .map(literal_text)
            .collect::<Option<Vec<_>>>()
            .filter(|it| !it.is_empty())
        else {
            return self.fail(
                "calls",
                "`calls` takes a tool's name in quotes, or a list of them",
                &[],
            );
        };
        let tools = ToolSet(
            names
                .iter()
                .flat_map(|name| self.loader.named_tools(name, &self.place(name)).0)
                .collect(),
        );
        self.uses.history = true;
        (Tree::Calls(self.loader.keep_calls(tools)), None)
    }

    fn function(&mut self, name: &str, given: &[&'a IdedExpr]) -> Lowered {
        let mut arguments: Vec<_> = given.iter().map(|it| self.tree(it)).collect();
        let Some((_, function, counts)) = FUNCTIONS.iter().find(|(it, ..)| *it == name) else {
            let macros = [
                "all",
                "calls",
                "exists",
                "exists_one",
                "filter",
                "has",
                "known",
                "map",
            ];
            if macros.contains(&name) {
                return self.fail(
                    name,
                    format!("`{name}` is not given the values that it takes"),
                    &[],
                );
            }
            let known = FUNCTIONS
                .iter()
                .map(|(it, ..)| *it)
                .chain(macros)
                .chain(self.loader.facts.keys().map(|it| it.as_str()));
            return self.fail(
                name,
                format!("unknown function or fact `{name}`"),
                &known.map(String::from).collect::<Vec<_>>(),
            );
        };
        if !counts.contains(&given.len()) {
            return self.fail(
                name,
                format!(
                    "`{name}` does not take {} value(s), counting the one before the dot",
                    given.len()
                ),
                &[],
            );
        }
        let literal = given.last().and_then(|it| literal_text(it));
        let tree = match (function, literal) {
            (Function::Matches, Some(text)) => compile_pattern(text)
                .map(|pattern| Tree::Matches(Box::new(arguments.swap_remove(0)), pattern)),
            (Function::Timestamp, Some(text)) => text
                .parse()
                .map(|it| Tree::Const(Value::Time(it)))
                .map_err(|_| "expected an RFC 3339 time".into()),
            (Function::Duration, Some(text)) => duration(text)
                .map(|it| Tree::Const(Value::Duration(it)))
                .ok_or("expected a duration, such as `24h`".into()),
            _ => Ok(Tree::Call(*function, arguments)),
        };
        tree.map_or_else(
            |cause: String| self.fail(literal.unwrap_or(name), cause, &[]),
            |tree| (tree, None),
        )
    }
}
