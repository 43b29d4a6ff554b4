//! The terminal report: what to fix, grouped by rule.
//!
//! One mistake of an agent can recur in thousands of traces, so long lists are cut short.

use std::{cmp::Reverse, collections::BTreeMap};

use anstyle::Style;
use assay_engine::{Violation, json::Text};

use crate::{
    run::{
        findings::{Finding, FlaggedCall, Located},
        results::{CaseFailure, Report, Status, TestResult},
    },
    terminal::{ADVICE, BAD, DOUBTFUL, FAINT, GOOD, STRONG, counted, paint, safe, safe_lines},
};

/// How many entries of one list are shown. The other formats have them all.
const SHOWN_ENTRIES: usize = 10;
/// How much of a call's arguments is shown.
const SHOWN_ARGS_CHARS: usize = 100;

/// The whole report, with colours.
pub(super) fn render(report: &Report, strict: bool) -> String {
    let mut text: String = report.tests.iter().map(test_section).collect();
    if !report.never_exercised.is_empty() {
        let note = format!("not exercised: {}", report.never_exercised.join(", "));
        text += &format!("\n{}\n", paint(FAINT, note));
    }
    text += &summary(report);
    if strict && report.has_doubts() {
        let reason = "--strict fails the run for its warnings and unexercised rules";
        text += &format!("{}\n", paint(BAD, reason));
    }
    text
}

/// A violation on one line and without colours, for the reports that other programs show.
pub(super) fn one_line(finding: &Finding, violation: &Violation) -> String {
    let mut line = match &finding.call {
        Some(call) => format!("{}: ", call.tool),
        None => String::new(),
    };
    line += &violation.describe();
    if let Some((label, detail)) = finding.remedy() {
        line += &format!("; {label} {detail}");
    }
    safe(line)
}

fn style_of(status: Status) -> Style {
    match status {
        Status::Pass => GOOD,
        Status::Warn => DOUBTFUL,
        Status::Error | Status::Fail => BAD,
    }
}

fn summary(report: &Report) -> String {
    let mut counts = Vec::new();
    for (status, words) in [
        (Status::Pass, "passed"),
        (Status::Fail, "failed"),
        (Status::Error, "with errors"),
        (Status::Warn, "with warnings"),
    ] {
        let count = report.count(status);
        if count > 0 {
            counts.push(paint(style_of(status), format!("{count} {words}")));
        }
    }
    let mut totals = Vec::new();
    if report.cases() > 0 {
        totals.push(counted(report.cases(), "case"));
    }
    if report.cases() == 0 || !report.files.is_empty() {
        totals.push(counted(report.traces(), "trace"));
        totals.push(counted(report.calls(), "call"));
    }
    if report.asked() > 0 {
        totals.push(format!("{} to approve", report.asked()));
    }
    let mut text = format!(
        "\n{}: {} ({})\n",
        counted(report.tests.len(), "test"),
        counts.join(", "),
        totals.join(", ")
    );
    if let Some(gone) = report.gone {
        let known = counted(report.baselined(), "known violation");
        text += &format!("baseline: {known}, {gone} gone\n");
    }
    if let Some(first) = report.passed_over.first() {
        let files = counted(report.passed_over.len(), "file");
        let note = format!(
            "{files} passed over as not named like a trace, such as {}",
            first.display()
        );
        text += &format!("{}\n", paint(DOUBTFUL, note));
    }
    text
}

fn test_section(result: &TestResult) -> String {
    let mut text = heading(result);
    text += &grouped_by_rule(result.unexpected_violations(), "violation");
    text += &grouped_by_rule(result.warnings(), "warning");
    text += &missed_traces(result);
    text += &first_few(result.failed_cases.iter().map(failed_case), "  ");
    text += &errors(result);
    text += &calls_held_back(result);
    for note in result.notes() {
        text += &format!("  {}\n", paint(FAINT, note));
    }
    text
}

/// The calls that Assay stopped, and those that need approval.
fn calls_held_back(result: &TestResult) -> String {
    let mut text = String::new();
    let stopped = result.stopped();
    if !stopped.is_empty() {
        let note = format!("{} stopped before running", counted(stopped.len(), "call"));
        text += &format!("  {}\n", paint(FAINT, note));
    }
    let mut allowed = Vec::new();
    for located in stopped {
        if let Some(call) = &located.finding.call
            && located.finding.violations.is_empty()
        {
            let (place, call) = (safe(located.place()), describe_call(call));
            allowed.push(format!("    {place}  {call}  this policy would allow it\n"));
        }
    }
    text += &first_few(allowed.into_iter(), "    ");
    let asked = result.asked().len();
    if asked > 0 {
        let note = format!("{} to be approved by a person", counted(asked, "call"));
        text += &format!("  {}\n", paint(FAINT, note));
    }
    text
}

