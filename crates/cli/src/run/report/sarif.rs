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
    findings::{Finding, Located, Standing},
    results::{CaseFailure, Report, TestResult},
    suite::OnError,
};
use crate::terminal::safe;

/// The rule id for a trace that an `expect: fail` test did not catch.
const MISSED_RULE: &str = "expect_fail";

/// The rule id for a case that got another decision.
const CASE_RULE: &str = "expect_case";

/// GitHub rejects a run that has more results. Errors are written first, and known violations last.
const MAX_RESULTS: usize = 25_000;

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
    let results = alerts(report).take(MAX_RESULTS);
    write_list(
        out,
        results.map(|alert| alert.to_json(report.gone.is_some())),
    )?;
    writeln!(out, "}}]}}")
}

/// Describes Assay, with each rule that some alert names.
fn driver(report: &Report) -> Json {
    let rule_ids: BTreeSet<_> = alerts(report)
        .take(MAX_RESULTS)
        .map(|alert| alert.rule)
        .collect();
    object! {
        "name" => "assay",
        "version" => env!("CARGO_PKG_VERSION"),
        "rules" => Json::list(rule_ids.into_iter().map(rule)),
    }
}

/// GitHub requires all three texts.
fn rule(id: &str) -> Json {
    let (description, help) = if id == MISSED_RULE {
        (
            "A trace under `expect: fail` has no violation.".to_owned(),
            "Add a rule that catches this trace, or take the trace out of the test.",
        )
    } else if id == CASE_RULE {
        (
            "A case of the suite does not get the decision that it expects.".to_owned(),
            "Correct the policy, or the case if the new decision is right.",
        )
    } else {
        (
            format!("A recorded tool call, or its conversation, breaks the policy's rule {id}."),
            "The alert says what is wrong and, where Assay knows, what would have worked. Correct \
             the agent, or change the rule if the call was right.",
        )
    };
    object! {
        "id" => id,
        "shortDescription" => message(id),
        "fullDescription" => message(&description),
        "help" => message(help),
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
    let total = alerts(report).count();
    if total > MAX_RESULTS {
        let text =
            format!("Only {MAX_RESULTS} of {total} results are listed; --format json has all.");
        notifications.push(object! { "level" => "warning", "message" => message(&text) });
    }
    object! {
        "executionSuccessful" => is_successful,
        "toolExecutionNotifications" => Json::list(notifications),
    }
}

fn alerts<'a>(report: &'a Report) -> impl Iterator<Item = Alert<'a>> {
    let tests = report.tests.iter();
    let known = tests
        .clone()
        .flat_map(|result| breaches(result, Standing::Baselined, "note"));
    let errors = tests.clone().flat_map(errors);
    errors.chain(tests.flat_map(warnings)).chain(known)
}

/// The violations with this standing, unless the test expects them.
fn breaches<'a>(
    result: &'a TestResult,
    standing: Standing,
    level: &'static str,
) -> impl Iterator<Item = Alert<'a>> {
    let mut alerts = Vec::new();
    if !result.test.expects_failure {
        for located in result.findings_with(standing) {
            for (index, violation) in located.finding.violations.iter().enumerate() {
                alerts.push(Alert {
                    fingerprint: located.finding.fingerprints.get(index),
                    ..Alert::of_breach(result, (located, violation), level)
                });
            }
        }
    }
    alerts.into_iter()
}

fn errors<'a>(result: &'a TestResult) -> impl Iterator<Item = Alert<'a>> {
    let violations = breaches(result, Standing::Violation, "error");
    let missed = result.missed.iter().map(|(file, trace)| Alert {
        test: &result.test.id,
        rule: MISSED_RULE,
        level: "error",
        fingerprint: None,
        subject: Subject::MissedTrace,
        file: &file.name,
        line: trace.line,
    });
    let cases = result.failed_cases.iter().map(|failure| Alert {
        test: &result.test.id,
        rule: CASE_RULE,
        level: "error",
        fingerprint: None,
        subject: Subject::Case(failure),
        file: &failure.file,
        line: failure.line,
    });
    violations.chain(missed).chain(cases)
}

fn warnings<'a>(result: &'a TestResult) -> impl Iterator<Item = Alert<'a>> {
    result
        .warnings()
        .map(|breach| Alert::of_breach(result, breach, "warning"))
}

/// What SARIF calls a result, and code hosts an alert.
struct Alert<'a> {
    test: &'a Text,
    rule: &'a str,
    level: &'static str,
    subject: Subject<'a>,
    fingerprint: Option<&'a Text>,
    file: &'a str,
    line: usize,
}

/// What an alert is about.
enum Subject<'a> {
    Breach(&'a Finding, &'a Violation),
    MissedTrace,
    Case(&'a CaseFailure),
}

impl<'a> Alert<'a> {
    fn of_breach(
        result: &'a TestResult,
        (located, violation): (Located<'a>, &'a Violation),
        level: &'static str,
    ) -> Self {
        Alert {
            test: &result.test.id,
            rule: &violation.rule,
            level,
            fingerprint: None,
            subject: Subject::Breach(located.finding, violation),
            file: located.file,
            line: located.finding.line,
        }
    }

    fn to_json(&self, has_baseline: bool) -> Json {
        let text = match self.subject {
            Subject::Breach(finding, violation) => text::one_line(finding, violation),
            Subject::MissedTrace => "This trace was expected to fail, and has no violation".into(),
            Subject::Case(failure) => safe(failure.describe()),
        };
        let place = object! {
            "artifactLocation" => object! { "uri" => uri(self.file) },
            "region" => object! { "startLine" => self.line },
        };
        let fingerprints = self.fingerprint.map(|own| object! { "assay/v1" => own });
        let mut baseline_state = None;
        if has_baseline && self.fingerprint.is_some() {
            baseline_state = match self.subject {
                Subject::Breach(finding, _) if finding.standing == Standing::Baselined => {
                    Some("unchanged")
                }
                _ => Some("new"),
            };
        }
        object! {
            "ruleId" => self.rule,
            "level" => self.level,
            "message" => message(&text),
            "locations" => Json::list([object! { "physicalLocation" => place }]),
            "partialFingerprints" => fingerprints,
            "baselineState" => baseline_state,
            "properties" => object! { "test" => self.test },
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
