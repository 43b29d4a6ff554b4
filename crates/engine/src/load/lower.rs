//! From the `cel` crate's syntax tree to ours, with names resolved and patterns compiled.

use std::ops::Range;

use cel::{
    common::ast::{
        CallExpr, ComprehensionExpr, EntryExpr, Expr as Ast, IdedExpr, LiteralValue,
        operators as op,
    },
    parser::pratt_parser::{Lexer, PrattParser, Token, TokenKind},
};

use super::Loader;
use crate::{
    expr::{
        Expr, FUNCTIONS, Function, Loop, LoopKind, Operator, Tree, Uses, Value, compile_pattern,
        duration,
    },
    json::{Number, Path, Segment},
    names::digest,
    tools::ToolSet,
    yaml::Span,
};

const MAX_BYTES: usize = 16 * 1024;
/// Counted through `let`s, since evaluation recurses through them.
const MAX_HEIGHT: usize = 128;

pub(super) const RESERVED: [&str; 11] = [
    "args", "tool", "now", "result", "calls", "known", "has", "true", "false", "null", "in",
];

const TYPES: [(&str, &str); 10] = [
    ("string", "string"),
    ("bool", "bool"),
    ("int", "number"),
    ("uint", "number"),
    ("double", "number"),
    ("number", "number"),
    ("list", "list"),
    ("map", "map"),
    ("null_type", "null"),
    ("type", "type"),
];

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

/// A tree, with the argument that it is or is an item of.
type Lowered = (Tree, Option<Path>);

struct Lowering<'a> {
    loader: &'a mut Loader,
    span: &'a Span,
    text: &'a str,
    /// With their places in `text`. The parser's tree has none, and has rounded its fractions.
    tokens: Vec<Token>,
    locals: Vec<(&'a str, Option<Path>)>,
    uses: Uses,
    depth: usize,
    failed: bool,
}

/// Compiles `part` of the `text` that stands at `span`.
pub(super) fn compile(
    loader: &mut Loader,
    span: &Span,
    text: &str,
    part: Range<usize>,
) -> Option<Expr> {
    let source = text.get(part.clone())?;
    if source.len() > MAX_BYTES {
        return loader
            .problems
            .fail(span, "an expression may be at most 16 KiB long");
    }
    let mut lexer = Lexer::new(source);
    let tokens: Vec<_> = std::iter::repeat_with(|| lexer.lex())
        .take_while(|it| !matches!(it.kind, TokenKind::TokEnd | TokenKind::TokError))
        .filter(|it| !matches!(it.kind, TokenKind::TokWhitespace | TokenKind::TokComment))
        .map(|it| Token {
            start: it.start + part.start,
            end: it.end + part.start,
            ..it
        })
        .collect();
    let ast = match PrattParser::new().parse(source) {
        Ok(ast) => ast,
        Err(errors) => {
            let error = errors
                .errors
                .iter()
                .find(|it| it.pos.0 > 0)
                .or(errors.errors.first())?;
            let line_start: usize = source
                .split_inclusive('\n')
                .take((error.pos.0 - 1).max(0) as usize)
                .map(str::len)
                .sum();
            let at = part.start + line_start + (error.pos.1 - 1).max(0) as usize;
            let place = tokens
                .iter()
                .find(|it| it.end > at)
                .or(tokens.last())
                .map_or(part, |it| it.start..it.end);
            let cause = error.msg.trim_start_matches("Syntax error: ");
            return loader.problems.fail(
                &span.narrow(text, place),
                format!("not a valid expression: {cause}"),
            );
        }
    };
    let mut lowering = Lowering {
        loader,
        span,
        text,
        tokens,
        locals: Vec::new(),
        uses: Uses::default(),
        depth: 0,
        failed: false,
    };
    let (tree, path) = lowering.lower(&ast);
    lowering.uses.args.sort();
    lowering.uses.args.dedup();
    let origin = path.clone();
    let path = path.filter(|path| !path.is_empty() && is_plain_path(&tree));
    let fingerprint = (!lowering.failed).then(|| lowering.fingerprint())?;
    Some(Expr {
        tree,
        source: source
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .into(),
        fingerprint,
        uses: lowering.uses,
        path,
        origin,
    })
}

fn is_plain_path(tree: &Tree) -> bool {
    match tree {
        Tree::Args => true,
        Tree::Let(expr) => is_plain_path(&expr.tree),
        Tree::Field(parent, _) => is_plain_path(parent),
        Tree::Binary(Operator::Index, sides) => {
            matches!(sides.1, Tree::Const(Value::String(_))) && is_plain_path(&sides.0)
        }
        _ => false,
    }
}

