//! The two tools that judge whole traces.

use std::sync::Arc;

use assay_engine::{
    Decision, Meter, Obligation, Policy, Scope, Verdict, Violation,
    json::{Json, Text},
    object,
};
use assay_traces::Recorded;
use foldhash::HashSet;

use super::{Answer, parameters};
use crate::{
    failure::Failure,
    replay::{Listener, Replay, ResultVerdict},
};

const DEFAULT_THRESHOLD: f64 = 80.0;

/// Gives `listener` the decision on each call, and returns the obligations that applied.
fn judge(
    policy: &Policy,
    trace: Option<&Json>,
    context: Option<Json>,
    meter: &Meter,
    listener: &mut dyn Listener,
) -> Result<Vec<Obligation>, Failure> {
    let mut replay =
        Replay::new(policy, Scope::Everything, Some(jiff::Timestamp::now())).with_context(context);
    for item in parameters::list(trace, "a trace must be a list of calls")? {
        replay.feed_entry(parameters::entry(item)?, meter, listener)?;
    }
    replay.close(meter, listener)
}

fn verdict(is_allowed: bool) -> Verdict {
    if is_allowed {
        Verdict::Allow
    } else {
        Verdict::Deny
    }
}

/// Collects the decision on each call of a trace.
#[derive(Default)]
struct Explanation {
    steps: Vec<Json>,
    objections: Vec<Decision>,
}

impl Listener for Explanation {
    fn wants(&self, _: &str) -> bool {
        true
    }

    fn hear(&mut self, _: usize, recorded: &Recorded, decision: Decision) {
        let payload = decision.payload(Scope::Everything, recorded.call.args.as_ref());
        let mut step = vec![("tool".into(), Json::from(&recorded.call.tool))];
        step.extend_from_slice(payload.members());
        self.steps.push(Json::from_iter(step));
        if decision.verdict() != Verdict::Allow {
            self.objections.push(decision);
        }
    }

    fn hear_of_result(&mut self, position: usize, _: &Recorded, verdict: ResultVerdict) {
        let decision = verdict.decision;
        if let Some(violations) = Json::some(decision.violations.iter().map(Violation::to_json))
            && let Some(step) = self.steps.get_mut(position)
        {
            *step = step.with("result_violations", violations);
            self.objections.push(decision);
        }
    }
}

pub(super) fn explain(
    policy: Arc<Policy>,
    arguments: &Json,
    meter: &Meter,
) -> Result<Answer, Failure> {
    let mut explanation = Explanation::default();
    let context = parameters::context(arguments)?;
    let obligations = judge(
        &policy,
        arguments.get("trace"),
        context,
        meter,
        &mut explanation,
    )?;
    let Explanation { steps, objections } = explanation;
    let (mut unmet, mut warnings) = (Vec::new(), Vec::new());
    for obligation in obligations {
        match obligation.violation {
            Some(warning) if obligation.warns => warnings.push(warning.to_json()),
            Some(violation) => unmet.push(violation.rule),
            None => {}
        }
    }
    let is_allowed = objections.is_empty() && unmet.is_empty();
    Ok(Answer {
        payload: object! {
            "allowed" => is_allowed,
            "steps" => Json::some(steps),
            "unmet" => Json::some(&unmet),
            "warnings" => Json::some(warnings),
        },
        decisions: objections,
        verdict: verdict(is_allowed),
        unmet,
        policy,
    })
}

/// In how many traces a rule had something to judge, and in how many it was broken.
struct RuleCoverage<'a> {
    id: &'a Text,
    applied: usize,
    violated: usize,
}

pub(super) fn coverage(
    policy: Arc<Policy>,
    arguments: &Json,
    meter: &Meter,
) -> Result<Answer, Failure> {
    let threshold = threshold(arguments).ok_or(Failure::InvalidRequest(
        "`threshold` must be a number from 0 to 100",
    ))?;
    let mut rules: Vec<_> = policy
        .rule_ids()
        .map(|id| RuleCoverage {
            id,
            applied: 0,
            violated: 0,
        })
        .collect();
    for trace in parameters::list(arguments.get("traces"), "`traces` must be a list of traces")? {
        count_trace(
            &policy,
            trace,
            parameters::context(arguments)?,
            &mut rules,
            meter,
        )?;
    }
    let idle: Vec<_> = rules
        .iter()
        .filter(|rule| rule.applied == 0)
        .map(|rule| rule.id)
        .collect();
    let percent = 100.0 * (rules.len() - idle.len()) as f64 / rules.len() as f64;
    let rounded = (percent * 100.0).round() / 100.0;
    let listed = rules.iter().map(|rule| {
        object! { "id" => rule.id, "applied" => rule.applied, "violated" => rule.violated }
    });
    Ok(Answer {
        payload: object! {
            "allowed" => percent >= threshold,
            "coverage_pct" => Json::parse(rounded.to_string().as_bytes()).ok(),
            "rules" => Json::list(listed),
            "not_exercised" => Json::some(idle),
        },
        decisions: Vec::new(),
        verdict: verdict(percent >= threshold),
        unmet: Vec::new(),
        policy,
    })
}

fn threshold(arguments: &Json) -> Option<f64> {
    let Some(given) = arguments.given("threshold") else {
        return Some(DEFAULT_THRESHOLD);
    };
    let percent = given.as_number()?.as_str().parse().ok();
    percent.filter(|percent| (0.0..=100.0).contains(percent))
}

/// The rules that had something to judge in one trace, and those that it broke.
#[derive(Default)]
struct Exercise {
    applied: HashSet<u32>,
    violated: HashSet<Text>,
}

impl Listener for Exercise {
    fn wants(&self, _: &str) -> bool {
        true
    }

    fn hear(&mut self, _: usize, _: &Recorded, decision: Decision) {
        self.applied.extend(decision.applied);
        let rules = decision
            .violations
            .into_iter()
            .map(|violation| violation.rule);
        self.violated.extend(rules);
    }

    fn hear_of_result(&mut self, position: usize, recorded: &Recorded, verdict: ResultVerdict) {
        let decision = verdict.decision;
        self.hear(position, recorded, decision);
    }
}

fn count_trace(
    policy: &Policy,
    trace: &Json,
    context: Option<Json>,
    rules: &mut [RuleCoverage],
    meter: &Meter,
) -> Result<(), Failure> {
    let mut exercise = Exercise::default();
    let obligations = judge(policy, Some(trace), context, meter, &mut exercise)?;
    let Exercise {
        mut applied,
        mut violated,
    } = exercise;
    for obligation in obligations {
        applied.insert(obligation.position);
        if let Some(violation) = obligation.violation
            && !obligation.warns
        {
            violated.insert(violation.rule);
        }
    }
    meter.spend(rules.len())?;
    for (position, rule) in (0..).zip(rules) {
        rule.applied += usize::from(applied.contains(&position));
        rule.violated += usize::from(violated.contains(rule.id));
    }
    Ok(())
}
