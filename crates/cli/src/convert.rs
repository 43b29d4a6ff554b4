//! `assay convert`: what was read from traces of any format, as a native trace.
//!
//! It prints all or nothing. Half a trace that is piped on would pass for the whole.

use std::{
    collections::HashSet,
    io::{self, Write},
};

use assay_traces::{Problem, write_native};

use crate::{
    ERROR_STATUS, Error, arguments, named_traces, terminal,
    trace_inputs::{self, Collect},
};

/// Gives the exit status.
pub(crate) fn convert(options: &arguments::Convert) -> Result<u8, Error> {
    let pool = trace_inputs::thread_pool()?;
    let mut native = Vec::new();
    let mut names = HashSet::new();
    let mut has_problems = false;
    for input in named_traces::inputs(&options.traces)? {
        let file = input.path.display();
        let (traces, problems) = pool.install(|| trace_inputs::read(&input, &Collect))?;
        for Problem { line, cause } in problems {
            terminal::error(&format!("{file}:{line}: {cause}"));
            has_problems = true;
        }
        for trace in traces {
            let name = match trace.name {
                Some(name) => name.into(),
                None => format!("{file}:{}", trace.line),
            };
            let name = unused_name(name, &mut names);
            write_native(&name, &trace.events, &mut native);
        }
    }
    if has_problems {
        return Ok(ERROR_STATUS);
    }
    terminal::unless_closed(io::stdout().write_all(&native))?;
    Ok(0)
}

/// In one native trace, conversations that have the same name are one.
fn unused_name(wanted: String, used: &mut HashSet<String>) -> String {
    let mut name = wanted.clone();
    let mut number = used.len() + 1;
    while used.contains(&name) {
        name = format!("{wanted} #{number}");
        number += 1;
    }
    used.insert(name.clone());
    name
}
