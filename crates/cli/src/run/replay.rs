//! Checking one file's traces. Each assertion replays each trace, within a deadline of its own.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use assay_engine::{
    Decision, Meter, State, Verdict,
    json::{Json, Text},
};
use assay_runtime::{
    Failure, fail_closed,
    replay::{Listener, Replay, ResultVerdict},
};
use assay_traces::{Checker, Event, Recorded};

use super::{
    baseline::fingerprints,
    check_error::{CheckError, Code},
    coverage::Exercised,
    envelopes::unknown_envelope,
    findings::{About, Finding, FlaggedCall, Standing, Trace},
    probe::Probe,
    settings::Settings,
};

/// How much of a flagged call's arguments is kept for the terminal.
const EXCERPT_BYTES: usize = 200;

/// Checks the traces of one file.
pub(super) struct FileChecker<'a> {
    pub(super) file: Text,
    pub(super) assertions: Vec<ReadyAssertion<'a>>,
    pub(super) settings: &'a Settings,
    pub(super) progress: &'a indicatif::ProgressBar,
}

/// An assertion whose policy has loaded.
#[derive(Clone, Copy)]
pub(super) struct ReadyAssertion<'a> {
    /// Its place among all assertions of the suite.
    pub(super) number: usize,
    pub(super) probe: &'a Probe,
    pub(super) exercised: &'a Exercised,
}

impl ReadyAssertion<'_> {
    fn reads_messages(&self) -> bool {
        self.probe.policy.message_readers().next().is_some()
    }
}

/// A trace whose end has not been read yet.
pub(super) struct OpenTrace<'a> {
    report: Trace,
    runs: Vec<AssertionRun<'a>>,
}

/// The cells of global limits, by the number of the assertion whose traces share them.
pub(super) type GlobalCells = HashMap<usize, State>;

impl OpenTrace<'_> {
    /// Borrows the shared cells, or gives them back.
    pub(super) fn swap_global_cells(&mut self, shared: &mut GlobalCells) {
        for run in &mut self.runs {
            let cells = shared.entry(run.assertion.number).or_default();
            run.replay.swap_global_cells(cells);
        }
    }

    /// What was found, once the trace has ended.
    pub(super) fn into_report(mut self) -> Trace {
        // A call that waited was judged after later ones. Obligations come last.
        let findings = &mut self.report.findings;
        findings.sort_by_key(|finding| match &finding.call {
            Some(call) => call.position,
            None => usize::MAX,
        });
        findings.shrink_to_fit();
        for run in self.runs {
            run.assertion.exercised.add(run.applied);
        }
        self.report
    }
}

/// One assertion's way through one trace.
struct AssertionRun<'a> {
    assertion: ReadyAssertion<'a>,
    replay: Replay<'a>,
    /// The positions of the rules that have had a call to judge.
    applied: BTreeSet<u32>,
    spent: Duration,
    /// Its history can no longer be trusted, so it is fed no more.
    has_failed: bool,
}

/// At most `limit` bytes of a value's text.
fn excerpt(value: &Json, limit: usize) -> Text {
    let text = value.to_plain();
    if text.len() <= limit {
        return text;
    }
    let (start, _) = text.split_at(text.floor_char_boundary(limit));
    format!("{start}…").into()
}

impl<'a> FileChecker<'a> {
    /// Judges what waits for the end of a trace.
    pub(super) fn end(&self, open: &mut OpenTrace<'a>) {
        self.for_each_run(open, |replay, reporter, meter| {
            for obligation in replay.close(meter, reporter)? {
                reporter.applied.insert(obligation.position);
                if let Some(violation) = obligation.violation {
                    let number = reporter.assertion.number;
                    let mut unmet = Finding::unmet(
                        number,
                        reporter.report.line,
                        violation,
                        obligation.lacking_calls,
                    );
                    if obligation.warns {
                        unmet.standing = Standing::Warned;
                        unmet.verdict = Verdict::Allow;
                        unmet.warnings = std::mem::take(&mut unmet.violations);
                    }
                    reporter.report.findings.push(unmet);
                }
            }
            Ok(())
        });
    }

    /// Does `work` for each run that is still sound, within what is left of its deadline.
    fn for_each_run(
        &self,
        open: &mut OpenTrace<'a>,
        mut work: impl FnMut(&mut Replay, &mut Reporter, &Meter) -> Result<(), Failure>,
    ) {
        let timeout = self.settings.timeout;
        for run in open.runs.iter_mut().filter(|run| !run.has_failed) {
            let started = Instant::now();
            let deadline = started + timeout.saturating_sub(run.spent);
            let done = fail_closed(deadline, |meter| {
                let mut reporter = Reporter {
                    checker: self,
                    assertion: run.assertion,
                    applied: &mut run.applied,
                    report: &mut open.report,
                    meter,
                };
                work(&mut run.replay, &mut reporter, meter)
            });
            run.spent += started.elapsed();
            let failure = match done {
                Ok(()) if run.spent <= timeout => continue,
                Ok(()) => Failure::Timeout,
                Err(failure) => failure,
            };
            run.has_failed = true;
            let subject = format!("{}:{}: checking this trace", self.file, open.report.line);
            let error = CheckError::of_failure(&subject, failure, timeout);
            open.report.errors.push((run.assertion.number, error));
        }
    }
}

/// Adds what one assertion decides to a trace's report.
struct Reporter<'a> {
    checker: &'a FileChecker<'a>,
    assertion: ReadyAssertion<'a>,
    applied: &'a mut BTreeSet<u32>,
    report: &'a mut Trace,
    meter: &'a Meter<'a>,
}

