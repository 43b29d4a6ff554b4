//! `assay run`: a suite's tests over recorded traces. Each file is read once, whichever tests use it.

mod grade;
mod inputs;
mod probe;
mod replay;
mod report;
mod results;
mod schedule;
mod suite;
mod suite_file;
mod trace_files;

use std::{collections::BTreeSet, io, path::Path};

use inputs::Pattern;
use results::{Report, Status};
use schedule::Plan;
use suite::Suite;

use crate::{Error, arguments};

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
