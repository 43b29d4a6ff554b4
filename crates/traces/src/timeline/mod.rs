//! From spans to the events of each conversation, in order of time.
//!
//! Exporters write a span when it ends and in batches, so its place in a file says nothing. Calls come
//! from the spans of tools. The spans of the model add the messages, and the calls that have no span:
//! those that the provider ran, that a guard stopped, or that no tracer saw.

mod collect;
mod dialogue;
mod group;
mod matching;
mod model_spans;
mod nesting;
mod order;
mod pauses;
mod span;

use assay_engine::json::Text;
pub(crate) use collect::Spans;
use collect::Timed;
use dialogue::Dialogue;
use foldhash::HashSet;
use group::{Group, Member};
use matching::TimedRun;
pub(crate) use span::{Exchange, Span, Timing, ToolRun, Work};

use crate::{Event, Problem, problems::Problems};

/// One conversation.
pub(crate) struct Timeline {
    pub(crate) name: Text,
    /// The line of its first span.
    pub(crate) line: usize,
    pub(crate) events: Vec<Event>,
}

/// The conversations of a file's spans. Adds to `problems` the spans that may hide a call.
pub(crate) fn timelines(mut spans: Spans, problems: &mut Problems) -> Vec<Timeline> {
    let is_foreign = |timed: &Timed| matches!(timed.span.work, Work::Foreign);
    if let Some(first) = spans.all.first()
        && spans.all.iter().all(is_foreign)
    {
        problems.add(Problem {
            line: first.span.line,
            cause: "none of these spans follows a known convention for models and tools".into(),
        });
    }
    nesting::merge_repeated_calls(&mut spans);
    let mut enclosures = Vec::new();
    let mut rejected = HashSet::default();
    for Timed { span, .. } in &spans.all {
        let tool = spans.enclosing(span, Work::is_tool);
        if let Work::LikeATool(signs) = &span.work
            && !tool.is_some_and(|tool| is_named_in(signs, tool, &spans))
        {
            problems.add(Problem {
                line: span.line,
                cause: "this span looks like a tool's call, in a convention that is not known"
                    .into(),
            });
        }
        enclosures.push((
            tool.is_some(),
            spans.enclosing(span, Work::is_model).is_some(),
        ));
        rejected.extend(span.rejected.iter().cloned());
    }
    let mut members = Vec::new();
    for (timed, (is_within_tool, is_within_model)) in spans.all.into_iter().zip(enclosures) {
        members.push(Member {
            timed,
            is_within_tool,
            is_within_model,
        });
    }
    let groups = group::group(members).into_iter();
    groups
        .map(|group| timeline(group, &rejected, problems))
        .collect()
}

/// A span that names the tool whose span it lies in is only a part of that call.
fn is_named_in(signs: &str, tool: usize, spans: &Spans) -> bool {
    match spans.all.get(tool).map(|timed| &timed.span.work) {
        Some(Work::Tool(run)) => signs.contains(run.recorded.call.tool.as_str()),
        _ => false,
    }
}

/// `rejected` has the ids of calls that a person rejected.
fn timeline(mut group: Group, rejected: &HashSet<Text>, problems: &mut Problems) -> Timeline {
    pauses::drop_resumed(&mut group.members);
    let mut dialogue = model_spans::dialogue(&group.members);
    if let Some(problem) = unread_model_span(&group.members, &dialogue) {
        problems.add(problem);
    }
    dialogue.fail(rejected);
    let mut runs = Vec::new();
    for Member { timed, .. } in group.members {
        let time = timed.clock_time();
        if let Work::Tool(mut run) = timed.span.work {
            run.recorded.call.time = time;
            let (began, ended) = (timed.began, timed.ended);
            runs.push(TimedRun { run, began, ended });
        }
    }
    Timeline {
        name: group.name,
        line: group.line,
        events: order::events(dialogue, runs),
    }
}

/// The first span of a model that may hide a call. Tracers cut long prompts short, which loses none
/// as long as tools have spans of their own.
fn unread_model_span(members: &[Member], dialogue: &Dialogue) -> Option<Problem> {
    let has_tools = members
        .iter()
        .any(|member| member.timed.span.work.is_tool());
    for Member { timed, .. } in members {
        if let Work::Model(exchange) = &timed.span.work
            && let Some(cause) = &exchange.unread
            && (exchange.hides_a_call || !has_tools)
        {
            return Some(Problem {
                line: timed.span.line,
                cause: format!("a model's span cannot be read, and may hide a call: {cause}"),
            });
        }
    }
    if has_tools {
        return None;
    }
    Some(Problem {
        line: dialogue.result_without_call?,
        cause: "a model is given the result of a call that is not in its trace".into(),
    })
}
