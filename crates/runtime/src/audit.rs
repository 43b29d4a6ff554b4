//! The audit log: one line for each tool call.
//!
//! A line names rules, tools and fields, and never holds a value, since values may be secret. Every
//! call is counted in the metrics, whether or not its line is written.

use std::time::{Duration, Instant};

use assay_engine::{
    Decision, Policy, Verdict, Violation,
    json::{Json, Text},
    object,
};

use crate::{
    enforcer::{Admission, Next},
    failure::Failure,
    log::{self, Level},
    metrics,
};

/// How much of a caller's text a line may hold.
const MAX_TEXT_BYTES: usize = 256;
const MAX_FIELDS: usize = 20;

/// The call that an audit line is about.
pub struct Audit<'a> {
    /// When the request arrived.
    pub started: Instant,
    /// The id that the caller gave the request.
    pub request_id: Option<&'a Json>,
    /// Which part of Assay answered. It labels metrics, so it is never a caller's text.
    pub tool: &'static str,
    /// The agent's tool that was judged.
    pub target_tool: Option<&'a str>,
    /// The policy that was in force.
    pub policy: &'a Policy,
    /// What only an enforcing host knows.
    pub enforcement: Enforcement<'a>,
}

/// The circumstances of a call at an enforcing host.
#[derive(Default)]
pub struct Enforcement<'a> {
    /// The conversation's name, which must be no secret.
    pub conversation: Option<&'a str>,
    /// The call was only observed, and ran whatever the verdict.
    pub is_observed: bool,
    /// What came of asking a person.
    pub approval: Option<&'static str>,
    /// The arguments that a fix changed.
    pub fixed_fields: Vec<Text>,
}

/// How a call came out.
pub struct Conclusion<'a> {
    /// The verdict on the request as a whole.
    pub verdict: Verdict,
    /// The decision on each call that the request had judged.
    pub decisions: &'a [Decision],
    /// Rules that are broken apart from any one call.
    pub unmet: &'a [Text],
    /// The proxy forwarded corrected arguments.
    pub fix_applied: bool,
}

impl Conclusion<'_> {
    /// That of a call at an enforcing host. One that `is_observed` runs whatever the verdict.
    pub fn of(admission: &Admission, is_observed: bool) -> Conclusion<'_> {
        let verdict = match (&admission.next, admission.verdict) {
            (Next::Run(_), _) if !is_observed => Verdict::Allow,
            // A person said no, or said yes to other arguments.
            (Next::Refuse, Verdict::Allow) => Verdict::Deny,
            (_, verdict) => verdict,
        };
        Conclusion {
            verdict,
            decisions: std::slice::from_ref(&admission.decision),
            unmet: &[],
            fix_applied: matches!(admission.next, Next::Run(_)) && admission.is_fixed,
        }
    }
}

impl Audit<'_> {
    /// The line alone, for a host that has a log of its own.
    pub fn to_json(&self, conclusion: Result<Conclusion, Failure>) -> Json {
        self.line(AuditSummary::of(conclusion), self.started.elapsed())
    }

    /// Counts the call in the metrics and, unless the log level is above `info`, writes its line.
    pub fn write(&self, conclusion: Result<Conclusion, Failure>) {
        let duration = self.started.elapsed();
        let summary = AuditSummary::of(conclusion);
        metrics::count(
            self.tool,
            summary.outcome,
            summary.reason_code,
            &summary.rules,
            summary.fix_offered,
            duration,
        );
        if log::enabled(Level::Info) {
            log::json(&self.line(summary, duration));
        }
    }

    fn line(&self, summary: AuditSummary, duration: Duration) -> Json {
        let is_debugging = log::enabled(Level::Debug);
        object! {
            "time" => jiff::Timestamp::now().to_string(),
            "request_id" => self.request_id.map_or(Json::Null, truncate_id),
            "tool" => self.tool,
            "target_tool" => self.target_tool.map_or(Json::Null, |tool| truncate(tool).into()),
            "duration_us" => duration.as_micros() as usize,
            "outcome" => summary.outcome,
            "reason_code" => summary.reason_code,
            "rules" => Json::list(summary.rules),
            "fix_offered" => summary.fix_offered,
            "fix_applied" => summary.fix_applied.then_some(true),
            "policy_hash" => self.policy.hash(),
            "conversation" => self.enforcement.conversation.map(truncate),
            "fields" => self.fields(summary.decisions),
            "observed" => self.enforcement.is_observed.then_some(true),
            "approval" => self.enforcement.approval,
            "rule_results" => is_debugging.then(|| self.rule_results(summary.decisions)),
        }
    }

    /// The names of the fields that were at fault or were fixed.
    fn fields(&self, decisions: &[Decision]) -> Json {
        let violations = decisions.iter().flat_map(|decision| &decision.violations);
        let mut fields: Vec<_> = violations
            .filter_map(|violation| violation.field.as_ref())
            .chain(&self.enforcement.fixed_fields)
            .map(|field| truncate(field))
            .collect();
        fields.sort_unstable();
        fields.dedup();
        fields.truncate(MAX_FIELDS);
        Json::list(fields)
    }

    /// What each rule that had a call to judge made of it, by the rule's id.
    fn rule_results(&self, decisions: &[Decision]) -> Json {
        let mut results = Vec::new();
        for (position, id) in (0..).zip(self.policy.rule_ids()) {
            if let Some(result) = rule_result(position, id, decisions) {
                results.push((id.clone(), Json::from(result)));
            }
        }
        Json::from_iter(results)
    }
}

