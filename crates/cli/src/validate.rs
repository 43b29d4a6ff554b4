//! `assay validate`: finding the mistakes in a policy before it is put in force.
//!
//! With `--tools` the policy is also held against a server's tools, since a rule for a misspelt
//! tool loads but never applies.

use assay_runtime::policy_files::LoadError;

use crate::{
    Error, arguments,
    terminal::{self, GOOD, counted, paint, safe},
    tools,
};

/// Loads the policy, prints its problems and gives the exit status.
pub(crate) fn validate(options: &arguments::Validate) -> Result<u8, Error> {
    let mut roots = [options.paths.as_slice(), &options.policy].concat();
    let mut tool_files = options.tools.as_slice();
    if roots.is_empty() {
        // `--tools` takes any number of files, so a policy that follows it is taken for one of them.
        let Some((last, others @ [_, ..])) = tool_files.split_last() else {
            return Err(Error::Other("give the policy to validate".into()));
        };
        roots.push(last.clone());
        tool_files = others;
    }
    let policy = options.params.at(&roots).load()?;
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
    let paths: Vec<_> = roots
        .iter()
        .map(|path| safe(path.display()).to_string())
        .collect();
    terminal::print_styled(&format!(
        "{} {}: {rules}\n",
        paint(GOOD, "ok"),
        paths.join(", ")
    ))?;
    Ok(0)
}
