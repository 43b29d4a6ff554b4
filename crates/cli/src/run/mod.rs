//! `assay run`: a suite's tests over recorded traces. Each file is read once, whichever tests use it.

mod inputs;
mod probe;
mod replay;
mod report;
mod results;
mod suite;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io::{self, BufReader},
    ops::Range,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use assay_engine::json::Text;
use indicatif::{ProgressBar, ProgressStyle};
use inputs::{Pattern, STDIN};
use probe::{Preparer, Probe};
use rayon::prelude::*;
use replay::FileChecker;
use results::{CheckError, Code, File, Report, Standing, Status, TestResult, Trace};
use suite::{OnError, Suite, Test};

use crate::{Error, arguments};

struct Prepared {
    probe: Result<Probe, CheckError>,
    on_error: OnError,
    /// The rules that have had a call to judge.
    applied: Mutex<BTreeSet<u32>>,
}

/// A test with its assertions and files numbered.
struct Planned<'a> {
    test: &'a Test,
    assertions: Range<usize>,
    files: Vec<usize>,
    unavailable: Vec<CheckError>,
}

#[derive(Default)]
struct Plan<'a> {
    tests: Vec<Planned<'a>>,
    assertions: Vec<Prepared>,
    /// Each file with the assertions that read it.
    files: Vec<(PathBuf, Vec<usize>)>,
}

pub(crate) fn run(options: &arguments::Run) -> Result<u8, Error> {
    let suite = choose_suite(options)?;
    let plan = Plan::new(&suite);
    report::refuse_to_replace_traces(options)?;
    let pool = rayon::ThreadPoolBuilder::new()
        .stack_size(assay_runtime::threads::STACK_BYTES)
        .build()
        .map_err(io::Error::other)?;
    let files = pool.install(|| plan.check_files(suite.timeout, options));
    let report = Report {
        suite: &suite.name,
        files: &files,
        tests: plan
            .tests
            .iter()
            .map(|test| plan.conclude(test, &files))
            .collect(),
    };
    report::write_all(&report, options)?;
    Ok(u8::from(
        report.count(Status::Fail) + report.count(Status::Error) > 0
            || options.strict && report.has_doubts(),
    ))
}

fn choose_suite(options: &arguments::Run) -> Result<Suite, Error> {
    let mut suite = match (&options.config, &options.policy) {
        (None, Some(_)) => Suite::of_policy(),
        (None, None) if !Path::new("assay.yaml").exists() => {
            return Err(
                "there is no `assay.yaml` here; give `--config SUITE` or `--policy PATH`"
                    .to_owned()
                    .into(),
            );
        }
        (config, _) => Suite::read(config.as_deref().unwrap_or(Path::new("assay.yaml")))?,
    };
    suite.policy = options.policy.clone().or(suite.policy);
    if !options.traces.is_empty() {
        suite.traces = options
            .traces
            .iter()
            .map(|text| Pattern::new(Path::new(""), text))
            .collect();
    }
    let known: BTreeSet<_> = suite
        .tests
        .iter()
        .flat_map(|test| test.tags.clone())
        .collect();
    suite.tests.retain(|test| {
        options.tags.is_empty()
            || test
                .tags
                .iter()
                .any(|tag| options.tags.iter().any(|wanted| wanted == tag))
    });
    match (suite.tests.is_empty(), options.tags.is_empty()) {
        (false, _) => Ok(suite),
        (true, true) => Err("no test is selected: the suite has none".to_owned().into()),
        (true, false) => Err(format!(
            "no test is selected by the tag {}; the suite's tags are [{}]",
            options.tags.join(" or "),
            Vec::from_iter(known).join(", ")
        )
        .into()),
    }
}

