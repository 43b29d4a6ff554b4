//! The keyword `sql`: what the statements of a text may do.

use assay_syntax::{
    splice,
    sql::{self, Dialect, Facts, Kind, Name},
};

use crate::{
    json::{Json, Number},
    names::brief,
    yaml::{Diagnostics, Key, Node},
};

/// The keys under `sql`. The first is required.
pub(crate) const SQL_KEYS: &[Key] = &[
    Key::new("dialect", "sql_dialect", "The database whose SQL this is."),
    Key::new(
        "statements",
        "sql_statements",
        "The kinds that are allowed. The default is `select`.",
    ),
    Key::new(
        "tables",
        "names",
        "The only tables that may be named. `*` stands for any text.",
    ),
    Key::new(
        "functions",
        "names",
        "The only functions that may be called.",
    ),
    Key::new(
        "where",
        "sql_where",
        "Each UPDATE and DELETE must have a WHERE that names a column.",
    ),
    Key::new(
        "max_rows",
        "amount",
        "Each outermost query must have a limit up to this.",
    ),
];

/// What a text of SQL may do.
#[derive(Debug)]
pub(crate) struct SqlRule {
    dialect: Dialect,
    statements: Vec<Kind>,
    tables: Option<Vec<Name>>,
    functions: Option<Vec<Name>>,
    requires_where: bool,
    max_rows: Option<u64>,
}

/// One way in which a text breaks a [`SqlRule`].
pub(crate) struct SqlFault {
    /// The key under `sql` that objects.
    pub(crate) key: &'static str,
    pub(super) message: String,
}

impl SqlRule {
    /// Reads the value of `sql`.
    pub(super) fn read(node: &Node, problems: &mut Diagnostics) -> Option<SqlRule> {
        let fields = problems.fields(node, SQL_KEYS);
        let mut statements = vec![Kind::Select];
        if let Some(kinds) = fields.get("statements") {
            let named = kinds.one_or_many().iter();
            statements = named
                .filter_map(|kind| problems.choice(kind, &Kind::NAMED))
                .collect();
            if kinds.one_or_many().is_empty() {
                problems.error(
                    &kinds.span,
                    "expected a kind of statement, such as `select`",
                );
            }
        }
        let mut names_under = |key| {
            let names = problems.texts(fields.get(key)?);
            Some(names.iter().map(|name| Name::pattern(name)).collect())
        };
        let tables = names_under("tables");
        let functions = names_under("functions");
        let condition = fields.get("where");
        let requires_where = condition.and_then(|node| problems.choice(node, &[("required", ())]));
        let max_rows = fields
            .get("max_rows")
            .and_then(|node| read_count(node, problems));
        Some(SqlRule {
            dialect: read_dialect(fields.require("dialect", problems)?, problems)?,
            statements,
            tables,
            functions,
            requires_where: requires_where.is_some(),
            max_rows,
        })
    }

    /// Each way in which `text` breaks the rule.
    pub(super) fn faults(&self, text: &str) -> Vec<SqlFault> {
        let facts = match sql::read(text, self.dialect) {
            Ok(facts) => facts,
            Err(cause) => {
                return vec![SqlFault {
                    key: "dialect",
                    message: format!("The SQL cannot be read: {cause}"),
                }];
            }
        };
        let objections = [
            ("statements", self.objection_to_statements(&facts)),
            ("tables", self.objection_to_tables(&facts)),
            ("functions", self.objection_to_functions(&facts)),
            ("where", self.objection_to_conditions(&facts)),
            ("max_rows", self.objection_to_limits(&facts)),
        ];
        let mut faults = Vec::new();
        for (key, objection) in objections {
            if let Some(message) = objection {
                faults.push(SqlFault { key, message });
            }
        }
        faults
    }

    fn objection_to_statements(&self, facts: &Facts) -> Option<String> {
        if let Some(beginning) = &facts.other_statement {
            return Some(format!(
                "The statement `{beginning} …` is of no kind that can be allowed"
            ));
        }
        let others = facts
            .kinds
            .iter()
            .filter(|kind| !self.statements.contains(kind));
        let kinds = listed(others.map(|kind| kind.name()))?;
        Some(format!("The SQL does {kinds}, which is not allowed"))
    }

    fn objection_to_tables(&self, facts: &Facts) -> Option<String> {
        let allowed = self.tables.as_ref()?;
        if let Some(beginning) = &facts.unbounded_statement {
            return Some(format!(
                "The statement `{beginning} …` does not name the tables that it affects"
            ));
        }
        let tables = listed(
            facts
                .tables
                .iter()
                .filter(|table| !is_among(table, allowed)),
        )?;
        Some(format!(
            "The SQL names {tables}, outside the allowed tables"
        ))
    }

    fn objection_to_functions(&self, facts: &Facts) -> Option<String> {
        let called = facts.functions.iter();
        let Some(allowed) = &self.functions else {
            let functions = listed(called.filter(|name| name.is_function_with_effects()))?;
            return Some(format!(
                "The SQL calls {functions}, which can write or run other SQL, and is not listed"
            ));
        };
        let functions = listed(called.filter(|name| !is_among(name, allowed)))?;
        Some(format!(
            "The SQL calls {functions}, outside the allowed functions"
        ))
    }

    fn objection_to_conditions(&self, facts: &Facts) -> Option<String> {
        if self.requires_where && facts.may_change_every_row {
            return Some(
                "An UPDATE or DELETE needs a WHERE that names a column, in each branch of an OR"
                    .into(),
            );
        }
        None
    }

    fn objection_to_limits(&self, facts: &Facts) -> Option<String> {
        let max = self.max_rows?;
        if facts.limits.iter().all(|limit| limit.is_within(max)) {
            return None;
        }
        Some(format!(
            "A query needs a limit of at most {max} rows, written as a number"
        ))
    }

    /// `text` with `max_rows` as the limit of each query that may return more.
    pub(crate) fn clamp(&self, text: &str) -> Option<String> {
        let max = self.max_rows?;
        let limits = sql::read(text, self.dialect).ok()?.limits;
        let excessive = limits.iter().filter(|limit| !limit.is_within(max));
        splice(
            text,
            excessive
                .map(|limit| limit.set_to(max))
                .collect::<Option<_>>()?,
        )
    }
}

fn is_among(name: &Name, patterns: &[Name]) -> bool {
    patterns.iter().any(|pattern| name.fits(pattern))
}

/// The names in backticks, unless there are none.
fn listed(names: impl Iterator<Item = impl std::fmt::Display>) -> Option<String> {
    let quoted: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    if quoted.is_empty() {
        return None;
    }
    Some(brief(&quoted.join(", ")))
}

fn read_dialect(node: &Node, problems: &mut Diagnostics) -> Option<Dialect> {
    let name = node.scalar().and_then(Json::as_str);
    if let Some(dialect) = name.and_then(Dialect::named) {
        return Some(dialect);
    }
    problems.choice(node, &Dialect::NAMES.map(|name| (name, ())));
    None
}

fn read_count(node: &Node, problems: &mut Diagnostics) -> Option<u64> {
    let number = node
        .scalar()
        .and_then(Json::as_number)
        .and_then(Number::as_i64);
    match number.map(u64::try_from) {
        Some(Ok(count)) => Some(count),
        _ => problems.fail(&node.span, "expected a whole number of 0 or more"),
    }
}
