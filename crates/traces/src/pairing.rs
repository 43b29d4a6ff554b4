//! Matching results to calls, for the formats that record the two apart.

use std::collections::VecDeque;

use assay_engine::{Call, Outcome, json::Text};
use foldhash::{HashMap, HashSet};

use crate::{Event, Recorded};

pub(crate) enum Fragment {
    Call(Text, Recorded),
    Result(Text, Outcome),
    /// The calls so far were made together, and any that follow were made later.
    TurnEnd,
    /// The call that has the first id goes on under the second.
    Rename(Text, Text),
    /// Like `Rename` to the call's id, but a new call unless the very same one waits under the first id.
    Retry(Text, Text, Recorded),
    /// A call that the provider ran itself. It says nothing of whether the trace records results.
    Hosted(Recorded, Outcome),
    /// A request that is no tool call has been made under this id, or has been answered.
    Aside(Text, bool),
    /// A JSON-RPC error, for a tool call unless another request waits under the id.
    Error(Text),
}

#[derive(Default)]
pub(crate) struct Pairing {
    calls: usize,
    /// Providers reuse ids, so a result goes to the earliest unanswered call with its id.
    unanswered: HashMap<Text, VecDeque<(usize, Call)>>,
    asides: HashSet<Text>,
    /// Steps wait here until a first result shows that the trace records results at all.
    held: Vec<Fragment>,
    has_results: bool,
    /// The model's turn. It ends where the format says so, or with the first result.
    turn: usize,
    /// The ids of calls that ended as unknown. A proxy writes that for a call whose process seems
    /// gone, and the process may yet write the real end.
    given_up: HashSet<Text>,
}

impl Pairing {
    pub(crate) fn push(&mut self, step: Fragment, emit: &mut impl FnMut(Event)) {
        let step = match step {
            Fragment::Call(id, mut recorded) => {
                recorded.turn.get_or_insert(self.turn);
                Fragment::Call(id, recorded)
            }
            Fragment::TurnEnd | Fragment::Result(..) => {
                self.turn += 1;
                step
            }
            Fragment::Aside(id, true) => return self.asides.extend([id]),
            Fragment::Aside(id, false) | Fragment::Error(id) if self.asides.remove(&id) => return,
            Fragment::Aside(..) => return,
            Fragment::Error(id) => Fragment::Result(id, Outcome::Failed),
            other => other,
        };
        if !self.has_results {
            self.has_results = matches!(step, Fragment::Result(..) | Fragment::Rename(..));
            if !self.has_results {
                return self.held.push(step);
            }
            std::mem::take(&mut self.held)
                .into_iter()
                .for_each(|held| self.push(held, emit));
        }
        match step {
            Fragment::Call(id, recorded) => self.begin(Some(id), recorded, emit),
            Fragment::Result(id, outcome) => drop(self.end(&id, outcome, emit)),
            Fragment::Hosted(recorded, outcome) => self.finished(recorded, outcome, emit),
            Fragment::TurnEnd | Fragment::Aside(..) | Fragment::Error(_) => {}
            Fragment::Rename(from, to) => drop(self.rename(&from, &to)),
            Fragment::Retry(from, to, recorded)
                if self.resume(&from, &to, &recorded.call).is_some() => {}
            Fragment::Retry(_, id, recorded) => self.begin(Some(id), recorded, emit),
        }
    }

    /// Without any result, every call succeeded at the end of its turn.
    pub(crate) fn finish(&mut self, emit: &mut impl FnMut(Event)) {
        let mut turn = Vec::new();
        for step in std::mem::take(&mut self.held)
            .into_iter()
            .chain([Fragment::TurnEnd])
        {
            match step {
                Fragment::Call(_, recorded) | Fragment::Retry(_, _, recorded) => {
                    turn.push(self.calls);
                    self.begin(None, recorded, emit);
                }
                Fragment::Hosted(recorded, outcome) => self.finished(recorded, outcome, emit),
                _ => turn
                    .drain(..)
                    .for_each(|call| emit(Event::Ended(call, Outcome::Returned(None)))),
            }
        }
    }

    pub(crate) fn begin(
        &mut self,
        id: Option<Text>,
        recorded: Recorded,
        emit: &mut impl FnMut(Event),
    ) {
        if let Some(id) = id {
            self.unanswered
                .entry(id)
                .or_default()
                .push_back((self.calls, recorded.call.clone()));
        }
        self.calls += 1;
        emit(Event::Began(recorded));
    }

    pub(crate) fn finished(
        &mut self,
        recorded: Recorded,
        outcome: Outcome,
        emit: &mut impl FnMut(Event),
    ) {
        self.begin(None, recorded, emit);
        emit(Event::Ended(self.calls - 1, outcome));
    }

    /// Ends a call of a native trace. False if no call has the id.
    pub(crate) fn end_native(
        &mut self,
        id: &Text,
        outcome: Outcome,
        emit: &mut impl FnMut(Event),
    ) -> bool {
        let is_unknown = outcome == Outcome::Unknown;
        if self.end(id, outcome, emit).is_none() {
            return self.given_up.remove(id);
        }
        if is_unknown {
            self.given_up.insert(id.clone());
        }
        true
    }

    /// `None` if no call waits for it.
    pub(crate) fn end(
        &mut self,
        id: &str,
        outcome: Outcome,
        emit: &mut impl FnMut(Event),
    ) -> Option<()> {
        self.take(id)
            .map(|(call, _)| emit(Event::Ended(call, outcome)))
    }

    fn rename(&mut self, from: &str, to: &Text) -> Option<()> {
        self.take(from).map(|call| {
            self.unanswered
                .entry(to.clone())
                .or_default()
                .push_back(call)
        })
    }

    fn resume(&mut self, from: &str, to: &Text, retry: &Call) -> Option<()> {
        let waiting = self.unanswered.get_mut(from)?;
        let same = waiting
            .iter()
            .position(|(_, call)| call.tool == retry.tool && call.args == retry.args)?;
        waiting.swap(0, same);
        self.rename(from, to)
    }

    fn take(&mut self, id: &str) -> Option<(usize, Call)> {
        let (id, mut calls) = self.unanswered.remove_entry(id)?;
        let earliest = calls.pop_front();
        if !calls.is_empty() {
            self.unanswered.insert(id, calls);
        }
        earliest
    }
}
