//! What the assertions of a run found in each trace.
//!
//! Findings are kept with their trace, since tests share files. A test picks out its own by the
//! numbers of its assertions.

use assay_engine::{
    Decision, Fix, NextCall, Verdict, Violation,
    json::{Json, Text},
};

use super::{check_error::CheckError, timeline::Timeline};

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

/// A finding with the trace and the file that it is in.
#[derive(Clone, Copy)]
pub(super) struct Located<'a> {
    pub(super) file: &'a Text,
    pub(super) trace: &'a Trace,
    pub(super) finding: &'a Finding,
}

impl<'a> Located<'a> {
    /// Each of its violations, with this place.
    pub(super) fn violations(self) -> impl Iterator<Item = (Located<'a>, &'a Violation)> {
        let violations = self.finding.violations.iter();
        violations.map(move |violation| (self, violation))
    }

    /// The place as `file:line`, which editors and terminals can open.
    pub(super) fn place(&self) -> String {
        format!("{}:{}", self.file, self.finding.line)
    }

    pub(super) fn is_about_same_call(&self, other: &Located) -> bool {
        std::ptr::eq(self.trace, other.trace) && self.finding.call == other.finding.call
    }
}

/// The findings in all traces of a file.
pub(super) fn findings_in(file: &File) -> impl Iterator<Item = Located<'_>> {
    file.traces.iter().flat_map(move |trace| {
        trace.findings.iter().map(move |finding| Located {
            file: &file.name,
            trace,
            finding,
        })
    })
}
