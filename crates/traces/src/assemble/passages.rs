//! Finding the earlier trace that the messages of a line go on with.
//!
//! To merge two conversations would lend one the history of the other. So a line goes on with a trace
//! only if it names that trace, or repeats its calls up to the latest.

use std::collections::VecDeque;

use assay_engine::json::Text;
use foldhash::HashMap;

use super::traces::{TraceStart, Traces};
use crate::{
    Checker, Problem,
    formats::Link,
    fragment::{Placed, ResponseIds},
    problems::Problems,
    repeats,
    transcript::Repeats,
};

/// A trace that only a repeat of its messages could lead to is closed after this many other lines.
const MAX_IDLE_PASSAGES: usize = 5_000;

/// The messages of one value that holds several.
pub(crate) struct Passage {
    pub(crate) start: TraceStart,
    pub(crate) link: Link,
    pub(crate) fragments: Vec<Placed>,
}

/// What later passages may refer to. A trace is known by its index.
#[derive(Default)]
pub(super) struct Passages {
    by_response: HashMap<Text, Response>,
    /// By the mark of a trace's latest fragment, hashed with the name that its lines must share.
    by_latest: HashMap<u64, Vec<usize>>,
    followed: HashMap<usize, Followed>,
    /// The trace of each of the latest passages.
    recent: VecDeque<usize>,
    pub(super) has_updates: bool,
}

/// Where a response stands.
#[derive(Clone, Copy)]
struct Response {
    trace: usize,
    /// How many calls that trace had by the end of the response.
    calls: usize,
}

/// A trace that passages have gone to.
#[derive(Default)]
struct Followed {
    /// Under which it is in `by_latest`.
    key: Option<u64>,
    /// How often it is in `recent`.
    recent_passages: usize,
    /// A name or a response's id leads to it, so it stays open.
    is_named: bool,
    /// The latest step of a graph's state that it has been given.
    step: Option<i64>,
}

impl Passages {
    /// Adds a passage to the trace that it belongs to.
    pub(super) fn add<C: Checker>(
        &mut self,
        passage: Passage,
        traces: &mut Traces<C>,
        problems: &mut Problems,
    ) {
        if matches!(passage.link, Link::Update | Link::WithinTool) {
            if passage.fragments.is_empty() {
                return;
            }
            self.has_updates = true;
        }
        let line = passage.start.line;
        let found = self.find(&passage, traces).unwrap_or_else(|cause| {
            problems.add(Problem { line, cause });
            None
        });
        let (index, repeats) = match found {
            Some(found) => found,
            None => (
                traces.start(passage.start.name.clone(), line),
                Repeats::Nothing,
            ),
        };
        let Some(transcript) = traces.get_mut(index) else {
            return;
        };
        let name = shared_name(&passage).cloned();
        let latest_before = transcript.latest;
        transcript.extend(passage.fragments, repeats, problems);

        let followed = self.followed.entry(index).or_default();
        match passage.link {
            Link::Request(ResponseIds { own: Some(id), .. })
            | Link::Streamed(ResponseIds { own: Some(id), .. }) => {
                followed.is_named = true;
                let calls = transcript.calls;
                self.by_response.insert(
                    id,
                    Response {
                        trace: index,
                        calls,
                    },
                );
            }
            Link::Thread { step, .. } => {
                followed.is_named = true;
                if step.is_some() && step < followed.step && transcript.latest != latest_before {
                    let cause = "this state is older than the one before it, and has messages that \
                        that one lacks; put the oldest state first";
                    problems.add(Problem {
                        line,
                        cause: cause.into(),
                    });
                }
                followed.step = followed.step.max(step);
            }
            Link::Stored(_) => followed.is_named = true,
            // The next state of the outer graph does not repeat these.
            Link::WithinTool => transcript.latest = latest_before,
            _ => {}
        }
        followed.recent_passages += 1;
        let key = transcript
            .latest
            .map(|latest| repeats::hash((name.as_ref(), latest)));
        self.set_key(index, key);
        self.recent.push_back(index);
        self.end_idle_trace(traces, problems);
    }

