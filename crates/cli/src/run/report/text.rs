//! The terminal report: what to fix, grouped by rule.

use std::collections::BTreeMap;

use assay_engine::{Violation, json::Text};

use crate::{
    run::results::{Found, Report, Status, TestResult},
    terminal::{ADVICE, BAD, DOUBTFUL, FAINT, GOOD, STRONG, counted, paint, safe, safe_lines},
};

/// For each rule, and for each list of errors. The other formats have them all.
const SHOWN: usize = 10;

pub(super) fn render(report: &Report, strict: bool) -> String {
    let mut text: String = report.tests.iter().map(test).collect();
    let counts = [
        (Status::Pass, "passed", GOOD),
        (Status::Fail, "failed", BAD),
        (Status::Error, "with errors", BAD),
        (Status::Warn, "with warnings", DOUBTFUL),
    ];
    let counts = counts
        .iter()
        .filter(|(status, ..)| report.count(*status) > 0)
        .map(|(status, word, style)| paint(*style, format!("{} {word}", report.count(*status))));
    let totals = format!(
        "{}, {}",
        counted(report.traces(), "trace"),
        counted(report.calls(), "call")
    );
    text += &format!(
        "\n{}: {} ({totals})\n",
        counted(report.tests.len(), "test"),
        counts.collect::<Vec<_>>().join(", ")
    );
    if strict && report.has_doubts() {
        text += &format!(
            "{}\n",
            paint(
                BAD,
                "--strict fails the run for its warnings and unexercised rules"
            )
        );
    }
    text
}

fn first_few(mut lines: impl ExactSizeIterator<Item = String>, indent: &str) -> String {
    let mut text: String = lines.by_ref().take(SHOWN).collect();
    if lines.len() > 0 {
        text += &format!(
            "{indent}{}\n",
            paint(
                FAINT,
                format!(
                    "… and {} more; --html and --format json list them all",
                    lines.len()
                )
            )
        );
    }
    text
}

fn test(result: &TestResult) -> String {
    let style = match result.status {
        Status::Pass => GOOD,
        Status::Warn => DOUBTFUL,
        Status::Error | Status::Fail => BAD,
    };
    let mut text = format!(
        "{} {}",
        paint(
            style,
            format!("{:5}", result.status.as_str().to_uppercase())
        ),
        paint(STRONG, &result.test.id)
    );
    if result.test.expects_failure && result.status == Status::Pass {
        text += &paint(
            FAINT,
            format!(
                "  caught {}, as expected",
                counted(result.violations().count(), "violation")
            ),
        );
    }
    text += "\n";
    text += &by_rule(result.faults(), "violation");
    text += &by_rule(result.warnings(), "warning");
    let missed = result.missed.iter().map(|(file, trace)| {
        format!(
            "  {}:{}  trace {} was expected to fail, and has no violation\n",
            safe(&file.name),
            trace.line,
            safe(&trace.name)
        )
    });
    text += &first_few(missed, "  ");
    let errors = result.errors.iter().map(|(error, on_error)| {
        format!(
            "  {} (on_error: {}) {}\n",
            paint(style, error.code.as_str()),
            on_error.as_str(),
            safe_lines(&error.message, "\n    ")
        )
    });
    text += &first_few(errors, "  ");
    match super::json::stopped(result).len() {
        0 => {}
        count => {
            text += &format!(
                "  {}\n",
                paint(
                    FAINT,
                    format!("{} stopped before running", counted(count, "call"))
                )
            )
        }
    }
    if !result.not_exercised.is_empty() && !result.test.expects_failure {
        text += &format!(
            "  {}\n",
            paint(
                FAINT,
                format!("not exercised: {}", result.not_exercised.join(", "))
            )
        );
    }
    text
}

fn by_rule<'a>(found: impl Iterator<Item = (Found<'a>, &'a Violation)>, noun: &str) -> String {
    let mut groups = BTreeMap::<&Text, Vec<_>>::new();
    found.for_each(|(found, violation)| {
        groups
            .entry(&violation.rule)
            .or_default()
            .push((found, violation))
    });
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, all)| std::cmp::Reverse(all.len()));
    let group = |(rule, all): (&Text, Vec<(Found, &Violation)>)| {
        format!(
            "\n  {}  {}\n{}",
            paint(STRONG, rule),
            counted(all.len(), noun),
            first_few(all.into_iter().map(|(found, it)| entry(found, it)), "    ")
        )
    };
    groups.into_iter().map(group).collect()
}

fn entry(found: Found, violation: &Violation) -> String {
    let call = found.finding.call.as_ref().map(|(_, tool, args)| {
        let args = args.as_deref().unwrap_or_default();
        format!(
            "{} {}",
            safe(tool),
            paint(
                FAINT,
                args.chars()
                    .take(100)
                    .chain(args.chars().nth(100).map(|_| '…'))
                    .collect::<String>()
            )
        )
    });
    let mut text = format!(
        "    {}  {}\n      {}\n",
        safe(found.place()),
        call.unwrap_or("at the end of the trace".into()),
        safe(violation.describe())
    );
    text.extend(
        found
            .finding
            .remedy()
            .map(|(label, detail)| format!("      {} {}\n", paint(ADVICE, label), safe(detail))),
    );
    text
}

/// A violation on one line, for the reports that other programs show.
pub(super) fn plain(found: Found, violation: &Violation) -> String {
    let mut line = found
        .finding
        .call
        .as_ref()
        .map(|(_, tool, _)| format!("{tool}: "))
        .unwrap_or_default()
        + &violation.describe();
    line.extend(
        found
            .finding
            .remedy()
            .map(|(label, detail)| format!("; {label} {detail}")),
    );
    safe(line)
}
