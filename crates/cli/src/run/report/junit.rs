//! `--junit`: one test case for each test, for CI systems to show.
//!
//! Users' text is made `safe` before it is escaped, since XML cannot hold control characters.

use std::io::{self, Write};

use quick_xml::escape::escape;

use super::text;
use crate::{
    run::results::{Report, Status, TestResult},
    terminal::{counted, safe, safe_lines},
};

/// Writes the report as JUnit XML.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let suite = escape(safe(report.suite));
    let totals = format!(
        r#"name="{suite}" tests="{}" failures="{}" errors="{}""#,
        report.tests.len(),
        report.count(Status::Fail),
        report.count(Status::Error)
    );
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, "<testsuites {totals}>")?;
    writeln!(out, r#"<testsuite {totals} skipped="0">"#)?;
    for result in &report.tests {
        let name = escape(safe(&result.test.id));
        writeln!(out, r#"<testcase name="{name}" classname="{suite}">"#)?;
        if result.status == Status::Fail {
            write_failure(result, out)?;
        }
        write_errors(result, out)?;
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "</testsuite>\n</testsuites>")
}

fn write_failure(result: &TestResult, out: &mut dyn Write) -> io::Result<()> {
    let mut lines = Vec::new();
    for (located, violation) in result.unexpected_violations() {
        let place = safe(located.place());
        let rule = safe(&violation.rule);
        let description = text::one_line(located.finding, violation);
        lines.push(format!("{place} [{rule}] {description}"));
    }
    for (file, trace) in &result.missed {
        lines.push(safe(format!(
            "{}:{} was expected to fail, and has no violation",
            file.name, trace.line
        )));
    }
    let noun = if result.test.expects_failure {
        "missed trace"
    } else {
        "violation"
    };
    let mut counts = Vec::new();
    if !lines.is_empty() {
        counts.push(counted(lines.len(), noun));
    }
    if !result.failed_cases.is_empty() {
        counts.push(counted(result.failed_cases.len(), "failed case"));
    }
    for failure in &result.failed_cases {
        let (file, line) = (&failure.file, failure.line);
        lines.push(safe(format!("{file}:{line} {}", failure.describe())));
    }
    let message = counts.join(", ");
    let body = escape(lines.join("\n"));
    writeln!(
        out,
        r#"<failure type="violation" message="{message}">{body}</failure>"#
    )
}

/// Errors are an `<error>` only where they decide the status, so that the totals add up.
fn write_errors(result: &TestResult, out: &mut dyn Write) -> io::Result<()> {
    let Some(first) = result.errors.first() else {
        return Ok(());
    };
    let mut lines = String::new();
    for error in &result.errors {
        lines += &format!(
            "{} (on_error: {}) {}\n",
            error.code.as_str(),
            error.on_error.as_str(),
            safe_lines(&error.message, "\n")
        );
    }
    let body = escape(lines);
    if result.status != Status::Error {
        return writeln!(out, "<system-err>{body}</system-err>");
    }
    let code = first.code.as_str();
    writeln!(
        out,
        r#"<error type="{code}" message="a check could not be carried out">{body}</error>"#
    )
}
