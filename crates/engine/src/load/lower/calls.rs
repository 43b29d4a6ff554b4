//! Compiling what the parser treats as a call: operators, functions, facts and macros.

use cel::common::ast::{CallExpr, Expr as Ast, IdedExpr, LiteralValue, operators as op};

use super::{ANY_ITEM, Lowered, Lowering, extended};
use crate::{
    expr::{
        Conditional, Function, Operator, Time, Tree, Value, check_literal, compile_pattern,
        duration, vocabulary,
    },
    json::{Path, Segment},
    message::{MessageUse, Role},
    tools::ToolSet,
};

/// What an expression must know of a fact to look it up.
#[derive(Clone, Copy)]
pub(in crate::load) struct FactSignature {
    /// Its position among the rules.
    pub(in crate::load) position: usize,
    /// How many parts its key has.
    pub(in crate::load) key_length: usize,
}

/// Each operator between two values, by the parser's name for it.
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

impl<'a> Lowering<'a> {
    /// Compiles one call of the parser's tree.
    pub(super) fn call(&mut self, call: &'a CallExpr) -> Lowered {
        let (name, given) = name_and_operands(call);
        match (name, given.as_slice()) {
            (op::LOGICAL_NOT, [inner]) => Tree::Not(Box::new(self.tree(inner))).into(),
            (op::LOGICAL_AND, [left, right]) => Tree::And(self.both(left, right)).into(),
            (op::LOGICAL_OR, [left, right]) => Tree::Or(self.both(left, right)).into(),
            (op::CONDITIONAL, [test, then, otherwise]) => self.conditional(test, then, otherwise),
            (_, [left, right]) if let Some(operator) = operator_named(name) => {
                self.binary(operator, left, right)
            }
            (vocabulary::KNOWN, [inner]) => Tree::Known(Box::new(self.tree(inner))).into(),
            (vocabulary::CALLS, [tools]) => self.earlier_calls(tools),
            _ => match self.loader.facts.get(name) {
                Some(&fact) if call.target.is_none() => self.fact(name, fact, &given),
                _ if let (vocabulary::MESSAGES, [role]) = (name, given.as_slice()) => {
                    self.messages(role)
                }
                _ => self.function(name, &given),
            },
        }
    }

    fn both(&mut self, left: &'a IdedExpr, right: &'a IdedExpr) -> Box<(Tree, Tree)> {
        Box::new((self.tree(left), self.tree(right)))
    }

    fn conditional(
        &mut self,
        test: &'a IdedExpr,
        then: &'a IdedExpr,
        otherwise: &'a IdedExpr,
    ) -> Lowered {
        let test = self.tree(test);
        let then = self.lower(then);
        let otherwise = self.lower(otherwise);
        Lowered {
            tree: Tree::If(Box::new(Conditional {
                test,
                then: then.tree,
                otherwise: otherwise.tree,
            })),
            origin: then.origin.or(otherwise.origin),
        }
    }

    fn binary(
        &mut self,
        operator: Operator,
        left_ast: &'a IdedExpr,
        right_ast: &'a IdedExpr,
    ) -> Lowered {
        if operator == Operator::Index
            && let Some(namespace) = self.namespace(left_ast)
            && let Some(name) = literal_text(right_ast)
        {
            return self.member(namespace, name, false);
        }
        let left = self.lower(left_ast);
        let right = self.lower(right_ast);
        // `"key" in args` names an argument, as `has(args.key)` does.
        if operator == Operator::In
            && let Some(key) = literal_text(left_ast)
        {
            self.note_argument(extended(right.origin, Segment::Key(key.into())));
        }
        let origin = match operator {
            Operator::Index => indexed(left.origin, right_ast),
            _ => None,
        };
        Lowered {
            tree: Tree::Binary(operator, Box::new((left.tree, right.tree))),
            origin,
        }
    }

