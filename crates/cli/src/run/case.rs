//! Cases: single calls that a suite spells out, each with the decision that it must get.
//!
//! A trace under `expect: fail` passes for any violation, even that of a typo. A case can also
//! name the rules, the fix and the plan.

use std::collections::BTreeSet;

use assay_engine::{
    Call, Decision, Entry, NextCall, Verdict,
    json::{Json, Text},
};

/// A call, what came before it, and what the policy must say.
pub(super) struct Case {
    /// The suite's file.
    pub(super) file: Text,
    pub(super) line: usize,
    pub(super) call: Call,
    pub(super) previous_calls: Vec<Entry>,
    pub(super) verdict: Verdict,
    /// What else the decision must hold, in the form that `observe` gives.
    pub(super) expected: Vec<(Aspect, Json)>,
}

/// A part of a decision that a case may expect.
#[derive(Clone, Copy)]
pub(super) enum Aspect {
    Rules,
    FixedArgs,
    NextCalls,
}

impl Aspect {
    /// Its key in a case.
    pub(super) fn key(self) -> &'static str {
        match self {
            Aspect::Rules => "rules",
            Aspect::FixedArgs => "fixed_args",
            Aspect::NextCalls => "next_calls",
        }
    }

    /// What a decision has of it.
    pub(super) fn observe(self, decision: &Decision) -> Json {
        match self {
            Aspect::Rules => {
                let reasons = match decision.verdict() {
                    Verdict::Deny => &decision.violations,
                    Verdict::Ask => &decision.approvals,
                    Verdict::Allow => &decision.warnings,
                };
                rule_set(reasons.iter().map(|reason| reason.rule.clone()))
            }
            Aspect::FixedArgs => match &decision.fix {
                Some(fix) => fix.args.clone(),
                None => Json::Null,
            },
            Aspect::NextCalls => Json::list(decision.next_calls.iter().map(NextCall::to_json)),
        }
    }
}

/// Neither the order of rules counts, nor how often one is broken.
pub(super) fn rule_set(ids: impl IntoIterator<Item = Text>) -> Json {
    Json::list(BTreeSet::from_iter(ids))
}