fn call_parts<'a>(ast: &'a IdedExpr, name: &str) -> Option<&'a [IdedExpr]> {
    if let Ast::Call(call) = &ast.expr {
        Some(call.args.as_slice()).filter(|_| call.func_name == name)
    } else {
        None
    }
}

fn literal_text(ast: &IdedExpr) -> Option<&str> {
    if let Ast::Literal(LiteralValue::String(text)) = &ast.expr {
        Some(text.inner())
    } else {
        None
    }
}

impl<'a> Lowering<'a> {
    fn word(&self, token: &Token) -> &'a str {
        self.text.get(token.start..token.end).unwrap_or_default()
    }

    fn fingerprint(&mut self) -> u64 {
        let (mut words, mut after_dot) = (Vec::new(), false);
        for token in self.tokens.clone() {
            let word = self.word(&token);
            let named = (!after_dot && self.loader.lets.is_compiled(word))
                .then(|| self.loader.binding(word, self.span))
                .flatten();
            words.push(named.map_or_else(
                || word.replace('\'', "\""),
                |expr| expr.fingerprint.to_string(),
            ));
            after_dot = word == ".";
        }
        digest(&words.join(" "))
    }

    /// The place of the first token that is `word`, bare or quoted, and is no field's name.
    fn place(&self, word: &str) -> Span {
        let is_word = |token: &&Token| self.word(token).trim_matches(['"', '\'']) == word;
        let is_field = |token: &&Token| {
            self.text
                .get(..token.start)
                .is_some_and(|it| it.ends_with('.'))
                && !self
                    .text
                    .get(token.end..)
                    .is_some_and(|it| it.starts_with('('))
        };
        let token = self.tokens.iter().filter(is_word).min_by_key(is_field);
        token.map_or(self.span.clone(), |token| {
            self.span.narrow(self.text, token.start..token.end)
        })
    }

    fn fail(&mut self, word: &str, message: impl Into<String>, known: &[String]) -> Lowered {
        let place = self.place(word);
        self.loader
            .problems
            .error(&place, message)
            .suggest(word, known.iter().map(String::as_str));
        self.failed = true;
        (Tree::Const(Value::Null), None)
    }

    fn tree(&mut self, ast: &'a IdedExpr) -> Tree {
        self.lower(ast).0
    }

    fn lower(&mut self, ast: &'a IdedExpr) -> Lowered {
        if self.depth == MAX_HEIGHT {
            return self.fail("", "the expression nests deeper than 128 levels", &[]);
        }
        self.depth += 1;
        self.uses.height = self.uses.height.max(self.depth);
        let (tree, path) = match &ast.expr {
            Ast::Literal(literal) => self.literal(literal),
            Ast::Ident(name) => self.name(name),
            Ast::Select(select) => {
                let ((parent, path), key) = (self.lower(&select.operand), select.field.as_str());
                let path = path.map(|path| [path, vec![Segment::Key(key.into())]].concat());
                if select.test {
                    self.uses.args.extend(path);
                    (Tree::Has(Box::new(parent), key.into()), None)
                } else {
                    (Tree::Field(Box::new(parent), key.into()), path)
                }
            }
            Ast::List(list) => (
                Tree::List(list.elements.iter().map(|it| self.tree(it)).collect()),
                None,
            ),
            Ast::Map(map) => {
                let entries = map.entries.iter().filter_map(|it| {
                    if let EntryExpr::MapEntry(it) = &it.expr {
                        Some(it)
                    } else {
                        None
                    }
                });
                (
                    Tree::Map(
                        entries
                            .map(|it| (self.tree(&it.key), self.tree(&it.value)))
                            .collect(),
                    ),
                    None,
                )
            }
            Ast::Call(call) => self.call(call),
            Ast::Comprehension(each) => self
                .each(each)
                .unwrap_or_else(|| self.fail("", "this kind of loop is not supported", &[])),
            Ast::Struct(_) | Ast::Unspecified => {
                self.fail("{", "message types are not supported", &[])
            }
        };
        self.depth -= 1;
        self.uses.args.extend(path.clone());
        (tree, path)
    }

    fn literal(&mut self, literal: &LiteralValue) -> Lowered {
        let value = match literal {
            LiteralValue::Null => Value::Null,
            LiteralValue::Boolean(flag) => Value::Bool(*flag.inner()),
            LiteralValue::Int(number) => Value::Number((*number.inner()).into()),
            LiteralValue::UInt(number) => Value::Number((*number.inner()).into()),
            LiteralValue::String(text) => Value::String(text.inner().into()),
            LiteralValue::Bytes(_) => return self.fail("", "bytes are not supported", &[]),
            LiteralValue::Double(rounded) => {
                let rounded = *rounded.inner();
                let fractions = self
                    .tokens
                    .iter()
                    .filter(|it| it.kind == TokenKind::TokFloat)
                    .map(|it| self.word(it));
                let mut written = fractions.filter(|word| word.parse() == Ok(rounded.abs()));
                let exact = |word: &str| {
                    Number::parse(&if word.starts_with('.') {
                        format!("0{word}")
                    } else {
                        word.into()
                    })?
                    .to_decimal()
                };
                let first = written.next().unwrap_or_default();
                match exact(first)
                    .filter(|number| written.all(|other| exact(other) == Some(*number)))
                {
                    Some(number) => Value::Number(if rounded < 0.0 { -number } else { number }),
                    None => {
                        return self.fail(
                            first,
                            "this number has too many digits; write it as `double(\"…\")` if it has at most 28",
                            &[],
                        );
                    }
                }
            }
        };
        (Tree::Const(value), None)
    }

    fn name(&mut self, name: &str) -> Lowered {
        if let Some((outward, (_, path))) = self
            .locals
            .iter()
            .rev()
            .enumerate()
            .find(|(_, (local, _))| *local == name)
        {
            return (Tree::Local(outward), path.clone());
        }
        self.uses.result |= name == "result";
        match name {
            "args" => (Tree::Args, Some(Path::new())),
            "tool" => (Tree::Tool, None),
            "now" => (Tree::Now, None),
            "result" => (Tree::Result, None),
            _ if self.loader.lets.has(name) => self.named_expression(name),
            _ if let Some((_, kind)) = TYPES.iter().find(|(it, _)| *it == name) => {
                (Tree::Const(Value::Type(kind)), None)
            }
            _ if self.loader.facts.contains_key(name) => {
                self.fail(name, format!("`{name}` is a fact: write `{name}(…)`"), &[])
            }
            _ => {
                let built_in = ["args", "tool", "now", "result", "true", "false", "null"]
                    .into_iter()
                    .chain(TYPES.map(|(name, _)| name));
                let known: Vec<_> = built_in
                    .chain(self.loader.lets.names())
                    .chain(self.locals.iter().map(|(it, _)| *it))
                    .map(String::from)
                    .collect();
                self.fail(name, format!("unknown name `{name}`"), &known)
            }
        }
    }

    fn named_expression(&mut self, name: &str) -> Lowered {
        let Some(expr) = self.loader.binding(name, &self.place(name)) else {
            self.failed = true;
            return (Tree::Const(Value::Null), None);
        };
        self.uses.history |= expr.uses.history;
        self.uses.result |= expr.uses.result;
        self.uses.args.extend_from_slice(&expr.uses.args);
        self.uses.height = self.uses.height.max(self.depth + expr.uses.height);
        if self.uses.height > MAX_HEIGHT {
            return self.fail(
                name,
                "the expression nests deeper than 128 levels, counted through its `let` names",
                &[],
            );
        }
        let path = expr.origin.clone();
        (Tree::Let(expr), path)
    }

    fn call(&mut self, call: &'a CallExpr) -> Lowered {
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

    /// The parser has turned each macro into a fold. Its start and step tell which macro it was.
    fn each(&mut self, each: &'a ComprehensionExpr) -> Option<Lowered> {
        let step = &each.loop_step;
        let guarded = call_parts(step, op::CONDITIONAL);
        let (kind, test, yields) = match &each.accu_init.expr {
            Ast::Literal(LiteralValue::Boolean(start)) if *start.inner() => (
                LoopKind::All,
                call_parts(step, op::LOGICAL_AND)?.last(),
                None,
            ),
            Ast::Literal(LiteralValue::Boolean(_)) => (
                LoopKind::Exists,
                call_parts(step, op::LOGICAL_OR)?.last(),
                None,
            ),
            Ast::Literal(_) => (LoopKind::ExistsOne, guarded?.first(), None),
            _ => {
                let append = call_parts(guarded.and_then(|it| it.get(1)).unwrap_or(step), op::ADD)?;
                let Ast::List(appended) = &append.last()?.expr else {
                    return None;
                };
                (
                    LoopKind::Collect,
                    guarded.and_then(<[_]>::first),
                    appended.elements.first(),
                )
            }
        };
        let (over, path) = self.lower(each.iter_var2.is_none().then_some(&each.iter_range)?);
        self.locals.push((
            &each.iter_var,
            path.clone()
                .map(|path| [path, vec![Segment::Index(0)]].concat()),
        ));
        let (test, yields) = (test.map(|it| self.tree(it)), yields.map(|it| self.tree(it)));
        self.locals.pop();
        let is_filter = matches!(yields, Some(Tree::Local(0)));
        Some((
            Tree::Loop(Box::new(Loop {
                kind,
                over,
                test,
                yields,
            })),
            path.filter(|_| is_filter),
        ))
    }
}