impl Listener for Reporter<'_> {
    fn wants(&self, tool: &str) -> bool {
        self.assertion.probe.judges(tool)
    }

    fn hear(&mut self, position: usize, recorded: &Recorded, decision: Decision) {
        let call = &recorded.call;
        self.applied.extend(&decision.applied);
        if decision.lacks_args.is_some() {
            self.add_error(recorded, Code::Trace, "has no recorded arguments to check");
        } else if self.assertion.probe.uncompiled.contains(&call.tool) {
            let cause = "cannot be checked, since the server's schema for it does not compile";
            self.add_error(recorded, Code::Policy, cause);
        } else if recorded.may_be_wrapped {
            self.check_envelope(recorded);
        }
        let is_unapproved = decision.verdict() == Verdict::Ask && recorded.approved == Some(false);
        let standing = if recorded.refused {
            Standing::Stopped
        } else if is_unapproved || !decision.violations.is_empty() {
            Standing::Violation
        } else if decision.verdict() == Verdict::Ask {
            Standing::Asked
        } else if !decision.warnings.is_empty() {
            Standing::Warned
        } else {
            return;
        };
        let finding = self.finding(standing, About::Call, position, recorded, decision);
        self.report.findings.push(finding);
    }

    fn hear_of_result(&mut self, position: usize, recorded: &Recorded, verdict: ResultVerdict) {
        let decision = verdict.decision;
        self.applied.extend(&decision.applied);
        if !decision.violations.is_empty() {
            let extent = fingerprints::hash_of_result(verdict.recorded, verdict.delivered.as_ref());
            let finding = self.finding(
                Standing::Violation,
                About::Result,
                position,
                recorded,
                decision,
            );
            self.report.findings.push(Finding {
                extent: Some(extent),
                ..finding
            });
        }
    }
}

impl Reporter<'_> {
    fn finding(
        &self,
        standing: Standing,
        about: About,
        position: usize,
        recorded: &Recorded,
        decision: Decision,
    ) -> Finding {
        let call = &recorded.call;
        let mut whole_args = None;
        if self.checker.settings.keeps_timeline {
            whole_args.clone_from(&call.args);
        }
        let mut hash = None;
        if self.checker.settings.needs_fingerprints {
            hash = Some(fingerprints::hash_of_call(call));
        }
        let call = FlaggedCall {
            position,
            tool: call.tool.clone(),
            args: call.args.as_ref().map(|args| excerpt(args, EXCERPT_BYTES)),
            whole_args,
            hash,
        };
        Finding::new(
            self.assertion.number,
            standing,
            about,
            call,
            recorded.line,
            decision,
        )
    }

    fn check_envelope(&mut self, recorded: &Recorded) {
        let probe = self.assertion.probe;
        if !probe.scope.covers_args() {
            return;
        }
        let cause = match unknown_envelope(&probe.policy, &recorded.call, self.meter) {
            Ok(None) => return,
            Ok(Some(key)) => format!(
                "seems to have its arguments inside `{key}`, where the policy would refuse them. If \
                 the tool does take `{key}`, declare that in the policy"
            ),
            Err(_) => "may have its arguments in an envelope, and that could not be checked".into(),
        };
        self.add_error(recorded, Code::Trace, &cause);
    }

    fn add_error(&mut self, recorded: &Recorded, code: Code, cause: &str) {
        let place = format!("{}:{}", self.checker.file, recorded.line);
        let message = format!("{place}: the call to {} {cause}", recorded.call.tool);
        let error = CheckError::new(code, message);
        self.report.errors.push((self.assertion.number, error));
    }
}

impl<'a> Checker for FileChecker<'a> {
    type Trace = OpenTrace<'a>;
    type Report = Trace;

    fn open(&self, name: Option<Text>, line: usize) -> OpenTrace<'a> {
        let identity = name.clone();
        let name = name.unwrap_or_else(|| format!("{}:{line}", self.file).into());
        let mut runs = Vec::new();
        for &assertion in &self.assertions {
            let Probe { policy, scope, .. } = assertion.probe;
            let context = self.settings.context_for(policy);
            let mut replay = Replay::new(policy, *scope, None).with_context(context);
            if let Some(server_tools) = &self.settings.server_tools {
                replay.stand_in_for_proxy(server_tools);
            }
            runs.push(AssertionRun {
                assertion,
                replay,
                applied: BTreeSet::new(),
                spent: Duration::ZERO,
                has_failed: false,
            });
        }
        OpenTrace {
            report: Trace {
                name,
                identity,
                line,
                ..Trace::default()
            },
            runs,
        }
    }

    fn feed(&self, open: &mut OpenTrace<'a>, mut event: Event) {
        if self.settings.needs_fingerprints && open.report.identity.is_none() {
            open.report.identity = fingerprints::hash_of_opening(&event);
        }
        if self.settings.keeps_timeline {
            open.report.timeline.add(&event);
        }
        match &mut event {
            // Most policies read none, and most events of a chat are messages.
            Event::Said(_) if !self.assertions.iter().any(ReadyAssertion::reads_messages) => return,
            Event::Began(recorded) => {
                recorded.call.time = recorded.call.time.or(self.settings.now);
                open.report.calls += 1;
            }
            Event::Said(_) | Event::Ended(..) => {}
        }
        self.for_each_run(open, |replay, reporter, meter| {
            replay.feed(&event, meter, reporter)
        });
    }

    fn close(&self, mut open: OpenTrace<'a>) -> Trace {
        self.end(&mut open);
        open.into_report()
    }

    fn advance(&self, bytes: usize) {
        self.progress.inc(bytes as u64);
    }
}
