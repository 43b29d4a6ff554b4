//! The traces that a command line names, for commands that cannot go on without all of them.

use std::{collections::HashSet, path::Path};

use crate::{
    subagents::{gather, identity},
    trace_inputs::{self, Found, Input, Pattern},
};

/// The trace files that the command line names, each once.
pub(crate) fn inputs(patterns: &[String]) -> Result<Vec<Input>, String> {
    let mut files = Vec::new();
    let mut seen = HashSet::new();
    for text in patterns {
        for found in Pattern::new(Path::new(""), text).expand() {
            match found {
                Found::Trace(path) => {
                    if seen.insert(identity(&path)) {
                        files.push(path);
                    }
                }
                Found::PassedOver(path) => trace_inputs::warn_of_passed_over(&path),
                Found::Missing(cause) => return Err(cause),
            }
        }
    }
    Ok(gather(files))
}
