//! The names of tables and functions.

use std::fmt;

use sqlparser::ast::{Ident, ObjectName};

use crate::wildcard::matches_stars;

/// The built-in functions with effects.
const OF_POSTGRES: &str = "nextval setval set_config setseed lo_creat* lo_import lo_export lo_unlink \
    lo_from_bytea lo_put lo_get lo_open lo_truncate* loread lowrite dblink* query_to_xml* \
    table_to_xml* cursor_to_xml* schema_to_xml* database_to_xml* ts_stat ts_rewrite crosstab* \
    connectby pg_read_* pg_ls_* pg_stat_file pg_file_* pg_notify pg_advisory_* pg_try_advisory_* \
    pg_terminate_backend pg_cancel_backend pg_reload_conf pg_rotate_logfile pg_promote pg_switch_wal \
    pg_create_* pg_drop_* pg_backup_* pg_stat_reset* pg_logical_* pg_replication_* pg_wal_replay_* \
    pg_import_*";
const OF_OTHERS: &str = "load_extension readfile writefile edit eval fts3_tokenizer load_file sys_exec \
    sys_eval openrowset openquery opendatasource";

/// A name such as `public.orders`, as its parts, in lower case and without quotes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name(Vec<String>);

impl Name {
    /// A name as a policy lists it, where `*` stands for any run of characters within a part.
    pub fn pattern(written: &str) -> Name {
        let part = |part: &str| part.trim_matches(['"', '`', '[', ']']).to_lowercase();
        Name(written.split('.').map(part).collect())
    }

    pub(super) fn of(name: &ObjectName) -> Name {
        let parts = name.0.iter().map(|part| match part.as_ident() {
            Some(ident) => ident.value.to_lowercase(),
            None => part.to_string().to_lowercase(),
        });
        Name(parts.collect())
    }

    pub(super) fn of_idents<'a>(idents: impl IntoIterator<Item = &'a Ident>) -> Name {
        Name(
            idents
                .into_iter()
                .map(|ident| ident.value.to_lowercase())
                .collect(),
        )
    }

    /// Whether `pattern` has as many parts, and each of them matches.
    pub fn fits(&self, pattern: &Name) -> bool {
        let mut pairs = pattern.0.iter().zip(&self.0);
        pattern.0.len() == self.0.len() && pairs.all(|(wanted, part)| matches_stars(wanted, part))
    }

    /// Whether it is a built-in function that writes, touches files, or runs SQL that it is given.
    /// With one of those, a `SELECT` does more than its text shows.
    pub fn is_function_with_effects(&self) -> bool {
        self.is_among(OF_POSTGRES) || self.is_among(OF_OTHERS)
    }

    /// Whether it is such a function of PostgreSQL, where `(x).f` is `f(x)`.
    pub(super) fn is_call_as_field(&self) -> bool {
        self.is_among(OF_POSTGRES)
    }

    fn is_among(&self, functions: &str) -> bool {
        let name = self.0.last().map_or("", String::as_str);
        functions
            .split(' ')
            .any(|pattern| matches_stars(pattern, name))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// Whether `ident` is one of these words, and not in quotes.
pub(super) fn is_word(ident: &Ident, words: &[&str]) -> bool {
    ident.quote_style.is_none()
        && words
            .iter()
            .any(|word| ident.value.eq_ignore_ascii_case(word))
}
