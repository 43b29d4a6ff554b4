//! `--sarif`: SARIF 2.1.0, which code hosts show beside the lines of a trace.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::{MAIN_SEPARATOR, Path},
};

use assay_engine::{
    Violation,
    json::{Json, Text},
    object,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    streaming::{unclosed, write_list},
    text,
};
use crate::run::{
    results::{Located, Report, TestResult},
    suite::OnError,
};

/// The rule id for a trace that an `expect: fail` test did not catch.
const MISSED_RULE: &str = "expect_fail";

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// Writes the report as a SARIF log of one run.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // `$schema` comes first, since an earlier report is told from a trace by its first bytes.
    let log = object! {
        "$schema" => "https://json.schemastore.org/sarif-2.1.0.json",
        "version" => "2.1.0",
    };
    let run = object! {
        "tool" => object! { "driver" => driver(report) },
        "invocations" => Json::list([invocation(report)]),
    };
    write!(out, "{},\"runs\":[", unclosed(&log))?;
    write!(out, "{},\"results\":", unclosed(&run))?;
    write_list(out, report.tests.iter().flat_map(alerts))?;
    writeln!(out, "}}]}}")
}

/// Describes Assay, with each rule that some alert names.
fn driver(report: &Report) -> Json {
    let mut rule_ids = BTreeSet::new();
    for result in &report.tests {
        for (_, violation) in result.unexpected_violations().chain(result.warnings()) {
            rule_ids.insert(violation.rule.as_str());
        }
        if !result.missed.is_empty() {
            rule_ids.insert(MISSED_RULE);
        }
    }
    object! {
        "name" => "assay",
        "version" => env!("CARGO_PKG_VERSION"),
        "rules" => Json::list(rule_ids.into_iter().map(|id| object! { "id" => id })),
    }
}

/// Describes the run, with the checks that could not be carried out.
fn invocation(report: &Report) -> Json {
    let mut is_successful = true;
    let mut notifications = Vec::new();
    for result in &report.tests {
        for error in &result.errors {
            let blocks = error.on_error == OnError::Block;
            if blocks {
                is_successful = false;
            }
            notifications.push(object! {
                "descriptor" => object! { "id" => error.code.as_str() },
                "level" => if blocks { "error" } else { "warning" },
                "message" => message(&format!("{}: {}", result.test.id, error.message)),
            });
        }
    }
    object! {
        "executionSuccessful" => is_successful,
        "toolExecutionNotifications" => Json::list(notifications),
    }
}

fn alerts(result: &TestResult) -> impl Iterator<Item = Json> {
    let violations = result
        .unexpected_violations()
        .map(|(located, violation)| Alert::of_violation(located, violation, "error"));
    let warnings = result
        .warnings()
        .map(|(located, warning)| Alert::of_violation(located, warning, "warning"));
    let missed = result.missed.iter().map(|(file, trace)| Alert {
        rule: MISSED_RULE,
        level: "error",
        text: "This trace was expected to fail, and has no violation".into(),
        file: &file.name,
        line: trace.line,
    });
    let all = violations.chain(warnings).chain(missed);
    all.map(|alert| alert.to_json(&result.test.id))
}

/// What SARIF calls a result, and code hosts an alert.
struct Alert<'a> {
    rule: &'a str,
    level: &'static str,
    text: String,
    file: &'a str,
    line: usize,
}

impl<'a> Alert<'a> {
    fn of_violation(located: Located<'a>, violation: &'a Violation, level: &'static str) -> Self {
        Alert {
            rule: &violation.rule,
            level,
            text: text::one_line(located.finding, violation),
            file: located.file,
            line: located.finding.line,
        }
    }

    fn to_json(&self, test_id: &Text) -> Json {
        let place = object! {
            "artifactLocation" => object! { "uri" => uri(self.file) },
            "region" => object! { "startLine" => self.line },
        };
        object! {
            "ruleId" => self.rule,
            "level" => self.level,
            "message" => message(&self.text),
            "locations" => Json::list([object! { "physicalLocation" => place }]),
            "properties" => object! { "test" => test_id },
        }
    }
}

/// In SARIF `[text](target)` is a link, and a trace must not be able to plant one.
fn message(text: &str) -> Json {
    object! { "text" => text.replace("](", "\\](") }
}

fn uri(file: &str) -> String {
    let scheme = if Path::new(file).is_absolute() {
        "file://"
    } else {
        ""
    };
    let path = file.replace(MAIN_SEPARATOR, "/");
    format!("{scheme}{}", utf8_percent_encode(&path, ESCAPED_IN_PATH))
}
