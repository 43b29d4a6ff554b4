//! What a run found, in the form that every report is written from.
//!
//! Findings are kept with their trace, since tests share files. A test picks out its own by the
//! numbers of its assertions.

use std::{collections::HashSet, ops::Range, path::Path, time::Duration};

use assay_engine::{
    Decision, Fix, NextCall, Verdict, Violation,
    json::{Json, Text},
};
use assay_runtime::Failure;

use super::{
    suite::{OnError, Test},
    timeline::Timeline,
};

/// What kept a check from being carried out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Code {
    Trace,
    Policy,
    Server,
    Timeout,
    Internal,
}

impl Code {
    /// The code as reports give it.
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

impl CheckError {
    /// An error with a message for the user.
    pub(super) fn new(code: Code, message: impl Into<String>) -> CheckError {
        CheckError {
            code,
            message: message.into(),
        }
    }

    /// The error for work that was cut short. `subject` says which work.
    pub(super) fn of_failure(subject: &str, failure: Failure, timeout: Duration) -> CheckError {
        if failure == Failure::Timeout {
            let message = format!("{subject} took longer than {} ms", timeout.as_millis());
            return CheckError::new(Code::Timeout, message);
        }
        CheckError::new(Code::Internal, format!("{subject} met an internal error"))
    }
}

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

/// How a finding counts towards its test.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    /// A rule was broken, and nothing stopped that.
    Violation,
    /// A rule was broken, and the baseline knows of it.
    Baselined,
    /// Assay refused the call, so it fails no test.
    Stopped,
    /// The call needs a person's approval, and the trace does not say that it was refused.
    Asked,
    /// Only rules that warn were broken.
    Warned,
}

/// The call that a finding is about.
#[derive(Clone, PartialEq)]
pub(super) struct FlaggedCall {
    /// Among the calls of its trace, from 0.
    pub(super) position: usize,
    pub(super) tool: Text,
    /// The start of the arguments' text.
    pub(super) args: Option<Text>,
    /// The arguments as they were judged, for `--html`.
    pub(super) whole_args: Option<Json>,
    /// Of its tool and arguments, where fingerprints are needed.
    pub(super) hash: Option<Text>,
}

/// What a finding judges.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum About {
    Call,
    /// What the call returned.
    Result,
    /// The conversation, once it has ended.
    End,
}

/// What one assertion holds against one call, or against a trace as a whole.
#[derive(Clone)]
pub(super) struct Finding {
    /// The number of the assertion.
    pub(super) assertion: usize,
    pub(super) standing: Standing,
    pub(super) about: About,
    pub(super) verdict: Verdict,
    /// What tells it from another finding of the same rule in the same place: a hash of a result
    /// and of what is left of it, or the number of calls that an obligation lacks.
    pub(super) extent: Option<Text>,
    /// `None` for an obligation.
    pub(super) call: Option<FlaggedCall>,
    pub(super) line: usize,
    /// The reasons for the verdict, and then the approvals that a refused call lacks as well.
    pub(super) violations: Box<[Violation]>,
    /// How many of them are reasons for the verdict.
    pub(super) reason_count: usize,
    /// One for each violation, if it would fail a test and fingerprints are needed.
    pub(super) fingerprints: Box<[Text]>,
    pub(super) warnings: Box<[Violation]>,
    pub(super) fix: Option<Fix>,
    pub(super) next_calls: Box<[NextCall]>,
}

impl Finding {
    /// The finding for the decision on a call.
    pub(super) fn new(
        assertion: usize,
        standing: Standing,
        about: About,
        call: FlaggedCall,
        line: usize,
        decision: Decision,
    ) -> Finding {
        let verdict = decision.verdict();
        let reason_count = match verdict {
            Verdict::Ask => decision.approvals.len(),
            _ => decision.violations.len(),
        };
        let mut violations = decision.violations;
        if standing == Standing::Asked {
            violations = decision.approvals;
        } else if standing != Standing::Warned {
            for approval in decision.approvals {
                violations.push(Violation {
                    message: format!("Not approved: {}", approval.message).into(),
                    ..approval
                });
            }
        }
        Finding {
            assertion,
            standing,
            about,
            verdict,
            reason_count,
            extent: None,
            fingerprints: Box::default(),
            call: Some(call),
            line,
            violations: violations.into(),
            warnings: decision.warnings.into(),
            fix: decision.fix,
            next_calls: decision.next_calls.into(),
        }
    }

    /// The finding for an obligation that was still unmet when its trace ended.
    pub(super) fn unmet(
        assertion: usize,
        line: usize,
        violation: Violation,
        lacking_calls: u64,
    ) -> Finding {
        Finding {
            assertion,
            standing: Standing::Violation,
            about: About::End,
            verdict: Verdict::Deny,
            reason_count: 1,
            extent: Some(lacking_calls.to_string().into()),
            fingerprints: Box::default(),
            call: None,
            line,
            violations: [violation].into(),
            warnings: Box::default(),
            fix: None,
            next_calls: Box::default(),
        }
    }

    /// The reasons for its verdict.
    pub(super) fn reasons(&self) -> impl Iterator<Item = &Violation> {
        self.violations.iter().take(self.reason_count)
    }

    /// What would have worked, as a label and its text.
    pub(super) fn remedy(&self) -> Option<(&'static str, String)> {
        crate::check::remedy(self.fix.as_ref(), &self.next_calls)
    }
}

/// What all assertions found in one conversation.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) name: Text,
    /// What it is known by wherever it is moved: the name that it was recorded under, or else a hash
    /// of its user's first message or of its first call, whichever came first.
    pub(super) identity: Option<Text>,
    /// The line on which it starts.
    pub(super) line: usize,
    pub(super) calls: usize,
    pub(super) findings: Vec<Finding>,
    /// Each with the number of its assertion.
    pub(super) errors: Vec<(usize, CheckError)>,
    /// It is kept only for `--html`.
    pub(super) timeline: Timeline,
}

/// What was found in one trace file.
pub(super) struct File {
    pub(super) name: Text,
    pub(super) traces: Vec<Trace>,
    /// Why the file, or some lines of it, could not be read.
    pub(super) errors: Vec<CheckError>,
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

/// A finding with the trace and the file that it is in.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub(super) file: &'a Text,
    pub(super) trace: &'a Trace,
    pub(super) finding: &'a Finding,
}

impl<'a> Located<'a> {
    fn violations(self) -> impl Iterator<Item = (Located<'a>, &'a Violation)> {
        let violations = self.finding.violations.iter();
        violations.map(move |violation| (self, violation))
    }

    /// The place as `file:line`, which editors and terminals can open.
    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.file, self.finding.line)
    }

    fn is_about_same_call(&self, other: &Located) -> bool {
        std::ptr::eq(self.trace, other.trace) && self.finding.call == other.finding.call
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

pub(super) fn findings_in(file: &File) -> impl Iterator<Item = Located<'_>> {
    file.traces.iter().flat_map(move |trace| {
        trace.findings.iter().map(move |finding| Located {
            file: &file.name,
            trace,
            finding,
        })
    })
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
