//! What one agent or subagent did, as far as its transcript has been read.

use assay_engine::{
    Call, Message, Outcome, Role,
    json::{Json, Text},
};
use foldhash::HashMap;
use jiff::Timestamp;

use super::{Thread, users_words};
use crate::{End, Recorded, answer::Answer};

/// One thing that happened, and when.
pub(super) struct Deed {
    pub(super) time: Timestamp,
    pub(super) line: usize,
    pub(super) kind: DeedKind,
}

pub(super) enum DeedKind {
    Said(Message),
    /// The call at this position of [`Log::calls`].
    Began(usize),
    Ended(usize, End),
}

pub(super) struct LoggedCall {
    pub(super) id: Text,
    pub(super) recorded: Recorded,
    is_over: bool,
    /// It has ended as unknown, so its result comes late.
    is_given_up: bool,
}

pub(super) struct Log {
    pub(super) thread: Thread,
    pub(super) first_line: usize,
    pub(super) deeds: Vec<Deed>,
    pub(super) calls: Vec<LoggedCall>,
    /// The folder in which the next calls start.
    pub(super) cwd: Option<Text>,
    /// The position of the latest call with each id.
    positions: HashMap<Text, usize>,
    /// By id, the calls that a line has told of ahead of their place, which may never come.
    foretold: HashMap<Text, Recorded>,
    /// The position of the first call since the user last spoke.
    first_of_turn: usize,
    line: usize,
    /// The latest time so far, so that sorting by time keeps the order of the file.
    time: Option<Timestamp>,
}

/// The `timestamp` of `holder`.
pub(super) fn time_of(holder: &Json) -> Option<Timestamp> {
    holder.str("timestamp")?.parse().ok()
}

impl Log {
    pub(super) fn new(thread: Thread, line: usize) -> Log {
        Log {
            thread,
            first_line: line,
            deeds: Vec::new(),
            calls: Vec::new(),
            cwd: None,
            positions: HashMap::default(),
            foretold: HashMap::default(),
            first_of_turn: 0,
            line,
            time: None,
        }
    }

    /// Says on which line the next deeds stand.
    pub(super) fn move_to(&mut self, line: usize) {
        self.line = line;
    }

    /// Takes the time of the next deeds from the `timestamp` of `holder`.
    pub(super) fn date_by(&mut self, holder: &Json) {
        self.time = self.time.max(time_of(holder));
    }

    fn add(&mut self, time: Option<Timestamp>, kind: DeedKind) {
        self.deeds.push(Deed {
            time: time.unwrap_or(Timestamp::MIN),
            line: self.line,
            kind,
        });
    }

    /// Adds a message. A subagent's "user" is a model, and no person reads its answers.
    pub(super) fn say(&mut self, role: Role, text: &str) {
        let text = match role {
            Role::User => users_words(text).unwrap_or_default(),
            _ => text,
        };
        if !self.thread.is_subagent && !text.is_empty() {
            if role == Role::User {
                self.end_turn();
            }
            let text = text.into();
            self.add(self.time, DeedKind::Said(Message { role, text }));
        }
    }

    /// A call that is made now.
    pub(super) fn call_now(&self, tool: Text, args: Option<Json>) -> Call {
        Call {
            time: self.time,
            cwd: self.cwd.clone(),
            ..Call::new(tool, args)
        }
    }

    /// Adds a call, at its own time.
    pub(super) fn begin(&mut self, id: &str, call: Call) {
        let position = self.calls.len();
        self.add(call.time, DeedKind::Began(position));
        self.positions.insert(id.into(), position);
        self.foretold.remove(id);
        self.calls.push(LoggedCall {
            id: id.into(),
            recorded: Recorded::new(call, self.line),
            is_over: false,
            is_given_up: false,
        });
    }

    /// Adds a call that is made now, unless this line only repeats it.
    pub(super) fn begin_once(&mut self, id: &str, tool: Text, args: Option<Json>) {
        let call = self.call_now(tool, args);
        if !self.has(id, &call) {
            self.begin(id, call);
        }
    }

    /// Notes a call that a later line should begin.
    pub(super) fn foretell(&mut self, id: &str, call: Call) {
        if self.call(id).is_none() {
            self.foretold
                .insert(id.into(), Recorded::new(call, self.line));
        }
    }

    /// Adds the calls that were foretold and that no line has begun. The file has ended.
    pub(super) fn begin_foretold(&mut self) {
        let mut calls: Vec<_> = self.foretold.drain().collect();
        calls.sort_by_key(|(_, recorded)| recorded.line);
        for (id, recorded) in calls {
            self.move_to(recorded.line);
            self.begin(&id, recorded.call);
        }
    }

    /// The latest call with this id.
    pub(super) fn call(&self, id: &str) -> Option<&Call> {
        Some(&self.calls.get(*self.positions.get(id)?)?.recorded.call)
    }

    /// Whether the very same call stands under `id`.
    pub(super) fn has(&self, id: &str, call: &Call) -> bool {
        self.call(id)
            .is_some_and(|known| known.tool == call.tool && known.args == call.args)
    }

    /// Ends the call `id`, unless it is over. `written` is what `outcome` was read from.
    pub(super) fn end(
        &mut self,
        id: &str,
        outcome: Outcome,
        written: Option<&Json>,
    ) -> Result<(), String> {
        let answer = Answer::new(outcome, written);
        if let Some((position, call)) = self.close(id)? {
            answer.amend(&mut call.recorded);
            let end = End {
                is_late: call.is_given_up,
                ..answer.end()
            };
            self.add(self.time, DeedKind::Ended(position, end));
        }
        Ok(())
    }

    /// Notes that a hook or the user kept the call `id` from running.
    pub(super) fn stop(&mut self, id: &str) -> Result<(), String> {
        if let Some((_, call)) = self.close(id)? {
            call.recorded.refused = !call.is_given_up;
        }
        Ok(())
    }

    /// Marks a call as over. `None` if it was already.
    fn close(&mut self, id: &str) -> Result<Option<(usize, &mut LoggedCall)>, String> {
        let unknown =
            || format!("this is the result of a call that is not in the trace (id `{id}`)");
        let position = *self.positions.get(id).ok_or_else(unknown)?;
        let call = self.calls.get_mut(position).ok_or_else(unknown)?;
        if std::mem::replace(&mut call.is_over, true) {
            return Ok(None);
        }
        Ok(Some((position, call)))
    }

    /// Ends as unknown each call that has no result, as the hook does at a prompt.
    fn end_turn(&mut self) {
        for position in self.first_of_turn..self.calls.len() {
            if let Some(call) = self.calls.get_mut(position)
                && !call.is_over
            {
                call.is_given_up = true;
                self.add(
                    self.time,
                    DeedKind::Ended(position, Outcome::Unknown.into()),
                );
            }
        }
        self.first_of_turn = self.calls.len();
    }
}
