//! From the `cel` crate's syntax tree to ours, with names resolved and patterns compiled.
//!
//! Doing this once, at load time, turns an unknown name or a bad pattern into an error in the file
//! and not in a call. On the way it notes which arguments the expression reads.

mod calls;
mod loops;
mod namespaces;
mod tokens;

use std::ops::Range;

pub(super) use calls::FactSignature;
use cel::{
    common::ast::{EntryExpr, Expr as Ast, IdedExpr, LiteralValue, MapExpr, SelectExpr},
    parser::pratt_parser::PrattParser,
};
use tokens::Tokens;

use super::Loader;
use crate::{
    expr::{
        Expr, Operator, Tree, Uses, Value,
        vocabulary::{self, Variable},
    },
    json::{Path, Segment},
    names::digest,
    yaml::Span,
};

const MAX_BYTES: usize = 16 * 1024;
/// The height is counted through `let`s, since evaluation recurses through them.
const MAX_HEIGHT: usize = 128;

/// In a path, this stands for any item of a list.
const ANY_ITEM: Segment = Segment::Index(0);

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
    let tokens = Tokens::new(span, text, part);
    let ast = match PrattParser::new().parse(source) {
        Ok(ast) => ast,
        Err(failure) => {
            let with_position = failure.errors.iter().find(|error| error.pos.0 > 0);
            let error = with_position.or(failure.errors.first())?;
            let cause = error.msg.trim_start_matches("Syntax error: ");
            let message = format!("not a valid expression: {cause}");
            return loader.problems.fail(&tokens.place_of_error(error), message);
        }
    };
    let mut lowering = Lowering {
        loader,
        tokens,
        locals: Vec::new(),
        uses: Uses::default(),
        parameter_values: Vec::new(),
        depth: 0,
        failed: false,
    };
    let root = lowering.lower(&ast);
    lowering.finish(root, source)
}

/// A compiled part of an expression.
struct Lowered {
    tree: Tree,
    /// The argument that its value comes from, if there is one.
    origin: Option<Path>,
}

/// A tree whose value comes from no argument.
impl From<Tree> for Lowered {
    fn from(tree: Tree) -> Lowered {
        Lowered { tree, origin: None }
    }
}

/// The variable of a loop.
struct Local<'a> {
    name: &'a str,
    /// The argument that its values come from, if there is one.
    origin: Option<Path>,
}

/// One expression that is being compiled.
struct Lowering<'a> {
    loader: &'a mut Loader,
    tokens: Tokens<'a>,
    /// The variables of the enclosing loops, with the innermost last.
    locals: Vec<Local<'a>>,
    uses: Uses,
    /// The text of the values of the parameters that it reads.
    parameter_values: Vec<u8>,
    depth: usize,
    failed: bool,
}

impl<'a> Lowering<'a> {
    fn finish(mut self, root: Lowered, source: &str) -> Option<Expr> {
        if self.failed {
            return None;
        }
        self.uses.args.sort();
        self.uses.args.dedup();
        let lets = &self.loader.lets;
        let mut fingerprint = self
            .tokens
            .fingerprint(|word| Some(lets.compiled(word)?.fingerprint));
        // With another value, the same words are another rule.
        if !self.parameter_values.is_empty() {
            let values = String::from_utf8_lossy(&self.parameter_values);
            fingerprint = digest(&format!("{fingerprint} {values}"));
        }
        let path = match &root.origin {
            Some(path) if !path.is_empty() && is_plain_path(&root.tree) => Some(path.clone()),
            _ => None,
        };
        let words: Vec<_> = source.split_whitespace().collect();
        Some(Expr {
            tree: root.tree,
            source: words.join(" ").into(),
            fingerprint,
            uses: self.uses,
            path,
            origin: root.origin,
        })
    }

    /// Reports an error at `word`, or at the whole expression if no token is that word.
    fn fail(&mut self, word: &str, message: impl Into<String>) -> Lowered {
        self.loader
            .problems
            .error(&self.tokens.place_of(word), message);
        self.placeholder()
    }

    /// Reports an unknown name, and suggests the closest of those that are `known`.
    fn fail_unknown(&mut self, name: &str, message: String, known: &[String]) -> Lowered {
        self.loader
            .problems
            .error(&self.tokens.place_of(name), message)
            .suggest(name, known.iter().map(String::as_str));
        self.placeholder()
    }

    /// Stands in for a part that has an error, so that the other parts are still checked.
    fn placeholder(&mut self) -> Lowered {
        self.failed = true;
        Tree::Const(Value::Null).into()
    }

    fn note_argument(&mut self, path: Option<Path>) {
        if let Some(path) = path {
            self.uses.args.push(path);
        }
    }

    fn tree(&mut self, ast: &'a IdedExpr) -> Tree {
        self.lower(ast).tree
    }

    fn trees(&mut self, asts: impl IntoIterator<Item = &'a IdedExpr>) -> Vec<Tree> {
        asts.into_iter().map(|ast| self.tree(ast)).collect()
    }

    fn lower(&mut self, ast: &'a IdedExpr) -> Lowered {
        if self.depth == MAX_HEIGHT {
            return self.fail("", "the expression nests deeper than 128 levels");
        }
        self.depth += 1;
        self.uses.height = self.uses.height.max(self.depth);
        let lowered = match &ast.expr {
            Ast::Literal(literal) => self.literal(literal),
            Ast::Ident(name) => self.name(name),
            Ast::Select(select) => self.field(select),
            Ast::List(list) => Tree::List(self.trees(&list.elements)).into(),
            Ast::Map(map) => self.map(map),
            Ast::Call(call) => self.call(call),
            Ast::Comprehension(comprehension) => self.comprehension(comprehension),
            Ast::Struct(_) | Ast::Unspecified => self.fail("{", "message types are not supported"),
        };
        self.depth -= 1;
        self.note_argument(lowered.origin.clone());
        lowered
    }

