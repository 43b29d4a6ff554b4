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
mod span;

use assay_engine::json::Text;
pub(crate) use collect::Spans;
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
    let is_foreign = |timed: &collect::Timed| matches!(timed.span.work, Work::Foreign);
    if let Some(first) = spans.all.first()
        && spans.all.iter().all(is_foreign)
    {
        problems.add(Problem {
            line: first.span.line,
            cause: "none of these spans follows a known convention for models and tools".into(),
        });
    }
    nesting::merge_repeated_calls(&mut spans);
    let enclosed: Vec<_> = spans
        .all
        .iter()
        .map(|timed| spans.enclosing_tool(&timed.span).is_some())
        .collect();
    let mut members = Vec::new();
    for (timed, is_within_tool) in spans.all.into_iter().zip(enclosed) {
        if matches!(timed.span.work, Work::LikeATool) && !is_within_tool {
            problems.add(Problem {
                line: timed.span.line,
                cause: "this span looks like a tool's call, in a convention that is not known"
                    .into(),
            });
        }
        members.push(Member {
            timed,
            is_within_tool,
        });
    }
    let groups = group::group(members).into_iter();
    groups.map(|group| timeline(group, problems)).collect()
}

fn timeline(group: Group, problems: &mut Problems) -> Timeline {
    let dialogue = model_spans::dialogue(&group.members);
    let mut runs = Vec::new();
    let mut unread = None;
    for Member { timed, .. } in group.members {
        let time = timed.clock_time();
        match timed.span.work {
            Work::Tool(mut run) => {
                run.recorded.call.time = time;
                let (began, ended) = (timed.began, timed.ended);
                runs.push(TimedRun { run, began, ended });
            }
            Work::Model(Exchange {
                unread: Some(cause),
                ..
            }) => {
                unread.get_or_insert(Problem {
                    line: timed.span.line,
                    cause: format!(
                        "no span records a tool's call, and a model's span cannot be read: {cause}"
                    ),
                });
            }
            _ => {}
        }
    }
    // Tracers cut long prompts short. That loses no call as long as tools have spans of their own.
    if let Some(problem) = unread
        && runs.is_empty()
    {
        problems.add(problem);
    }
    Timeline {
        name: group.name,
        line: group.line,
        events: order::events(dialogue, runs),
    }
}
