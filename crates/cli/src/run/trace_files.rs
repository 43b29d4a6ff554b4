//! Reading and checking the trace files of a run, on all cores.
//!
//! A file that cannot be read is an error of the tests that use it, and does not stop the run.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
};

use assay_traces::{Checker, Problem};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::{
    check_error::{CheckError, Code},
    findings::File,
    in_time,
    replay::{FileChecker, ReadyAssertion},
    schedule::{Schedule, ScheduledAssertion, ScheduledFile},
    settings::Settings,
};
use crate::trace_inputs::{self, Collect, Input};

/// A run over fewer bytes ends too soon to need a progress bar.
const LONG_RUN_BYTES: u64 = 32 << 20;

/// Checks every file of the schedule, and gives the results in the schedule's order.
pub(super) fn check_all(schedule: &Schedule, settings: &Settings) -> io::Result<Vec<File>> {
    let pool = trace_inputs::thread_pool()?;
    let progress = progress_bar(&schedule.files);
    let mut checkers = Vec::new();
    for file in &schedule.files {
        checkers.push(FileChecker {
            file: file.input.path.to_string_lossy().into(),
            assertions: ready_assertions(file, schedule),
            settings,
            progress: &progress,
        });
    }

    let files = schedule.files.par_iter();
    let mut assertions = schedule.assertions.iter();
    let (traces, errors): (Vec<_>, Vec<_>) =
        if settings.is_global && assertions.any(ScheduledAssertion::has_global_limit) {
            let (collected, errors) =
                pool.install(|| files.map(|file| read(&file.input, &Collect)).unzip());
            (in_time::check(&checkers, collected), errors)
        } else {
            let files = files.zip(&checkers);
            pool.install(|| {
                files
                    .map(|(file, checker)| read(&file.input, checker))
                    .unzip()
            })
        };
    progress.finish_and_clear();

    let mut files = Vec::new();
    for ((checker, traces), errors) in checkers.into_iter().zip(traces).zip(errors) {
        let name = checker.file;
        files.push(File {
            name,
            traces,
            errors,
        });
    }
    Ok(files)
}

/// The assertions that read `file`, less those whose policy did not load.
fn ready_assertions<'a>(file: &ScheduledFile, schedule: &'a Schedule) -> Vec<ReadyAssertion<'a>> {
    let mut assertions = Vec::new();
    for &number in &file.assertions {
        if let Some(assertion) = schedule.assertions.get(number)
            && let Ok(probe) = &assertion.probe
        {
            assertions.push(ReadyAssertion {
                number,
                probe,
                exercised: &assertion.exercised,
            });
        }
    }
    assertions
}

fn progress_bar(files: &[ScheduledFile]) -> ProgressBar {
    let bytes = files
        .iter()
        .filter_map(|file| file.input.path.metadata().ok())
        .map(|metadata| metadata.len())
        .sum();
    if bytes < LONG_RUN_BYTES {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("checking {wide_bar} {bytes}/{total_bytes}")
        .unwrap_or(ProgressStyle::default_bar());
    ProgressBar::new(bytes).with_style(style)
}

/// What `checker` makes of each trace of a file, and why some of the file could not be read.
pub(super) fn read<C: Checker>(input: &Input, checker: &C) -> (Vec<C::Report>, Vec<CheckError>) {
    catching(&input.path.to_string_lossy(), || {
        trace_inputs::read(input, checker)
    })
}

/// The traces that `reading` gives, and each of its problems as an error of the file with this name.
pub(super) fn catching<T>(
    name: &str,
    reading: impl FnOnce() -> Result<(Vec<T>, Vec<Problem>), String>,
) -> (Vec<T>, Vec<CheckError>) {
    let error = match catch_unwind(AssertUnwindSafe(reading)) {
        Ok(Ok((traces, problems))) => {
            let mut errors = Vec::new();
            for Problem { line, cause } in problems {
                errors.push(CheckError::new(
                    Code::Trace,
                    format!("{name}:{line}: {cause}"),
                ));
            }
            return (traces, errors);
        }
        Ok(Err(message)) => CheckError::new(Code::Trace, message),
        Err(_panic) => {
            let message = format!("reading `{name}` met an internal error");
            CheckError::new(Code::Internal, message)
        }
    };
    (Vec::new(), vec![error])
}
