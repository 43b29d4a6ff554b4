//! What a run found, in the form that every report is written from.

use std::ops::Range;

use assay_engine::{
    Decision, NextCall, Violation,
    json::{Json, Text},
};

use super::suite::{OnError, Test};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Code {
    Trace,
    Policy,
    Server,
    Timeout,
    Internal,
}

impl Code {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Code::Trace => "E_TRACE",
            Code::Policy => "E_POLICY",
            Code::Server => "E_SERVER",
            Code::Timeout => "E_TIMEOUT",
            Code::Internal => "E_INTERNAL",
        }
    }
}

/// A check that could not be carried out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CheckError {
    pub(super) code: Code,
    pub(super) message: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Violation,
    /// The proxy refused the call, so it fails no test.
    Stopped,
    Warned,
}

/// What one assertion holds against one call, or against a trace as a whole.
pub(super) struct Finding {
    pub(super) assertion: usize,
    pub(super) standing: Standing,
    /// The call's position, its tool, and the start of its arguments. `None` for an obligation.
    pub(super) call: Option<(usize, Text, Option<Text>)>,
    pub(super) line: usize,
    pub(super) violations: Box<[Violation]>,
    pub(super) warnings: Box<[Violation]>,
    pub(super) fix: Option<assay_engine::Fix>,
    pub(super) next_calls: Box<[NextCall]>,
}

impl Finding {
    pub(super) fn new(
        assertion: usize,
        standing: Standing,
        call: Option<(usize, Text, Option<Text>)>,
        line: usize,
        decision: Decision,
    ) -> Finding {
        let asked = decision
            .approvals
            .into_iter()
            .filter(|_| standing != Standing::Warned);
        let unapproved = asked.map(|it| Violation {
            message: format!("Not approved: {}", it.message).into(),
            ..it
        });
        let violations = decision.violations.into_iter().chain(unapproved).collect();
        Finding {
            assertion,
            standing,
            call,
            line,
            violations,
            warnings: decision.warnings.into(),
            fix: decision.fix,
            next_calls: decision.next_calls.into(),
        }
    }

    pub(super) fn unmet(assertion: usize, line: usize, violation: Violation) -> Finding {
        Finding {
            violations: [violation].into(),
            ..Finding::new(
                assertion,
                Standing::Violation,
                None,
                line,
                Decision::default(),
            )
        }
    }

    pub(super) fn remedy(&self) -> Option<(&'static str, String)> {
        crate::check::remedy(self.fix.as_ref(), &self.next_calls)
    }
}

/// A call as the HTML timeline shows it.
pub(super) struct TimelineEntry {
    pub(super) tool: Text,
    pub(super) line: usize,
    pub(super) args: Option<Text>,
    pub(super) sent_args: Option<Text>,
    pub(super) end: &'static str,
    pub(super) result: Option<Text>,
}

#[derive(Default)]
pub(super) struct Trace {
    pub(super) name: Text,
    pub(super) line: usize,
    pub(super) calls: usize,
    pub(super) findings: Vec<Finding>,
    /// Each with the number of its assertion.
    pub(super) errors: Vec<(usize, CheckError)>,
    pub(super) steps: Vec<TimelineEntry>,
}

pub(super) struct File {
    pub(super) name: Text,
    pub(super) traces: Vec<Trace>,
    pub(super) errors: Vec<CheckError>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Pass,
    Warn,
    Error,
    Fail,
}

impl Status {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Status::Pass => "pass",
            Status::Warn => "warn",
            Status::Error => "error",
            Status::Fail => "fail",
        }
    }
}

pub(super) struct TestResult<'a> {
    pub(super) test: &'a Test,
    pub(super) status: Status,
    pub(super) files: Vec<&'a File>,
    /// The numbers of its assertions.
    pub(super) assertions: Range<usize>,
    pub(super) errors: Vec<(CheckError, OnError)>,
    /// The traces that an `expect: fail` test did not catch.
    pub(super) missed: Vec<(&'a File, &'a Trace)>,
    pub(super) not_exercised: Vec<Text>,
}

/// A finding at its place.
#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    pub(super) file: &'a Text,
    pub(super) trace: &'a Trace,
    pub(super) finding: &'a Finding,
}

impl<'a> TestResult<'a> {
    pub(super) fn findings(&self) -> impl Iterator<Item = Found<'a>> {
        let traces = self
            .files
            .iter()
            .flat_map(|file| file.traces.iter().map(|trace| (&file.name, trace)));
        let all = traces.flat_map(|(file, trace)| {
            trace.findings.iter().map(move |finding| Found {
                file,
                trace,
                finding,
            })
        });
        all.filter(|found| self.assertions.contains(&found.finding.assertion))
    }

    pub(super) fn violations(&self) -> impl Iterator<Item = (Found<'a>, &'a Violation)> {
        let broken = self
            .findings()
            .filter(|found| found.finding.standing == Standing::Violation);
        broken.flat_map(|found| {
            found
                .finding
                .violations
                .iter()
                .map(move |violation| (found, violation))
        })
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = (Found<'a>, &'a Violation)> {
        self.findings().flat_map(|found| {
            found
                .finding
                .warnings
                .iter()
                .map(move |warning| (found, warning))
        })
    }

    /// The violations that the test holds against the traces: none where it expects them.
    pub(super) fn faults(&self) -> impl Iterator<Item = (Found<'a>, &'a Violation)> {
        self.violations().filter(|_| !self.test.expects_failure)
    }
}

impl Found<'_> {
    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.file, self.finding.line)
    }

    pub(super) fn to_json(self, violation: Option<&Violation>) -> Json {
        let Finding {
            call,
            fix,
            next_calls,
            line,
            ..
        } = self.finding;
        let own = assay_engine::object! {
            "file" => self.file,
            "line" => *line,
            "trace" => &self.trace.name,
            "call" => call.as_ref().map(|(position, ..)| *position),
            "tool" => call.as_ref().map(|(_, tool, _)| tool),
        };
        let remedy = assay_engine::object! { "fixed_args" => fix.as_ref().map(|fix| &fix.args), "next_calls" => Json::some(next_calls.iter().map(NextCall::to_json)) };
        [
            own,
            violation.map_or(Json::Null, Violation::to_json),
            remedy,
        ]
        .iter()
        .flat_map(Json::members)
        .cloned()
        .collect()
    }
}

pub(super) struct Report<'a> {
    pub(super) suite: &'a str,
    pub(super) files: &'a [File],
    pub(super) tests: Vec<TestResult<'a>>,
}

impl Report<'_> {
    pub(super) fn count(&self, status: Status) -> usize {
        self.tests
            .iter()
            .filter(|test| test.status == status)
            .count()
    }

    pub(super) fn traces(&self) -> usize {
        self.files.iter().map(|file| file.traces.len()).sum()
    }

    pub(super) fn calls(&self) -> usize {
        self.files
            .iter()
            .flat_map(|file| &file.traces)
            .map(|trace| trace.calls)
            .sum()
    }

    /// Whether `--strict` has anything to object to.
    pub(super) fn has_doubts(&self) -> bool {
        self.tests
            .iter()
            .any(|test| test.status == Status::Warn || !test.not_exercised.is_empty())
    }
}
