//! How each test of a run came out, in the form that every report is written from.

use std::{collections::HashSet, ops::Range, path::Path};

use assay_engine::{
    Violation,
    json::{Json, Text},
};

use super::{
    check_error::{CheckError, Code},
    findings::{File, Located, Standing, Trace, findings_in},
    suite::{OnError, Test},
};

/// A case that did not get the decision that it expects.
pub(super) struct CaseFailure {
    /// The suite's file.
    pub(super) file: Text,
    pub(super) line: usize,
    pub(super) tool: Text,
    pub(super) differences: Vec<Difference>,
    /// What the policy held against the call.
    pub(super) reasons: Vec<Violation>,
}

impl CaseFailure {
    /// All differences on one line.
    pub(super) fn describe(&self) -> String {
        let differences = Vec::from_iter(self.differences.iter().map(Difference::describe));
        format!("{}: {}", self.tool, differences.join("; "))
    }
}

/// What a case expects under one key, beside what came.
pub(super) struct Difference {
    pub(super) key: &'static str,
    pub(super) expected: Json,
    pub(super) got: Json,
}

impl Difference {
    /// The difference on one line.
    pub(super) fn describe(&self) -> String {
        let (expected, got) = (self.expected.to_plain(), self.got.to_plain());
        format!("{}: expected {expected}, got {got}", self.key)
    }
}

/// How a test came out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Pass,
    /// A check could not be carried out, under `on_error: allow`.
    Warn,
    /// A check could not be carried out, under `on_error: block`.
    Error,
    /// A trace has a violation, or lacks one under `expect: fail`, or a case got another decision.
    Fail,
}

impl Status {
    /// The status as reports give it.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Status::Pass => "pass",
            Status::Warn => "warn",
            Status::Error => "error",
            Status::Fail => "fail",
        }
    }
}

/// A [`CheckError`] with the `on_error` of the assertion that met it.
pub(super) struct TestError {
    pub(super) code: Code,
    pub(super) message: String,
    pub(super) on_error: OnError,
}

impl TestError {
    /// A copy of `error`, which other tests may have met too.
    pub(super) fn new(error: &CheckError, on_error: OnError) -> TestError {
        TestError {
            code: error.code,
            message: error.message.clone(),
            on_error,
        }
    }
}

/// A test's status, and the reasons for it.
pub(super) struct TestResult<'a> {
    pub(super) test: &'a Test,
    pub(super) status: Status,
    pub(super) files: Vec<&'a File>,
    /// The numbers of its assertions.
    pub(super) assertions: Range<usize>,
    pub(super) errors: Vec<TestError>,
    /// The traces that an `expect: fail` test did not catch.
    pub(super) missed: Vec<(&'a File, &'a Trace)>,
    /// How many of its assertions had a policy to judge by.
    pub(super) ready_assertions: usize,
    /// How many of its cases got a decision.
    pub(super) cases: usize,
    pub(super) failed_cases: Vec<CaseFailure>,
    /// About cases that passed, perhaps for a typo.
    pub(super) case_notes: Vec<String>,
    /// The ids of the rules that had no call to judge, in its traces or in any test's cases.
    pub(super) not_exercised: Vec<Text>,
    /// It has limits with `scope: global`, and each trace was held to them alone.
    pub(super) has_split_global_limits: bool,
}

