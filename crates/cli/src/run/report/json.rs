//! `--format json`.

use std::io::{self, Write};

use assay_engine::{json::Json, object};

use super::{unclosed, write_list};
use crate::run::results::{Report, Standing, Status, TestResult};

pub(super) fn summary(report: &Report) -> Json {
    object! {
        "pass" => report.count(Status::Pass),
        "fail" => report.count(Status::Fail),
        "error" => report.count(Status::Error),
        "warn" => report.count(Status::Warn),
        "traces" => report.traces(),
        "calls" => report.calls(),
    }
}

/// All of a test but its findings.
pub(super) fn outline(test: &TestResult) -> Json {
    let error = |(error, on_error): &(
        crate::run::results::CheckError,
        crate::run::suite::OnError,
    )| {
        object! { "code" => error.code.as_str(), "message" => &error.message, "on_error" => on_error.as_str() }
    };
    object! {
        "id" => &test.test.id,
        "status" => test.status.as_str(),
        "tags" => Json::list(&test.test.tags),
        "expect" => test.test.expects_failure.then_some("fail"),
        "errors" => Json::list(test.errors.iter().map(error)),
        "missed" => Json::some(test.missed.iter().map(|(file, trace)| object! { "file" => &file.name, "line" => trace.line, "trace" => &trace.name })),
        "not_exercised" => Json::list(&test.not_exercised),
    }
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write!(
        out,
        "{},\"tests\":[",
        unclosed(&object! { "suite" => report.suite, "summary" => summary(report) })
    )?;
    for (position, test) in report.tests.iter().enumerate() {
        write!(
            out,
            "{}\n{},\"violations\":",
            if position == 0 { "" } else { "," },
            unclosed(&outline(test))
        )?;
        write_list(
            out,
            test.violations()
                .map(|(found, violation)| found.to_json(Some(violation))),
        )?;
        let warnings = test
            .warnings()
            .map(|(found, warning)| found.to_json(Some(warning)));
        for (key, items) in [("stopped", stopped(test)), ("warnings", warnings.collect())]
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
        {
            write!(out, ",\"{key}\":")?;
            write_list(out, items.into_iter())?;
        }
        write!(out, "}}")?;
    }
    writeln!(out, "]}}")
}

/// One entry for each call that the proxy refused, with the first rule that objects to it, if one does.
pub(super) fn stopped(test: &TestResult) -> Vec<Json> {
    let found: Vec<_> = test
        .findings()
        .filter(|found| found.finding.standing == Standing::Stopped)
        .collect();
    let by_call =
        found.chunk_by(|a, b| std::ptr::eq(a.trace, b.trace) && a.finding.call == b.finding.call);
    by_call
        .filter_map(|all| all.iter().min_by_key(|it| it.finding.violations.is_empty()))
        .map(|it| it.to_json(it.finding.violations.first()))
        .collect()
}