    fn literal(&mut self, literal: &LiteralValue) -> Lowered {
        let value = match literal {
            LiteralValue::Null => Value::Null,
            LiteralValue::Boolean(flag) => Value::Bool(*flag.inner()),
            LiteralValue::Int(number) => Value::Number((*number.inner()).into()),
            LiteralValue::UInt(number) => Value::Number((*number.inner()).into()),
            LiteralValue::String(text) => Value::String(text.inner().into()),
            LiteralValue::Bytes(_) => return self.fail("", "bytes are not supported"),
            LiteralValue::Double(rounded) => match self.tokens.exact_fraction(*rounded.inner()) {
                Ok(number) => Value::Number(number),
                Err(word) => {
                    let message = "this number has too many digits; \
                                   write it as `double(\"…\")` if it has at most 28";
                    return self.fail(word, message);
                }
            },
        };
        Tree::Const(value).into()
    }

    /// `parent.field`, or `has(parent.field)`, which the parser marks as a test.
    fn field(&mut self, select: &'a SelectExpr) -> Lowered {
        let key = select.field.as_str();
        if let Some(namespace) = self.namespace(&select.operand) {
            return self.member(namespace, key, select.test);
        }
        let parent = self.lower(&select.operand);
        let origin = extended(parent.origin, Segment::Key(key.into()));
        if select.test {
            self.note_argument(origin);
            return Tree::Has(Box::new(parent.tree), key.into()).into();
        }
        Lowered {
            tree: Tree::Field(Box::new(parent.tree), key.into()),
            origin,
        }
    }

    fn map(&mut self, map: &'a MapExpr) -> Lowered {
        let mut members = Vec::new();
        for entry in &map.entries {
            if let EntryExpr::MapEntry(member) = &entry.expr {
                members.push((self.tree(&member.key), self.tree(&member.value)));
            }
        }
        Tree::Map(members).into()
    }

    /// Resolves a bare name: a loop's variable first, then a built-in variable, a `let` or a type.
    fn name(&mut self, name: &str) -> Lowered {
        for (loops_outward, local) in self.locals.iter().rev().enumerate() {
            if local.name == name {
                return Lowered {
                    tree: Tree::Local(loops_outward),
                    origin: local.origin.clone(),
                };
            }
        }
        if let Some(variable) = Variable::named(name) {
            return self.variable(variable);
        }
        if self.loader.lets.has(name) {
            return self.let_name(name);
        }
        if let Some(type_name) = vocabulary::type_named(name) {
            return Tree::Const(Value::Type(type_name)).into();
        }
        if self.loader.facts.contains_key(name) {
            return self.fail(name, format!("`{name}` is a fact: write `{name}(…)`"));
        }
        if self.namespace_named(name).is_some() {
            return self.fail(
                name,
                format!("name one member of `{name}`: write `{name}.NAME`"),
            );
        }
        if matches!(name, "params" | "context") {
            return self.fail(
                name,
                format!("unknown name `{name}`: the policy declares no `{name}`"),
            );
        }
        let mut known: Vec<_> = vocabulary::value_names().map(String::from).collect();
        known.extend(self.loader.lets.names().map(String::from));
        known.extend(self.locals.iter().map(|local| local.name.to_owned()));
        self.fail_unknown(name, format!("unknown name `{name}`"), &known)
    }

    fn variable(&mut self, variable: Variable) -> Lowered {
        match variable {
            Variable::Args => Lowered {
                tree: Tree::Args,
                origin: Some(Path::new()),
            },
            Variable::Tool => Tree::Tool.into(),
            Variable::Now => Tree::Now.into(),
            Variable::Result => {
                self.uses.result = true;
                Tree::Result.into()
            }
        }
    }

    /// A use of a `let`. Whatever that reads, this expression reads too.
    fn let_name(&mut self, name: &str) -> Lowered {
        let Some(expr) = self.loader.resolve_let(name, &self.tokens.place_of(name)) else {
            return self.placeholder();
        };
        self.uses.history |= expr.uses.history;
        self.uses.result |= expr.uses.result;
        self.uses.messages |= expr.uses.messages;
        self.uses.context |= expr.uses.context;
        self.uses.under |= expr.uses.under;
        self.uses.args.extend_from_slice(&expr.uses.args);
        self.uses.height = self.uses.height.max(self.depth + expr.uses.height);
        if self.uses.height > MAX_HEIGHT {
            return self.fail(
                name,
                "the expression nests deeper than 128 levels, counted through its `let` names",
            );
        }
        Lowered {
            origin: expr.origin.clone(),
            tree: Tree::Let(expr),
        }
    }
}

/// The path one level below `parent`, if there is a parent.
fn extended(parent: Option<Path>, segment: Segment) -> Option<Path> {
    let mut path = parent?;
    path.push(segment);
    Some(path)
}

/// Whether a tree is `args` followed by nothing but fixed keys, as in `args.a["b"]`.
fn is_plain_path(tree: &Tree) -> bool {
    match tree {
        Tree::Args => true,
        Tree::Let(expr) => is_plain_path(&expr.tree),
        Tree::Field(parent, _) => is_plain_path(parent),
        Tree::Binary(Operator::Index, sides) => {
            let (parent, key) = &**sides;
            matches!(key, Tree::Const(Value::String(_))) && is_plain_path(parent)
        }
        _ => false,
    }
}
