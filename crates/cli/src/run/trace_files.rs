use std::{
    io::{self, BufReader},
    path::PathBuf,
    time::Duration,
};

use assay_engine::json::Text;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::{
    inputs::STDIN,
    replay::Replay,
    results::{CheckError, Code, File},
    schedule::Plan,
};
use crate::arguments;

impl Plan<'_> {
    pub(super) fn check_files(&self, timeout: Duration, options: &arguments::Run) -> Vec<File> {
        const LONG_RUN_BYTES: u64 = 32 << 20;
        let bytes = self
            .files
            .iter()
            .filter_map(|(path, _)| path.metadata().ok())
            .map(|it| it.len())
            .sum();
        let progress = if bytes < LONG_RUN_BYTES {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(bytes)
        };
        progress.set_style(
            ProgressStyle::with_template("checking {wide_bar} {bytes}/{total_bytes}")
                .unwrap_or(ProgressStyle::default_bar()),
        );
        let check = |(path, readers): &(PathBuf, Vec<usize>)| {
            let name = Text::from(path.to_string_lossy());
            let ready = |number: &usize| {
                self.assertions
                    .get(*number)
                    .and_then(|it| Some((*number, it.probe.as_ref().ok()?, &it.applied)))
            };
            let probes = readers.iter().filter_map(ready).collect();
            let replay = Replay {
                file: &name,
                probes,
                timeout,
                now: options.now,
                keeps_steps: options.html.is_some(),
                progress: &progress,
            };
            let read = || match name == STDIN {
                true => Ok(assay_traces::read(io::stdin().lock(), &replay)),
                false => std::fs::File::open(path)
                    .map(|file| assay_traces::read(BufReader::new(file), &replay)),
            };
            let error = |code, message| CheckError { code, message };
            let (traces, errors) =
                match std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)) {
                    Ok(Ok((traces, problems))) => (
                        traces,
                        problems
                            .iter()
                            .map(|it| {
                                error(Code::Trace, format!("{name}:{}: {}", it.line, it.cause))
                            })
                            .collect(),
                    ),
                    Ok(Err(cause)) => (
                        Vec::new(),
                        vec![error(Code::Trace, format!("cannot read `{name}`: {cause}"))],
                    ),
                    Err(_) => (
                        Vec::new(),
                        vec![error(
                            Code::Internal,
                            format!("reading `{name}` met an internal error"),
                        )],
                    ),
                };
            File {
                name,
                traces,
                errors,
            }
        };
        let files = self.files.par_iter().map(check).collect();
        progress.finish_and_clear();
        files
    }
}
