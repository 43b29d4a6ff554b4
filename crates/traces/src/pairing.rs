//! Matching results to calls, for the formats that record the two apart.
//!
//! A call without a result never ended, unless its trace has no results at all: then results were
//! not recorded, and every call is taken to have succeeded. So calls are held back until the first
//! result, or the end of the trace, tells which it is.

use std::{collections::VecDeque, mem};

use assay_engine::{Call, Outcome, json::Text};
use foldhash::{HashMap, HashSet};

use crate::{Event, Recorded};

/// One thing that a message says about calls. A `Text` here is the id of a call or a request.
pub(crate) enum Fragment {
    /// A call, whose result will come under the same id.
    Call(Text, Recorded),
    /// The result of the call with this id.
    Result(Text, Outcome),
    /// The calls so far were made together, and any that follow were made later.
    TurnEnd,
    /// A call goes on under another id.
    Rename { from: Text, to: Text },
    /// Like `Rename` if the very same call waits under `from`, and otherwise a new call.
    Retry {
        from: Text,
        to: Text,
        recorded: Recorded,
    },
    /// A call that the provider ran itself. It says nothing of whether the trace records results.
    Hosted(Recorded, Outcome),
    /// A JSON-RPC request that is no tool call.
    OtherRequest(Text),
    /// A JSON-RPC result that is no tool's.
    OtherResult(Text),
    /// A JSON-RPC error, for a tool call unless another request waits under the id.
    Error(Text, Outcome),
}

/// A call that waits for its result.
struct Unanswered {
    /// Its position among the trace's calls.
    position: usize,
    call: Call,
}

/// Turns the fragments of one trace into its events.
#[derive(Default)]
pub(crate) struct Pairing {
    /// How many calls have begun.
    calls: usize,
    /// Providers reuse ids, so a result goes to the earliest unanswered call with its id.
    unanswered: HashMap<Text, VecDeque<Unanswered>>,
    /// The ids of the unanswered requests that are no tool calls.
    other_requests: HashSet<Text>,
    /// Fragments wait here until a first result shows that the trace records results at all.
    held: Vec<Fragment>,
    has_results: bool,
    /// The model's turn. It ends where the format says so, or with the first result.
    turn: usize,
    /// The ids of calls that ended as unknown. A proxy writes that for a call whose process seems
    /// gone, and the process may yet write the real end.
    given_up: HashSet<Text>,
}

impl Pairing {
    /// Takes the next fragment, and emits the events that are certain with it.
    pub(crate) fn push(&mut self, mut fragment: Fragment, emit: &mut impl FnMut(Event)) {
        self.count_turns(&mut fragment);
        let Some(fragment) = self.set_other_requests_aside(fragment) else {
            return;
        };
        if !self.has_results {
            if !matches!(fragment, Fragment::Result(..) | Fragment::Rename { .. }) {
                self.held.push(fragment);
                return;
            }
            self.has_results = true;
            for held in mem::take(&mut self.held) {
                self.apply(held, emit);
            }
        }
        self.apply(fragment, emit);
    }

    /// Ends the trace. If it had no result, every call succeeded at the end of its turn.
    pub(crate) fn finish(&mut self, emit: &mut impl FnMut(Event)) {
        let mut running = Vec::new();
        let held = mem::take(&mut self.held);
        for fragment in held.into_iter().chain([Fragment::TurnEnd]) {
            match fragment {
                Fragment::Call(_, recorded) | Fragment::Retry { recorded, .. } => {
                    running.push(self.calls);
                    self.begin(None, recorded, emit);
                }
                Fragment::Hosted(recorded, outcome) => self.begin_and_end(recorded, outcome, emit),
                Fragment::TurnEnd => {
                    for position in running.drain(..) {
                        emit(Event::Ended(position, Outcome::Returned(None)));
                    }
                }
                // No other fragment is ever held.
                _ => {}
            }
        }
    }

