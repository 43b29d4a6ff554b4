//! `assay run`: a suite's tests over recorded traces.
//!
//! A run has four steps. [`schedule`] works out which assertions read which files,
//! [`trace_files`] checks each file, [`grade`] judges the cases and gives each test its status,
//! and [`report`] writes what was found. Traces can be large, so each file is read once,
//! whichever tests use it.

mod baseline;
mod case;
mod case_reader;
mod check_error;
mod coverage;
mod diff;
mod embedded;
mod envelopes;
mod findings;
mod grade;
mod grade_cases;
mod in_time;
mod probe;
mod replay;
mod report;
mod results;
mod schedule;
mod settings;
mod suite;
mod suite_file;
mod timeline;
mod trace_files;

use std::{collections::BTreeSet, path::Path};

use baseline::Baseline;
use coverage::Coverage;
pub(crate) use diff::diff;
pub use embedded::{TraceSource, check_trace};
use results::{Report, Status};
use schedule::Schedule;
use settings::Settings;
pub(crate) use suite::DEFAULT_TIMEOUT;
use suite::{Suite, Test};

use crate::{Error, arguments, terminal, trace_inputs::Pattern};

const DEFAULT_SUITE: &str = "assay.yaml";

/// Runs a suite, writes its reports and gives the exit status.
pub(crate) fn run(options: &arguments::Run) -> Result<u8, Error> {
    let mut suite = choose_suite(options)?;
    override_suite(&mut suite, options);
    select_tests(&mut suite, &options.tags)?;
    if !options.traces.is_empty() && !suite.tests.iter().any(Test::reads_suite_traces) {
        terminal::warning(
            "the traces on the command line are not read: each test has its own, or only cases",
        );
    }
    let schedule = Schedule::new(&suite)?;
    report::refuse_to_replace_inputs(options)?;

    let mut baseline = options
        .baseline
        .as_deref()
        .map(Baseline::read)
        .transpose()?;
    let settings = Settings {
        needs_fingerprints: baseline.is_some()
            || options.write_baseline.is_some()
            || options.sarif.is_some(),
        keeps_timeline: options.html.is_some(),
        ..Settings::new(&options.replaying, suite.timeout)?
    };
    let mut files = trace_files::check_all(&schedule, &settings)?;
    if settings.needs_fingerprints {
        baseline::fingerprints::assign(&mut files, &schedule);
    }
    if options.write_baseline.is_some() {
        baseline.get_or_insert_with(|| Baseline::of(&files));
    }
    let gone = baseline.map(|baseline| baseline.apply(&mut files));
    let tests = grade::grade_all(&schedule, &files, &settings);
    let report = Report {
        suite: &suite.name,
        files: &files,
        passed_over: schedule.passed_over(),
        tests,
        gone,
        never_exercised: Coverage::of(schedule.all_witnesses()).gaps(schedule.all_witnesses()),
    };
    report::write_all(&report, options)?;

    let has_failed = report.count(Status::Fail) > 0
        || report.count(Status::Error) > 0
        || (options.strict && report.has_doubts());
    Ok(u8::from(has_failed))
}

fn choose_suite(options: &arguments::Run) -> Result<Suite, Error> {
    if let Some(path) = &options.config {
        return Ok(suite_file::read(path)?);
    }
    if !options.policy.is_empty() {
        return Ok(Suite::of_policy());
    }
    let path = Path::new(DEFAULT_SUITE);
    if !path.exists() {
        return Err(Error::Other(format!(
            "there is no `{DEFAULT_SUITE}` here; give `--config SUITE` or `--policy PATH`"
        )));
    }
    Ok(suite_file::read(path)?)
}

/// Puts the command line's policy, parameters and traces in place of the suite's.
fn override_suite(suite: &mut Suite, options: &arguments::Run) {
    if !options.policy.is_empty() {
        suite.policy.clone_from(&options.policy);
    }
    suite.params.extend_from_slice(&options.params.given);
    if !options.traces.is_empty() {
        suite.traces = options
            .traces
            .iter()
            .map(|text| Pattern::new(Path::new(""), text))
            .collect();
    }
}

/// Keeps the tests that have one of the `wanted` tags, or all tests if no tag is wanted.
///
/// To select nothing is an error, or a misspelt tag would pass in CI.
fn select_tests(suite: &mut Suite, wanted: &[String]) -> Result<(), Error> {
    if wanted.is_empty() {
        if suite.tests.is_empty() {
            return Err(Error::Other(
                "no test is selected: the suite has none".into(),
            ));
        }
        return Ok(());
    }
    let is_selected = |test: &Test| wanted.iter().any(|tag| test.has_tag(tag));
    if !suite.tests.iter().any(is_selected) {
        let tags = suite.tests.iter().flat_map(|test| &test.tags);
        let known: BTreeSet<&str> = tags.map(|tag| tag.as_str()).collect();
        return Err(Error::Other(format!(
            "no test is selected by the tag {}; the suite's tags are [{}]",
            wanted.join(" or "),
            Vec::from_iter(known).join(", ")
        )));
    }
    suite.tests.retain(is_selected);
    Ok(())
}
