//! `--sarif`: SARIF 2.1.0, which code hosts show beside the lines of a trace.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::Path,
};

use assay_engine::{json::Json, object};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{unclosed, write_list};
use crate::run::{
    results::{Report, TestResult},
    suite::OnError,
};

const MISSED: &str = "expect_fail";

/// In SARIF, `[text](target)` is a link.
fn message(text: &str) -> Json {
    object! { "text" => text.replace("](", "\\](") }
}

fn result(test: &TestResult, rule: &str, level: &str, text: &str, file: &str, line: usize) -> Json {
    const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    let scheme = if Path::new(file).is_absolute() {
        "file://"
    } else {
        ""
    };
    let uri = format!(
        "{scheme}{}",
        utf8_percent_encode(&file.replace(std::path::MAIN_SEPARATOR, "/"), IN_PATH)
    );
    let place = object! { "artifactLocation" => object! { "uri" => uri }, "region" => object! { "startLine" => line } };
    object! {
        "ruleId" => rule,
        "level" => level,
        "message" => message(text),
        "locations" => Json::list([object! { "physicalLocation" => place }]),
        "properties" => object! { "test" => &test.test.id },
    }
}

fn results(test: &TestResult) -> impl Iterator<Item = Json> {
    let found = test
        .faults()
        .map(|it| (it, "error"))
        .chain(test.warnings().map(|it| (it, "warning")));
    let found = found.map(|((found, it), level)| {
        result(
            test,
            &it.rule,
            level,
            &super::text::plain(found, it),
            found.file,
            found.finding.line,
        )
    });
    let missed = |(file, trace): &(&crate::run::results::File, &crate::run::results::Trace)| {
        result(
            test,
            MISSED,
            "error",
            "This trace was expected to fail, and has no violation",
            &file.name,
            trace.line,
        )
    };
    found.chain(test.missed.iter().map(missed))
}

pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let broken = report
        .tests
        .iter()
        .flat_map(|test| test.faults().chain(test.warnings()))
        .map(|(_, it)| it.rule.as_str());
    let rules: BTreeSet<_> = broken
        .chain(
            report
                .tests
                .iter()
                .find(|test| !test.missed.is_empty())
                .map(|_| MISSED),
        )
        .collect();
    let errors = || {
        report
            .tests
            .iter()
            .flat_map(|test| test.errors.iter().map(move |error| (test, error)))
    };
    let notifications = errors().map(|(test, (error, on_error))| {
        object! {
            "descriptor" => object! { "id" => error.code.as_str() },
            "level" => if *on_error == OnError::Block { "error" } else { "warning" },
            "message" => message(&format!("{}: {}", test.test.id, error.message)),
        }
    });
    let driver = object! { "name" => "assay", "version" => env!("CARGO_PKG_VERSION"), "rules" => Json::list(rules.into_iter().map(|id| object! { "id" => id })) };
    let invocation = object! {
        "executionSuccessful" => errors().all(|(_, (_, on_error))| *on_error == OnError::Allow),
        "toolExecutionNotifications" => Json::list(notifications),
    };
    let log = object! { "$schema" => "https://json.schemastore.org/sarif-2.1.0.json", "version" => "2.1.0" };
    let run = object! { "tool" => object! { "driver" => driver }, "invocations" => Json::list([invocation]) };
    write!(
        out,
        "{},\"runs\":[{},\"results\":",
        unclosed(&log),
        unclosed(&run)
    )?;
    write_list(out, report.tests.iter().flat_map(results))?;
    writeln!(out, "}}]}}")
}
