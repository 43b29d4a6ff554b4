//! The functions that read text as a path or as SQL: `under`, `glob` and `sql_tables`.

use assay_syntax::{
    AbsolutePath, PathGlob,
    sql::{self, Dialect},
};

use super::{Evaluator, Function, Stop, Value};
use crate::names::brief;

/// The cost of reading a glob.
const STEPS_PER_GLOB: usize = 64;

fn absolute(path: &str) -> Result<AbsolutePath, String> {
    AbsolutePath::parse(path).ok_or_else(|| format!("`{}` is not an absolute path", brief(path)))
}

fn path_glob(glob: &str) -> Result<PathGlob, String> {
    match PathGlob::parse(glob) {
        Some(parsed) if !glob.starts_with('~') => Ok(parsed),
        _ => Err(format!(
            "`{}` is not a glob, such as `**/.env`",
            brief(glob)
        )),
    }
}

fn dialect_named(name: &str) -> Result<Dialect, String> {
    Dialect::named(name).ok_or_else(|| format!("`{}` is no dialect of SQL", brief(name)))
}

/// Says what is wrong with `text` as the last argument of `function`, before any call meets it.
pub(crate) fn check_literal(function: Function, text: &str) -> Result<(), String> {
    match function {
        Function::Under => absolute(text).map(drop),
        Function::Glob => path_glob(text).map(drop),
        Function::SqlTables => dialect_named(text).map(drop),
        _ => Ok(()),
    }
}

impl Evaluator<'_> {
    pub(super) fn is_under(&self, path: &str, folder: &str) -> Result<bool, Stop> {
        let normal = absolute(path).map_err(Stop::error)?;
        let folder = absolute(folder).map_err(Stop::error)?;
        if normal.is_under(&folder) {
            return Ok(true);
        }
        if self.has_shell_glob() && normal.may_expand_under(&folder) {
            return Err(Stop::UnknownWord);
        }
        Ok(false)
    }

    pub(super) fn matches_glob(&mut self, path: &str, glob: &str) -> Result<bool, Stop> {
        self.spend(STEPS_PER_GLOB + glob.len().saturating_mul(1 + path.len() / 64))?;
        let normal = absolute(path).map_err(Stop::error)?;
        let glob = path_glob(glob).map_err(Stop::error)?;
        if glob.matches(&normal) {
            return Ok(true);
        }
        if self.has_shell_glob() && glob.may_match_expansion(&normal) {
            return Err(Stop::UnknownWord);
        }
        Ok(false)
    }

    pub(super) fn sql_tables(&mut self, text: &str, dialect: &str) -> Result<Value, Stop> {
        self.spend(text.len())?;
        let dialect = dialect_named(dialect).map_err(Stop::error)?;
        let facts = sql::read(text, dialect)
            .map_err(|cause| Stop::error(format!("the SQL cannot be read: {cause}")))?;
        if let Some(beginning) = facts.other_statement.or(facts.unbounded_statement) {
            return Err(Stop::error(format!(
                "the tables of `{beginning} …` cannot be told"
            )));
        }
        if let Some(function) = facts
            .functions
            .iter()
            .find(|name| name.is_function_with_effects())
        {
            return Err(Stop::error(format!(
                "the tables that `{function}` touches cannot be told"
            )));
        }
        let names = facts
            .tables
            .iter()
            .map(|table| Value::String(table.to_string().into()));
        Ok(Value::list(names.collect()))
    }
}
