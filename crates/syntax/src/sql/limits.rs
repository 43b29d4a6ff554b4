//! The limit on the rows of a query, and the change to its text that lowers it.

use std::ops::Range;

use sqlparser::{
    ast::{Expr, LimitClause, Query, SetExpr, Statement, TopQuantity, Value},
    keywords::Keyword,
    tokenizer::Token,
};

use super::{
    Dialect,
    tokens::{Lexeme, Lexemes},
};
use crate::splice::Splice;

/// How many rows one outermost query may return.
#[derive(Debug)]
pub struct RowLimit {
    /// `None` unless it has a limit that is a whole number.
    rows: Option<u64>,
    /// `None` if a new limit could mean more rows, or has no place.
    slot: Option<Slot>,
}

/// Where a number goes, and the words around it.
#[derive(Debug)]
struct Slot {
    place: Range<usize>,
    before: &'static str,
    after: &'static str,
}

impl RowLimit {
    /// The limit of a statement, if it is a query.
    pub(super) fn of(
        statement: &Statement,
        lexemes: &Lexemes,
        dialect: Dialect,
    ) -> Option<RowLimit> {
        let Statement::Query(query) = statement else {
            return None;
        };
        // A query that is only in brackets has the limit that stands inside them.
        let mut query: &Query = query;
        let mut depth = 0;
        while let SetExpr::Query(inner) = &*query.body
            && query.limit_clause.is_none()
            && query.fetch.is_none()
            && query.order_by.is_none()
        {
            query = inner;
            depth += 1;
        }
        if let SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) =
            *query.body
        {
            return None;
        }
        let own = own_lexemes(&lexemes.all, depth);
        Some(match written_rows(query) {
            Written::Number(rows) => RowLimit {
                rows,
                slot: slot_of_number(query, &own),
            },
            Written::Other => RowLimit {
                rows: None,
                slot: slot_of_no_limit(&own),
            },
            Written::Nothing => RowLimit {
                rows: None,
                slot: slot_of_no_limit(&own).or_else(|| new_slot(query, &own, dialect)),
            },
        })
    }

    /// Whether the query returns at most `max` rows.
    pub fn is_within(&self, max: u64) -> bool {
        self.rows.is_some_and(|rows| rows <= max)
    }

    /// The change that makes the limit `rows`.
    pub fn set_to(&self, rows: u64) -> Option<Splice> {
        let slot = self.slot.as_ref()?;
        Some(Splice {
            place: slot.place.clone(),
            text: format!("{}{rows}{}", slot.before, slot.after),
        })
    }
}

/// What a query says of its number of rows.
enum Written {
    Nothing,
    /// `None` if it is too large to count.
    Number(Option<u64>),
    /// An expression, a share, or a limit that ties can exceed.
    Other,
}

fn written_rows(query: &Query) -> Written {
    let top = match &*query.body {
        SetExpr::Select(select) => select.top.as_ref(),
        _ => None,
    };
    let limit = match &query.limit_clause {
        Some(LimitClause::LimitOffset { limit_by, .. }) if !limit_by.is_empty() => {
            return Written::Other;
        }
        Some(LimitClause::LimitOffset { limit, .. }) => limit.as_ref(),
        Some(LimitClause::OffsetCommaLimit { limit, .. }) => Some(limit),
        None => None,
    };
    match (limit, &query.fetch, top) {
        (None, None, None) => Written::Nothing,
        (Some(limit), None, None) => number(limit),
        (None, Some(fetch), None) if !fetch.percent && !fetch.with_ties => fetch
            .quantity
            .as_ref()
            .map_or(Written::Number(Some(1)), number),
        (None, None, Some(top)) if !top.percent && !top.with_ties => match &top.quantity {
            Some(TopQuantity::Constant(rows)) => Written::Number(Some(*rows)),
            Some(TopQuantity::Expr(expr)) => number(expr),
            None => Written::Other,
        },
        _ => Written::Other,
    }
}

fn number(expr: &Expr) -> Written {
    match expr {
        Expr::Value(value) => match &value.value {
            Value::Number(digits, _) if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                Written::Number(digits.parse().ok())
            }
            _ => Written::Other,
        },
        _ => Written::Other,
    }
}

/// The tokens of the query that stands `depth` brackets deep at the end of a statement, less those
/// in further brackets. The number of `TOP (5)` is kept.
fn own_lexemes<'a>(all: &'a [Lexeme<'a>], depth: usize) -> Vec<&'a Lexeme<'a>> {
    let mut own: Vec<&Lexeme> = Vec::new();
    for lexeme in all {
        let is_of_top = matches!(own.as_slice(), [.., top, _] if top.is(Keyword::TOP));
        if lexeme.depth < depth && *lexeme.token == Token::LParen {
            own.clear();
        } else if lexeme.depth == depth || (lexeme.depth > depth && is_of_top) {
            own.push(lexeme);
        }
    }
    own
}