    /// Begins a call. Without an id, no result can find it.
    pub(crate) fn begin(
        &mut self,
        id: Option<Text>,
        recorded: Recorded,
        emit: &mut impl FnMut(Event),
    ) {
        if let Some(id) = id {
            let unanswered = Unanswered {
                position: self.calls,
                call: recorded.call.clone(),
            };
            self.unanswered.entry(id).or_default().push_back(unanswered);
        }
        self.calls += 1;
        emit(Event::Began(recorded));
    }

    /// Emits a call that was recorded together with its outcome.
    pub(crate) fn begin_and_end(
        &mut self,
        recorded: Recorded,
        outcome: Outcome,
        emit: &mut impl FnMut(Event),
    ) {
        let position = self.calls;
        self.begin(None, recorded, emit);
        emit(Event::Ended(position, outcome));
    }

    /// Ends a call of a native trace. False if no call has the id.
    pub(crate) fn end_native(
        &mut self,
        id: &Text,
        outcome: Outcome,
        emit: &mut impl FnMut(Event),
    ) -> bool {
        let Some(unanswered) = self.take_earliest(id) else {
            return self.given_up.remove(id);
        };
        if outcome == Outcome::Unknown {
            self.given_up.insert(id.clone());
        }
        emit(Event::Ended(unanswered.position, outcome));
        true
    }

    /// Gives a call its turn, or moves on to the next turn.
    fn count_turns(&mut self, fragment: &mut Fragment) {
        match fragment {
            Fragment::Call(_, recorded) => recorded.turn = Some(self.turn),
            Fragment::TurnEnd | Fragment::Result(..) => self.turn += 1,
            _ => {}
        }
    }

    /// `None` for a fragment that concerns no tool call. An error that does becomes a result.
    fn set_other_requests_aside(&mut self, fragment: Fragment) -> Option<Fragment> {
        match fragment {
            Fragment::OtherRequest(id) => {
                self.other_requests.insert(id);
                None
            }
            Fragment::OtherResult(id) => {
                self.other_requests.remove(&id);
                None
            }
            Fragment::Error(id, outcome) => {
                if self.other_requests.remove(&id) {
                    return None;
                }
                Some(Fragment::Result(id, outcome))
            }
            other => Some(other),
        }
    }

    /// Applies a fragment of a trace that is known to record results.
    fn apply(&mut self, fragment: Fragment, emit: &mut impl FnMut(Event)) {
        match fragment {
            Fragment::Call(id, recorded) => self.begin(Some(id), recorded, emit),
            Fragment::Result(id, outcome) => {
                if let Some(unanswered) = self.take_earliest(&id) {
                    emit(Event::Ended(unanswered.position, outcome));
                }
            }
            Fragment::Hosted(recorded, outcome) => self.begin_and_end(recorded, outcome, emit),
            Fragment::Rename { from, to } => self.rename(&from, to),
            Fragment::Retry { from, to, recorded } => {
                if self.move_to_front(&from, &recorded.call) {
                    self.rename(&from, to);
                } else {
                    self.begin(Some(to), recorded, emit);
                }
            }
            Fragment::TurnEnd
            | Fragment::OtherRequest(_)
            | Fragment::OtherResult(_)
            | Fragment::Error(..) => {}
        }
    }

    fn rename(&mut self, from: &str, to: Text) {
        if let Some(unanswered) = self.take_earliest(from) {
            self.unanswered.entry(to).or_default().push_back(unanswered);
        }
    }

    /// Puts the call that `retry` repeats first among those under `id`. False if there is none.
    fn move_to_front(&mut self, id: &str, retry: &Call) -> bool {
        let Some(queue) = self.unanswered.get_mut(id) else {
            return false;
        };
        let is_same = |waiting: &Unanswered| {
            waiting.call.tool == retry.tool && waiting.call.args == retry.args
        };
        let Some(index) = queue.iter().position(is_same) else {
            return false;
        };
        queue.swap(0, index);
        true
    }

    fn take_earliest(&mut self, id: &str) -> Option<Unanswered> {
        let (id, mut queue) = self.unanswered.remove_entry(id)?;
        let earliest = queue.pop_front();
        if !queue.is_empty() {
            self.unanswered.insert(id, queue);
        }
        earliest
    }
}
