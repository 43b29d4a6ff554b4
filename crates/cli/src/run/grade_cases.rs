//! Deciding the cases of a test, and comparing each decision with the expected one.

use std::time::Instant;

use assay_engine::{Decision, Entry, Policy, Scope, Verdict};
use assay_runtime::{
    Failure, fail_closed, inject,
    replay::{NoListener, Replay},
};

use super::{
    case::Case,
    check_error::CheckError,
    results::{CaseFailure, Difference},
    schedule::ScheduledAssertion,
    settings::Settings,
};

/// What came of a test's cases.
#[derive(Default)]
pub(super) struct CaseResults {
    /// How many got a decision.
    pub(super) judged: usize,
    pub(super) failures: Vec<CaseFailure>,
    /// About those that passed, perhaps for a typo.
    pub(super) notes: Vec<String>,
    pub(super) errors: Vec<CheckError>,
}

/// Holds each case to the policy of `assertion`, and notes there which rules had one to judge.
pub(super) fn judge(
    cases: &[Case],
    assertion: &ScheduledAssertion,
    settings: &Settings,
) -> CaseResults {
    let mut results = CaseResults::default();
    let policy = match &assertion.probe {
        Ok(probe) => &probe.policy,
        Err(error) => {
            results.errors.push(error.clone());
            return results;
        }
    };
    for case in cases {
        match case.decide(policy, settings) {
            Ok(decision) => {
                results.judged += 1;
                match case.compare(&decision) {
                    Some(failure) => results.failures.push(failure),
                    None => results.notes.extend(case.doubt(&decision)),
                }
                assertion.exercised.add(decision.applied);
            }
            Err(failure) => {
                let subject = format!("{}:{}: checking this case", case.file, case.line);
                let error = CheckError::of_failure(&subject, failure, settings.timeout);
                results.errors.push(error);
            }
        }
    }
    results
}

impl Case {
    fn decide(&self, policy: &Policy, settings: &Settings) -> Result<Decision, Failure> {
        let mut call = self.call.clone();
        let now = settings.now.unwrap_or_else(jiff::Timestamp::now);
        call.time.get_or_insert(now);
        if call.context.is_none() {
            call.context = settings.context_for(policy);
        }
        fail_closed(Instant::now() + settings.timeout, |meter| {
            inject(&call.tool, meter)?;
            let mut replay =
                Replay::new(policy, Scope::Everything, None).with_context(call.context.clone());
            for entry in &self.previous_calls {
                let mut entry = entry.clone();
                if let Entry::Call(finished) = &mut entry {
                    finished.call.time = finished.call.time.or(settings.now);
                }
                replay.feed_entry(entry, meter, &mut NoListener)?;
            }
            replay.decide_next(&call, meter)
        })
    }

    /// Why a case that passes may not test what it was meant to.
    fn doubt(&self, decision: &Decision) -> Option<String> {
        let place = format!("{}:{}", self.file, self.line);
        let mut violations = decision.violations.iter();
        if let Some(violation) = violations.find(|violation| violation.evaluation_failed) {
            return Some(format!(
                "{place}: this case is refused by an error: {}",
                violation.message
            ));
        }
        if decision.verdict() == Verdict::Allow && decision.applied.is_empty() {
            return Some(format!(
                "{place}: no rule judges this call to {}",
                self.call.tool
            ));
        }
        None
    }

    /// How the decision differs from the expected one, if it does.
    fn compare(&self, decision: &Decision) -> Option<CaseFailure> {
        let mut differences = Vec::new();
        if decision.verdict() != self.verdict {
            differences.push(Difference {
                key: "decision",
                expected: self.verdict.as_str().into(),
                got: decision.verdict().as_str().into(),
            });
        }
        for (aspect, expected) in &self.expected {
            let got = aspect.observe(decision);
            if got != *expected {
                differences.push(Difference {
                    key: aspect.key(),
                    expected: expected.clone(),
                    got,
                });
            }
        }
        if differences.is_empty() {
            return None;
        }
        let reasons = decision.violations.iter().chain(&decision.approvals);
        Some(CaseFailure {
            file: self.file.clone(),
            line: self.line,
            tool: self.call.tool.clone(),
            differences,
            reasons: reasons.cloned().collect(),
        })
    }
}
