//! From the `cel` crate's syntax tree to ours, with names resolved and patterns compiled.

mod calls;
mod loops;

use std::ops::Range;

use cel::{
    common::ast::{EntryExpr, Expr as Ast, IdedExpr, LiteralValue},
    parser::pratt_parser::{Lexer, PrattParser, Token, TokenKind},
};

use super::Loader;
use crate::{
    expr::{Expr, Operator, TYPES, Tree, Uses, Value},
    json::{Number, Path, Segment},
    names::digest,
    yaml::Span,
};

const MAX_BYTES: usize = 16 * 1024;
/// Counted through `let`s, since evaluation recurses through them.
const MAX_HEIGHT: usize = 128;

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
}
