//! The calls of a stored conversation, counted by tool.

use crate::json::Text;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Roster {
    pub(crate) clock: u64,
    pub(crate) tools: Vec<(Text, Tally)>,
    /// Some call is in no tally, so no new rule can be brought up to date.
    pub(crate) overflowed: bool,
    /// The fingerprints of the rules that have seen every call, in order.
    pub(crate) watching: Arc<[u64]>,
    /// For a rule that a later policy dropped, the tallies when it did.
    pub(crate) dropped: Arc<BTreeMap<u64, Vec<(Text, Tally)>>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) began: u64,
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) running: u64,
    /// When the call that ended last began and ended, and whether it succeeded.
    pub(crate) last: (u64, u64, bool),
}
