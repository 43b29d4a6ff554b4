//! What a host lends a decision: its deadline, and perhaps a look at its disk.
//!
//! The deadline is polled from inside the work, since a time-out around CPU-bound code stops nothing.

use std::cell::Cell;

/// Why a call could not be decided. A host turns each of these into a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The time for the decision ran out.
    Deadline,
    /// A rule must read earlier calls, and the host has none to offer.
    NoHistory,
    /// The host's store failed, or holds something that this version cannot read.
    Store,
}

/// Gives the place that an absolute path leads to once its links are followed, if that is known.
pub(crate) type ResolveLinks = fn(&str) -> Option<String>;

/// Reading a clock costs about as much as a dozen steps, so it is read rarely.
const STEPS_PER_POLL: usize = 1024;

/// Counts the steps of some work, and asks the host at intervals whether its time is up.
pub struct Meter<'a> {
    expired: &'a dyn Fn() -> bool,
    until_poll: Cell<usize>,
    links: Cell<Option<ResolveLinks>>,
}

impl<'a> Meter<'a> {
    /// A meter that stops the work once `expired` gives `true`.
    pub fn new(expired: &'a dyn Fn() -> bool) -> Self {
        Self {
            expired,
            until_poll: Cell::new(STEPS_PER_POLL),
            links: Cell::new(None),
        }
    }

    /// A meter without a deadline.
    pub fn unlimited() -> Self {
        Self::new(&|| false)
    }

    /// Has `follow_links` use `resolve` from now on. Without it, paths go by their text alone.
    pub fn lend_links(&self, resolve: ResolveLinks) {
        self.links.set(Some(resolve));
    }

    pub(crate) fn links(&self) -> Option<ResolveLinks> {
        self.links.get()
    }

    /// Counts `steps` of work, and fails if the deadline is found to have passed.
    #[inline]
    pub fn spend(&self, steps: usize) -> Result<(), Halt> {
        match self.until_poll.get().checked_sub(steps) {
            Some(left) => self.until_poll.set(left),
            None if (self.expired)() => return Err(Halt::Deadline),
            None => self.until_poll.set(STEPS_PER_POLL),
        }
        Ok(())
    }
}
