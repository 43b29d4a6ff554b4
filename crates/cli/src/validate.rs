//! `assay validate`.

use std::path::Path;

use assay_engine::json::Json;
use assay_runtime::policy_files::{self, LoadError};

use crate::{
    Error, arguments,
    terminal::{self, GOOD, counted, paint, safe},
};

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

/// A `tools/list` result, the response around it, or the bare list.
fn read_tools(path: &Path) -> Result<Vec<Json>, Error> {
    let source = policy_files::source(path, "")?;
    let listing = Json::parse(source.text.as_bytes()).map_err(|error| {
        let line = 1 + source
            .text
            .bytes()
            .take(error.offset)
            .filter(|byte| *byte == b'\n')
            .count();
        format!("{}:{line}: {error}", source.path)
    })?;
    let result = listing.get("result").unwrap_or(&listing);
    let tools = result
        .get("tools")
        .unwrap_or(result)
        .as_array()
        .filter(|tools| tools.iter().all(|tool| tool.str("name").is_some()));
    Ok(tools
        .ok_or_else(|| {
            format!(
                "`{}` is not a `tools/list` result: expected {{\"tools\": [{{\"name\": …}}]}}",
                source.path
            )
        })?
        .to_vec())
}