/// The tokens after the last `keyword`.
fn after<'a>(own: &'a [&'a Lexeme<'a>], keyword: Keyword) -> Option<&'a [&'a Lexeme<'a>]> {
    let position = own.iter().rposition(|lexeme| lexeme.is(keyword))?;
    own.get(position + 1..)
}

fn replacing(place: Range<usize>) -> Option<Slot> {
    Some(Slot {
        place,
        before: "",
        after: "",
    })
}

fn slot_of_number(query: &Query, own: &[&Lexeme]) -> Option<Slot> {
    let rest = match &query.limit_clause {
        _ if query.fetch.is_some() => after(own, Keyword::FETCH)?,
        Some(LimitClause::OffsetCommaLimit { .. }) => {
            let rest = after(own, Keyword::LIMIT)?;
            rest.get(
                rest.iter()
                    .position(|lexeme| *lexeme.token == Token::Comma)?..,
            )?
        }
        Some(LimitClause::LimitOffset { limit: Some(_), .. }) => after(own, Keyword::LIMIT)?,
        _ => after(own, Keyword::TOP)?,
    };
    let mut numbers = rest
        .iter()
        .take(2)
        .filter(|lexeme| matches!(lexeme.token, Token::Number(..)));
    replacing(numbers.next()?.place.clone())
}

/// The place of the `ALL`, `NULL` or `-1` by which a query says that it has no limit.
fn slot_of_no_limit(own: &[&Lexeme]) -> Option<Slot> {
    let (place, rest) = match after(own, Keyword::LIMIT)? {
        [word, rest @ ..] if word.is(Keyword::ALL) || word.is(Keyword::NULL) => {
            (word.place.clone(), rest)
        }
        [minus, number, rest @ ..]
            if *minus.token == Token::Minus && matches!(number.token, Token::Number(..)) =>
        {
            (minus.place.start..number.place.end, rest)
        }
        _ => return None,
    };
    match rest.first() {
        Some(next) if !next.is(Keyword::OFFSET) && !next.is(Keyword::FOR) => None,
        _ => replacing(place),
    }
}

/// The place for a limit in a query that has none.
fn new_slot(query: &Query, own: &[&Lexeme], dialect: Dialect) -> Option<Slot> {
    let slot_after = |lexeme: &Lexeme, before, after| {
        let end = lexeme.place.end;
        Some(Slot {
            place: end..end,
            before,
            after,
        })
    };
    let has_offset = query.limit_clause.is_some();
    if (dialect.is("mssql") || dialect.is("teradata")) && !has_offset {
        let SetExpr::Select(_) = *query.body else {
            return None;
        };
        let select = own.iter().position(|lexeme| lexeme.is(Keyword::SELECT))?;
        return match own.get(select..)? {
            [_, next, ..] if next.is(Keyword::DISTINCT) || next.is(Keyword::ALL) => {
                slot_after(next, " TOP ", "")
            }
            rest => slot_after(rest.first()?, " TOP ", ""),
        };
    }
    let last_operand = match &*query.body {
        SetExpr::SetOperation { right, .. } => right,
        body => body,
    };
    if dialect.is("sqlite") && matches!(last_operand, SetExpr::Values(_)) {
        return None;
    }
    // A limit goes before these clauses. Each is the last of the query to have its keyword.
    let closing_clauses = [
        (!query.locks.is_empty(), Keyword::FOR),
        (query.settings.is_some(), Keyword::SETTINGS),
        (query.format_clause.is_some(), Keyword::FORMAT),
        (
            has_offset && !uses_fetch(dialect) && !dialect.is("postgres"),
            Keyword::OFFSET,
        ),
    ];
    let mut end = own.len();
    for (is_there, keyword) in closing_clauses {
        if is_there {
            end = end.min(own.iter().rposition(|lexeme| lexeme.is(keyword))?);
        }
    }
    let last = own.get(end.checked_sub(1)?)?;
    if uses_fetch(dialect) {
        return slot_after(last, " FETCH FIRST ", " ROWS ONLY");
    }
    slot_after(last, " LIMIT ", "")
}

fn uses_fetch(dialect: Dialect) -> bool {
    dialect.is("oracle") || dialect.is("ansi") || dialect.is("mssql")
}
