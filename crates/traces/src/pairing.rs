//! Matching results to calls, for the formats that record the two apart.
//!
//! A call without a result never ended, unless its trace has no results at all: then results were
//! not recorded, and every call is taken to have succeeded. So calls are held back until the first
//! result, or the end of the trace, tells which it is.

use std::{collections::VecDeque, mem};

use assay_engine::{Call, Outcome, json::Text};
use foldhash::{HashMap, HashSet};

use crate::{
    End, Event, Recorded,
    answer::Answer,
    fragment::{Fragment, Rpc},
    lookahead::{Lookahead, Ticket},
};

/// A result that is paired by its tool is looked for among this many calls.
const MAX_SEARCHED_CALLS: usize = 1000;

/// A call that waits for its result.
struct Unanswered {
    /// Its position among the trace's calls.
    position: usize,
    call: Call,
    /// `None` in a native trace, where a result says nothing more about its call.
    ticket: Option<Ticket>,
}

/// Turns the fragments of one trace into its events.
#[derive(Default)]
pub(crate) struct Pairing {
    pub(crate) events: Lookahead,
    /// How many calls have begun.
    calls: usize,
    /// Providers reuse ids, so a result goes to the earliest unanswered call with its id.
    unanswered: HashMap<Text, VecDeque<Unanswered>>,
    /// The ids that have had a result. Some logs write a result twice.
    answered: HashSet<Text>,
    /// The id and tool of the calls that the model sent last, less some that are answered.
    latest_calls: VecDeque<(Text, Text)>,
    latest_turn: Option<usize>,
    /// The ids of the unanswered requests that are no tool calls.
    other_requests: HashSet<Text>,
    /// Fragments wait here until a first result shows that the trace records results at all.
    held: Vec<Fragment>,
    has_results: bool,
    /// The model's turn. It ends where the format says so, or with the first result.
    turn: usize,
    /// By id, the positions of the calls that ended as unknown. Their real ends may yet come. A
    /// hook's counts, and is marked as late. One from a proxy that seemed gone does not.
    given_up: HashMap<Text, usize>,
}

impl Pairing {
    /// Takes the next fragment. A result without a call is an error, since a call went unread.
    pub(crate) fn push(&mut self, mut fragment: Fragment) -> Result<(), String> {
        self.count_turns(&mut fragment);
        let Some(fragment) = self.set_other_requests_aside(fragment) else {
            return Ok(());
        };
        if !self.has_results {
            if !shows_results(&fragment) {
                self.hold(fragment);
                return Ok(());
            }
            self.has_results = true;
            for held in mem::take(&mut self.held) {
                self.apply(held)?;
            }
        }
        self.apply(fragment)
    }

    /// Ends the trace. If it had no result, every call succeeded at the end of its turn.
    pub(crate) fn finish(&mut self) {
        let mut running = Vec::new();
        let held = mem::take(&mut self.held);
        for fragment in held.into_iter().chain([Fragment::TurnEnd]) {
            match fragment {
                Fragment::Message(message) => self.events.push(Event::Said(message)),
                Fragment::Call(_, recorded) | Fragment::Rpc(Rpc::Retry { recorded, .. }) => {
                    running.push(self.calls);
                    self.begin_as_recorded(None, *recorded);
                }
                Fragment::Hosted(recorded, answer) => self.add_hosted(*recorded, &answer),
                Fragment::TurnEnd => {
                    for position in running.drain(..) {
                        let succeeded = Event::Ended(position, Outcome::Returned(None).into());
                        self.events.push(succeeded);
                    }
                }
                // No other fragment is ever held.
                _ => {}
            }
        }
        self.events.release_all();
    }

    /// Begins a call that no result can amend. Without an id, no result can find it.
    pub(crate) fn begin_as_recorded(&mut self, id: Option<Text>, recorded: Recorded) {
        if let Some(id) = id {
            self.await_answer(id, recorded.call.clone(), None);
        }
        self.calls += 1;
        self.events.push(Event::Began(recorded));
    }

