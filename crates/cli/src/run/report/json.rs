//! `--format json`: the whole report, for programs.

use std::io::{self, Write};

use assay_engine::{NextCall, Violation, json::Json, object};

use super::streaming::{unclosed, write_list};
use crate::run::{
    findings::Located,
    results::{CaseFailure, Report, Status, TestResult},
};

/// Writes the report as one JSON object.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let head = object! { "suite" => report.suite, "summary" => summary(report), "never_exercised" => Json::list(&report.never_exercised) };
    write!(out, "{},\"tests\":[", unclosed(&head))?;
    for (position, result) in report.tests.iter().enumerate() {
        if position > 0 {
            write!(out, ",")?;
        }
        write_test(result, out)?;
    }
    writeln!(out, "]}}")
}

/// The counts of tests by status, of traces, of calls, and of files that were not read.
pub(super) fn summary(report: &Report) -> Json {
    let baseline = report
        .gone
        .map(|gone| object! { "known" => report.baselined(), "gone" => gone });
    object! {
        "pass" => report.count(Status::Pass),
        "fail" => report.count(Status::Fail),
        "error" => report.count(Status::Error),
        "warn" => report.count(Status::Warn),
        "traces" => report.traces(),
        "calls" => report.calls(),
        "cases" => report.cases(),
        "asked" => report.asked(),
        "passed_over" => report.passed_over.len(),
        "baseline" => baseline,
    }
}

/// All of a test but its findings.
pub(super) fn outline(result: &TestResult) -> Json {
    let errors = result.errors.iter().map(|error| {
        object! {
            "code" => error.code.as_str(),
            "message" => &error.message,
            "on_error" => error.on_error.as_str(),
        }
    });
    let missed = result.missed.iter().map(|(file, trace)| {
        object! { "file" => &file.name, "line" => trace.line, "trace" => &trace.name }
    });
    object! {
        "id" => &result.test.id,
        "status" => result.status.as_str(),
        "tags" => Json::list(&result.test.tags),
        "expect" => result.test.expects_failure.then_some("fail"),
        "errors" => Json::list(errors),
        "missed" => Json::some(missed),
        "failed_cases" => Json::some(result.failed_cases.iter().map(failed_case)),
        "not_exercised" => Json::list(&result.not_exercised),
        "notes" => Json::some(result.notes()),
    }
}

fn failed_case(failure: &CaseFailure) -> Json {
    let (mut expected, mut got) = (object! {}, object! {});
    for difference in &failure.differences {
        expected = expected.with(difference.key, difference.expected.clone());
        got = got.with(difference.key, difference.got.clone());
    }
    object! {
        "file" => &failure.file,
        "line" => failure.line,
        "tool" => &failure.tool,
        "message" => failure.describe(),
        "expected" => expected,
        "got" => got,
        "violations" => Json::list(failure.reasons.iter().map(Violation::to_json)),
    }
}

fn write_test(result: &TestResult, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "\n{},\"violations\":", unclosed(&outline(result)))?;
    let violations = result
        .violations()
        .map(|(located, violation)| entry(located, Some(violation)));
    write_list(out, violations)?;

    let baselined = result
        .baselined()
        .map(|(located, violation)| entry(located, Some(violation)));
    write_unless_empty("baselined", baselined, out)?;

    let stopped = result.stopped().into_iter().map(stopped_entry);
    write_unless_empty("stopped", stopped, out)?;

    let asked = result.asked().into_iter();
    let asked = asked.map(|located| entry(located, located.finding.violations.first()));
    write!(out, ",\"asked\":")?;
    write_list(out, asked)?;

    let warnings = result
        .warnings()
        .map(|(located, warning)| entry(located, Some(warning)));
    write_unless_empty("warnings", warnings, out)?;
    write!(out, "}}")
}

/// Adds a list to the object that is being written, unless the list is empty.
fn write_unless_empty(
    key: &str,
    items: impl Iterator<Item = Json>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut items = items.peekable();
    if items.peek().is_none() {
        return Ok(());
    }
    write!(out, ",\"{key}\":")?;
    write_list(out, items)
}

fn stopped_entry(located: Located) -> Json {
    match located.finding.violations.first() {
        Some(violation) => entry(located, Some(violation)),
        None => entry(located, None).with("would_allow", true.into()).with(
            "message",
            "It was stopped, and this policy would allow it".into(),
        ),
    }
}

/// One flat object that says where a finding is, what is wrong, and what would have worked.
pub(in crate::run) fn entry(located: Located, violation: Option<&Violation>) -> Json {
    let finding = located.finding;
    let place = object! {
        "file" => located.file,
        "line" => finding.line,
        "trace" => &located.trace.name,
        "call" => finding.call.as_ref().map(|call| call.position),
        "tool" => finding.call.as_ref().map(|call| &call.tool),
    };
    let reason = violation.map_or(Json::Null, Violation::to_json);
    let remedy = object! {
        "fixed_args" => finding.fix.as_ref().map(|fix| &fix.args),
        "next_calls" => Json::some(finding.next_calls.iter().map(NextCall::to_json)),
    };
    let parts = [place, reason, remedy];
    parts.iter().flat_map(Json::members).cloned().collect()
}
