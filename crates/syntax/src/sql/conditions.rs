//! Whether a `WHERE` depends on the row.

use std::ops::ControlFlow;

use sqlparser::ast::{BinaryOperator, Expr, Ident, Query, Visit, Visitor};

use super::{
    Dialect,
    names::{Name, is_word},
};

/// Whether `condition` names a column, in each branch of an `OR`. Inside a subquery, only one
/// counts that is qualified with a name of the `changed` table.
pub(super) fn depends_on_row(condition: &Expr, changed: &[Name], dialect: Dialect) -> bool {
    // A chain of `OR` or `AND` leans left and may be long, so it is followed in a loop.
    let mut condition = condition;
    loop {
        condition = match condition {
            Expr::Nested(inner) => inner,
            Expr::BinaryOp {
                left,
                op: BinaryOperator::Or | BinaryOperator::Xor,
                right,
            } => {
                if !depends_on_row(right, changed, dialect) {
                    return false;
                }
                left
            }
            Expr::BinaryOp {
                left,
                op: BinaryOperator::And,
                right,
            } => {
                if depends_on_row(right, changed, dialect) {
                    return true;
                }
                left
            }
            _ => return names_a_column(condition, changed, dialect),
        };
    }
}

fn names_a_column(condition: &Expr, changed: &[Name], dialect: Dialect) -> bool {
    let mut search = ColumnSearch {
        dialect,
        changed,
        subqueries: 0,
        is_found: false,
    };
    condition.visit(&mut search).is_continue() && search.is_found
}

/// Breaks off at an `OR` that the parser has read as something else.
struct ColumnSearch<'a> {
    changed: &'a [Name],
    dialect: Dialect,
    /// How many are around the present place.
    subqueries: usize,
    is_found: bool,
}

/// Variables, and the words that name the session's own values, are parsed as identifiers too.
fn is_column(ident: &Ident) -> bool {
    let is_variable = ident.quote_style.is_none() && ident.value.starts_with(['@', '$', ':']);
    !is_variable && !is_word(ident, &["current_role", "current_schema", "current_user"])
}

impl Visitor for ColumnSearch<'_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        match expr {
            Expr::CompoundIdentifier(idents) if self.subqueries > 0 => {
                let qualifier = Name::of_idents(idents.iter().rev().nth(1));
                self.is_found |= self.changed.contains(&qualifier);
            }
            _ if self.subqueries > 0 => {}
            Expr::Identifier(ident) => self.is_found |= is_column(ident),
            Expr::CompoundIdentifier(idents) => {
                self.is_found |= idents.first().is_some_and(is_column)
            }
            // In MySQL, `||` is `OR`.
            Expr::BinaryOp {
                op: BinaryOperator::StringConcat,
                ..
            } if self.dialect.is("mysql") => return ControlFlow::Break(()),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}