    /// Adds a call that was recorded together with its outcome.
    pub(crate) fn begin_and_end(&mut self, recorded: Recorded, end: End) {
        let position = self.calls;
        self.begin_as_recorded(None, recorded);
        self.events.push(Event::Ended(position, end));
    }

    /// Ends a call of a native trace. False if no call has the id.
    pub(crate) fn end_native(&mut self, id: &Text, end: End) -> bool {
        let Some(unanswered) = self.take_earliest(id) else {
            let position = self.given_up.remove(id);
            if let Some(position) = position
                && end.is_late
            {
                self.events.push(Event::Ended(position, end));
            }
            return position.is_some();
        };
        if end.outcome == Outcome::Unknown {
            self.given_up.insert(id.clone(), unanswered.position);
        }
        if let Some(ticket) = unanswered.ticket {
            self.events.release(ticket);
        }
        self.events.push(Event::Ended(unanswered.position, end));
        true
    }

    /// Gives a call its turn, or moves on to the next turn.
    fn count_turns(&mut self, fragment: &mut Fragment) {
        match fragment {
            Fragment::Call(_, recorded) | Fragment::Start(_, recorded) => {
                recorded.turn = Some(self.turn);
            }
            Fragment::TurnEnd | Fragment::Result(..) | Fragment::Rpc(Rpc::Result(..)) => {
                self.turn += 1;
            }
            _ => {}
        }
    }

    /// `None` for a fragment that concerns no tool call. An error that does becomes a result.
    fn set_other_requests_aside(&mut self, fragment: Fragment) -> Option<Fragment> {
        match fragment {
            Fragment::Rpc(Rpc::OtherRequest(id)) => {
                self.other_requests.insert(id);
                None
            }
            Fragment::Rpc(Rpc::OtherResult(id)) => {
                self.other_requests.remove(&id);
                None
            }
            Fragment::Rpc(Rpc::Error(id, answer)) => {
                if self.other_requests.remove(&id) {
                    return None;
                }
                Some(Fragment::Rpc(Rpc::Result(id, answer)))
            }
            other => Some(other),
        }
    }

    /// Only what follows a call has to wait. So in a native trace, messages keep their place.
    fn hold(&mut self, fragment: Fragment) {
        match fragment {
            Fragment::Message(message) if self.held.is_empty() => {
                self.events.push(Event::Said(message));
            }
            Fragment::TurnEnd if self.held.is_empty() => {}
            other => self.held.push(other),
        }
    }

    /// Applies a fragment of a trace that is known to record results.
    fn apply(&mut self, fragment: Fragment) -> Result<(), String> {
        match fragment {
            Fragment::Message(message) => self.events.push(Event::Said(message)),
            Fragment::Call(id, recorded) => self.begin(id, *recorded),
            Fragment::Start(id, recorded) => {
                if self.position_of(&id, &recorded.call).is_none() {
                    self.begin(id, *recorded);
                }
            }
            Fragment::Result(id, answer) => return self.answer(id, &answer),
            Fragment::Hosted(recorded, answer) => self.add_hosted(*recorded, &answer),
            Fragment::Rpc(rpc) => self.apply_rpc(rpc),
            Fragment::ShowsResults | Fragment::TurnEnd | Fragment::Delta(_) => {}
        }
        Ok(())
    }

    fn apply_rpc(&mut self, rpc: Rpc) {
        match rpc {
            Rpc::Result(id, answer) => {
                if let Some(unanswered) = self.take_earliest(&id) {
                    self.end(unanswered, &answer);
                }
            }
            Rpc::Rename { from, to } => self.rename(&from, to),
            Rpc::Retry { from, to, recorded } => {
                if let Some(index) = self.position_of(&from, &recorded.call)
                    && let Some(queue) = self.unanswered.get_mut(&from)
                {
                    queue.swap(0, index);
                    self.rename(&from, to);
                } else {
                    self.begin(to, *recorded);
                }
            }
            Rpc::OtherRequest(_) | Rpc::OtherResult(_) | Rpc::Error(..) => {}
        }
    }