/// What the line and the metrics say of a conclusion or a failure.
struct AuditSummary<'a> {
    outcome: &'static str,
    reason_code: &'static str,
    decisions: &'a [Decision],
    /// The rules that refused or asked, sorted and each named once.
    rules: Vec<&'a Text>,
    fix_offered: bool,
    fix_applied: bool,
}

impl<'a> AuditSummary<'a> {
    fn of(conclusion: Result<Conclusion<'a>, Failure>) -> Self {
        match conclusion {
            Ok(conclusion) => AuditSummary::of_conclusion(&conclusion),
            Err(failure) => AuditSummary::of_failure(failure),
        }
    }

    fn of_conclusion(conclusion: &Conclusion<'a>) -> Self {
        let (outcome, reason_code) = match conclusion.verdict {
            Verdict::Allow => ("allow", "OK"),
            Verdict::Deny => ("deny", "VIOLATION"),
            Verdict::Ask => ("ask", "APPROVAL"),
        };
        let decisions = conclusion.decisions;
        let mut rules: Vec<&Text> = decisions
            .iter()
            .flat_map(Decision::objecting_rules)
            .chain(conclusion.unmet)
            .collect();
        rules.sort_unstable();
        rules.dedup();
        let has_fix = decisions.iter().any(|decision| decision.fix.is_some());
        AuditSummary {
            outcome,
            reason_code,
            decisions,
            rules,
            fix_offered: has_fix || conclusion.fix_applied,
            fix_applied: conclusion.fix_applied,
        }
    }

    fn of_failure(failure: Failure) -> Self {
        AuditSummary {
            outcome: "error",
            reason_code: failure.code(),
            decisions: &[],
            rules: Vec::new(),
            fix_offered: false,
            fix_applied: false,
        }
    }
}

/// The worst that a rule made of any of the calls, or `None` if it had none to judge.
fn rule_result(position: u32, id: &Text, decisions: &[Decision]) -> Option<&'static str> {
    let is_in = |list: &[Violation]| list.iter().any(|violation| violation.rule == *id);
    if decisions.iter().any(|decision| is_in(&decision.violations)) {
        Some("fail")
    } else if decisions.iter().any(|decision| is_in(&decision.approvals)) {
        Some("ask")
    } else if decisions.iter().any(|decision| is_in(&decision.warnings)) {
        Some("warn")
    } else if decisions
        .iter()
        .any(|decision| decision.applied.contains(&position))
    {
        Some("pass")
    } else {
        None
    }
}

fn truncate(text: &str) -> &str {
    let (start, _) = text.split_at(text.floor_char_boundary(MAX_TEXT_BYTES));
    start
}

/// An id as it came, or the start of its text if it is too long.
fn truncate_id(id: &Json) -> Json {
    if id.size(MAX_TEXT_BYTES) > MAX_TEXT_BYTES {
        truncate(&id.to_plain()).into()
    } else {
        id.clone()
    }
}
