//! What the spans of a model show of a conversation: its messages, and the calls that were asked for.
//!
//! Each request repeats the conversation so far, not always whole, and with ids that may differ from
//! those in the response. So a fragment is known by what it says and by how often that has been said.

use std::{collections::VecDeque, sync::Arc};

use assay_engine::{Outcome, json::Text};
use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use crate::{
    Message, Recorded, Role,
    answer::Answer,
    fragment::Fragment,
    repeats::{self, hash},
};

/// A call that a model asked for.
pub(super) struct Request {
    pub(super) id: Text,
    pub(super) recorded: Recorded,
    /// When the span began that first shows it.
    pub(super) seen_at: i128,
    /// It was first seen in a request to the model, and so had been made by then.
    pub(super) is_past: bool,
    /// With the time at which it was first seen.
    pub(super) answer: Option<(i128, Answer)>,
}

/// A message, or the index of a request or of the request that an answer is for.
pub(super) enum Remark {
    Said(Message),
    Asked(usize),
    Answered(usize),
}

/// A conversation, as far as the spans of its model have been read.
#[derive(Default)]
pub(super) struct Dialogue {
    /// Each with the time of its span.
    pub(super) remarks: Vec<(i128, Remark)>,
    pub(super) requests: Vec<Request>,
    /// How often each fragment has been seen.
    known: HashMap<u64, usize>,
    /// The indices of the requests without an answer, by id or, if they have none, by tool.
    unanswered: HashMap<Text, VecDeque<usize>>,
    /// The same for the latest calls that have no id, in their order.
    unanswered_without_id: VecDeque<usize>,
    turn: usize,
    /// The line of the first span in which the model is given a result whose call is not known.
    pub(super) result_without_call: Option<usize>,
}

/// The span whose fragments are being added.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub(super) line: usize,
    pub(super) began: i128,
    pub(super) clock_time: Option<Timestamp>,
    /// Its prompt is not the user's, as within a tool. So none of its messages is passed on.
    pub(super) is_aside: bool,
    /// Its input repeats nothing, since the history is kept elsewhere.
    pub(super) is_all_new: bool,
}

impl Dialogue {
    /// Adds what is new in a request to the model.
    pub(super) fn add_input(&mut self, input: &[Arc<Fragment>], source: Source) {
        let mut counts: HashMap<u64, usize> = HashMap::default();
        let mut previous = None;
        let mut fresh = Vec::new();
        let mut fresh_before_known = 0;
        for fragment in input {
            let Some(key) = key(fragment, previous) else {
                continue;
            };
            let count = counts.entry(key).or_default();
            *count += 1;
            let is_new = (source.is_all_new && !repeats::is_system(fragment))
                || self.known.get(&key).is_none_or(|known| known < count);
            if is_new {
                fresh.push(&**fragment);
            }
            if repeats::is_system(fragment) {
                continue;
            }
            previous = repeats::content(fragment);
            if !is_new {
                fresh_before_known = fresh.len();
            }
        }
        for (key, count) in counts {
            let known = self.known.entry(key).or_default();
            *known = count.max(*known);
        }
        for (place, fragment) in fresh.into_iter().enumerate() {
            // Text ahead of what is known is old text in a new form, such as a summary.
            let is_old_text = place < fresh_before_known
                && matches!(fragment, Fragment::Message(_))
                && !repeats::is_system(fragment);
            if !is_old_text {
                self.add(fragment, source, true);
            }
        }
    }

    /// Whether a request repeats or answers any of the dialogue, or shows nothing at all.
    pub(super) fn is_repeated_in(&self, input: &[Arc<Fragment>]) -> bool {
        let mut fragments = input
            .iter()
            .filter(|fragment| !repeats::is_system(fragment))
            .peekable();
        fragments.peek().is_none()
            || fragments.any(|fragment| {
                matches!(**fragment, Fragment::Result(..))
                    || key(fragment, None).is_some_and(|key| self.known.contains_key(&key))
            })
    }

    /// Has the calls with these ids fail, whatever the model was told.
    pub(super) fn fail(&mut self, ids: &HashSet<Text>) {
        for request in &mut self.requests {
            if let Some((_, answer)) = &mut request.answer
                && ids.contains(&request.id)
            {
                answer.outcome = Outcome::Failed;
            }
        }
    }

    /// Adds the model's response.
    pub(super) fn add_output(&mut self, output: &[Fragment], source: Source) {
        self.turn += 1;
        self.unanswered_without_id.clear();
        for fragment in output {
            if let Some(key) = key(fragment, None) {
                *self.known.entry(key).or_default() += 1;
                self.add(fragment, source, false);
            }
        }
        self.turn += 1;
    }

    fn add(&mut self, fragment: &Fragment, source: Source, is_past: bool) {
        let at = source.began;
        match fragment {
            Fragment::Message(message) if !source.is_aside => {
                self.remarks.push((at, Remark::Said(message.clone())));
            }
            Fragment::Call(id, recorded) => {
                let waits_under = if id.is_empty() {
                    &recorded.call.tool
                } else {
                    id
                };
                let queue = self.unanswered.entry(waits_under.clone()).or_default();
                queue.push_back(self.requests.len());
                if id.is_empty() {
                    self.unanswered_without_id.push_back(self.requests.len());
                }
                self.ask(id, recorded, source, is_past);
            }
            Fragment::Hosted(recorded, answer) => {
                self.ask(&Text::default(), recorded, source, is_past);
                self.answer(self.requests.len() - 1, answer, at);
            }
            Fragment::Result(id, answer) => {
                if let Some(index) = self.take_unanswered(id, answer) {
                    self.answer(index, answer, at);
                } else if !self.unanswered.contains_key(id) {
                    self.result_without_call.get_or_insert(source.line);
                }
            }
            _ => {}
        }
    }

    fn ask(&mut self, id: &Text, recorded: &Recorded, source: Source, is_past: bool) {
        let mut recorded = recorded.clone();
        recorded.turn = Some(self.turn);
        // Nothing says how long ago a past call was made.
        recorded.call.time = if is_past { None } else { source.clock_time };
        self.remarks
            .push((source.began, Remark::Asked(self.requests.len())));
        self.requests.push(Request {
            id: id.clone(),
            recorded,
            seen_at: source.began,
            is_past,
            answer: None,
        });
    }

    fn answer(&mut self, index: usize, answer: &Answer, at: i128) {
        if let Some(request) = self.requests.get_mut(index) {
            request.answer = Some((at, answer.clone()));
            self.remarks.push((at, Remark::Answered(index)));
            self.turn += 1;
        }
    }

    fn take_unanswered(&mut self, id: &Text, answer: &Answer) -> Option<usize> {
        if !id.is_empty()
            && let Some(index) = self.unanswered.get_mut(id).and_then(VecDeque::pop_front)
        {
            return Some(index);
        }
        if let Some(tool) = &answer.tool {
            return self.unanswered.get_mut(tool)?.pop_front();
        }
        if !id.is_empty() {
            return None;
        }
        // With neither an id nor a name, results come in the order of the latest calls.
        let first = self.requests.get(self.unanswered_without_id.pop_front()?)?;
        self.unanswered
            .get_mut(&first.recorded.call.tool)?
            .pop_front()
    }
}

/// What a fragment is known by. A user's "yes" is another message after each question, and equal
/// results of two calls are two results.
fn key(fragment: &Fragment, previous: Option<u64>) -> Option<u64> {
    let content = repeats::content(fragment)?;
    Some(match fragment {
        Fragment::Message(message) if message.role == Role::User => hash((content, previous)),
        Fragment::Result(id, _) => hash((content, id)),
        _ => content,
    })
}