fn heading(result: &TestResult) -> String {
    let status = format!("{:5}", result.status.as_str().to_uppercase());
    let mut line = format!(
        "{} {}",
        paint(style_of(result.status), status),
        paint(STRONG, &result.test.id)
    );
    if result.test.expects_failure && result.status == Status::Pass {
        let caught = counted(result.violations().count(), "violation");
        line += &paint(FAINT, format!("  caught {caught}, as expected"));
    }
    line + "\n"
}

/// Lists violations under their rules, with the rule that is most often broken first.
fn grouped_by_rule<'a>(
    violations: impl Iterator<Item = (Located<'a>, &'a Violation)>,
    noun: &str,
) -> String {
    let mut by_rule: BTreeMap<&Text, Vec<_>> = BTreeMap::new();
    for (located, violation) in violations {
        let group = by_rule.entry(&violation.rule).or_default();
        group.push((located, violation));
    }
    let mut groups = Vec::from_iter(by_rule);
    groups.sort_by_key(|(_, group)| Reverse(group.len()));

    let mut text = String::new();
    for (rule, group) in groups {
        let count = counted(group.len(), noun);
        text += &format!("\n  {}  {count}\n", paint(STRONG, rule));
        let entries = group
            .into_iter()
            .map(|(located, violation)| violation_entry(located, violation));
        text += &first_few(entries, "    ");
    }
    text
}

fn violation_entry(located: Located, violation: &Violation) -> String {
    let subject = match &located.finding.call {
        Some(call) => describe_call(call),
        None => "at the end of the trace".into(),
    };
    let mut text = format!("    {}  {subject}\n", safe(located.place()));
    text += &format!("      {}\n", safe(violation.describe()));
    if let Some((label, detail)) = located.finding.remedy() {
        text += &format!("      {} {}\n", paint(ADVICE, label), safe(detail));
    }
    text
}

/// A call's tool, and the start of its arguments.
pub(in crate::run) fn describe_call(call: &FlaggedCall) -> String {
    let args = call.args.as_deref().unwrap_or_default();
    let mut shown: String = args.chars().take(SHOWN_ARGS_CHARS).collect();
    if shown.len() < args.len() {
        shown.push('…');
    }
    format!("{} {}", safe(&call.tool), paint(FAINT, shown))
}

fn failed_case(failure: &CaseFailure) -> String {
    let (file, tool) = (safe(&failure.file), safe(&failure.tool));
    let mut text = format!("  {file}:{}  {tool}\n", failure.line);
    for difference in &failure.differences {
        text += &format!("    {}\n", safe(difference.describe()));
    }
    for reason in &failure.reasons {
        let line = format!("{} [{}]", reason.describe(), reason.rule);
        text += &format!("    {}\n", paint(FAINT, line));
    }
    text
}

fn missed_traces(result: &TestResult) -> String {
    let entries = result.missed.iter().map(|(file, trace)| {
        format!(
            "  {}:{}  trace {} was expected to fail, and has no violation\n",
            safe(&file.name),
            trace.line,
            safe(&trace.name)
        )
    });
    first_few(entries, "  ")
}

fn errors(result: &TestResult) -> String {
    let entries = result.errors.iter().map(|error| {
        format!(
            "  {} (on_error: {}) {}\n",
            paint(style_of(result.status), error.code.as_str()),
            error.on_error.as_str(),
            safe_lines(&error.message, "\n    ")
        )
    });
    first_few(entries, "  ")
}

/// Joins the first entries, and says how many more there are.
pub(in crate::run) fn first_few(
    mut entries: impl ExactSizeIterator<Item = String>,
    indent: &str,
) -> String {
    let mut text: String = entries.by_ref().take(SHOWN_ENTRIES).collect();
    let more = entries.len();
    if more > 0 {
        let note = format!("… and {more} more; --format json lists them all");
        text += &format!("{indent}{}\n", paint(FAINT, note));
    }
    text
}