    /// The trace that a passage belongs to, and what of that trace it may repeat. `None` if it
    /// starts a new one.
    fn find<C: Checker>(
        &self,
        passage: &Passage,
        traces: &mut Traces<C>,
    ) -> Result<Option<(usize, Repeats)>, String> {
        let line = passage.start.line;
        let found = match &passage.link {
            Link::Update | Link::WithinTool => self
                .recent
                .back()
                .map(|current| (*current, Repeats::KnownMessages)),
            Link::Stored(name) => Some((
                traces.find_or_start(Some(name.clone()), line),
                Repeats::Nothing,
            )),
            Link::Thread { name, .. } => Some((
                traces.find_or_start(Some(name.clone()), line),
                Repeats::Anything,
            )),
            Link::Streamed(ResponseIds { own: Some(id), .. })
                if self.by_response.contains_key(id) =>
            {
                let response = self.by_response.get(id);
                response.map(|response| (response.trace, Repeats::KnownMessages))
            }
            Link::Request(ResponseIds {
                previous: Some(id), ..
            })
            | Link::Streamed(ResponseIds {
                previous: Some(id), ..
            }) => Some((self.ending_with(id, traces)?, Repeats::Nothing)),
            Link::Whole | Link::Request(_) | Link::Streamed(_) => {
                let index = self.repeated_by(passage, traces);
                index.map(|index| (index, Repeats::Anything))
            }
        };
        Ok(found)
    }

    /// The trace whose last calls are those of the response with this id.
    fn ending_with<C: Checker>(&self, id: &Text, traces: &Traces<C>) -> Result<usize, String> {
        let Some(response) = self.by_response.get(id) else {
            return Err(format!(
                "this goes on from the response `{id}`, which is not earlier in this file"
            ));
        };
        if traces
            .get(response.trace)
            .is_none_or(|transcript| transcript.calls != response.calls)
        {
            return Err(format!(
                "this goes on from the response `{id}`, and so does an earlier line that has calls; \
                 keep one branch in a file"
            ));
        }
        Ok(response.trace)
    }

    /// The trace that a snapshot goes on from. The snapshot must hold that trace's latest fragment,
    /// and no call or result before it that the trace lacks.
    fn repeated_by<C: Checker>(&self, passage: &Passage, traces: &Traces<C>) -> Option<usize> {
        let snapshot = &passage.fragments;
        let marks = repeats::marks(snapshot);
        let mut is_last = true;
        for (place, (placed, mark)) in snapshot.iter().zip(&marks).enumerate().rev() {
            let Some(mark) = mark else {
                continue;
            };
            // Without ids, the very same messages are the same run made a second time.
            let is_rerun = is_last && placed.message_id.is_none();
            is_last = false;
            if !is_rerun
                && let Some(indices) = self
                    .by_latest
                    .get(&repeats::hash((shared_name(passage), mark)))
                && let Some(&index) = indices.last()
                && traces
                    .get(index)?
                    .knows_the_calls(snapshot.get(..place)?, &marks)
            {
                return Some(index);
            }
        }
        None
    }

    fn set_key(&mut self, index: usize, key: Option<u64>) {
        let followed = self.followed.entry(index).or_default();
        if let Some(old_key) = std::mem::replace(&mut followed.key, key)
            && let Some(indices) = self.by_latest.get_mut(&old_key)
        {
            if let Some(place) = indices.iter().rposition(|other| *other == index) {
                indices.remove(place);
            }
            if indices.is_empty() {
                self.by_latest.remove(&old_key);
            }
        }
        if let Some(key) = key {
            self.by_latest.entry(key).or_default().push(index);
        }
    }

    /// Keeps memory flat in a file of many conversations. If a later line repeats the trace after
    /// all, it is judged as a conversation of its own.
    fn end_idle_trace<C: Checker>(&mut self, traces: &mut Traces<C>, problems: &mut Problems) {
        if self.recent.len() > MAX_IDLE_PASSAGES
            && let Some(index) = self.recent.pop_front()
            && let Some(followed) = self.followed.get_mut(&index)
        {
            followed.recent_passages -= 1;
            if followed.recent_passages == 0 && !followed.is_named {
                self.set_key(index, None);
                self.followed.remove(&index);
                traces.end(index, problems);
            }
        }
    }
}

/// The name that the lines of one conversation must share. A request has an id of its own instead.
fn shared_name(passage: &Passage) -> Option<&Text> {
    match passage.link {
        Link::Whole => passage.start.name.as_ref(),
        _ => None,
    }
}
