//! `assay init`: a first policy, from a live server's tools or from recorded runs.

mod learn;
mod proposals;
mod starter;
mod words;
mod yaml;

use std::{fs::File, io::Write};

use crate::{
    Error, arguments,
    terminal::{self, counted},
    tools,
};

/// Prints a policy, or writes it to a new file, and gives the exit status.
pub(crate) fn init(options: arguments::Init) -> Result<u8, Error> {
    let (policy, contents) = if options.traces.is_empty() {
        let listing = tools::list(options.target)?;
        let tools = starter::distinct_tools(&listing);
        (starter::policy(&tools), counted(tools.len(), "tool"))
    } else {
        let (policy, rules) = learn::draft(&options.traces)?;
        (policy, counted(rules, "rule"))
    };
    let Some(path) = options.out else {
        terminal::print(&policy)?;
        return Ok(0);
    };
    File::create_new(&path)
        .and_then(|mut file| file.write_all(policy.as_bytes()))
        .map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
    tools::announce(&path, &contents)?;
    Ok(0)
}
