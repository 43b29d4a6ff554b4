//! Keeping the spans of a file until all are read, each once and in little memory.

use std::sync::Arc;

use assay_engine::{Outcome, json::Text};
use foldhash::HashMap;
use jiff::Timestamp;

use super::span::{Span, Timing, Work};
use crate::{fragment::Fragment, repeats};

/// A tool's span lies no further than this above one that it holds. It also ends a circle of parents.
const MAX_ANCESTORS: usize = 64;

/// A span with its place in time, in nanoseconds or as a place in a stream.
pub(super) struct Timed {
    pub(super) span: Span,
    pub(super) began: i128,
    /// `None` if it was still open.
    pub(super) ended: Option<i128>,
}

impl Timed {
    /// When it began, if its format has a clock.
    pub(super) fn clock_time(&self) -> Option<Timestamp> {
        match self.span.timing {
            Timing::Clock { began, .. } => began,
            Timing::BeginsHere | Timing::EndsHere => None,
        }
    }
}

/// The spans of a file, in the order in which they were written.
#[derive(Default)]
pub(crate) struct Spans {
    pub(super) all: Vec<Timed>,
    /// By the ids of the trace and of the span.
    indices: HashMap<(Text, Text), usize>,
    shared: HashMap<u64, Arc<Fragment>>,
    added: i128,
}

impl Spans {
    /// Adds a span, or completes one of which an earlier part was written.
    pub(crate) fn add(&mut self, mut span: Span) -> Result<(), String> {
        self.added += 1;
        let (began, ended) = match span.timing {
            Timing::Clock { began, ended } => {
                if began.is_none() && matches!(span.work, Work::Tool(_)) {
                    return Err("a tool's span has no start time".into());
                }
                let began = began.map_or(i128::MIN, Timestamp::as_nanosecond);
                (began, ended.map(Timestamp::as_nanosecond))
            }
            Timing::BeginsHere => (self.added, None),
            Timing::EndsHere => (self.added, Some(self.added)),
        };
        if let Work::Model(exchange) = &mut span.work {
            exchange
                .input
                .retain(|fragment| repeats::content(fragment).is_some());
            for fragment in &mut exchange.input {
                self.share(fragment);
            }
        }
        let timed = Timed { span, began, ended };
        let Some(id) = &timed.span.id else {
            self.all.push(timed);
            return Ok(());
        };
        let key = (timed.span.trace_id.clone(), id.clone());
        match self
            .indices
            .get(&key)
            .and_then(|index| self.all.get_mut(*index))
        {
            Some(earlier) if is_same_span(earlier, &timed) => complete(earlier, timed),
            _ => {
                self.indices.insert(key, self.all.len());
                self.all.push(timed);
            }
        }
        Ok(())
    }

    /// The index of the nearest span that holds this one and whose work is `wanted`.
    pub(super) fn enclosing(&self, span: &Span, wanted: fn(&Work) -> bool) -> Option<usize> {
        let mut inner = span;
        for _ in 0..MAX_ANCESTORS {
            let index = *self
                .indices
                .get(&(span.trace_id.clone(), inner.parent.clone()?))?;
            inner = &self.all.get(index)?.span;
            if wanted(&inner.work) {
                return Some(index);
            }
        }
        None
    }

    fn share(&mut self, fragment: &mut Arc<Fragment>) {
        let about = match &**fragment {
            // A call has the line of its own span, and a failure has a text that the hash leaves out.
            Fragment::Result(_, answer) if answer.outcome != Outcome::Failed => answer.tool.clone(),
            Fragment::Message(_) => None,
            _ => return,
        };
        let key = repeats::hash((
            repeats::content(fragment),
            repeats::call_id(fragment),
            about,
        ));
        *fragment = self
            .shared
            .entry(key)
            .or_insert_with(|| fragment.clone())
            .clone();
    }
}

/// Exporters that retry write a span twice, and streams write it in halves.
fn is_same_span(earlier: &Timed, later: &Timed) -> bool {
    let is_same_work = match (&earlier.span.work, &later.span.work) {
        (Work::Tool(one), Work::Tool(other)) => {
            let (one, other) = (&one.recorded.call, &other.recorded.call);
            // A stream may learn the input only by the end.
            let is_half = !matches!(later.span.timing, Timing::Clock { .. });
            one.tool == other.tool && (is_half || other.args.is_none() || one.args == other.args)
        }
        (one, other) => std::mem::discriminant(one) == std::mem::discriminant(other),
    };
    let is_same_time = match later.span.timing {
        Timing::Clock { .. } => earlier.began == later.began,
        Timing::BeginsHere | Timing::EndsHere => earlier.ended.is_none(),
    };
    is_same_work && is_same_time
}

fn complete(earlier: &mut Timed, later: Timed) {
    if earlier.ended.is_some() || later.ended.is_none() {
        return;
    }
    earlier.ended = later.ended;
    match (&mut earlier.span.work, later.span.work) {
        (Work::Tool(run), Work::Tool(end)) => {
            run.answer = end.answer;
            run.call_id = run.call_id.take().or(end.call_id);
            run.may_be_paused = end.may_be_paused;
            if end.recorded.call.args.is_some() {
                run.recorded.call.args = end.recorded.call.args;
                run.recorded.may_be_wrapped = end.recorded.may_be_wrapped;
            }
        }
        (Work::Model(exchange), Work::Model(end)) => {
            exchange.output = end.output;
            exchange.hides_a_call = end.hides_a_call;
            exchange.unread = exchange.unread.take().or(end.unread);
        }
        _ => {}
    }
}
