//! The five advisory tools, from their parameters to their payloads.
//!
//! They keep no state: callers bring their history. The MCP server and the Python `Policy` both
//! answer through [`Tool::answer`].

mod call;
mod parameters;
mod trace;

use std::sync::Arc;

use assay_engine::{
    Decision, Meter, Policy, Scope, Verdict,
    json::{Json, Text},
};

use crate::{audit::Conclusion, failure::Failure};

/// One of the questions that a caller can ask.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    CheckArgs,
    CheckSequence,
    PolicyDecide,
    ExplainTrace,
    CheckCoverage,
}

/// A tool's payload, with what the audit says of it.
pub struct Answer {
    pub payload: Json,
    /// The policy that answered, which a reload may since have replaced.
    pub policy: Arc<Policy>,
    decisions: Vec<Decision>,
    verdict: Verdict,
    /// The ids of the obligations that a trace left unmet.
    unmet: Vec<Text>,
}

impl Answer {
    /// How the call came out, for its audit line.
    pub fn conclusion(&self) -> Conclusion<'_> {
        Conclusion {
            verdict: self.verdict,
            decisions: &self.decisions,
            unmet: &self.unmet,
            fix_applied: false,
        }
    }
}

impl Tool {
    /// In the order of `tools/list`.
    pub const ALL: [Tool; 5] = [
        Tool::CheckArgs,
        Tool::CheckSequence,
        Tool::PolicyDecide,
        Tool::ExplainTrace,
        Tool::CheckCoverage,
    ];

    /// The tool that has this public name.
    pub fn named(name: &str) -> Result<Tool, Failure> {
        Tool::ALL
            .into_iter()
            .find(|tool| tool.name() == name)
            .ok_or(Failure::UnknownTool)
    }

    /// Its public name.
    pub fn name(self) -> &'static str {
        match self {
            Tool::CheckArgs => "assay_check_args",
            Tool::CheckSequence => "assay_check_sequence",
            Tool::PolicyDecide => "assay_policy_decide",
            Tool::ExplainTrace => "assay_explain_trace",
            Tool::CheckCoverage => "assay_check_coverage",
        }
    }

    /// Its parameters, how many of the first are required, and the hint for any other.
    pub fn parameters(self) -> (&'static [&'static str], usize, &'static str) {
        match self {
            Tool::CheckArgs => (
                &["target_tool", "args", "context"],
                2,
                "the parameters are `target_tool`, `args` and, optionally, `context`",
            ),
            Tool::CheckSequence => (
                &["candidate_tool", "previous_calls", "args", "context"],
                2,
                "the parameters are `candidate_tool`, `previous_calls` and, optionally, `args` and `context`",
            ),
            Tool::PolicyDecide => (
                &["target_tool", "args", "previous_calls", "context"],
                2,
                "the parameters are `target_tool`, `args`, `previous_calls` and `context`",
            ),
            Tool::ExplainTrace => (
                &["trace", "context"],
                1,
                "the parameters are `trace` and, optionally, `context`",
            ),
            Tool::CheckCoverage => (
                &["traces", "threshold", "context"],
                1,
                "the parameters are `traces` and, optionally, `threshold` and `context`",
            ),
        }
    }

    /// Checks `arguments` against the tool's parameters, and answers.
    pub fn answer(
        self,
        policy: Arc<Policy>,
        arguments: &Json,
        meter: &Meter,
    ) -> Result<Answer, Failure> {
        let (names, required, hint) = self.parameters();
        // Suites have an `on_error`, and callers copy it. Here it means nothing.
        let is_known = |key: &str| names.contains(&key) || key == "on_error";
        let has_unknown = arguments.members().iter().any(|(key, _)| !is_known(key));
        let lacks_required = names
            .iter()
            .take(required)
            .any(|name| arguments.given(name).is_none());
        if has_unknown || lacks_required {
            return Err(Failure::InvalidRequest(hint));
        }
        match self {
            Tool::CheckArgs => call::decide(policy, Scope::Args, arguments, meter),
            Tool::CheckSequence => call::decide(policy, Scope::Sequence, arguments, meter),
            Tool::PolicyDecide => call::decide(policy, Scope::Everything, arguments, meter),
            Tool::ExplainTrace => trace::explain(policy, arguments, meter),
            Tool::CheckCoverage => trace::coverage(policy, arguments, meter),
        }
    }
}
