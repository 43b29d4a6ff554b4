//! Which assertions read which files.
//!
//! Tests often share traces. The assertions and files of the whole suite are therefore numbered,
//! so that one pass over a file serves every test that names it.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    path::{Path, PathBuf},
};

use assay_engine::json::Text;
use assay_runtime::policy_files::LoadError;

use super::{
    check_error::{CheckError, Code},
    coverage::{Exercised, Witness},
    probe::{Preparer, Probe},
    suite::{Assertion, OnError, Suite, Test},
};

use crate::{
    subagents,
    trace_inputs::{Found, Input, Pattern},
};

/// The work of a run. The number of an assertion or a file is its position here.
#[derive(Default)]
pub(super) struct Schedule<'a> {
    pub(super) tests: Vec<ScheduledTest<'a>>,
    pub(super) assertions: Vec<ScheduledAssertion>,
    pub(super) files: Vec<ScheduledFile>,
    /// By canonical path, so that two names for one file get one number.
    file_numbers: HashMap<PathBuf, usize>,
    /// The files of its folders that are not named like traces.
    other_files: BTreeSet<PathBuf>,
}

/// A test with the numbers of its assertions and files.
pub(super) struct ScheduledTest<'a> {
    pub(super) test: &'a Test,
    pub(super) assertions: Range<usize>,
    /// The suite's policy, if the test has cases to hold to it.
    pub(super) for_cases: Option<ScheduledAssertion>,
    pub(super) files: Vec<usize>,
    /// Why some of the traces that it names cannot be found.
    pub(super) unavailable: Vec<CheckError>,
}

/// An assertion that is ready to judge calls, or that cannot be made ready.
pub(super) struct ScheduledAssertion {
    pub(super) probe: Result<Probe, CheckError>,
    pub(super) on_error: OnError,
    pub(super) exercised: Exercised,
}

/// A trace file with the numbers of the assertions that read it.
pub(super) struct ScheduledFile {
    pub(super) input: Input,
    pub(super) assertions: Vec<usize>,
}

impl<'a> Schedule<'a> {
    /// Prepares the suite's assertions and finds its trace files.
    pub(super) fn new(suite: &'a Suite) -> Result<Schedule<'a>, LoadError> {
        let mut schedule = Schedule::default();
        let mut preparer = Preparer::new(suite);
        for test in &suite.tests {
            let assertions = test.assertions.iter();
            let assertions = assertions
                .map(|assertion| prepare(assertion, &mut preparer))
                .collect();
            let mut for_cases = None;
            if !test.cases.is_empty() {
                let whole_policy = Assertion::whole_policy(test.on_error);
                for_cases = Some(prepare(&whole_policy, &mut preparer));
            }
            schedule.add_test(test, assertions, for_cases, &suite.traces);
        }
        preparer.check_parameters()?;
        Ok(schedule)
    }

    /// Adds a test whose assertions have been prepared, and finds its trace files.
    pub(super) fn add_test(
        &mut self,
        test: &'a Test,
        assertions: Vec<ScheduledAssertion>,
        for_cases: Option<ScheduledAssertion>,
        suite_traces: &[Pattern],
    ) {
        let first = self.assertions.len();
        self.assertions.extend(assertions);
        let mut scheduled = ScheduledTest {
            test,
            assertions: first..self.assertions.len(),
            for_cases,
            files: Vec::new(),
            unavailable: Vec::new(),
        };
        if !scheduled.assertions.is_empty() {
            self.add_files(
                test.traces.as_deref().unwrap_or(suite_traces),
                &mut scheduled,
            );
        }
        self.tests.push(scheduled);
    }

    /// The assertions that hold a test's traces.
    pub(super) fn assertions_of(&self, test: &ScheduledTest) -> &[ScheduledAssertion] {
        let assertions = self.assertions.get(test.assertions.clone());
        assertions.unwrap_or_default()
    }

    /// A name for a rule of an assertion that stays the same when the policy is reordered.
    pub(super) fn lasting_name(&self, assertion: usize, rule: &Text) -> Text {
        match self
            .assertions
            .get(assertion)
            .map(|assertion| &assertion.probe)
        {
            Some(Ok(probe)) => probe.policy.lasting_name(rule),
            _ => rule.clone(),
        }
    }

    /// The suite's policy, once for each test that holds cases to it.
    pub(super) fn case_witnesses(&self) -> impl Iterator<Item = Witness<'_>> {
        let tests = self.tests.iter();
        tests.filter_map(|test| test.for_cases.as_ref()?.witness())
    }

    /// Everything that has judged calls, of traces or of cases.
    pub(super) fn all_witnesses(&self) -> impl Iterator<Item = Witness<'_>> {
        let assertions = self.assertions.iter();
        let of_traces = assertions.filter_map(ScheduledAssertion::witness);
        of_traces.chain(self.case_witnesses())
    }

    /// The files of its folders that no test reads.
    pub(super) fn passed_over(&self) -> Vec<&Path> {
        let is_read = |path: &Path| {
            let canonical = path.canonicalize();
            canonical.is_ok_and(|path| self.file_numbers.contains_key(&path))
        };
        let others = self.other_files.iter().map(PathBuf::as_path);
        others.filter(|path| !is_read(path)).collect()
    }

    fn add_files(&mut self, patterns: &[Pattern], test: &mut ScheduledTest) {
        let mut paths = Vec::new();
        for found in patterns.iter().flat_map(Pattern::expand) {
            match found {
                Found::Trace(path) => paths.push(path),
                Found::PassedOver(path) => {
                    self.other_files.insert(path);
                }
                Found::Missing(cause) => test.unavailable.push(CheckError::new(Code::Trace, cause)),
            }
        }
        for input in subagents::gather(paths) {
            self.add_file(input, test);
        }
    }

    /// Has `test` read a file, once however often it names the file.
    fn add_file(&mut self, input: Input, test: &mut ScheduledTest) {
        let canonical = subagents::identity(&input.path);
        let next_number = self.files.len();
        let number = *self.file_numbers.entry(canonical).or_insert(next_number);
        if number == next_number {
            self.files.push(ScheduledFile {
                input,
                assertions: Vec::new(),
            });
        }
        // A test that reads files has an assertion, so its first stands for the test.
        if let Some(file) = self.files.get_mut(number)
            && !file.assertions.contains(&test.assertions.start)
        {
            file.assertions.extend(test.assertions.clone());
            test.files.push(number);
        }
    }
}

fn prepare(assertion: &Assertion, preparer: &mut Preparer) -> ScheduledAssertion {
    ScheduledAssertion::new(preparer.prepare(assertion), assertion.on_error)
}

impl ScheduledAssertion {
    /// An assertion that has judged nothing yet.
    pub(super) fn new(probe: Result<Probe, CheckError>, on_error: OnError) -> Self {
        ScheduledAssertion {
            probe,
            on_error,
            exercised: Exercised::default(),
        }
    }

    /// Whether it judges a limit that has `scope: global`.
    pub(super) fn has_global_limit(&self) -> bool {
        let probe = self.probe.as_ref();
        probe.is_ok_and(|probe| probe.scope.covers_history() && probe.policy.has_global_limit())
    }

    /// `None` if its policy did not load.
    pub(super) fn witness(&self) -> Option<Witness<'_>> {
        Some((self.probe.as_ref().ok()?, &self.exercised))
    }
}