impl<'a> TestResult<'a> {
    fn findings(&self) -> impl Iterator<Item = Located<'a>> {
        self.files
            .iter()
            .flat_map(|file| findings_in(file))
            .filter(|located| self.assertions.contains(&located.finding.assertion))
    }

    /// Its findings that have this standing.
    pub(super) fn findings_with(&self, standing: Standing) -> impl Iterator<Item = Located<'a>> {
        self.findings()
            .filter(move |located| located.finding.standing == standing)
    }

    /// Every violation that the proxy did not stop and the baseline does not know, whether the test
    /// expects it or not.
    pub(super) fn violations(&self) -> impl Iterator<Item = (Located<'a>, &'a Violation)> {
        self.findings_with(Standing::Violation)
            .flat_map(Located::violations)
    }

    /// The violations that the baseline knows.
    pub(super) fn baselined(&self) -> impl Iterator<Item = (Located<'a>, &'a Violation)> {
        self.findings_with(Standing::Baselined)
            .flat_map(Located::violations)
    }

    /// The violations that fail the test, which under `expect: fail` are none.
    pub(super) fn unexpected_violations(
        &self,
    ) -> impl Iterator<Item = (Located<'a>, &'a Violation)> {
        let unexpected = if self.test.expects_failure {
            None
        } else {
            Some(self.violations())
        };
        unexpected.into_iter().flatten()
    }

    /// Every breach of a rule that only warns.
    pub(super) fn warnings(&self) -> impl Iterator<Item = (Located<'a>, &'a Violation)> {
        self.findings().flat_map(|located| {
            let warnings = located.finding.warnings.iter();
            warnings.map(move |warning| (located, warning))
        })
    }

    /// One finding for each call that Assay refused. It has no violation if the policy allows the call.
    pub(super) fn stopped(&self) -> Vec<Located<'a>> {
        self.one_for_each_call(Standing::Stopped)
    }

    /// One finding for each call that needs approval.
    pub(super) fn asked(&self) -> Vec<Located<'a>> {
        self.one_for_each_call(Standing::Asked)
    }

    /// Several assertions may note a call. The first that objects to it is kept, if any does.
    fn one_for_each_call(&self, standing: Standing) -> Vec<Located<'a>> {
        let mut calls: Vec<Located> = Vec::new();
        for located in self.findings_with(standing) {
            match calls.last_mut() {
                Some(kept) if kept.is_about_same_call(&located) => {
                    let objects = !located.finding.violations.is_empty();
                    if objects && kept.finding.violations.is_empty() {
                        *kept = located;
                    }
                }
                _ => calls.push(located),
            }
        }
        calls
    }

    /// Whether it has held any call or case to a policy.
    pub(super) fn has_judged(&self) -> bool {
        let mut traces = self.files.iter().flat_map(|file| &file.traces);
        self.cases > 0 || (self.ready_assertions > 0 && traces.any(|trace| trace.calls > 0))
    }

    /// What a reader should know of how the test was judged.
    pub(super) fn notes(&self) -> Vec<&str> {
        let mut notes = Vec::from_iter(self.case_notes.iter().map(String::as_str));
        if self.has_split_global_limits {
            notes.push(
                "limits with `scope: global` were judged one trace at a time; --global judges them \
                 over all traces",
            );
        }
        notes
    }
}

/// Everything that a run found.
pub(super) struct Report<'a> {
    /// The suite's name.
    pub(super) suite: &'a str,
    pub(super) files: &'a [File],
    /// The files of its folders that are not named like traces.
    pub(super) passed_over: Vec<&'a Path>,
    pub(super) tests: Vec<TestResult<'a>>,
    /// The ids of the rules that had no call to judge in any test.
    pub(super) never_exercised: Vec<Text>,
    /// How many entries of the baseline were not found. `None` without a baseline.
    pub(super) gone: Option<usize>,
}

impl Report<'_> {
    /// How many tests have `status`.
    pub(super) fn count(&self, status: Status) -> usize {
        self.tests
            .iter()
            .filter(|result| result.status == status)
            .count()
    }

    /// How many traces were read.
    pub(super) fn traces(&self) -> usize {
        self.files.iter().map(|file| file.traces.len()).sum()
    }

    /// How many calls were read.
    pub(super) fn calls(&self) -> usize {
        self.files
            .iter()
            .flat_map(|file| &file.traces)
            .map(|trace| trace.calls)
            .sum()
    }

    /// How many cases got a decision.
    pub(super) fn cases(&self) -> usize {
        self.tests.iter().map(|result| result.cases).sum()
    }

    /// How many calls need approval, under any test.
    pub(super) fn asked(&self) -> usize {
        let mut count = 0;
        for trace in self.files.iter().flat_map(|file| &file.traces) {
            let mut last = None;
            for finding in &trace.findings {
                if finding.standing == Standing::Asked && last != Some(&finding.call) {
                    last = Some(&finding.call);
                    count += 1;
                }
            }
        }
        count
    }

    /// How many violations the baseline knows. One that several tests find counts once.
    pub(super) fn baselined(&self) -> usize {
        let mut fingerprints = HashSet::new();
        for result in &self.tests {
            for located in result.findings_with(Standing::Baselined) {
                fingerprints.extend(&located.finding.fingerprints);
            }
        }
        fingerprints.len()
    }

    /// Whether some check could not be carried out, and its `on_error` does not allow that.
    pub(super) fn has_blocking_error(&self) -> bool {
        let mut errors = self.tests.iter().flat_map(|result| &result.errors);
        errors.any(|error| error.on_error == OnError::Block)
    }

    /// Whether `--strict` has anything to object to.
    pub(super) fn has_doubts(&self) -> bool {
        self.count(Status::Warn) > 0 || !self.never_exercised.is_empty()
    }
}
