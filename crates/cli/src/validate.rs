//! `assay validate`: finding the mistakes in a policy before it is put in force.
//!
//! With `--tools` the policy is also held against a server's tools, since a rule for a misspelt
//! tool loads but never applies.

use std::path::Path;

use assay_engine::json::Json;
use assay_runtime::policy_files::{self, LoadError};

use crate::{
    Error, arguments,
    terminal::{self, GOOD, counted, paint, safe},
};

/// Loads the policy, prints its problems and gives the exit status.
pub(crate) fn validate(options: &arguments::Validate) -> Result<u8, Error> {
    let policy = policy_files::load(&options.path)?;
    terminal::diagnose(policy.warnings());
    if let Some(path) = &options.tools {
        let problems = policy.check_against(&read_tools(path)?);
        if problems.errors() > 0 {
            return Err(LoadError::Invalid(problems).into());
        }
        terminal::diagnose(&problems);
    }
    let rules = counted(policy.rule_ids().count(), "rule");
    terminal::print_styled(&format!(
        "{} {}: {rules}\n",
        paint(GOOD, "ok"),
        safe(options.path.display())
    ))?;
    Ok(0)
}

/// Reads a `tools/list` result, the response around it, or the bare list.
fn read_tools(path: &Path) -> Result<Vec<Json>, Error> {
    let source = policy_files::source(path, "")?;
    let listing = Json::parse(source.text.as_bytes()).map_err(|error| {
        let line = line_at(&source.text, error.offset);
        format!("{}:{line}: {error}", source.path)
    })?;
    let result = listing.get("result").unwrap_or(&listing);
    let list = result.get("tools").unwrap_or(result);
    if let Some(tools) = list.as_array()
        && tools.iter().all(|tool| tool.str("name").is_some())
    {
        return Ok(tools.to_vec());
    }
    Err(Error::Other(format!(
        "`{}` is not a `tools/list` result: expected {{\"tools\": [{{\"name\": …}}]}}",
        source.path
    )))
}

/// The number of the line that holds the byte at `offset`, from 1.
fn line_at(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    1 + before.filter(|byte| *byte == b'\n').count()
}
