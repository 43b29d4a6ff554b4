//! The five tools: from their parameters to their payloads.

use std::sync::Arc;

use assay_engine::{
    Call, Cells, Decision, Entry, Meter, NoHistory, Policy, Scope, State, Verdict,
    json::{Json, Text},
    object,
};

use crate::{Failure, audit::Conclusion, failure::inject};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    CheckArgs,
    CheckSequence,
    PolicyDecide,
    ExplainTrace,
    CheckCoverage,
}

pub struct Answer {
    pub payload: Json,
    pub decisions: Vec<Decision>,
    pub policy: Arc<Policy>,
    verdict: Verdict,
    unmet: Vec<Text>,
}

impl Answer {
    pub fn conclusion(&self) -> Conclusion<'_> {
        Conclusion {
            verdict: self.verdict,
            decisions: &self.decisions,
            unmet: &self.unmet,
            fix_applied: false,
        }
    }
}

fn invalid<T>(hint: &'static str) -> Result<T, Failure> {
    Err(Failure::InvalidRequest(hint))
}

impl Tool {
    pub const ALL: [Tool; 5] = [
        Tool::CheckArgs,
        Tool::CheckSequence,
        Tool::PolicyDecide,
        Tool::ExplainTrace,
        Tool::CheckCoverage,
    ];

    pub fn named(name: &str) -> Result<Tool, Failure> {
        Tool::ALL
            .into_iter()
            .find(|tool| tool.name() == name)
            .ok_or(Failure::UnknownTool)
    }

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
                &["target_tool", "args"],
                2,
                "the parameters are `target_tool` and `args`",
            ),
            Tool::CheckSequence => (
                &["candidate_tool", "previous_calls", "args"],
                2,
                "the parameters are `candidate_tool`, `previous_calls` and, optionally, `args`",
            ),
            Tool::PolicyDecide => (
                &["target_tool", "args", "previous_calls"],
                2,
                "the parameters are `target_tool`, `args` and `previous_calls`",
            ),
            Tool::ExplainTrace => (&["trace"], 1, "the only parameter is `trace`"),
            Tool::CheckCoverage => (
                &["traces", "threshold"],
                1,
                "the parameters are `traces` and, optionally, `threshold`",
            ),
        }
    }

    pub fn answer(
        self,
        policy: Arc<Policy>,
        arguments: &Json,
        meter: &Meter,
    ) -> Result<Answer, Failure> {
        let (names, required, hint) = self.parameters();
        // Suites have an `on_error`, and callers copy it. Here it means nothing.
        let is_unknown =
            |(key, _): &(Text, Json)| !names.contains(&key.as_str()) && key != "on_error";
        if arguments.members().iter().any(is_unknown)
            || names
                .iter()
                .take(required)
                .any(|name| arguments.given(name).is_none())
        {
            return invalid(hint);
        }
        match self {
            Tool::CheckArgs => decide(policy, Scope::Args, arguments, meter),
            Tool::CheckSequence => decide(policy, Scope::Sequence, arguments, meter),
            Tool::PolicyDecide => decide(policy, Scope::Everything, arguments, meter),
            Tool::ExplainTrace => explain(policy, arguments, meter),
            Tool::CheckCoverage => cover(policy, arguments, meter),
        }
    }
}

fn checked_args(args: Option<&Json>) -> Result<Option<Json>, Failure> {
    match args {
        None | Some(Json::Object(_) | Json::String(_)) => Ok(args.cloned()),
        Some(_) => invalid("`args` must be an object, or text"),
    }
}

fn entries(
    list: Option<&Json>,
    hint: &'static str,
) -> Result<impl Iterator<Item = Result<Entry, Failure>>, Failure> {
    let entry = |item: &Json| {
        checked_args(item.given("args"))
            .and_then(|_| Entry::parse(item).map_err(Failure::InvalidRequest))
    };
    Ok(list
        .and_then(Json::as_array)
        .ok_or(Failure::InvalidRequest(hint))?
        .iter()
        .map(entry))
}

fn decide(
    policy: Arc<Policy>,
    scope: Scope,
    arguments: &Json,
    meter: &Meter,
) -> Result<Answer, Failure> {
    let (key, hint) = match scope {
        Scope::Sequence => (
            "candidate_tool",
            "`candidate_tool` must be the name of a tool",
        ),
        _ => ("target_tool", "`target_tool` must be the name of a tool"),
    };
    let Some(tool) = arguments.text(key).filter(|tool| !tool.is_empty()) else {
        return invalid(hint);
    };
    inject(tool, meter)?;
    let call = Call {
        tool: tool.clone(),
        args: checked_args(arguments.given("args"))?,
        time: Some(jiff::Timestamp::now()),
    };
    let mut state = None;
    if let Some(previous) = arguments.given("previous_calls") {
        let state = state.insert(State::default());
        for entry in entries(Some(previous), "`previous_calls` must be a list")? {
            let mut entry = entry?;
            // A time in the future would push the real calls out of a window.
            entry.call.time = entry.call.time.min(call.time);
            policy.remember(&entry, state, meter)?;
        }
    }
    let decision = policy.decide(
        &call,
        scope,
        state
            .as_ref()
            .map_or(&NoHistory as &dyn Cells, |state| state),
        meter,
    )?;
    let payload = decision.payload(scope, call.args.as_ref());
    Ok(Answer {
        payload,
        verdict: decision.verdict(),
        decisions: vec![decision],
        unmet: Vec::new(),
        policy,
    })
}

