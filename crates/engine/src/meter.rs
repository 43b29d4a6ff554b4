//! The deadline, polled from inside the work, since a time-out around CPU-bound code stops nothing.

use std::cell::Cell;

/// Why a call could not be decided. A host turns each of these into a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Deadline,
    /// History bears on the call, and the host has none to offer.
    NoHistory,
    /// The host's store failed, or holds something that this version cannot read.
    Store,
}

/// Reading a clock costs about as much as a dozen steps, so it is read rarely.
const STEPS_PER_POLL: usize = 1024;

pub struct Meter<'a> {
    expired: &'a dyn Fn() -> bool,
    until_poll: Cell<usize>,
}

impl<'a> Meter<'a> {
    pub fn new(expired: &'a dyn Fn() -> bool) -> Self {
        Self {
            expired,
            until_poll: Cell::new(STEPS_PER_POLL),
        }
    }

    pub fn unlimited() -> Self {
        Self::new(&|| false)
    }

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
