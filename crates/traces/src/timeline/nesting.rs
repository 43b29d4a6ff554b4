//! One call under several spans.
//!
//! An agent's span for a call may hold an MCP client's, and that a server's. Two tracers on one
//! framework each write a span too.

use assay_engine::Outcome;
use foldhash::{HashMap, HashSet};

use super::{
    collect::Spans,
    span::{ToolRun, Work},
};

/// Makes each span that only repeats the call of one around it a plain step.
pub(super) fn merge_repeated_calls(spans: &mut Spans) {
    let mut pairs = Vec::new();
    for (index, timed) in spans.all.iter().enumerate() {
        if let Work::Tool(inner) = &timed.span.work
            && let Some(outer_index) = spans.enclosing(&timed.span, Work::is_tool)
            && let Some(outer) = tool_at(spans, outer_index)
            && is_same_call(outer, inner)
        {
            pairs.push((timed.began, index, outer_index));
        }
    }
    pairs.sort_unstable();

    // A tool that sends two requests has made two calls, so a span takes in only its first.
    let mut full = HashSet::default();
    let mut merged_into = HashMap::default();
    for (_, inner, outer) in pairs {
        let outermost = *merged_into.get(&outer).unwrap_or(&outer);
        if outermost != inner && full.insert(outer) && merge(spans, inner, outermost) {
            merged_into.insert(inner, outermost);
        }
    }
}

fn tool_at(spans: &Spans, index: usize) -> Option<&ToolRun> {
    match &spans.all.get(index)?.span.work {
        Work::Tool(run) => Some(run),
        _ => None,
    }
}

/// A tool that calls itself with other arguments makes another call.
fn is_same_call(outer: &ToolRun, inner: &ToolRun) -> bool {
    let (outer_call, inner_call) = (&outer.recorded.call, &inner.recorded.call);
    let may_have_same_args = match (&outer_call.args, &inner_call.args) {
        (Some(one), Some(other)) => one == other,
        _ => true,
    };
    let is_another = !inner.is_mcp
        && matches!((&outer.call_id, &inner.call_id), (Some(one), Some(other)) if one != other);
    outer_call.tool == inner_call.tool && may_have_same_args && !is_another
}

/// Gives the outer span what only the inner one has. False if they cannot be merged.
fn merge(spans: &mut Spans, inner: usize, outer: usize) -> bool {
    let Ok([inner, outer]) = spans.all.get_disjoint_mut([inner, outer]) else {
        return false;
    };
    let (Work::Tool(repeat), Work::Tool(run)) = (&mut inner.span.work, &mut outer.span.work) else {
        return false;
    };
    if run.recorded.call.args.is_none() {
        run.recorded.call.args = repeat.recorded.call.args.take();
        run.recorded.may_be_wrapped = repeat.recorded.may_be_wrapped;
    }
    // A framework may pass a server's error on as a plain result.
    let has_failed =
        repeat.answer.outcome == Outcome::Failed && run.answer.outcome != Outcome::Failed;
    if has_failed || run.answer.outcome == Outcome::Returned(None) {
        run.answer = repeat.answer.clone();
        run.may_be_paused &= repeat.may_be_paused;
    }
    inner.span.work = Work::Other;
    true
}
