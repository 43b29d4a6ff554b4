//! Grouping spans into conversations, and putting their calls in order of time.
//!
//! Exporters write a span when it ends and in batches, so its place in a file says nothing.

use assay_engine::{Outcome, json::Text};
use foldhash::HashMap;
use jiff::Timestamp;

use crate::{Event, Recorded};

/// What matters of one OpenTelemetry span.
pub(crate) struct Span {
    pub(crate) trace_id: Text,
    pub(crate) conversation: Option<Text>,
    pub(crate) line: usize,
    /// It shows a model at work, so its trace is a conversation even if no tool is called.
    pub(crate) is_agent: bool,
    pub(crate) call: Option<SpanCall>,
}

/// The tool call that a span records.
pub(crate) struct SpanCall {
    pub(crate) recorded: Recorded,
    /// `None` if the span was still open.
    pub(crate) ended_at: Option<Timestamp>,
    pub(crate) outcome: Outcome,
}

/// The calls of one conversation, in the order of the file.
pub(crate) struct Timeline {
    pub(crate) name: Text,
    /// The line of its first span.
    pub(crate) line: usize,
    pub(crate) calls: Vec<SpanCall>,
}

/// Sorts spans into conversations. A conversation's id may stand on any span of an OpenTelemetry
/// trace, and joins several such traces into one.
pub(crate) fn group(spans: Vec<Span>) -> Vec<Timeline> {
    let conversations = conversations_by_trace_id(&spans);
    let mut timelines = Vec::new();
    let mut indices = HashMap::default();
    for span in spans {
        if !span.is_agent && span.call.is_none() {
            continue;
        }
        let name = span
            .conversation
            .or_else(|| conversations.get(&span.trace_id).cloned())
            .unwrap_or(span.trace_id);
        let index = *indices.entry(name.clone()).or_insert(timelines.len());
        if index == timelines.len() {
            timelines.push(Timeline {
                name,
                line: span.line,
                calls: Vec::new(),
            });
        }
        if let Some(call) = span.call
            && let Some(timeline) = timelines.get_mut(index)
        {
            timeline.calls.push(call);
        }
    }
    timelines
}

/// The first conversation that a span of each OpenTelemetry trace names.
fn conversations_by_trace_id(spans: &[Span]) -> HashMap<Text, Text> {
    let mut conversations = HashMap::default();
    for span in spans {
        if let Some(conversation) = &span.conversation {
            conversations
                .entry(span.trace_id.clone())
                .or_insert_with(|| conversation.clone());
        }
    }
    conversations
}

/// The beginnings and ends of the calls, in order of time.
pub(crate) fn events(mut calls: Vec<SpanCall>) -> impl Iterator<Item = Event> {
    calls.sort_by_key(|call| call.recorded.call.time);
    let mut timed = Vec::new();
    for (position, call) in calls.into_iter().enumerate() {
        let began_at = call.recorded.call.time;
        timed.push((began_at, Event::Began(call.recorded)));
        if call.ended_at.is_some() {
            // A call cannot end before it begins, whatever the clock said.
            let ended_at = began_at.max(call.ended_at);
            timed.push((ended_at, Event::Ended(position, call.outcome)));
        }
    }
    // The sort is stable, so a call that ends just as a later one starts has ended.
    timed.sort_by_key(|(time, _)| *time);
    timed.into_iter().map(|(_, event)| event)
}
