//! Reads SQL as what its statements do, which tables and functions they name, and their limits.

mod conditions;
mod limits;
mod names;
mod scope;
mod survey;
mod tokens;

use std::fmt;

pub use limits::RowLimit;
pub use names::Name;
use sqlparser::{dialect, parser::Parser, tokenizer::Token};
use survey::Survey;
use tokens::Tokens;

/// The longest text that is read.
const MAX_BYTES: usize = 1 << 20;
/// How deeply queries and expressions may nest.
const MAX_NESTING: usize = 50;
/// A chain such as `1+1+1` is a tree as deep as it is long, which is freed by recursion.
const STACK_BYTES_PER_TOKEN: usize = 256;

/// The language of one kind of database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect(&'static str);

impl Dialect {
    /// What a policy may call one.
    pub const NAMES: [&str; 16] = [
        "postgres",
        "mysql",
        "sqlite",
        "ansi",
        "bigquery",
        "clickhouse",
        "databricks",
        "duckdb",
        "generic",
        "hive",
        "mssql",
        "oracle",
        "redshift",
        "snowflake",
        "spark",
        "teradata",
    ];

    /// The dialect of this name, in any letter case.
    pub fn named(name: &str) -> Option<Dialect> {
        let name = name.to_ascii_lowercase();
        let name = match name.as_str() {
            "postgresql" => "postgres",
            "sparksql" => "spark",
            name => name,
        };
        Dialect::NAMES
            .into_iter()
            .find(|known| *known == name)
            .map(Dialect)
    }

    fn is(self, name: &str) -> bool {
        self.0 == name
    }
}

/// What a statement does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Select,
    Insert,
    Update,
    Delete,
    Merge,
    Create,
    Alter,
    Drop,
    Truncate,
    Explain,
}

impl Kind {
    /// Each kind, by the name that a policy gives it.
    pub const NAMED: [(&str, Kind); 10] = [
        ("select", Kind::Select),
        ("insert", Kind::Insert),
        ("update", Kind::Update),
        ("delete", Kind::Delete),
        ("merge", Kind::Merge),
        ("create", Kind::Create),
        ("alter", Kind::Alter),
        ("drop", Kind::Drop),
        ("truncate", Kind::Truncate),
        ("explain", Kind::Explain),
    ];

    pub fn name(self) -> &'static str {
        let named = Kind::NAMED.iter().find(|(_, kind)| *kind == self);
        named.map_or("", |(name, _)| name)
    }
}

/// All that the statements of one text do, at any depth.
#[derive(Debug, Default)]
pub struct Facts {
    pub kinds: Vec<Kind>,
    /// The start of a statement that is of no kind, if there is one.
    pub other_statement: Option<String>,
    pub tables: Vec<Name>,
    /// The start of a statement whose tables cannot be told, as with `DROP SCHEMA`.
    pub unbounded_statement: Option<String>,
    pub functions: Vec<Name>,
    /// An `UPDATE` or `DELETE` has no `WHERE` that names a column in each branch of its `OR`.
    pub may_change_every_row: bool,
    /// One for each outermost query.
    pub limits: Vec<RowLimit>,
}

/// Why it cannot be said what a text does.
#[derive(Debug)]
pub struct Unreadable(String);

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.300}", self.0)
    }
}

fn unreadable(cause: impl fmt::Display) -> Unreadable {
    let cause = cause.to_string();
    Unreadable(cause.trim_start_matches("sql parser error: ").into())
}

/// Reads every statement of `text`.
pub fn read(text: &str, dialect: Dialect) -> Result<Facts, Unreadable> {
    if text.len() > MAX_BYTES {
        return Err(unreadable("it is longer than 1 MiB"));
    }
    let grammar = dialect::dialect_from_str(dialect.0).ok_or(unreadable("unknown dialect"))?;
    let tokens = Tokens::read(text, dialect, &*grammar)?;
    let stack = STACK_BYTES_PER_TOKEN * tokens.all.len();
    stacker::maybe_grow(stack, 2 * stack + (1 << 20), || {
        let mut parser = Parser::new(&*grammar)
            .with_recursion_limit(MAX_NESTING)
            .with_tokens_with_locations(tokens.all.clone());
        read_statements(&mut parser, &tokens, dialect)
    })
}

/// The parser's own loop stops at a stray `END`, and would leave the rest unread.
fn read_statements(
    parser: &mut Parser,
    tokens: &Tokens,
    dialect: Dialect,
) -> Result<Facts, Unreadable> {
    let mut survey = Survey::new(dialect);
    let mut has_statement = false;
    loop {
        while parser.consume_token(&Token::SemiColon) {}
        if parser.peek_token_ref().token == Token::EOF {
            break;
        }
        let start = parser.index();
        let statement = parser.parse_statement().map_err(unreadable)?;
        let own_tokens = tokens.between(start..parser.index());
        if parser.peek_token_ref().token != Token::EOF {
            parser.expect_token(&Token::SemiColon).map_err(unreadable)?;
        }
        survey.add(&statement, &own_tokens.beginning());
        if let Some(limit) = RowLimit::of(&statement, &own_tokens, dialect) {
            survey.facts.limits.push(limit);
        }
        has_statement = true;
    }
    if !has_statement {
        return Err(unreadable("it holds no statement"));
    }
    Ok(survey.facts)
}
