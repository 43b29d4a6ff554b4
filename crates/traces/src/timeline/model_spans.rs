//! Choosing the spans that show a conversation's dialogue with its model, each request once.

use foldhash::HashMap;

use super::{
    dialogue::{Dialogue, Source},
    group::Member,
    span::Work,
};
use crate::{fragment::Fragment, repeats};

/// The dialogue of a conversation, whose spans are in the order in which they began.
pub(super) fn dialogue(members: &[Member]) -> Dialogue {
    let shows_input = members.iter().any(|member| match &member.timed.span.work {
        Work::Model(exchange) => !exchange.input.is_empty(),
        _ => false,
    });
    let mut dialogue = Dialogue::default();
    let mut responses = Responses::default();
    // By trace. Not every tracer makes an agent that serves as a tool a child of that tool's span.
    let mut tools_run_until = HashMap::default();
    // The trace in which the agent's own model last asked for calls, until it is given their results.
    let mut calling_trace = None;
    for member in members {
        let timed = &member.timed;
        let trace_id = &timed.span.trace_id;
        let until = tools_run_until.entry(trace_id).or_insert(i128::MIN);
        let mut source = Source {
            line: timed.span.line,
            began: timed.began,
            clock_time: timed.clock_time(),
            is_aside: member.is_within_tool || timed.ended.is_some_and(|ended| ended < *until),
            is_all_new: false,
        };
        match &timed.span.work {
            Work::Tool(_) => *until = timed.ended.unwrap_or(i128::MIN).max(*until),
            Work::Model(exchange) if !responses.is_repeat(member, &exchange.output) => {
                source.is_all_new = exchange.ids.previous.is_some();
                // A prompt from nowhere, while calls are under way, is the program's and not the user's.
                let is_unrelated = calling_trace == Some(trace_id)
                    && !source.is_all_new
                    && !dialogue.is_repeated_in(&exchange.input);
                source.is_aside |= exchange.is_aside || is_unrelated;
                if !source.is_aside {
                    calling_trace = if exchange.has_calls() {
                        Some(trace_id)
                    } else {
                        None
                    };
                }
                dialogue.add_input(&exchange.input, source);
                dialogue.add_output(&exchange.output, source);
            }
            Work::Agent(input) if !shows_input => {
                // An agent that keeps its history is started with the user's new message alone.
                source.is_all_new = input
                    .iter()
                    .filter_map(|fragment| repeats::content(fragment))
                    .count()
                    == 1;
                dialogue.add_input(input, source);
            }
            _ => {}
        }
    }
    dialogue
}

/// When the span of each response so far ended, by a hash of the response.
#[derive(Default)]
struct Responses(HashMap<u64, i128>);

impl Responses {
    /// Notes a response. True if a span around this one had it too, as happens where a framework and
    /// the client that it uses are both traced.
    fn is_repeat(&mut self, member: &Member, output: &[Fragment]) -> bool {
        let (Some(ended), Some(summary)) = (member.timed.ended, summary(output)) else {
            return false;
        };
        // Tracers may differ on ids, but two spans side by side with other ids are two requests.
        let ids: Vec<_> = output
            .iter()
            .map(repeats::call_id)
            .filter(|id| !id.is_empty())
            .collect();
        let with_ids = repeats::hash((summary, ids));
        let key = if member.is_within_model {
            summary
        } else {
            with_ids
        };
        if self
            .0
            .get(&key)
            .is_some_and(|outer| member.timed.began < *outer && ended <= *outer)
        {
            return true;
        }
        self.0.insert(summary, ended);
        self.0.insert(with_ids, ended);
        false
    }
}

/// A hash of the calls of a response, or of its text if it has no calls.
fn summary(output: &[Fragment]) -> Option<u64> {
    let (mut texts, mut calls) = (Vec::new(), Vec::new());
    for fragment in output {
        match fragment {
            Fragment::Message(_) => texts.extend(repeats::content(fragment)),
            _ => calls.extend(repeats::content(fragment)),
        }
    }
    let telling = if calls.is_empty() { texts } else { calls };
    if telling.is_empty() {
        return None;
    }
    Some(repeats::hash(telling))
}
