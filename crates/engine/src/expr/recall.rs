//! What expressions may ask of history.

use super::stop::Stop;
use crate::{json::Json, message::Role, state::Hold};

/// History, by the position of the rule that keeps it.
pub(crate) trait Recall {
    /// The record of a fact.
    fn fact(&self, rule: usize, key: Vec<Json>) -> Result<Json, Stop>;
    /// What is known of a list of `calls(…)`.
    fn calls(&self, rule: usize) -> Result<Listing, Stop>;
    /// One item of such a list, which has `len` in all.
    fn call(&self, rule: usize, index: usize, len: usize) -> Result<Json, Stop>;
    /// How many messages of this role there are.
    fn messages(&self, role: Role) -> Result<usize, Stop>;
    /// One of those, of which there are `len` in all.
    fn message(&self, role: Role, index: usize, len: usize) -> Result<Json, Stop>;
}

/// The calls that are known to have succeeded, and why there may be more.
pub(crate) struct Listing {
    pub(crate) len: usize,
    pub(crate) running: Option<Hold>,
    /// A call has ended with an unknown outcome.
    pub(crate) is_doubted: bool,
}

impl Listing {
    /// The length, for an expression that needs the whole list.
    pub(super) fn whole(self) -> Result<usize, Stop> {
        if self.is_doubted {
            return Err(Stop::CallsDoubted { is_open: false });
        }
        self.searched_in_vain()
    }

    /// The length, for an `exists` that no known call satisfies.
    pub(super) fn searched_in_vain(self) -> Result<usize, Stop> {
        match self.running {
            Some(hold) => Err(Stop::CallsHeld(hold)),
            None if self.is_doubted => Err(Stop::CallsDoubted { is_open: true }),
            None => Ok(self.len),
        }
    }
}
