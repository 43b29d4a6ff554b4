//! Giving a test its status, from what was found in its files.
//!
//! A test must not pass for want of evidence. Whatever kept a trace from being checked is an
//! error, and the `on_error` of each assertion says whether that error fails the run.

use std::collections::HashSet;

use super::{
    check_error::{CheckError, Code},
    coverage::Coverage,
    findings::{File, Standing, Trace},
    grade_cases::{self, CaseResults},
    results::{Status, TestError, TestResult},
    schedule::{Schedule, ScheduledAssertion, ScheduledTest},
    settings::Settings,
    suite::OnError,
};

/// Judges the cases, and gives the result of each test. `files` are in the schedule's order.
pub(super) fn grade_all<'a>(
    schedule: &Schedule<'a>,
    files: &'a [File],
    settings: &Settings,
) -> Vec<TestResult<'a>> {
    let mut case_results = Vec::new();
    for scheduled in &schedule.tests {
        case_results.push(match &scheduled.for_cases {
            Some(assertion) => grade_cases::judge(&scheduled.test.cases, assertion, settings),
            None => CaseResults::default(),
        });
    }
    let by_cases = Coverage::of(schedule.case_witnesses());
    let mut results = Vec::new();
    for (scheduled, cases) in schedule.tests.iter().zip(case_results) {
        let own_files = scheduled
            .files
            .iter()
            .filter_map(|&number| files.get(number));
        let grader = Grader {
            scheduled,
            assertions: schedule.assertions_of(scheduled),
            files: own_files.collect(),
        };
        results.push(grader.grade(cases, &by_cases, settings));
    }
    results
}

fn status(has_failed: bool, errors: &[TestError]) -> Status {
    if has_failed {
        Status::Fail
    } else if errors.iter().any(|error| error.on_error == OnError::Block) {
        Status::Error
    } else if !errors.is_empty() {
        Status::Warn
    } else {
        Status::Pass
    }
}

/// One test with its own assertions and files.
struct Grader<'s, 'a> {
    scheduled: &'s ScheduledTest<'a>,
    assertions: &'s [ScheduledAssertion],
    files: Vec<&'a File>,
}

impl<'a> Grader<'_, 'a> {
    fn grade(self, cases: CaseResults, by_cases: &Coverage, settings: &Settings) -> TestResult<'a> {
        let test = self.scheduled.test;
        let errors = self.errors(&cases.errors);
        let missed = self.missed();
        let has_failed_trace = if test.expects_failure {
            !missed.is_empty()
        } else {
            self.traces().any(|trace| self.has_violation(trace))
        };
        let has_global_limit = self
            .assertions
            .iter()
            .any(ScheduledAssertion::has_global_limit);
        let assertions = self.assertions.iter().chain(&self.scheduled.for_cases);
        TestResult {
            has_split_global_limits: has_global_limit && !settings.is_global,
            test,
            status: status(has_failed_trace || !cases.failures.is_empty(), &errors),
            assertions: self.scheduled.assertions.clone(),
            errors,
            missed,
            ready_assertions: self
                .assertions
                .iter()
                .filter_map(ScheduledAssertion::witness)
                .count(),
            cases: cases.judged,
            failed_cases: cases.failures,
            case_notes: cases.notes,
            not_exercised: by_cases.gaps(assertions.filter_map(ScheduledAssertion::witness)),
            files: self.files,
        }
    }

    fn traces(&self) -> impl Iterator<Item = &'a Trace> {
        self.files.iter().flat_map(|file| &file.traces)
    }

    /// Files are shared, so a trace may also hold the findings and errors of other tests.
    fn owns(&self, assertion: usize) -> bool {
        self.scheduled.assertions.contains(&assertion)
    }

    fn has_violation(&self, trace: &Trace) -> bool {
        trace
            .findings
            .iter()
            .any(|finding| finding.standing == Standing::Violation && self.owns(finding.assertion))
    }

    /// The errors of every assertion and case. Each is listed once for each `on_error` that it falls
    /// under.
    fn errors(&self, of_cases: &[CheckError]) -> Vec<TestError> {
        let input_errors = self.input_errors();
        let mut errors = Vec::new();
        let mut seen = HashSet::new();
        for (number, assertion) in self.scheduled.assertions.clone().zip(self.assertions) {
            let on_error = assertion.on_error;
            let mut add = |error| {
                if seen.insert((error, on_error)) {
                    errors.push(TestError::new(error, on_error));
                }
            };
            if let Err(error) = &assertion.probe {
                add(error);
            }
            for error in &input_errors {
                add(error);
            }
            for (owner, error) in self.traces().flat_map(|trace| &trace.errors) {
                if *owner == number {
                    add(error);
                }
            }
        }
        let on_error = self.scheduled.test.on_error;
        for error in of_cases {
            if seen.insert((error, on_error)) {
                errors.push(TestError::new(error, on_error));
            }
        }
        errors
    }

    /// What is wrong with the test's traces, whichever assertion reads them.
    fn input_errors(&self) -> Vec<CheckError> {
        let mut errors = self.scheduled.unavailable.clone();
        for file in &self.files {
            errors.extend_from_slice(&file.errors);
        }
        if errors.is_empty() && self.traces().all(|trace| trace.calls == 0) {
            errors.push(CheckError::new(
                Code::Trace,
                "the traces hold no call at all",
            ));
        }
        if self.scheduled.test.expects_failure {
            for file in &self.files {
                if file.traces.is_empty() && file.errors.is_empty() {
                    let message = format!("`{}` holds no trace to catch", file.name);
                    errors.push(CheckError::new(Code::Trace, message));
                }
            }
        }
        errors
    }

    /// The traces in which an `expect: fail` test found no violation.
    ///
    /// A trace that was not wholly checked is left out, since its error is reported instead.
    fn missed(&self) -> Vec<(&'a File, &'a Trace)> {
        let mut missed = Vec::new();
        if !self.scheduled.test.expects_failure {
            return missed;
        }
        for &file in &self.files {
            for trace in &file.traces {
                if !self.has_violation(trace) && self.was_wholly_checked(file, trace) {
                    missed.push((file, trace));
                }
            }
        }
        missed
    }

    fn was_wholly_checked(&self, file: &File, trace: &Trace) -> bool {
        let all_are_ready = self
            .assertions
            .iter()
            .all(|assertion| assertion.probe.is_ok());
        let has_error = trace.errors.iter().any(|(owner, _)| self.owns(*owner));
        // A damaged line can be laid to a trace only if the file has no other trace.
        let is_damaged = !file.errors.is_empty() && file.traces.len() == 1;
        all_are_ready && !has_error && !is_damaged
    }
}
