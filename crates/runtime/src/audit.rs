//! One line for each tool call. It names rules and tools, and never holds an argument.

use std::time::Instant;

use assay_engine::{
    Decision, Policy, Verdict,
    json::{Json, Text},
    object,
};

use crate::{
    Failure,
    log::{self, Level},
    metrics,
};

pub struct Audit<'a> {
    pub started: Instant,
    pub request_id: Option<&'a Json>,
    /// One of ours, never a caller's text: it labels metrics.
    pub tool: &'static str,
    pub target_tool: Option<&'a str>,
    pub policy: &'a Policy,
}

/// How a call came out.
pub struct Conclusion<'a> {
    pub verdict: Verdict,
    pub decisions: &'a [Decision],
    /// Rules that are broken apart from any one call.
    pub unmet: &'a [Text],
    /// The proxy forwarded corrected arguments.
    pub fix_applied: bool,
}

fn short(text: &str) -> &str {
    text.split_at(text.floor_char_boundary(256)).0
}

impl Audit<'_> {
    pub fn write(&self, found: Result<Conclusion, Failure>) {
        let duration = self.started.elapsed();
        let (outcome, reason_code) = match found.as_ref().map(|it| it.verdict) {
            Ok(Verdict::Allow) => ("allow", "OK"),
            Ok(Verdict::Deny) => ("deny", "VIOLATION"),
            Ok(Verdict::Ask) => ("ask", "APPROVAL"),
            Err(failure) => ("error", failure.code()),
        };
        let (decisions, unmet, fix_applied) = found.map_or((&[][..], &[][..], false), |it| {
            (it.decisions, it.unmet, it.fix_applied)
        });
        let mut rules: Vec<&Text> = decisions
            .iter()
            .flat_map(|it| it.violations.iter().chain(&it.approvals))
            .map(|it| &it.rule)
            .chain(unmet)
            .collect();
        rules.sort_unstable();
        rules.dedup();
        let fix_offered = fix_applied || decisions.iter().any(|it| it.fix.is_some());
        metrics::count(
            self.tool,
            outcome,
            reason_code,
            &rules,
            fix_offered,
            duration,
        );
        if !log::enabled(Level::Info) {
            return;
        }
        log::json(&object! {
            "time" => jiff::Timestamp::now().to_string(),
            "request_id" => self.request_id.map_or(Json::Null, |id| if id.size(256) > 256 { short(&id.to_plain()).into() } else { id.clone() }),
            "tool" => self.tool,
            "target_tool" => self.target_tool.map_or(Json::Null, |tool| short(tool).into()),
            "duration_us" => duration.as_micros() as usize,
            "outcome" => outcome,
            "reason_code" => reason_code,
            "rules" => Json::list(rules),
            "fix_offered" => fix_offered,
            "fix_applied" => fix_applied.then_some(true),
            "policy_hash" => self.policy.hash(),
            "rule_results" => log::enabled(Level::Debug).then(|| self.rule_results(decisions)),
        });
    }

    fn rule_results(&self, decisions: &[Decision]) -> Json {
        let result = |(position, id): (u32, &Text)| {
            let names = |list: fn(&Decision) -> &[assay_engine::Violation]| {
                decisions.iter().flat_map(list).any(|it| it.rule == *id)
            };
            let result = match () {
                () if names(|it| &it.violations) => "fail",
                () if names(|it| &it.approvals) => "ask",
                () if names(|it| &it.warnings) => "warn",
                () if decisions.iter().any(|it| it.applied.contains(&position)) => "pass",
                () => return None,
            };
            Some((id.clone(), result.into()))
        };
        (0..)
            .zip(self.policy.rule_ids())
            .filter_map(result)
            .collect()
    }
}
