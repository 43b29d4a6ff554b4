use std::collections::HashSet;

use super::{
    results::{CheckError, Code, File, Standing, Status, TestResult, Trace},
    schedule::{Plan, Planned},
    suite::OnError,
};

impl<'a> Plan<'a> {
    pub(super) fn conclude(&self, planned: &Planned<'a>, files: &'a [File]) -> TestResult<'a> {
        let files: Vec<_> = planned
            .files
            .iter()
            .filter_map(|number| files.get(*number))
            .collect();
        let traces = || {
            files
                .iter()
                .flat_map(|file| file.traces.iter().map(move |trace| (*file, trace)))
        };
        let mut shared: Vec<_> = planned
            .unavailable
            .iter()
            .chain(files.iter().flat_map(|file| &file.errors))
            .cloned()
            .collect();
        if shared.is_empty() && traces().all(|(_, trace)| trace.calls == 0) {
            shared.push(CheckError {
                code: Code::Trace,
                message: "the test's traces hold no call at all".into(),
            });
        }
        let is_void = |file: &&&File| {
            planned.test.expects_failure && file.traces.is_empty() && file.errors.is_empty()
        };
        shared.extend(files.iter().filter(is_void).map(|file| CheckError {
            code: Code::Trace,
            message: format!("`{}` holds no trace to catch", file.name),
        }));
        let assertions = || {
            planned
                .assertions
                .clone()
                .filter_map(|number| Some((number, self.assertions.get(number)?)))
        };
        let (mut errors, mut seen) = (Vec::new(), HashSet::new());
        for (number, assertion) in assertions() {
            let own = traces()
                .flat_map(|(_, trace)| &trace.errors)
                .filter(|(owner, _)| *owner == number)
                .map(|(_, error)| error);
            let all = assertion
                .probe
                .as_ref()
                .err()
                .into_iter()
                .chain(&shared)
                .chain(own);
            errors.extend(
                all.filter(|error| seen.insert((*error, assertion.on_error)))
                    .map(|error| (error.clone(), assertion.on_error)),
            );
        }
        let is_caught = |trace: &Trace| {
            trace.findings.iter().any(|it| {
                it.standing == Standing::Violation && planned.assertions.contains(&it.assertion)
            })
        };
        // A trace that was not wholly checked is that error's to answer for.
        let was_checked = |file: &File, trace: &Trace| {
            assertions().all(|(number, it)| {
                it.probe.is_ok() && trace.errors.iter().all(|(owner, _)| *owner != number)
            }) && (file.errors.is_empty() || file.traces.len() > 1)
        };
        let missed: Vec<_> = traces()
            .filter(|(file, trace)| {
                planned.test.expects_failure && !is_caught(trace) && was_checked(file, trace)
            })
            .collect();
        let status = match () {
            () if !missed.is_empty()
                || !planned.test.expects_failure && traces().any(|(_, trace)| is_caught(trace)) =>
            {
                Status::Fail
            }
            () if errors
                .iter()
                .any(|(_, on_error)| *on_error == OnError::Block) =>
            {
                Status::Error
            }
            () if !errors.is_empty() => Status::Warn,
            () => Status::Pass,
        };
        let mut named = HashSet::new();
        let not_exercised = assertions()
            .flat_map(|(_, it)| it.not_exercised())
            .filter(|id| named.insert(id.clone()))
            .collect();
        TestResult {
            test: planned.test,
            status,
            files: files.clone(),
            assertions: planned.assertions.clone(),
            errors,
            missed,
            not_exercised,
        }
    }
}
