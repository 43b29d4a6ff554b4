//! The names that `WITH` defines at one place of a statement, which hide tables of the same name.

use foldhash::HashMap;
use sqlparser::ast::{Ident, Query, With};

use super::Dialect;

pub(super) struct Scope {
    dialect: Dialect,
    /// How many of the enclosing `WITH` clauses have each name in scope.
    defined: HashMap<String, usize>,
    /// For the query of a definition: the name that comes into scope with it, or after it.
    defined_within: HashMap<*const Query, String>,
    defined_after: HashMap<*const Query, String>,
}

impl Scope {
    pub(super) fn new(dialect: Dialect) -> Scope {
        Scope {
            dialect,
            defined: HashMap::default(),
            defined_within: HashMap::default(),
            defined_after: HashMap::default(),
        }
    }

    pub(super) fn enter(&mut self, query: &Query) {
        if let Some(key) = self.defined_within.remove(&std::ptr::from_ref(query)) {
            *self.defined.entry(key).or_default() += 1;
        }
        if let Some(with) = &query.with {
            self.define(with);
        }
    }

    pub(super) fn leave(&mut self, query: &Query) {
        for definition in query.with.iter().flat_map(|with| &with.cte_tables) {
            if let Some(count) = self
                .defined
                .get_mut(&self.scope_key(&definition.alias.name))
            {
                *count = count.saturating_sub(1);
            }
        }
        if let Some(key) = self.defined_after.remove(&std::ptr::from_ref(query)) {
            *self.defined.entry(key).or_default() += 1;
        }
    }

    /// The text by which the database tells names of `WITH` apart. Where that is not known, it is
    /// the exact spelling, so that a table is never taken for such a name.
    fn scope_key(&self, ident: &Ident) -> String {
        let is_quoted = ident.quote_style.is_some();
        match self.dialect {
            dialect if dialect.is("sqlite") || dialect.is("duckdb") => {
                ident.value.to_ascii_lowercase()
            }
            dialect if dialect.is("postgres") && !is_quoted => ident.value.to_ascii_lowercase(),
            dialect if dialect.is("postgres") || dialect.is("mysql") => ident.value.clone(),
            _ => ident.to_string(),
        }
    }

    pub(super) fn is_defined(&self, ident: &Ident) -> bool {
        self.defined
            .get(&self.scope_key(ident))
            .is_some_and(|count| *count > 0)
    }

    /// Notes where each name of a `WITH` comes into scope.
    fn define(&mut self, with: &With) {
        let dialect = self.dialect;
        let is_recursive = with.recursive || dialect.is("mssql") || dialect.is("oracle");
        let sees_later_names = dialect.is("sqlite") || (with.recursive && dialect.is("postgres"));
        for definition in &with.cte_tables {
            let key = self.scope_key(&definition.alias.name);
            if sees_later_names {
                *self.defined.entry(key).or_default() += 1;
            } else if is_recursive {
                self.defined_within.insert(&*definition.query, key);
            } else {
                self.defined_after.insert(&*definition.query, key);
            }
        }
    }
}