/// Judges each step at its place. Gives the obligations that applied, with the ids of the unmet ones.
fn replay(
    policy: &Policy,
    trace: Option<&Json>,
    meter: &Meter,
    mut judged: impl FnMut(&Call, Decision),
) -> Result<Vec<(u32, Option<Text>)>, Failure> {
    let (mut state, now) = (State::default(), jiff::Timestamp::now());
    for entry in entries(trace, "a trace must be a list of calls")? {
        let entry = entry?;
        inject(&entry.call.tool, meter)?;
        let call = Call {
            time: entry.call.time.or(Some(now)),
            ..entry.call.clone()
        };
        judged(
            &call,
            policy.decide(&call, Scope::Everything, &state, meter)?,
        );
        policy.remember(&entry, &mut state, meter)?;
    }
    Ok(policy
        .obligations(&state, meter)?
        .into_iter()
        .map(|(position, unmet)| (position, unmet.map(|it| it.rule)))
        .collect())
}

fn explain(policy: Arc<Policy>, arguments: &Json, meter: &Meter) -> Result<Answer, Failure> {
    let (mut steps, mut decisions) = (Vec::new(), Vec::new());
    let obligations = replay(&policy, arguments.get("trace"), meter, |call, decision| {
        let payload = decision.payload(Scope::Everything, call.args.as_ref());
        steps.push(
            [("tool".into(), Json::from(&call.tool))]
                .into_iter()
                .chain(payload.members().iter().cloned())
                .collect::<Json>(),
        );
        decisions.extend((decision.verdict() != Verdict::Allow).then_some(decision));
    })?;
    let unmet: Vec<_> = obligations.into_iter().filter_map(|(_, id)| id).collect();
    let allowed = decisions.is_empty() && unmet.is_empty();
    let payload = object! { "allowed" => allowed, "steps" => Json::some(steps), "unmet" => Json::some(&unmet) };
    Ok(Answer {
        payload,
        decisions,
        policy,
        verdict: if allowed {
            Verdict::Allow
        } else {
            Verdict::Deny
        },
        unmet,
    })
}

fn cover(policy: Arc<Policy>, arguments: &Json, meter: &Meter) -> Result<Answer, Failure> {
    let threshold = arguments.given("threshold").map_or(Some(80.0), |it| {
        it.as_number()?.as_str().parse::<f64>().ok()
    });
    let Some(threshold) = threshold.filter(|it| (0.0..=100.0).contains(it)) else {
        return invalid("`threshold` must be a number from 0 to 100");
    };
    let Some(traces) = arguments.get("traces").and_then(Json::as_array) else {
        return invalid("`traces` must be a list of traces");
    };
    let mut counts: Vec<_> = policy.rule_ids().map(|id| (id, 0usize, 0usize)).collect();
    for trace in traces {
        let (mut applied, mut violated) =
            (foldhash::HashSet::default(), foldhash::HashSet::default());
        let obligations = replay(&policy, Some(trace), meter, |_, decision| {
            applied.extend(decision.applied);
            violated.extend(decision.violations.into_iter().map(|it| it.rule));
        })?;
        for (position, unmet) in obligations {
            applied.insert(position);
            violated.extend(unmet);
        }
        meter.spend(counts.len())?;
        for (position, (id, times_applied, times_violated)) in (0..).zip(&mut counts) {
            *times_applied += usize::from(applied.contains(&position));
            *times_violated += usize::from(violated.contains(*id));
        }
    }
    let idle: Vec<_> = counts
        .iter()
        .filter(|(_, applied, _)| *applied == 0)
        .map(|(id, ..)| *id)
        .collect();
    let share = 100.0 * (counts.len() - idle.len()) as f64 / counts.len() as f64;
    let payload = object! {
        "allowed" => share >= threshold,
        "coverage_pct" => Json::parse(((share * 100.0).round() / 100.0).to_string().as_bytes()).ok(),
        "rules" => Json::list(counts.iter().map(|(id, applied, violated)| object! { "id" => *id, "applied" => *applied, "violated" => *violated })),
        "not_exercised" => Json::some(idle),
    };
    Ok(Answer {
        payload,
        decisions: Vec::new(),
        verdict: if share >= threshold {
            Verdict::Allow
        } else {
            Verdict::Deny
        },
        unmet: Vec::new(),
        policy,
    })
}