    /// A look-up of a fact, as in `order(args.id)`.
    fn fact(&mut self, name: &str, signature: FactSignature, key: &[&'a IdedExpr]) -> Lowered {
        let key_length = signature.key_length;
        let given = key.len();
        if given != key_length {
            let message = format!("the key of `{name}` has {key_length} part(s), not {given}");
            return self.fail(name, message);
        }
        self.uses.history = true;
        Tree::Fact(signature.position, self.trees(key.iter().copied())).into()
    }

    /// `calls(…)`. Its tools must be written out, so that the policy knows whose calls to keep.
    fn earlier_calls(&mut self, argument: &IdedExpr) -> Lowered {
        let Some(names) = literal_texts(argument) else {
            return self.fail(
                vocabulary::CALLS,
                "`calls` takes a tool's name in quotes, or a list of them",
            );
        };
        let mut tools = ToolSet::default();
        for name in names {
            let place = self.tokens.place_of(name);
            tools.0.extend(self.loader.named_tools(name, &place).0);
        }
        self.uses.history = true;
        Tree::Calls(self.loader.keep_calls(tools)).into()
    }

    /// `messages(…)`. Its role must be written out, so that the policy knows whose words to keep.
    fn messages(&mut self, argument: &IdedExpr) -> Lowered {
        let Some(role) = literal_text(argument).and_then(Role::named) else {
            let message = "`messages` takes \"user\", \"system\" or \"assistant\"";
            return self.fail(vocabulary::MESSAGES, message);
        };
        self.uses.history = true;
        self.uses.messages = true;
        self.loader
            .policy
            .message_uses
            .insert(MessageUse::List(role));
        Tree::Messages(role).into()
    }

    fn function(&mut self, name: &str, given: &[&'a IdedExpr]) -> Lowered {
        let arguments = self.trees(given.iter().copied());
        let Some((function, counts)) = Function::named(name) else {
            return self.unknown_function(name);
        };
        let count = given.len();
        if !counts.contains(&count) {
            let message =
                format!("`{name}` does not take {count} value(s), counting the one before the dot");
            return self.fail(name, message);
        }
        self.uses.under |= function == Function::Under;
        let Some(text) = given.last().and_then(|last| literal_text(last)) else {
            return Tree::Call(function, arguments).into();
        };
        if function == Function::StartsWith && text.starts_with('/') {
            self.loader
                .problems
                .warning(
                    &self.tokens.place_of(name),
                    "`startsWith` does not see that `/a/../b` is in `/b`",
                )
                .help("for a path, write `under(path, folder)`");
        }
        match precompile(function, arguments, text) {
            Ok(tree) => tree.into(),
            Err(cause) => self.fail(text, cause),
        }
    }

    fn unknown_function(&mut self, name: &str) -> Lowered {
        // A macro gets this far only if its operands did not have the shape that it needs.
        if vocabulary::is_macro(name) {
            return self.fail(
                name,
                format!("`{name}` is not given the values that it takes"),
            );
        }
        let mut known: Vec<_> = vocabulary::callable_names().map(String::from).collect();
        known.extend(self.loader.facts.keys().map(ToString::to_string));
        self.fail_unknown(name, format!("unknown function or fact `{name}`"), &known)
    }
}

/// The name that is called, and its operands with the one before the dot first.
fn name_and_operands(call: &CallExpr) -> (&str, Vec<&IdedExpr>) {
    let mut operands = Vec::new();
    if let Some(target) = call.target.as_deref() {
        // The parser reads `lists.range(n)` as a call on a value that is named `lists`.
        if call.func_name == "range" && matches!(&target.expr, Ast::Ident(name) if name == "lists")
        {
            return ("lists.range", call.args.iter().collect());
        }
        operands.push(target);
    }
    operands.extend(&call.args);
    (&call.func_name, operands)
}

fn operator_named(name: &str) -> Option<Operator> {
    let (_, operator) = OPERATORS.iter().find(|(known, _)| *known == name)?;
    Some(*operator)
}

/// The argument that `container[index]` comes from.
fn indexed(container: Option<Path>, index: &IdedExpr) -> Option<Path> {
    let mut path = container?;
    match literal_text(index) {
        Some(key) => path.push(Segment::Key(key.into())),
        // `args` is no list, and a computed key could name any argument.
        None if path.is_empty() => return None,
        None => path.push(ANY_ITEM),
    }
    Some(path)
}

/// A call whose last argument is the literal `text`. A pattern, time or duration is parsed now, so
/// that a mistake in it is found at load time and no call pays for parsing it.
fn precompile(function: Function, mut arguments: Vec<Tree>, text: &str) -> Result<Tree, String> {
    Ok(match function {
        Function::Matches => {
            let pattern = compile_pattern(text)?;
            Tree::Matches(Box::new(arguments.swap_remove(0)), pattern)
        }
        Function::Timestamp => {
            let time = Time::parse(text).ok_or("expected an RFC 3339 time")?;
            Tree::Const(Value::Time(time))
        }
        Function::Duration => {
            let duration = duration(text).ok_or("expected a duration, such as `24h`")?;
            Tree::Const(Value::Duration(duration))
        }
        _ => {
            check_literal(function, text)?;
            Tree::Call(function, arguments)
        }
    })
}

fn literal_text(ast: &IdedExpr) -> Option<&str> {
    match &ast.expr {
        Ast::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

/// One string in quotes, or a list of one or more.
fn literal_texts(ast: &IdedExpr) -> Option<Vec<&str>> {
    match &ast.expr {
        Ast::List(list) if list.elements.is_empty() => None,
        Ast::List(list) => list.elements.iter().map(literal_text).collect(),
        _ => Some(vec![literal_text(ast)?]),
    }
}
