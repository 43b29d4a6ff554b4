//! `assay validate`: finding the mistakes in a policy before it is put in force.
//!
//! With `--tools` the policy is also held against a server's tools, since a rule for a misspelt
//! tool loads but never applies.

use assay_runtime::policy_files::{self, LoadError};

use crate::{
    Error, arguments,
    terminal::{self, GOOD, counted, paint, safe},
    tools,
};

/// Loads the policy, prints its problems and gives the exit status.
pub(crate) fn validate(options: &arguments::Validate) -> Result<u8, Error> {
    // `--tools` takes any number of files, so a policy that follows it is taken for one of them.
    let (path, tool_files) = match (&options.path, options.tools.split_last()) {
        (Some(path), _) => (path, options.tools.as_slice()),
        (None, Some((last, others @ [_, ..]))) => (last, others),
        (None, _) => return Err(Error::Other("give the policy to validate".into())),
    };
    let policy = policy_files::load(path)?;
    terminal::diagnose(policy.warnings());
    if !tool_files.is_empty() {
        let mut listed = Vec::new();
        for file in tool_files {
            listed.extend(tools::read(file, terminal::warning)?);
        }
        let problems = policy.check_against(&listed);
        if problems.errors() > 0 {
            return Err(LoadError::Invalid(problems).into());
        }
        terminal::diagnose(&problems);
    }
    let rules = counted(policy.rule_ids().count(), "rule");
    terminal::print_styled(&format!(
        "{} {}: {rules}\n",
        paint(GOOD, "ok"),
        safe(path.display())
    ))?;
    Ok(0)
}
