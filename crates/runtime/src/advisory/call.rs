//! The three tools that decide one call.

use std::sync::Arc;

use assay_engine::{Call, Meter, NoHistory, Policy, Scope, json::Json};

use super::{Answer, parameters};
use crate::{
    failure::{Failure, inject},
    replay::{NoListener, Replay},
};

pub(super) fn decide(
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
        return Err(Failure::InvalidRequest(hint));
    };
    inject(tool, meter)?;
    let args = parameters::args(arguments)?.cloned();
    let call = Call {
        time: Some(jiff::Timestamp::now()),
        context: parameters::context(arguments)?,
        ..Call::new(tool.clone(), args)
    };
    let decision = match arguments.given("previous_calls") {
        None => policy.decide(&call, scope, &NoHistory, meter)?,
        previous => {
            let mut replay = Replay::new(&policy, scope, None).with_context(call.context.clone());
            for item in parameters::list(previous, "`previous_calls` must be a list")? {
                replay.feed_entry(parameters::entry(item)?, meter, &mut NoListener)?;
            }
            replay.decide_next(&call, meter)?
        }
    };
    Ok(Answer {
        payload: decision.payload(scope, call.args.as_ref()),
        verdict: decision.verdict(),
        decisions: vec![decision],
        unmet: Vec::new(),
        policy,
    })
}
