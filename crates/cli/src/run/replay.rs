//! Checking one file's traces: each call is judged against what preceded it, as it would have been live.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
    time::{Duration, Instant},
};

use assay_engine::{
    Decision, Meter, Outcome, State, Ticket, Verdict,
    json::{Json, Text},
};
use assay_runtime::{Failure, fail_closed};
use assay_traces::{Checker, Event, Recorded};

use super::{
    probe::Probe,
    results::{CheckError, Code, Finding, Standing, TimelineEntry, Trace},
};

pub(super) struct Replay<'a> {
    pub(super) file: &'a Text,
    /// Each with its number among all assertions, and the rules that have had a call to judge.
    pub(super) probes: Vec<(usize, &'a Probe, &'a Mutex<BTreeSet<u32>>)>,
    pub(super) timeout: Duration,
    pub(super) now: Option<jiff::Timestamp>,
    pub(super) keeps_steps: bool,
    pub(super) progress: &'a indicatif::ProgressBar,
}

/// One probe's view of one trace.
#[derive(Default)]
pub(super) struct View {
    state: State,
    running: HashMap<usize, Ticket>,
    applied: BTreeSet<u32>,
    spent: Duration,
    /// Its history can no longer be trusted.
    has_failed: bool,
}

/// At most `limit` bytes of a value's text.
fn excerpt(value: &Json, limit: usize) -> Text {
    let text = value.to_plain();
    if text.len() <= limit {
        text
    } else {
        format!("{}…", text.split_at(text.floor_char_boundary(limit)).0).into()
    }
}

impl Replay<'_> {
    /// Runs `work` for each probe that is still sound, within what is left of its deadline.
    fn each(
        &self,
        (trace, views): &mut (Trace, Vec<View>),
        mut work: impl FnMut(usize, &Probe, &mut View, &mut Trace, &Meter) -> Result<(), Failure>,
    ) {
        for ((number, probe, _), view) in self
            .probes
            .iter()
            .zip(views)
            .filter(|(_, view)| !view.has_failed)
        {
            let started = Instant::now();
            let done = fail_closed(started + self.timeout.saturating_sub(view.spent), |meter| {
                work(*number, probe, view, trace, meter)
            });
            view.spent += started.elapsed();
            let (code, cause) = match done {
                Ok(()) if view.spent <= self.timeout => continue,
                Ok(()) | Err(Failure::Timeout) => (
                    Code::Timeout,
                    format!("took longer than {} ms", self.timeout.as_millis()),
                ),
                Err(_) => (Code::Internal, "met an internal error".into()),
            };
            view.has_failed = true;
            trace.errors.push((
                *number,
                CheckError {
                    code,
                    message: format!("{}:{}: checking this trace {cause}", self.file, trace.line),
                },
            ));
        }
    }

    fn judge(
        &self,
        number: usize,
        probe: &Probe,
        recorded: &Recorded,
        decision: Decision,
        trace: &mut Trace,
    ) {
        let Recorded { call, line, .. } = recorded;
        let error = |code, cause: &str| {
            (
                number,
                CheckError {
                    code,
                    message: format!("{}:{line}: the call to {} {cause}", self.file, call.tool),
                },
            )
        };
        if decision.lacks_args.is_some() {
            trace
                .errors
                .push(error(Code::Trace, "has no recorded arguments to check"));
        } else if probe.uncompiled.contains(&call.tool) {
            trace.errors.push(error(
                Code::Policy,
                "cannot be checked, since the server's schema for it does not compile",
            ));
        }
        let is_unapproved = decision.verdict() == Verdict::Ask && recorded.approved == Some(false);
        let standing = match recorded.refused {
            true => Standing::Stopped,
            false if is_unapproved || !decision.violations.is_empty() => Standing::Violation,
            false if !decision.warnings.is_empty() => Standing::Warned,
            false => return,
        };
        let args = call
            .args
            .as_ref()
            .map(|args| excerpt(args, if self.keeps_steps { 4000 } else { 200 }));
        trace.findings.push(Finding::new(
            number,
            standing,
            Some((trace.calls, call.tool.clone(), args)),
            *line,
            decision,
        ));
    }
}

impl Checker for Replay<'_> {
    type Trace = (Trace, Vec<View>);
    type Report = Trace;

    fn open(&self, name: Option<Text>, line: usize) -> Self::Trace {
        let name = name.unwrap_or_else(|| format!("{}:{line}", self.file).into());
        (
            Trace {
                name,
                line,
                ..Trace::default()
            },
            self.probes.iter().map(|_| View::default()).collect(),
        )
    }

    fn feed(&self, open: &mut Self::Trace, event: Event) {
        match event {
            Event::Began(mut recorded) => {
                recorded.call.time = recorded.call.time.or(self.now);
                let call = &recorded.call;
                self.each(open, |number, probe, view, trace, meter| {
                    assay_runtime::inject(&call.tool, meter)?;
                    if probe.judges(&call.tool) {
                        let decision =
                            probe.policy.decide(call, probe.scope, &view.state, meter)?;
                        view.applied.extend(&decision.applied);
                        self.judge(number, probe, &recorded, decision, trace);
                    }
                    if !recorded.refused && probe.scope.covers_history() {
                        let ticket = probe.policy.begin(call, &mut view.state, meter)?;
                        view.running
                            .extend(ticket.is_watched().then_some((trace.calls, ticket)));
                    }
                    Ok(())
                });
                open.0.calls += 1;
                open.0.steps.extend(self.keeps_steps.then(|| TimelineEntry {
                    tool: call.tool.clone(),
                    line: recorded.line,
                    args: call.args.as_ref().map(|args| excerpt(args, 400)),
                    sent_args: recorded.sent_args.as_ref().map(|args| excerpt(args, 400)),
                    end: if recorded.refused {
                        "refused"
                    } else {
                        "no result"
                    },
                    result: None,
                }));
            }
            Event::Ended(position, outcome) => {
                self.each(open, |_, probe, view, _, meter| {
                    Ok(view.running.remove(&position).map_or(Ok(()), |ticket| {
                        probe
                            .policy
                            .settle(ticket, &outcome, &mut view.state, meter)
                    })?)
                });
                if let Some(step) = open.0.steps.get_mut(position) {
                    (step.end, step.result) = match &outcome {
                        Outcome::Returned(result) => {
                            ("returned", result.as_ref().map(|it| excerpt(it, 160)))
                        }
                        Outcome::Failed => ("failed", None),
                        Outcome::Unknown => ("outcome unknown", None),
                    };
                }
            }
        }
    }

    fn close(&self, mut open: Self::Trace) -> Trace {
        self.each(&mut open, |number, probe, view, trace, meter| {
            let obligations = if probe.scope.covers_history() {
                probe.policy.obligations(&view.state, meter)?
            } else {
                Vec::new()
            };
            for (position, unmet) in obligations {
                view.applied.insert(position);
                trace
                    .findings
                    .extend(unmet.map(|unmet| Finding::unmet(number, trace.line, unmet)));
            }
            Ok(())
        });
        for ((.., applied), view) in self.probes.iter().zip(open.1) {
            applied
                .lock()
                .unwrap_or_else(|poisoned| poisoned.into_inner())
                .extend(view.applied);
        }
        open.0.findings.shrink_to_fit();
        open.0
    }

    fn advance(&self, bytes: usize) {
        self.progress.inc(bytes as u64);
    }
}