    fn begin(&mut self, id: Text, recorded: Recorded) {
        if self.latest_turn != recorded.turn {
            self.latest_turn = recorded.turn;
            self.latest_calls.clear();
        }
        let call = recorded.call.clone();
        self.latest_calls.push_back((id.clone(), call.tool.clone()));
        let ticket = self.events.push_unanswered(recorded);
        self.await_answer(id, call, Some(ticket));
        self.calls += 1;
    }

    fn await_answer(&mut self, id: Text, call: Call, ticket: Option<Ticket>) {
        let unanswered = Unanswered {
            position: self.calls,
            call,
            ticket,
        };
        self.unanswered.entry(id).or_default().push_back(unanswered);
    }

    fn add_hosted(&mut self, mut recorded: Recorded, answer: &Answer) {
        answer.amend(&mut recorded);
        self.begin_and_end(recorded, answer.end());
    }

    fn answer(&mut self, id: Text, answer: &Answer) -> Result<(), String> {
        let found = match &answer.tool {
            Some(tool) if id.is_empty() => self.take_by_tool(tool, None),
            _ => None,
        };
        let mut found = found.or_else(|| self.take_earliest(&id));
        if found.is_none()
            && !self.answered.contains(&id)
            && let Some(tool) = &answer.tool
        {
            found = self.take_by_tool(tool, Some(""));
        }
        if let Some(unanswered) = found {
            self.end(unanswered, answer);
            self.answered.insert(id);
        } else if !self.answered.contains(&id) {
            return Err(format!(
                "this is the result of a call that is not in the trace (id `{id}`)"
            ));
        }
        Ok(())
    }

    fn end(&mut self, unanswered: Unanswered, answer: &Answer) {
        if let Some(ticket) = unanswered.ticket
            && let Some(recorded) = self.events.release(ticket)
        {
            answer.amend(recorded);
        }
        self.events
            .push(Event::Ended(unanswered.position, answer.end()));
    }

    /// For APIs that pair by the tool's name, so that a call or its result may have no id. Takes
    /// the first of the latest calls to `tool`, and with `wanted_id` only one that has that id.
    fn take_by_tool(&mut self, tool: &Text, wanted_id: Option<&str>) -> Option<Unanswered> {
        loop {
            let index =
                self.latest_calls
                    .iter()
                    .take(MAX_SEARCHED_CALLS)
                    .position(|(id, called)| {
                        called == tool && wanted_id.is_none_or(|wanted| wanted == id)
                    })?;
            let (id, _) = self.latest_calls.remove(index)?;
            if let Some(queue) = self.unanswered.get_mut(&id)
                && let Some(place) = queue.iter().position(|waiting| waiting.call.tool == *tool)
            {
                return queue.remove(place);
            }
        }
    }

    fn rename(&mut self, from: &str, to: Text) {
        if let Some(unanswered) = self.take_earliest(from) {
            self.unanswered.entry(to).or_default().push_back(unanswered);
        }
    }

    /// Where the very same call stands among those that wait under `id`.
    fn position_of(&self, id: &str, call: &Call) -> Option<usize> {
        let mut waiting = self.unanswered.get(id)?.iter();
        waiting.position(|waiting| waiting.call.tool == call.tool && waiting.call.args == call.args)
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

/// Whether a trace with this fragment is one that records results.
fn shows_results(fragment: &Fragment) -> bool {
    matches!(
        fragment,
        Fragment::Result(..)
            | Fragment::Start(..)
            | Fragment::ShowsResults
            | Fragment::Rpc(Rpc::Result(..) | Rpc::Rename { .. })
    )
}
