//! Choosing the spans that show a conversation's dialogue with its model, each request once.

use foldhash::HashMap;

use super::{
    dialogue::{Dialogue, Source},
    group::Member,
    span::Work,
};
use crate::{fragment::Fragment, repeats};

/// A span of a model that may hold further ones.
struct Enclosing {
    ended: i128,
    response: u64,
}

/// The dialogue of a conversation, whose spans are in the order in which they began.
pub(super) fn dialogue(members: &[Member]) -> Dialogue {
    let shows_input = members.iter().any(|member| match &member.timed.span.work {
        Work::Model(exchange) => !exchange.input.is_empty(),
        _ => false,
    });
    let mut dialogue = Dialogue::default();
    let mut enclosing: Vec<Enclosing> = Vec::new();
    // By trace. Not every tracer makes an agent that serves as a tool a child of that tool's span.
    let mut tools_run_until = HashMap::default();
    for member in members {
        let timed = &member.timed;
        let ended = timed.ended.unwrap_or(i128::MAX);
        let until = tools_run_until
            .entry(&timed.span.trace_id)
            .or_insert(i128::MIN);
        let source = Source {
            began: timed.began,
            clock_time: timed.clock_time(),
            is_within_tool: member.is_within_tool || ended < *until,
        };
        match &timed.span.work {
            Work::Tool(_) => *until = timed.ended.unwrap_or(i128::MIN).max(*until),
            Work::Model(exchange) => {
                let response = summary(&exchange.output);
                // A framework and the client that it uses may each write a span for one request.
                enclosing.retain(|outer| outer.ended > timed.began);
                let mut outers = enclosing.iter();
                if outers.any(|outer| ended <= outer.ended && Some(outer.response) == response) {
                    continue;
                }
                if let (Some(ended), Some(response)) = (timed.ended, response) {
                    enclosing.push(Enclosing { ended, response });
                }
                dialogue.add_input(&exchange.input, source);
                dialogue.add_output(&exchange.output, source);
            }
            Work::Agent(input) if !shows_input => dialogue.add_input(input, source),
            _ => {}
        }
    }
    dialogue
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
