//! What `assay run --policy` finds in one trace, for a program that has the policy loaded.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use assay_engine::{
    Policy, Scope,
    json::{Json, Text},
};
use indicatif::ProgressBar;

use super::{
    coverage::Exercised,
    findings::{File, Standing, findings_in},
    probe::Probe,
    replay::{FileChecker, ReadyAssertion},
    report::violation_entry,
    settings::Settings,
    suite::DEFAULT_TIMEOUT,
    trace_files,
};
use crate::{
    subagents,
    trace_inputs::{self, Found, Pattern},
};

/// Where a trace is.
pub enum TraceSource<'a> {
    /// A file, a folder or a glob.
    Path(&'a Path),
    Text(&'a [u8]),
}

/// The violations as `--format json` lists them, or else what kept some of the trace from being checked.
pub fn check_trace(
    policy: Arc<Policy>,
    source: TraceSource,
    context: Option<&Json>,
) -> Result<Vec<Json>, String> {
    let probe = Probe::new(policy, Scope::Everything);
    let exercised = Exercised::default();
    let settings = Settings {
        context: context.cloned(),
        ..Settings::plain(DEFAULT_TIMEOUT)
    };
    let progress = ProgressBar::hidden();
    let checker_for = |file: Text| FileChecker {
        file,
        assertions: vec![ReadyAssertion {
            number: 0,
            probe: &probe,
            exercised: &exercised,
        }],
        settings: &settings,
        progress: &progress,
    };
    let pool = trace_inputs::thread_pool().map_err(|error| error.to_string())?;
    let mut files = Vec::new();
    match source {
        TraceSource::Text(text) => {
            let name = Text::new_static("messages");
            let checker = checker_for(name.clone());
            let (traces, errors) = pool.install(|| {
                trace_files::catching(&name, || Ok(assay_traces::read(text, &checker)))
            });
            files.push(File {
                name,
                traces,
                errors,
            });
        }
        TraceSource::Path(path) => {
            for input in subagents::gather(paths_of(path)?) {
                let name = Text::from(input.path.to_string_lossy());
                let checker = checker_for(name.clone());
                let (traces, errors) = pool.install(|| trace_files::read(&input, &checker));
                files.push(File {
                    name,
                    traces,
                    errors,
                });
            }
            if files
                .iter()
                .all(|file| file.traces.is_empty() && file.errors.is_empty())
            {
                return Err(format!("`{}` holds no trace", path.display()));
            }
        }
    }
    violations_in(&files)
}

fn paths_of(pattern: &Path) -> Result<Vec<PathBuf>, String> {
    let mut paths = Vec::new();
    for found in Pattern::new(Path::new(""), &pattern.to_string_lossy()).expand() {
        match found {
            Found::Trace(path) => paths.push(path),
            Found::PassedOver(_) => {}
            Found::Missing(cause) => return Err(cause),
        }
    }
    Ok(paths)
}

fn violations_in(files: &[File]) -> Result<Vec<Json>, String> {
    let mut entries = Vec::new();
    for file in files {
        let of_traces = file.traces.iter().flat_map(|trace| &trace.errors);
        if let Some(error) = file
            .errors
            .iter()
            .chain(of_traces.map(|(_, error)| error))
            .next()
        {
            return Err(error.message.clone());
        }
        for located in
            findings_in(file).filter(|located| located.finding.standing == Standing::Violation)
        {
            let violations = located.finding.violations.iter();
            entries.extend(violations.map(|violation| violation_entry(located, Some(violation))));
        }
    }
    Ok(entries)
}
