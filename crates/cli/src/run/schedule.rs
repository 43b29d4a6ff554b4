//! Which assertions read which files.
//!
//! Tests often share traces. The assertions and files of the whole suite are therefore numbered,
//! so that one pass over a file serves every test that names it.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
    path::{Path, PathBuf},
    sync::Mutex,
};

use assay_engine::json::Text;
use assay_runtime::policy_files::LoadError;

use super::{
    probe::{Preparer, Probe},
    results::{CheckError, Code},
    suite::{OnError, Suite, Test},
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
    pub(super) files: Vec<usize>,
    /// Why some of the traces that it names cannot be found.
    pub(super) unavailable: Vec<CheckError>,
}

/// An assertion that is ready to judge calls, or that cannot be made ready.
pub(super) struct ScheduledAssertion {
    pub(super) probe: Result<Probe, CheckError>,
    pub(super) on_error: OnError,
    /// The positions of the rules that have had a call to judge.
    pub(super) applied: Mutex<BTreeSet<u32>>,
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
            let mut scheduled = ScheduledTest {
                test,
                assertions: schedule.add_assertions(test, &mut preparer),
                files: Vec::new(),
                unavailable: Vec::new(),
            };
            let patterns = test.traces.as_ref().unwrap_or(&suite.traces);
            let mut paths = Vec::new();
            for found in patterns.iter().flat_map(Pattern::expand) {
                match found {
                    Found::Trace(path) => paths.push(path),
                    Found::PassedOver(path) => {
                        schedule.other_files.insert(path);
                    }
                    Found::Missing(cause) => scheduled
                        .unavailable
                        .push(CheckError::new(Code::Trace, cause)),
                }
            }
            for input in subagents::gather(paths) {
                schedule.add_file(input, &mut scheduled);
            }
            schedule.tests.push(scheduled);
        }
        preparer.check_parameters()?;
        Ok(schedule)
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

    /// Gives the numbers of the assertions that were added.
    fn add_assertions(&mut self, test: &Test, preparer: &mut Preparer) -> Range<usize> {
        let first = self.assertions.len();
        for assertion in &test.assertions {
            self.assertions.push(ScheduledAssertion {
                probe: preparer.prepare(assertion),
                on_error: assertion.on_error,
                applied: Mutex::default(),
            });
        }
        first..self.assertions.len()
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
        // Every test has an assertion, so its first stands for the test.
        if let Some(file) = self.files.get_mut(number)
            && !file.assertions.contains(&test.assertions.start)
        {
            file.assertions.extend(test.assertions.clone());
            test.files.push(number);
        }
    }
}

impl ScheduledAssertion {
    /// Whether it judges a limit that has `scope: global`.
    pub(super) fn has_global_limit(&self) -> bool {
        let probe = self.probe.as_ref();
        probe.is_ok_and(|probe| probe.scope.covers_history() && probe.policy.has_global_limit())
    }

    /// The ids of its rules that have had no call to judge.
    pub(super) fn not_exercised(&self) -> Vec<Text> {
        let (Ok(probe), Ok(applied)) = (&self.probe, self.applied.lock()) else {
            return Vec::new();
        };
        if let Some(name) = &probe.name {
            if applied.is_empty() {
                return vec![name.clone()];
            }
            return Vec::new();
        }
        let covered: BTreeSet<u32> = probe.policy.rules_covered(probe.scope).collect();
        let mut ids = Vec::new();
        for (position, id) in (0..).zip(probe.policy.rule_ids()) {
            if covered.contains(&position) && !applied.contains(&position) {
                ids.push(id.clone());
            }
        }
        ids
    }
}
