//! Finding, for each call that a model asked for, the span of the tool that carried it out.
//!
//! The span is what really ran. The request supplies what the span lacks, and shows where a tracer
//! has wrapped the arguments.

use std::collections::BTreeSet;

use assay_engine::{Outcome, json::Json};
use foldhash::HashMap;

use super::{dialogue::Request, span::ToolRun};
use crate::repeats::{hash, hash_json};

/// A tool's call with its times.
pub(super) struct TimedRun {
    pub(super) run: ToolRun,
    pub(super) began: i128,
    pub(super) ended: Option<i128>,
}

/// What a request and a span have in common, from the surest to the least sure.
#[derive(Clone, Copy)]
enum Clue {
    Id,
    Arguments,
    OnlyValue,
    Tool,
}

/// Completes each run from its request. Says of each request whether it has a run.
pub(super) fn match_up(requests: &[Request], runs: &mut [TimedRun]) -> Vec<bool> {
    let mut has_run = vec![false; requests.len()];
    let mut unmatched: BTreeSet<usize> = (0..runs.len()).collect();
    for clue in [Clue::Id, Clue::Arguments, Clue::OnlyValue, Clue::Tool] {
        let mut by_key: HashMap<u64, BTreeSet<(i128, usize)>> = HashMap::default();
        for &index in &unmatched {
            if let Some(timed) = runs.get(index)
                && let Some(key) = key_of_run(&timed.run, clue)
            {
                by_key.entry(key).or_default().insert((timed.began, index));
            }
        }
        for (request, has_run) in requests.iter().zip(&mut has_run) {
            if !*has_run
                && let Some(key) = key_of_request(request, clue)
                && let Some(candidates) = by_key.get_mut(&key)
                && let Some(index) = take_first_in_time(candidates, request)
                && let Some(timed) = runs.get_mut(index)
            {
                complete(&mut timed.run, request);
                unmatched.remove(&index);
                *has_run = true;
            }
        }
    }
    has_run
}

fn key_of_run(run: &ToolRun, clue: Clue) -> Option<u64> {
    let call = &run.recorded.call;
    let detail = match clue {
        Clue::Id => hash(run.call_id.as_ref()?),
        Clue::Arguments => hash_json(Some(call.args.as_ref()?)),
        Clue::OnlyValue => hash(run.bare_input.as_ref()?),
        // With another id and other arguments, it is another call.
        Clue::Tool if run.call_id.is_some() && call.args.is_some() => return None,
        Clue::Tool => 0,
    };
    Some(hash((&call.tool, detail)))
}

fn key_of_request(request: &Request, clue: Clue) -> Option<u64> {
    let call = &request.recorded.call;
    let detail = match clue {
        Clue::Id if request.id.is_empty() => return None,
        Clue::Id => hash(&request.id),
        Clue::Arguments => hash_json(Some(call.args.as_ref()?)),
        Clue::OnlyValue => match call.args.as_ref()?.members() {
            [(_, value)] => hash(value.to_plain()),
            _ => return None,
        },
        Clue::Tool => 0,
    };
    Some(hash((&call.tool, detail)))
}

/// A tool runs after the model asks for it, and before the model is given its result.
fn take_first_in_time(
    candidates: &mut BTreeSet<(i128, usize)>,
    request: &Request,
) -> Option<usize> {
    let earliest = if request.is_past {
        i128::MIN
    } else {
        request.seen_at
    };
    let latest = request.answer.as_ref().map_or(i128::MAX, |(at, _)| *at);
    let (began, index) = *candidates.range((earliest, 0)..).next()?;
    if began > latest {
        return None;
    }
    candidates.remove(&(began, index));
    Some(index)
}

fn complete(run: &mut ToolRun, request: &Request) {
    let recorded = &mut run.recorded;
    if let Some(sent) = &request.recorded.call.args {
        if recorded
            .call
            .args
            .as_ref()
            .is_none_or(|ran| is_envelope_of(ran, sent))
        {
            recorded.call.args = Some(sent.clone());
        }
        if recorded.call.args.as_ref() == Some(sent) {
            recorded.may_be_wrapped = request.recorded.may_be_wrapped;
        }
    }
    let lacks_result = run.answer.outcome == Outcome::Returned(None);
    match &request.answer {
        // Either may be the only one to say that the call failed.
        Some((_, answer))
            if answer.outcome == Outcome::Failed && run.answer.outcome != Outcome::Failed =>
        {
            run.answer = answer.clone();
        }
        Some((_, answer)) if lacks_result => run.answer = answer.clone(),
        // The model was never given a result, so the call may still wait for a person.
        None if lacks_result && run.may_be_paused => run.answer.outcome = Outcome::Unknown,
        _ => {}
    }
}

/// A framework may add a default to what the model sent, or correct or rename an argument. But what
/// holds all of it as a part, or is empty or one nameless value, is a tracer's rendering.
fn is_envelope_of(ran: &Json, sent: &Json) -> bool {
    match ran.members() {
        [] if ran.as_object().is_some() => true,
        [(key, Json::String(_))] if key == "input" => sent.get("input").is_none(),
        _ => !sent.members().is_empty() && ran.any_part(&|part| part == sent),
    }
}
