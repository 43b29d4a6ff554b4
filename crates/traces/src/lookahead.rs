//! Keeping events back until the results of their calls are known.
//!
//! A result can change what its call was: stopped, or run with other arguments. So a call is passed
//! on only once it is answered, and what follows it waits too.

use std::collections::VecDeque;

use crate::{Event, Recorded};

/// A call that has this many events behind it is passed on unanswered, to keep memory flat.
const MAX_EVENTS_BEHIND: usize = 10_000;

/// The events of one trace that have not been passed on.
#[derive(Default)]
pub(crate) struct Lookahead {
    entries: VecDeque<Entry>,
    /// How many events have been passed on.
    passed: usize,
}

struct Entry {
    event: Event,
    awaits_answer: bool,
}

/// Finds a call among the events again.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(usize);

impl Lookahead {
    /// Adds an event that nothing can change.
    pub(crate) fn push(&mut self, event: Event) {
        self.entries.push_back(Entry {
            event,
            awaits_answer: false,
        });
    }

    /// Adds a call that its answer may change.
    pub(crate) fn push_unanswered(&mut self, recorded: Recorded) -> Ticket {
        self.entries.push_back(Entry {
            event: Event::Began(recorded),
            awaits_answer: true,
        });
        Ticket(self.passed + self.entries.len() - 1)
    }

    /// Lets a call go, and lends it for a last change. `None` if it has been passed on.
    pub(crate) fn release(&mut self, ticket: Ticket) -> Option<&mut Recorded> {
        let entry = self.entries.get_mut(ticket.0.checked_sub(self.passed)?)?;
        entry.awaits_answer = false;
        match &mut entry.event {
            Event::Began(recorded) => Some(recorded),
            _ => None,
        }
    }

    /// Lets every call go, since no more answers will come.
    pub(crate) fn release_all(&mut self) {
        for entry in &mut self.entries {
            entry.awaits_answer = false;
        }
    }

    /// The next event, unless it has to wait.
    pub(crate) fn pop(&mut self) -> Option<Event> {
        if self.entries.is_empty() {
            // A file may have a great many traces, and most are idle.
            self.entries.shrink_to_fit();
        }
        if self.entries.front()?.awaits_answer && self.entries.len() <= MAX_EVENTS_BEHIND {
            return None;
        }
        self.passed += 1;
        Some(self.entries.pop_front()?.event)
    }
}
