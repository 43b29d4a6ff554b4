//! Reading and checking the trace files of a run, on all cores.
//!
//! A file that cannot be read is an error of the tests that use it, and does not stop the run.

use std::{
    fs,
    io::{self, BufReader},
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    time::Duration,
};

use assay_engine::json::Text;
use assay_runtime::threads::STACK_BYTES;
use assay_traces::Problem;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::{
    replay::{FileChecker, ReadyAssertion},
    results::{CheckError, Code, File, Trace},
    schedule::{Schedule, ScheduledFile},
};
use crate::arguments;
use crate::trace_inputs::STDIN;

/// A run over fewer bytes ends too soon to need a progress bar.
const LONG_RUN_BYTES: u64 = 32 << 20;

/// Checks every file of the schedule, and gives the results in the schedule's order.
pub(super) fn check_all(
    schedule: &Schedule,
    timeout: Duration,
    options: &arguments::Run,
) -> io::Result<Vec<File>> {
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build()
        .map_err(io::Error::other)?;
    let progress = progress_bar(&schedule.files);
    let check = |file: &ScheduledFile| {
        let mut assertions = Vec::new();
        for &number in &file.assertions {
            if let Some(assertion) = schedule.assertions.get(number)
                && let Ok(probe) = &assertion.probe
            {
                assertions.push(ReadyAssertion {
                    number,
                    probe,
                    applied: &assertion.applied,
                });
            }
        }
        let checker = FileChecker {
            file: &Text::from(file.path.to_string_lossy()),
            assertions,
            timeout,
            now: options.now,
            keeps_timeline: options.html.is_some(),
            progress: &progress,
        };
        check_file(&file.path, &checker)
    };
    let files = pool.install(|| schedule.files.par_iter().map(check).collect());
    progress.finish_and_clear();
    Ok(files)
}

fn progress_bar(files: &[ScheduledFile]) -> ProgressBar {
    let bytes = files
        .iter()
        .filter_map(|file| file.path.metadata().ok())
        .map(|metadata| metadata.len())
        .sum();
    if bytes < LONG_RUN_BYTES {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("checking {wide_bar} {bytes}/{total_bytes}")
        .unwrap_or(ProgressStyle::default_bar());
    ProgressBar::new(bytes).with_style(style)
}

fn check_file(path: &Path, checker: &FileChecker) -> File {
    let name = checker.file;
    let mut file = File {
        name: name.clone(),
        traces: Vec::new(),
        errors: Vec::new(),
    };
    match catch_unwind(AssertUnwindSafe(|| read_traces(path, checker))) {
        Ok(Ok((traces, problems))) => {
            file.traces = traces;
            for Problem { line, cause } in problems {
                let message = format!("{name}:{line}: {cause}");
                file.errors.push(CheckError::new(Code::Trace, message));
            }
        }
        Ok(Err(cause)) => {
            let message = format!("cannot read `{name}`: {cause}");
            file.errors.push(CheckError::new(Code::Trace, message));
        }
        Err(_panic) => {
            let message = format!("reading `{name}` met an internal error");
            file.errors.push(CheckError::new(Code::Internal, message));
        }
    }
    file
}

fn read_traces(path: &Path, checker: &FileChecker) -> io::Result<(Vec<Trace>, Vec<Problem>)> {
    if checker.file.as_str() == STDIN {
        return Ok(assay_traces::read(io::stdin().lock(), checker));
    }
    let file = fs::File::open(path)?;
    Ok(assay_traces::read(BufReader::new(file), checker))
}