impl<'a> Plan<'a> {
    fn new(suite: &'a Suite) -> Plan<'a> {
        let (mut plan, mut preparer, mut numbers) =
            (Plan::default(), Preparer::new(suite), HashMap::new());
        for test in &suite.tests {
            let first = plan.assertions.len();
            let prepare = |it| Prepared {
                probe: preparer.prepare(it),
                on_error: it.on_error,
                applied: Mutex::default(),
            };
            plan.assertions.extend(test.assertions.iter().map(prepare));
            let mut planned = Planned {
                test,
                assertions: first..plan.assertions.len(),
                files: Vec::new(),
                unavailable: Vec::new(),
            };
            for found in test
                .traces
                .as_ref()
                .unwrap_or(&suite.traces)
                .iter()
                .flat_map(Pattern::expand)
            {
                let path = match found {
                    Ok(path) => path,
                    Err(message) => {
                        planned.unavailable.push(CheckError {
                            code: Code::Trace,
                            message,
                        });
                        continue;
                    }
                };
                let number = *numbers
                    .entry(path.canonicalize().unwrap_or(path.clone()))
                    .or_insert(plan.files.len());
                plan.files
                    .extend((number == plan.files.len()).then_some((path, Vec::new())));
                if let Some((_, readers)) = plan
                    .files
                    .get_mut(number)
                    .filter(|(_, readers)| !readers.contains(&first))
                {
                    readers.extend(planned.assertions.clone());
                    planned.files.push(number);
                }
            }
            plan.tests.push(planned);
        }
        plan
    }

    fn check_files(&self, timeout: Duration, options: &arguments::Run) -> Vec<File> {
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
            let replay = FileChecker {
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

    fn conclude(&self, planned: &Planned<'a>, files: &'a [File]) -> TestResult<'a> {
        let files: Vec<_> = planned
            .files
            .iter()
            .filter_map(|number| files.get(*number))
            .collect();
        let traces = || {
            files
                .iter()
                .flat_map(|file| file.traces.iter().map(move |trace| (*file, trace)))
        };
        let mut shared: Vec<_> = planned
            .unavailable
            .iter()
            .chain(files.iter().flat_map(|file| &file.errors))
            .cloned()
            .collect();
        if shared.is_empty() && traces().all(|(_, trace)| trace.calls == 0) {
            shared.push(CheckError {
                code: Code::Trace,
                message: "the test's traces hold no call at all".into(),
            });
        }
        let is_void = |file: &&&File| {
            planned.test.expects_failure && file.traces.is_empty() && file.errors.is_empty()
        };
        shared.extend(files.iter().filter(is_void).map(|file| CheckError {
            code: Code::Trace,
            message: format!("`{}` holds no trace to catch", file.name),
        }));
        let assertions = || {
            planned
                .assertions
                .clone()
                .filter_map(|number| Some((number, self.assertions.get(number)?)))
        };
        let (mut errors, mut seen) = (Vec::new(), HashSet::new());
        for (number, assertion) in assertions() {
            let own = traces()
                .flat_map(|(_, trace)| &trace.errors)
                .filter(|(owner, _)| *owner == number)
                .map(|(_, error)| error);
            let all = assertion
                .probe
                .as_ref()
                .err()
                .into_iter()
                .chain(&shared)
                .chain(own);
            errors.extend(
                all.filter(|error| seen.insert((*error, assertion.on_error)))
                    .map(|error| (error.clone(), assertion.on_error)),
            );
        }
        let is_caught = |trace: &Trace| {
            trace.findings.iter().any(|it| {
                it.standing == Standing::Violation && planned.assertions.contains(&it.assertion)
            })
        };
        // A trace that was not wholly checked is that error's to answer for.
        let was_checked = |file: &File, trace: &Trace| {
            assertions().all(|(number, it)| {
                it.probe.is_ok() && trace.errors.iter().all(|(owner, _)| *owner != number)
            }) && (file.errors.is_empty() || file.traces.len() > 1)
        };
        let missed: Vec<_> = traces()
            .filter(|(file, trace)| {
                planned.test.expects_failure && !is_caught(trace) && was_checked(file, trace)
            })
            .collect();
        let status = match () {
            () if !missed.is_empty()
                || !planned.test.expects_failure && traces().any(|(_, trace)| is_caught(trace)) =>
            {
                Status::Fail
            }
            () if errors
                .iter()
                .any(|(_, on_error)| *on_error == OnError::Block) =>
            {
                Status::Error
            }
            () if !errors.is_empty() => Status::Warn,
            () => Status::Pass,
        };
        let mut named = HashSet::new();
        let not_exercised = assertions()
            .flat_map(|(_, it)| it.not_exercised())
            .filter(|id| named.insert(id.clone()))
            .collect();
        TestResult {
            test: planned.test,
            status,
            files: files.clone(),
            assertions: planned.assertions.clone(),
            errors,
            missed,
            not_exercised,
        }
    }
}

impl Prepared {
    fn not_exercised(&self) -> Vec<Text> {
        let (Ok(probe), Ok(applied)) = (&self.probe, self.applied.lock()) else {
            return Vec::new();
        };
        if let Some(name) = &probe.name {
            return applied
                .is_empty()
                .then(|| name.clone())
                .into_iter()
                .collect();
        }
        let idle: BTreeSet<_> = probe
            .policy
            .rules_covered(probe.scope)
            .filter(|position| !applied.contains(position))
            .collect();
        (0..)
            .zip(probe.policy.rule_ids())
            .filter(|(position, _)| idle.contains(position))
            .map(|(_, id)| id.clone())
            .collect()
    }
}
